// What an attempt's sequences did to rows, added up.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "schemas/journal_generated.h"

namespace windlass::replay {

// A count is absent where no sequence did such a thing.
struct RowCounts {
  std::optional<std::int64_t> read;
  std::optional<std::int64_t> inserted;
  std::optional<std::int64_t> updated;
  std::optional<std::int64_t> written;  // inserted or updated; the database did not say which
  std::optional<std::int64_t> deleted;

  static RowCounts Of(const schemas::SequenceRan& event);
  static RowCounts Of(const schemas::SequenceRanT& event);
  RowCounts& operator+=(const RowCounts& more);

  // The one figure for a step: the rows that it inserted or updated, or, if it only deletes, those
  // that it deleted. Absent where rows mean nothing.
  std::optional<std::int64_t> total() const;
  // "100 rows (100 read, 100 inserted, 98 deleted)", "1 row inserted", or nothing.
  std::string Text() const;
};

}  // namespace windlass::replay
