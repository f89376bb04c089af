// The loads that the journal holds. Pruned ones are left out.
#pragma once

#include <cstdint>
#include <limits>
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

}  // namespace windlass::audit
