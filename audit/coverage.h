// Which load covered which time, and on whose word. Pruning leaves it whole.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "audit/filter.h"
#include "audit/reader.h"
#include "audit/status.h"

namespace windlass::audit {

enum class Cover {
  kLoaded,
  kRestated,    // loaded again; lies over the others
  kUnverified,  // `complete`: on an operator's word
  kGap,         // `discard` skipped it, and no `restate` has filled it
  kAdopted,     // known from the receipt alone
  kBehind,      // other steps have loaded it, and this one has yet to; only from ReadBehind
  kIncomplete,  // loaded while a step that it depends on has a gap there; only from ReadIncomplete
};
std::string_view Name(Cover cover);

struct CoverageSpan {
  std::string step;
  Window window;
  Cover cover = Cover::kLoaded;
  std::int64_t first_load = 0;  // both 0 where the journal does not know
  std::int64_t last_load = 0;
  std::string user;  // with `host` and `reason`, for what an operator decided
  std::string host;
  std::string reason;
};

// Since the last reset, by step in running order, then by time. Consecutive loads share a span, so
// this does not grow with history. The filter's states are names of covers.
std::vector<CoverageSpan> ReadCoverage(const Reader& reader, const Filter& filter = {});

// For each step that is behind, the time from its watermark to the foremost one. `reason` says why,
// and since when.
std::vector<CoverageSpan> ReadBehind(const Status& status, const Filter& filter = {});

// The time that steps have loaded although a step that they depend on still has a gap there. Such a
// span lies over the others, and its `reason` names the step with the gap.
std::vector<CoverageSpan> ReadIncomplete(const Reader& reader, const Filter& filter = {});

// ReadCoverage with a span for each load, which reads the index of loads.
absl::StatusOr<std::vector<CoverageSpan>> ReadCoverageByLoad(const Reader& reader,
                                                             const Filter& filter = {});

}  // namespace windlass::audit
