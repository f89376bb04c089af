#include "replay/row_counts.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/words.h"
#include "replay/record.h"

namespace windlass::replay {
namespace {

struct CountedKind {
  std::optional<std::int64_t> RowCounts::*count;
  const char* name;
};
constexpr std::array<CountedKind, 5> kCountedKinds = {{{&RowCounts::read, "read"},
                                                       {&RowCounts::inserted, "inserted"},
                                                       {&RowCounts::updated, "updated"},
                                                       {&RowCounts::written, "written"},
                                                       {&RowCounts::deleted, "deleted"}}};

// Adds what a sequence's event says beside the `counts` that it gives apart.
RowCounts WithRest(RowCounts counts, std::int64_t rows, std::int64_t read, bool uncounted,
                   std::string_view sql) {
  if (read > 0) counts.read = read;
  const bool apart = counts.inserted || counts.updated || counts.deleted;
  std::int64_t rest = std::max<std::int64_t>(rows, 0);
  for (const auto& count : {counts.inserted, counts.updated, counts.deleted}) {
    rest -= std::clamp<std::int64_t>(count.value_or(0), 0, rest);
  }
  if (uncounted || (apart && rest == 0)) return counts;
  // Older journals give nothing apart.
  const bool deletes = !apart && absl::StartsWithIgnoreCase(ToAbsl(sql), "delete ");
  (deletes ? counts.deleted : counts.written) = rest;
  return counts;
}

}  // namespace

RowCounts RowCounts::Of(const schemas::SequenceRan& event) {
  return WithRest(
      {.inserted = event.inserted(), .updated = event.updated(), .deleted = event.deleted()},
      event.rows(), event.rows_read(), event.uncounted(), replay::Text(event.sql()));
}

RowCounts RowCounts::Of(const schemas::SequenceRanT& event) {
  return WithRest({.inserted = event.inserted, .updated = event.updated, .deleted = event.deleted},
                  event.rows, event.rows_read, event.uncounted, event.sql);
}

RowCounts& RowCounts::operator+=(const RowCounts& more) {
  for (const auto& [count, name] : kCountedKinds) {
    if (more.*count) this->*count = (this->*count).value_or(0) + *(more.*count);
  }
  return *this;
}

std::optional<std::int64_t> RowCounts::total() const {
  if (!inserted && !updated && !written) return deleted;
  return inserted.value_or(0) + updated.value_or(0) + written.value_or(0);
}

std::string RowCounts::Text() const {
  std::vector<std::string> parts;
  std::string alone;
  for (const auto& [count, name] : kCountedKinds) {
    if (!(this->*count)) continue;
    parts.push_back(fmt::format("{} {}", *(this->*count), name));
    alone = fmt::format("{} {}", Counted(*(this->*count), "row"), name);
  }
  if (parts.size() <= 1) return alone;
  return fmt::format("{} ({})", Counted(*total(), "row"), absl::StrJoin(parts, ", "));
}

}  // namespace windlass::replay
