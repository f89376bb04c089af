#include "cubes/aggregate.h"

namespace windlass::cubes {
namespace {

using Aggregate = plan::Measure::Kind;

std::string Cast(const std::string& value, const std::string& type) {
  return type.empty() ? value : fmt::format("CAST({} AS {})", value, type);
}

std::string_view FunctionOf(Aggregate kind) {
  return kind == Aggregate::kMin ? "min" : kind == Aggregate::kMax ? "max" : "sum";
}

void AddPartials(const Warehouse& warehouse, const Measure& measure, std::string argument,
                 Strings& columns) {
  // A comment must not swallow the closing bracket. The plan's reader refuses the other kinds.
  if (warehouse.dialect().syntax().hash_comments && argument.find('#') != std::string::npos) {
    argument += "\n";
  }
  std::string value = argument;
  if (StoredType(warehouse, measure) != measure.type)
    value = Cast(argument, StoredType(warehouse, measure));
  if (measure.kind == Aggregate::kAvg) value = warehouse.fragments().measures.averaged(value);
  columns.push_back(fmt::format(
      "{}({}) AS {}", measure.kind == Aggregate::kCount ? "count" : FunctionOf(measure.kind), value,
      measure.column));
  if (measure.kind == Aggregate::kAvg) {
    columns.push_back(fmt::format("count({}) AS {}_n", argument, measure.column));
  }
}

std::string Merged(const Measure& measure, const std::string& column) {
  return fmt::format("{}({}{})", FunctionOf(measure.kind), column, measure.collate);
}

void AddByColumns(const Warehouse& warehouse, const std::vector<ByColumn>& by, Strings& columns) {
  for (const ByColumn& column : by) columns.push_back(warehouse.Quote(column.name));
}

}  // namespace

std::string StoredType(const Warehouse& warehouse, const Measure& measure) {
  const sql::CubeSql::Measures& measures = warehouse.fragments().measures;
  const bool adds = measure.kind == Aggregate::kSum || measure.kind == Aggregate::kAvg;
  return adds && measure.type == measures.narrow_float() ? measures.wide_float() : measure.type;
}

std::vector<ByColumn> ColumnsIn(const Build& build, std::int64_t bits) {
  std::vector<ByColumn> columns;
  for (size_t i = 0; bits != 0; ++i, bits >>= 1) {
    if ((bits & 1) != 0) columns.push_back(build.by[i]);
  }
  return columns;
}

std::vector<ByColumn> ColumnsOfTable(const Build& build, size_t table) {
  return table == 0 ? build.by : ColumnsIn(build, build.roll_ups[table - 1].columns);
}

Strings Grouping(const Warehouse& warehouse, const std::vector<ByColumn>& by) {
  Strings expressions;
  for (const ByColumn& column : by)
    expressions.push_back(warehouse.Quote(column.name) + column.collate);
  return expressions;
}

std::string GroupBy(const Strings& expressions) {
  return expressions.empty() ? "" : " GROUP BY " + Join(expressions);
}

std::string SelectFromFacts(const Warehouse& warehouse, const Build& build, const plan::Cube& cube,
                            const std::string& condition) {
  const sql::CubeSql::Expressions& types = warehouse.fragments().expressions;
  Strings columns = {Cast(":windlass_part", types.integer()) + " AS windlass_part",
                     Cast(":windlass_batch", types.bigint()) + " AS windlass_batch"};
  AddByColumns(warehouse, build.by, columns);
  for (size_t i = 0; i < build.measures.size(); ++i) {
    AddPartials(warehouse, build.measures[i], cube.measures[i].argument, columns);
  }
  columns.emplace_back("count(*) AS windlass_facts");
  if (!build.key_number.empty())
    columns.push_back("sum(" + build.key_number + ") AS windlass_keys");
  if (!build.processing_key.empty()) {
    columns.push_back(fmt::format("max({}) AS windlass_last", build.processing_key));
  }
  return fmt::format(
      "SELECT {} FROM {} WHERE {}{}", Join(columns), build.fact, condition,
      build.by.empty() ? " HAVING count(*) > 0" : GroupBy(Grouping(warehouse, build.by)));
}

std::string SelectFolded(const Warehouse& warehouse, const Build& build, size_t table,
                         const std::string& from, const std::string& batch,
                         const std::string& condition) {
  const std::vector<ByColumn> by = ColumnsOfTable(build, table);
  const std::string bigint = warehouse.fragments().expressions.bigint();
  Strings columns = {"windlass_part", Cast(batch, bigint) + " AS windlass_batch"};
  AddByColumns(warehouse, by, columns);
  for (const Measure& measure : build.measures) {
    const std::string& name = measure.column;
    columns.push_back(Cast(Merged(measure, name), StoredType(warehouse, measure)) + " AS " + name);
    if (measure.kind == Aggregate::kAvg) {
      columns.push_back(fmt::format("CAST(sum({0}_n) AS {1}) AS {0}_n", name, bigint));
    }
  }
  if (table == 0) columns.emplace_back("sum(windlass_facts)");
  if (table == 0 && !build.key_number.empty()) columns.emplace_back("sum(windlass_keys)");
  if (table == 0 && !build.processing_key.empty()) columns.emplace_back("max(windlass_last)");
  Strings grouping = Grouping(warehouse, by);
  grouping.insert(grouping.begin(), "windlass_part");
  return fmt::format("SELECT {} FROM {} WHERE {}{}", Join(columns), from, condition,
                     GroupBy(grouping));
}

std::string Answer(const Measure& measure, const std::string& table, bool grouped) {
  const std::string column = table + "." + measure.column;
  std::string merged = Merged(measure, column);
  switch (measure.kind) {
    case Aggregate::kAvg:
      return fmt::format("{} / sum({}_n)", merged, column);
    case Aggregate::kCount:
      return Cast(grouped ? merged : "coalesce(" + merged + ", 0)", measure.type);
    case Aggregate::kSum:
      return Cast(merged, measure.type);
    default:
      return merged;
  }
}

std::string KeySumSql(const Build& build, const std::string& value) {
  return build.key_number.empty() ? "0" : fmt::format("sum({}) % {}", value, kKeySumModulus);
}

void AddToKeySum(const std::string& more, std::int64_t& sum) {
  sum = (sum + kKeySumModulus + ToInteger(more)) % kKeySumModulus;
}

Strings SelectFacts(Warehouse& warehouse, const Build& build, const Partition& partition,
                    Facts facts, const std::string& after, const std::string& upto) {
  const std::string& key = build.partition_key;
  const bool keyed = !build.processing_key.empty();
  const bool same = keyed && key == build.processing_key;
  const bool between = facts == Facts::kBetween;
  if (between && upto.empty()) return {};
  warehouse.Set("after", after);
  warehouse.Set("upto", upto);

  // A database that seeks by only one bound on each side must be kept from choosing the wider.
  const bool upto_is_last = same && !between && upto == partition.last;
  const bool hidden = !key.empty() && (same ? !upto_is_last : !between);
  Strings recent;
  if (between && !after.empty()) recent.push_back(build.processing_key + " > :windlass_after");
  if (keyed) {
    const std::string compared =
        hidden ? warehouse.fragments().expressions.unindexed(build.processing_key)
               : build.processing_key;
    const std::string bound = compared + " <= :windlass_upto";
    const std::string null = build.processing_key + " IS NULL";
    if (between || same || !build.null_processing_keys) {
      recent.push_back(upto.empty() ? "1 = 0" : bound);
    } else {
      recent.push_back(upto.empty() ? null : fmt::format("({} OR {})", bound, null));
    }
  }
  if (key.empty()) return {keyed ? Join(recent, " AND ") : "1 = 1"};

  Strings conditions;
  if (partition.keys.from) {
    const std::int64_t from = *partition.keys.from;
    const std::int64_t to = *partition.keys.to;
    const auto bound = [&](const std::string& name, std::int64_t value) {
      const std::string literal = KeyLiteral(warehouse.fragments(), build.form, value);
      warehouse.Set(name, literal);
      return literal.empty() ? "" : ":windlass_" + name;
    };
    Strings terms = recent;
    if (!same || !between || after.empty())
      terms.push_back(AtLeast(key, bound("from", from), from));
    if (!upto_is_last) terms.push_back(Below(key, bound("to", to), to));
    conditions.push_back(Join(terms, " AND "));
  }
  if (partition.number == 1 && build.null_partition_keys && !(same && between)) {
    if (same) recent.clear();
    recent.push_back(key + " IS NULL");
    conditions.push_back(Join(recent, " AND "));
  }
  return conditions;
}

int FindBy(const Build& build, std::string_view name) {
  int alike = -1;
  for (int i = 0; i < std::ssize(build.by); ++i) {
    if (build.by[i].name == name) return i;
    if (Lower(build.by[i].name) == Lower(name)) alike = i;
  }
  return alike;
}

absl::StatusOr<Build> SideBySide(const Warehouse& warehouse, const std::vector<Report>& members,
                                 const Strings& tables, const Strings& by) {
  Build whole;
  std::vector<Strings> branches(members.size());
  for (size_t m = 0; m < members.size(); ++m) {
    whole.members.push_back(members[m].name());
    for (const std::string& name : by) {
      const int place = FindBy(*members[m].live, name);
      if (place < 0) {
        return WithRemedy(fmt::format("cube `{}` was last built without the column `{}`",
                                      members[m].name(), name),
                          "enable that cube, then run `windlass run`");
      }
      branches[m].push_back(warehouse.Quote(members[m].live->by[place].name));
      if (m == 0) whole.by.push_back(members[m].live->by[place]);
    }
  }
  for (size_t m = 0; m < members.size(); ++m) {
    for (const Measure& own : members[m].live->measures) {
      Measure& measure = whole.measures.emplace_back(own);
      measure.column = fmt::format("windlass_m{}", whole.measures.size());
      for (size_t b = 0; b < branches.size(); ++b) {
        branches[b].push_back((b == m ? own.column : Cast("NULL", StoredType(warehouse, own))) +
                              " AS " + measure.column);
        if (own.kind != Aggregate::kAvg) continue;
        branches[b].push_back(fmt::format(
            "{} AS {}_n",
            b == m ? own.column + "_n" : Cast("NULL", warehouse.fragments().expressions.bigint()),
            measure.column));
      }
    }
  }
  Strings selects;
  for (size_t m = 0; m < members.size(); ++m) {
    selects.push_back(fmt::format("SELECT {} FROM {}", Join(branches[m]), tables[m]));
  }
  whole.table = "(" + Join(selects, " UNION ALL ") + ")";
  return whole;
}

}  // namespace windlass::cubes
