// What the warehouse remembers about dimensions and cubes, in three tables:
//
//   windlass_reports     a row for each dimension and cube: the builds of it that exist
//   windlass_partitions  a row for each partition of a cube's newest build
//   windlass_rewrites    notices that a step may have changed old facts, until `cube/name` runs
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cubes/keys.h"
#include "cubes/warehouse.h"
#include "plan/report.h"

namespace windlass::cubes {

// A `by` column, spelt as the fact table spells it.
struct ByColumn {
  std::string name;
  std::string collate;  // " COLLATE NOCASE", say, where the stored column does not carry it
};

struct Measure {
  std::string name;
  plan::Measure::Kind kind = plan::Measure::Kind::kSum;
  std::string column;  // holds its partial results; an average's counts are in `<column>_n`
  std::string type;    // to cast its results to (for an average, its sum); may be empty
  std::string collate;

  bool operator==(const Measure&) const = default;
};

struct RollUp {
  std::string table;
  std::int64_t columns = 0;  // bit i stands for Build::by[i]
  std::int64_t rows = 0;     // when it was designed
};

// One definition of a cube as it was made into tables. A dimension has only a signature.
struct Build {
  // Of the definition and of the fact's structure; empty if the next load must build afresh.
  std::string signature;
  std::string definition;  // the digest of the definition alone

  std::string table;  // groups by all `by` columns; for a virtual cube, a subquery
  std::vector<ByColumn> by;
  std::vector<Measure> measures;
  std::vector<plan::CubeDimension> dimensions;
  std::vector<RollUp> roll_ups;
  std::string design;  // the roll-ups and their gain, for people
  Strings members;     // of a virtual cube

  std::string fact;            // as SQL
  std::string processing_key;  // as SQL; empty for none
  std::string partition_key;
  // SQL for the processing key as an integer, if it can be one. A recount adds these up too, so
  // that a late key and a deleted row do not cancel out.
  std::string key_number;
  KeyForm form = KeyForm::kInteger;
  bool null_processing_keys = false;  // the column allows them
  bool null_partition_keys = false;

  // Copied from the fact's Source when the partitions were last defined.
  Strings reads;
  bool plain = false;
  std::string identity;
  std::string unmergeable;  // why it is refreshed in every load; empty if it is not

  // Whether the two keys are different columns, so that new facts may fall in any partition.
  bool crossed() const {
    return !partition_key.empty() && !processing_key.empty() && partition_key != processing_key;
  }
  Strings Tables() const;
};

struct Report {
  std::string plan;
  std::string step;  // "cube/name" or "dimension/name"
  std::int64_t builds = 0;
  std::optional<Build> live;  // what readers see
  std::optional<Build> next;  // a full build under way
  std::string view;           // the query of the view as it was last made
  Strings retired;            // tables to drop once nothing uses them
  std::string high;           // literal: the highest processing key of this load

  std::string name() const { return step.substr(step.find('/') + 1); }
  // Part of the name of everything that windlass makes for it, which proves who made that.
  std::string Tag() const;
  // The build that `windlass_partitions` describes.
  const Build& newest() const { return next ? *next : *live; }
};

// A partition's rows in one table. Merging appends partial results, which every reader adds up.
// Once the rows have doubled, they are folded: added up into one row for each group. So the cost of
// a merge depends on the new facts alone.
struct Extent {
  std::int64_t rows = 0;
  std::int64_t folded = 0;  // rows when it was last folded or refreshed
};

inline constexpr std::int64_t kKeySumModulus = std::int64_t{1} << 61;

struct Partition {
  std::int64_t number = 0;
  KeySpan keys;      // both ends, or neither: all facts, or with a partition key only NULL keys
  std::string last;  // literal: the highest processing key among its facts
  std::string seen;  // literal: it holds every fact of its range up to this key
  std::int64_t facts = 0;
  std::int64_t key_sum = 0;  // of Build::key_number, modulo kKeySumModulus
  std::int64_t batch = 0;    // of the rows that were last added
  std::string stale;         // why it must be refreshed; empty if it need not
  // Set if old facts may have been rewritten. Where rows tell who wrote them, it is the id of the
  // earliest transaction that may have done so.
  std::optional<std::int64_t> suspect;
  std::vector<Extent> extents;  // one for each of Build::Tables
};

// These two find nothing where there is no catalog. FindReport may hold the row until the
// transaction ends; AllReports gives those of every plan.
absl::StatusOr<std::optional<Report>> FindReport(Warehouse& warehouse, const std::string& step,
                                                 bool lock);
absl::StatusOr<std::vector<Report>> AllReports(Warehouse& warehouse);
// Installs the catalog, and locks the step's report or starts a new one.
absl::StatusOr<Report> OpenReport(Warehouse& warehouse, const std::string& step);
absl::Status SaveReport(Warehouse& warehouse, const Report& report);

// Binds `:plan` and `:step`, as kOfReport needs them.
Bindings KeyOfReport(const Report& report);
inline constexpr std::string_view kOfReport = "plan = :plan AND step = :step";

// All of them, by number, or only that one. `lock` holds them until the transaction ends.
absl::StatusOr<std::vector<Partition>> ReadPartitions(Warehouse& warehouse, const Report& report,
                                                      std::optional<std::int64_t> number = {},
                                                      bool lock = false);
absl::Status SavePartition(Warehouse& warehouse, const Report& report, const Partition& partition);

}  // namespace windlass::cubes
