// The SQL that aggregates facts into partial results, and partial results into answers.
//
// A cube's tables hold `windlass_part`, `windlass_batch`, their `by` columns and each measure's
// partial result. The main table adds `windlass_facts` (how many a row stands for),
// `windlass_keys` and `windlass_last` (the sum and the highest of their processing keys). A group
// may have many rows.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cubes/catalog.h"

namespace windlass::cubes {

// The type that a measure's partial results are cast to; empty for none.
std::string StoredType(const Warehouse& warehouse, const Measure& measure);

// The `by` columns whose bits are set.
std::vector<ByColumn> ColumnsIn(const Build& build, std::int64_t bits);
// Those of Build::Tables()[table].
std::vector<ByColumn> ColumnsOfTable(const Build& build, size_t table);
// Each column as an expression that groups as the fact's does.
Strings Grouping(const Warehouse& warehouse, const std::vector<ByColumn>& by);
// " GROUP BY a, b", or nothing.
std::string GroupBy(const Strings& expressions);

// Rows for the main table, from the facts that meet `condition`. It uses the literals
// `:windlass_part` and `:windlass_batch`.
std::string SelectFromFacts(const Warehouse& warehouse, const Build& build, const plan::Cube& cube,
                            const std::string& condition);

// Rows for Build::Tables()[table], one for each group and partition, from those rows of `from`
// that meet `condition`.
std::string SelectFolded(const Warehouse& warehouse, const Build& build, size_t table,
                         const std::string& from, const std::string& batch,
                         const std::string& condition);

// The measure's value over a group of stored rows in `table`, which may be an alias.
std::string Answer(const Measure& measure, const std::string& table, bool grouped);

// Which of a partition's facts are meant, by their processing key.
enum class Facts : std::uint8_t {
  kUpTo,     // NULL, or up to `:windlass_upto`
  kBetween,  // above `:windlass_after`, and up to `:windlass_upto`
};

// Conditions that together select each of those facts once. They are not joined by OR, so that each
// can use an index.
// Sets the literals that they use; `after` and `upto` are empty before any key.
Strings SelectFacts(Warehouse& warehouse, const Build& build, const Partition& partition,
                    Facts facts, const std::string& after, const std::string& upto);

// A virtual cube over `members`, as a build whose table is a subquery. `tables` gives the table
// to read for each.
absl::StatusOr<Build> SideBySide(const Warehouse& warehouse, const std::vector<Report>& members,
                                 const Strings& tables, const Strings& by);

// The place of a `by` column: spelt exactly so, else in any letter case, else -1.
int FindBy(const Build& build, std::string_view name);

// For Partition::key_sum: the SQL that adds `value` up, and the adding of its result to `sum`.
std::string KeySumSql(const Build& build, const std::string& value);
void AddToKeySum(const std::string& more, std::int64_t& sum);

}  // namespace windlass::cubes
