// The definitions of dimensions and cubes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/scalar.h"
#include "plan/traits.h"

namespace windlass::plan {

enum class Mode : std::uint8_t { kIncremental, kRefresh, kFull };

struct Dimension {
  std::string query;
  int query_line = 1;  // in the plan
  std::vector<std::string> key;
  bool incremental = true;

  static ActionKind Kind();
  Traits traits() const;
  void Describe(Description& text) const;
};

struct Measure {
  enum class Kind : std::uint8_t { kSum, kCount, kMin, kMax, kAvg };
  std::string name;
  Kind kind = Kind::kSum;
  std::string argument;  // an SQL expression, or "*" for count(*)
};

struct CubeDimension {
  std::string name;                  // of a dimension in the plan
  std::vector<std::string> columns;  // of `by`, one for each column of `key`
  std::vector<std::string> key;      // the dimension's
};

// [from, to): both std::int64_t, or both Instant.
struct KeyRange {
  Scalar from;
  Scalar to;
};

struct Cube {
  std::string fact;
  std::vector<std::string> by;
  std::vector<CubeDimension> dimensions;
  std::vector<Measure> measures;  // in the plan's order
  std::string processing_key;     // empty when there is none
  std::string processing_key_source;
  std::string partition_key;  // empty when there is none
  std::string partition_key_source;
  std::int64_t partition_size = 0;  // in keys, or in microseconds
  bool time_key = false;            // the size is a duration, or the listed ranges are times
  bool auto_partition = true;
  std::vector<KeyRange> partitions;  // sorted, not overlapping
  bool incremental = true;
  bool recount = true;
  std::optional<double> optimization;  // percent
  int pass = 0;

  static ActionKind Kind();
  Traits traits() const;
  void Describe(Description& text) const;
};

struct VirtualCube {
  std::vector<std::string> cubes;  // names of cubes in the plan, none virtual
  std::vector<std::string> by;

  static ActionKind Kind();
  Traits traits() const;
  void Describe(Description& text) const;
};

}  // namespace windlass::plan
