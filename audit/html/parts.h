// The pieces that several views have. Only for the files of this folder.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "audit/history.h"
#include "audit/html/pages.h"
#include "audit/html/render.h"
#include "audit/html/words.h"
#include "audit/load.h"

namespace windlass::audit::html {

inline size_t StepsShown(const Visit& visit) { return visit.live ? 50 : 1000; }
inline size_t RowsShown(const Visit& visit) { return visit.live ? 50 : 200; }

// Renders with `live` and `may_act` added.
absl::StatusOr<std::string> RenderFor(const Visit& visit, std::string_view name, Object values);

// Whether the visit's filter keeps the step.
bool Keeps(const Visit& visit, std::string_view id, std::string_view state);

// Those of `kept` that are on the visit's page.
template <typename T>
std::span<const T> PageOf(const Visit& visit, const std::vector<T>& kept) {
  const auto rest = std::span(kept).subspan(std::min<size_t>(visit.from, kept.size()));
  return rest.first(std::min(rest.size(), StepsShown(visit)));
}

// `base` is the page's address with its `?`, and any parameters that name it, each with its `&`.
Data StepPager(const Visit& visit, size_t kept, const std::string& base,
               std::string_view noun = "step");
// It also says where history was pruned, once that is reached.
absl::StatusOr<Data> LoadPager(const Visit& visit, const History& history, size_t size,
                               const std::string& base);
// `load` is the number in the page's address, if it has one.
Data FilterBox(const Visit& visit, std::int64_t load = 0);

// `id`, `key`, `state` and `state_name`.
Object StepValues(std::string_view id, std::string_view state);
// How long processes have worked on it, without the waits for a recovery or an operator.
absl::StatusOr<Duration> LengthOf(const Visit& visit, const replay::Load& load);
// `number`, `state`, `kind`, `window`, `started` and `recoveries`.
Object LoadValues(const replay::Load& load);
// For failure.html. `definition` is the step's.
Data FailureValues(const std::optional<schemas::FailureT>& failure, std::string_view definition);
// For attempt.html.
Object AttemptValues(const Attempt& attempt, const replay::Load& load);
// "1.5s · 12 rows"
std::string Effort(Duration duration, std::optional<std::int64_t> rows);
// "ada on db1"
std::string Who(const std::string& user, const std::string& host);
Data Fact(std::string_view name, const std::string& value);

// `values` with `more` over them.
Object Merged(Object values, Object more);

}  // namespace windlass::audit::html
