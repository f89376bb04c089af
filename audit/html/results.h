// How each step fared in a load, and which loads were unusual: remembered, since a page asks again
// and again.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "audit/actions.h"
#include "audit/load.h"
#include "audit/reader.h"

namespace windlass::audit::html {

// The step's state, or "retried", "unverified" or "discarded".
std::string_view StateIn(const replay::Load& load, const StepResult& step);

struct Result {
  std::string_view state;  // as StateIn gives it
  int attempts = 0;
  Duration duration = 0;                  // of all its attempts
  std::optional<Duration> good_duration;  // of the one that completed
  std::optional<std::int64_t> rows;
  std::string summary;        // of the above, in words
  bool changed_rows = false;  // it is known to have inserted, updated or deleted some
};

struct LoadResults {
  std::map<std::string, Result, std::less<>> steps;  // but for those with nothing to do
  Duration worked = 0;                               // as in LoadDetail
  std::optional<Time> working_since;

  const Result* Find(std::string_view id) const;
};

// The results that it keeps are bounded. Not thread-safe.
class Results {
 public:
  // Forgets what `reader` shows to be out of date. Call it for each new reader.
  absl::Status Follow(const Reader& reader);

  absl::StatusOr<std::shared_ptr<const LoadResults>> Of(const Reader& reader,
                                                        const replay::Load& load);

  // The numbers of the closed loads that did not complete at the first go, in rising order, by
  // their state; a completed one is "recovered". The first call reads the whole index of loads.
  absl::StatusOr<std::span<const std::int64_t>> Unusual(const Reader& reader,
                                                        std::string_view state);

  // The step's earlier ids, newest first. The first call reads all operators' commands.
  absl::StatusOr<std::vector<FormerId>> FormerIds(const Reader& reader, const std::string& id);

 private:
  std::string journal_;                 // its id
  journal::EventNumber event_ = 0;      // the last that was followed
  journal::EventNumber last_mark_ = 0;  // a later one may take a load's commits back

  std::map<std::int64_t, std::shared_ptr<const LoadResults>> kept_;  // of closed loads
  std::deque<std::int64_t> order_;                                   // in which they came
  size_t size_ = 0;                                                  // of all their steps

  std::map<std::string_view, std::vector<std::int64_t>> unusual_;
  std::int64_t indexed_ = 0;  // the last load that `unusual_` covers
  Renames renames_;
};

}  // namespace windlass::audit::html
