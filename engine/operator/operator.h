// What the operator's commands share.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "engine/invocation.h"

namespace windlass::engine {

using Answer = absl::StatusOr<std::string>;

// Invocation::With for a command that answers in words. If a preview finds something to change, its
// answer gains a last line that says how to confirm it, with the same `arguments`.
Answer Operate(const Context& context, const std::string& command, bool preview,
               const std::function<Answer(Invocation&)>& body,
               const std::vector<std::string>& arguments = {});

// Answers what replay/ asks about the warehouse's tables while it decides.
class WarehouseQuestions {
 public:
  explicit WarehouseQuestions(Invocation& invocation) : invocation_(invocation) {}

  replay::Warehouse warehouse() {
    return {invocation_.staging(), [this](const std::string& table) { return HoldsRows(table); }};
  }
  // Unless it is OK, an answer was only a guess, and the decision must not be used.
  const absl::Status& status() const { return status_; }

 private:
  bool HoldsRows(const std::string& table);

  Invocation& invocation_;
  std::map<std::string, bool> answers_;
  absl::Status status_;
};

}  // namespace windlass::engine
