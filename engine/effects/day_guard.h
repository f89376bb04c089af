// Stops a load in which a step's `clear` would delete whole days, and the step would load only a
// part of them again.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "engine/invocation.h"
#include "replay/next.h"

namespace windlass::engine {

class DayGuard {
 public:
  explicit DayGuard(Invocation& invocation) : invocation_(invocation) {}

  // Before a load over `window` opens or goes on. It has only the steps in `only`, if there are
  // any. BadInput if rows would be lost or doubled; where that is not certain, it warns.
  absl::Status Before(const replay::Goal& goal, Window window,
                      const std::vector<std::string>& only);

 private:
  // How a step's `clear` differs from the SQL that selects its rows.
  struct Mismatch {
    bool rounds = false;  // it cuts the window's begin down to a date
    bool unsure = false;  // the step may yet load whole days
    // It compares the bounds with a column of dates, where the step's rows go by times. Absent
    // until that matters.
    std::optional<bool> dates;
  };

  absl::Status Check(int index, const replay::Goal& goal, Window window);
  Mismatch& MismatchOf(int index);
  std::vector<const plan::Step*> Selectors(int index);
  bool ClearsDates(int index);
  bool IsMidnight(Time time) const;

  Invocation& invocation_;
  std::map<int, Mismatch> mismatches_;
  std::optional<replay::Staging> staging_;
  std::set<int> warned_;
};

}  // namespace windlass::engine
