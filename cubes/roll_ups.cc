// Measures a cube for its aggregation design, and makes the roll-ups chosen.
#include <algorithm>
#include <map>

#include "base/words.h"
#include "cubes/aggregate.h"
#include "cubes/build.h"
#include "cubes/design.h"

namespace windlass::cubes {
namespace {

// The work of estimating grows with the rows times the sets of columns.
std::int64_t SampleSize(size_t columns) {
  return std::clamp<std::int64_t>(std::int64_t{1} << (27 - columns), 2048, 32768);
}

// Picks rows by a hash of their place: a stride would follow the order in which they are stored,
// and random() would give the same data different designs.
absl::StatusOr<Sample> TakeSample(Warehouse& warehouse, const Build& build, std::int64_t rows) {
  constexpr std::int64_t kPrime = 2147483647;
  Strings columns = {"windlass_part"};
  for (const ByColumn& column : build.by) columns.push_back(warehouse.Quote(column.name));
  const std::int64_t wanted = std::min(rows, SampleSize(build.by.size()));
  WL_ASSIGN(
      const std::vector<Strings> taken,
      warehouse.Select(fmt::format(
          "SELECT {0} FROM (SELECT {0}, row_number() OVER () * 48271 % {2} AS windlass_h "
          "FROM {1}) AS numbered WHERE windlass_h * windlass_h % {2} * windlass_h % {2} < {3}",
          Join(columns), build.table, kPrime, kPrime * wanted / rows)));
  Sample sample;
  for (size_t c = 0; c < columns.size(); ++c) {
    std::vector<std::uint32_t>& values = c == 0 ? sample.partitions : sample.columns.emplace_back();
    std::map<std::string_view, std::uint32_t> codes;
    for (const Strings& row : taken) {
      values.push_back(codes.emplace(row[c], codes.size()).first->second);
    }
  }
  return sample;
}

absl::StatusOr<Design> DesignFor(Warehouse& warehouse, const Build& build, std::int64_t rows,
                                 double optimization) {
  WL_ASSIGN(const Sample sample, TakeSample(warehouse, build, rows));
  return DesignRollUps(
      EstimateGroups(sample, rows), rows, optimization,
      [&](std::uint32_t columns) -> absl::StatusOr<std::int64_t> {
        Strings grouping = Grouping(warehouse, ColumnsIn(build, columns));
        grouping.insert(grouping.begin(), "windlass_part");
        WL_ASSIGN(const Strings count,
                  warehouse.RunForRow(fmt::format("SELECT count(*) FROM (SELECT 1 FROM {}{}) AS g",
                                                  build.table, GroupBy(grouping))));
        return ToInteger(count[0]);
      });
}

// Makes and fills the last of the build's roll-ups.
absl::Status MakeRollUp(Warehouse& warehouse, const Build& build) {
  const std::string& table = build.roll_ups.back().table;
  const std::string query =
      SelectFolded(warehouse, build, build.roll_ups.size(), build.table, "0", "1 = 1");
  if (!warehouse.ddl_commits()) {
    WL_TRY(warehouse.Run(warehouse.fragments().statements.create_table_as(table) + query).status());
    return IndexByPartition(warehouse, table);
  }
  // An earlier attempt may have made it. DDL must come first: it would wait for this transaction.
  WL_TRY(warehouse.Define("DROP TABLE IF EXISTS " + table));
  WL_TRY(CreateEmpty(warehouse, table, query));
  WL_TRY(IndexByPartition(warehouse, table));
  return warehouse.Run(fmt::format("INSERT INTO {} {}", table, query)).status();
}

}  // namespace

absl::Status AddRollUps(Warehouse& warehouse, double optimization, Report& report) {
  Build& build = *report.next;
  WL_ASSIGN(std::vector<Partition> partitions, ReadPartitions(warehouse, report));
  std::int64_t rows = 0;
  for (const Partition& partition : partitions) rows += partition.extents[0].rows;
  if (rows == 0) {
    build.signature.clear();
    build.design = "no roll-ups until there are facts to measure";
    return absl::OkStatus();
  }
  WL_TRY(Analyze(warehouse, build));
  WL_ASSIGN(const Design design, DesignFor(warehouse, build, rows, optimization));

  Strings chosen;
  for (const Design::Choice& choice : design.roll_ups) {
    const std::string table = fmt::format("{}_r{}", build.table, build.roll_ups.size() + 1);
    build.roll_ups.push_back({table, choice.columns, choice.rows});
    WL_TRY(MakeRollUp(warehouse, build));
    WL_ASSIGN(const std::vector<Strings> counts,
              warehouse.Select(fmt::format(
                  "SELECT windlass_part, count(*) FROM {} GROUP BY windlass_part", table)));
    for (Partition& partition : partitions) partition.extents.emplace_back();
    for (const Strings& count : counts) {
      partitions[ToInteger(count[0]) - 1].extents.back() = {ToInteger(count[1]),
                                                            ToInteger(count[1])};
    }
    Strings names;
    for (const ByColumn& column : ColumnsIn(build, choice.columns)) names.push_back(column.name);
    chosen.push_back(fmt::format("({}) {}", Join(names), Counted(choice.rows, "row")));
  }
  for (const Partition& partition : partitions) WL_TRY(SavePartition(warehouse, report, partition));
  build.design = fmt::format(
      "{} beside {}, for an estimated gain of {:.1f}% ({}% asked{}) in rows read, and {:.0f}% in "
      "time{}{}",
      Counted(std::ssize(chosen), "roll-up"), Counted(rows, "row"), design.gain, optimization,
      design.gain >= optimization     ? ""
      : chosen.size() == kMostRollUps ? "; a cube has no more roll-ups than these"
                                      : "; no other would help",
      design.time_gain, chosen.empty() ? "" : ": ", Join(chosen));
  return absl::OkStatus();
}

}  // namespace windlass::cubes
