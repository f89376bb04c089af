// The loads that the journal holds. Pruned ones are left out.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "audit/filter.h"
#include "audit/reader.h"
#include "replay/state.h"

namespace windlass::audit {

// The newest `limit` loads that are numbered below `before`.
struct Page {
  size_t limit = SIZE_MAX;
  std::int64_t before = std::numeric_limits<std::int64_t>::max();
};

struct History {
  std::vector<replay::Load> loads;  // oldest first
  bool more = false;                // the next page lies before loads.front().number
};

// Without a filter, takes time in proportion to the page. A filter's steps keep the loads in which
// one of them was tried.
absl::StatusOr<History> ReadHistory(const Reader& reader, const Filter& filter = {},
                                    const Page& page = {});

// BadInput, which says why, if there is no such load or it was pruned.
absl::StatusOr<replay::Load> FindLoad(const Reader& reader, std::int64_t number);

// The newest load up to `number`, unless that was pruned.
absl::StatusOr<std::optional<replay::Load>> LoadUpTo(const Reader& reader, std::int64_t number);

// The number of the newest load that was pruned, or 0.
absl::StatusOr<std::int64_t> LastPrunedLoad(const Reader& reader);

// The number of the newest load that started before `time`, or that loaded data from before it; 0
// if there is none. Both are binary searches. Data from before a `reset` is not found.
absl::StatusOr<std::int64_t> LastLoadStartedBefore(const Reader& reader, Time time);
absl::StatusOr<std::int64_t> LastLoadOfDataBefore(const Reader& reader, Time time);

// A sentence that says up to where history was pruned, or nothing if it is whole.
absl::StatusOr<std::string> DescribePruning(const Reader& reader);

}  // namespace windlass::audit
