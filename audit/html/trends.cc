#include "audit/html/trends.h"

#include <algorithm>

#include "audit/history.h"
#include "audit/html/words.h"
#include "audit/slowdown.h"

namespace windlass::audit::html {

absl::Status Trends::ReadSamples() {
  constexpr std::int64_t kDense = 12;
  constexpr std::int64_t kOldest = 3;  // to compare with, if the step slowed down soon after
  WL_ASSIGN(const std::int64_t pruned, LastPrunedLoad(visit_.reader));
  for (std::int64_t number = load_, stride = 1; number > pruned;) {
    WL_ASSIGN(std::optional<replay::Load> load, LoadUpTo(visit_.reader, number));
    if (!load) break;
    WL_ASSIGN(auto results, visit_.results.Of(visit_.reader, *load));
    const std::int64_t below = load->number - 1;
    samples_.push_back({*std::move(load), std::move(results)});
    if (std::ssize(samples_) >= kDense) stride *= 2;
    // Round numbers, so that the next load finds their results remembered.
    number = std::max(below / stride * stride, std::min(below, pruned + kOldest));
  }
  std::ranges::reverse(samples_);
  return absl::OkStatus();
}

absl::StatusOr<std::string> Trends::Of(const std::string& id, Duration duration) {
  if (!Slowdown().IsSlow(duration)) return "";
  if (samples_.empty()) WL_TRY(ReadSamples());
  std::vector<const replay::Load*> loads;
  std::vector<Duration> durations;
  for (const auto& [load, results] : samples_) {
    const Result* result = results->Find(id);
    if (result == nullptr || !result->good_duration) continue;
    loads.push_back(&load);
    durations.push_back(*result->good_duration);
  }
  const std::optional<Slowdown> slowdown = FindSlowdown(durations);
  if (!slowdown) return "";
  replay::Load since = *loads[slowdown->first];
  for (std::int64_t fast = loads[slowdown->first - 1]->number; since.number - fast > 1;) {
    const std::int64_t middle = fast + (since.number - fast) / 2;
    WL_ASSIGN(const std::optional<replay::Load> load, LoadUpTo(visit_.reader, middle));
    if (!load) break;
    WL_ASSIGN(const auto results, visit_.results.Of(visit_.reader, *load));
    const Result* result = results->Find(id);
    if (load->number > fast && result != nullptr &&
        slowdown->IsSlow(result->good_duration.value_or(0))) {
      since = *load;
    } else {
      fast = middle;
    }
  }
  return fmt::format("since load {} ({}); before, it took {}", since.number, Moment(since.started),
                     FormatDuration(slowdown->before));
}

}  // namespace windlass::audit::html
