// Hashes of ranges of a table's rows, which the source computes itself. A range whose hash is the
// same as when the mirror last matched it need not be read.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "loaders/mirror/selection.h"

namespace windlass::loaders::mirror {

// A row's range follows from the first column of its key, so that both ends can tell it.
struct Ranges {
  enum class Kind : char {
    kWhole = 'w',    // all rows are in range 0
    kInteger = 'i',  // the key, divided by `width`
    kText = 't',     // a hash of the key, divided by `width`
  };
  struct Sum {
    std::int64_t rows = 0;
    std::uint64_t hash = 0;  // the sum of the rows' hashes, so that ranges can be joined
    bool operator==(const Sum&) const = default;
  };

  Kind kind = Kind::kWhole;
  std::int64_t width = 1;
  std::map<std::int64_t, Sum> sums;  // of the ranges that have rows; a few thousand at most

  std::int64_t rows() const;
  std::int64_t RowsIn(std::int64_t range) const;
  // Of a packed row. Nothing if its key is not of the right type.
  std::optional<std::int64_t> RangeOf(std::string_view row) const;

  std::string Text() const;
  static std::optional<Ranges> Parse(const std::string& text);
};

// Nothing if the source cannot hash the table. If `known` is of the same kind, both come out with
// the same width; else it is reset.
absl::StatusOr<std::optional<Ranges>> HashRanges(const Ends& ends, const Chosen& table,
                                                 std::optional<Ranges>& known);

std::set<std::int64_t> ChangedRanges(const Ranges& before, const Ranges& after);

// Conditions for the rows of some ranges. That for the warehouse may let others through too.
std::string SourceCondition(const Ends& ends, const Chosen& table, const Ranges& ranges,
                            const std::set<std::int64_t>& wanted);
std::string WarehouseCondition(const Ends& ends, const database::Column& key, const Ranges& ranges,
                               const std::set<std::int64_t>& wanted);

}  // namespace windlass::loaders::mirror
