// DuckDB at either end of a mirror.
#include <absl/strings/str_join.h>

#include <algorithm>

#include "database/duckdb/remake.h"
#include "database/mirror/kinds.h"

namespace windlass::database {
namespace {

class DuckDbMirrorSource final : public MirrorSource {
 public:
  using MirrorSource::MirrorSource;

  // The snapshot is taken by the first read.
  absl::Status Begin(const std::string& /*exported*/) override {
    return Start({"BEGIN", "SELECT count(*) FROM duckdb_tables()"});
  }
};

class DuckDbMirrorWarehouse final : public MirrorWarehouse {
 public:
  using MirrorWarehouse::MirrorWarehouse;

  absl::Status MakeSchema(const std::string& schema) override {
    return Define("CREATE SCHEMA IF NOT EXISTS " + Quote(schema));
  }

  // DuckDB changes no key, and no type in a table with an index, so the table is made again.
  absl::Status Reshape(const Table& table, const Layout& layout,
                       std::span<const Column> retyped) override {
    Layout whole{table.sql, table.columns, layout.key};
    std::vector<std::string> values;
    std::string condition = table.primary_key == layout.key ? "true" : "false";
    for (Column& column : whole.columns) {
      const auto found = std::ranges::find(retyped, column.name, &Column::name);
      if (found != retyped.end()) column.type = found->type;
      values.push_back(fmt::format("TRY_CAST({} AS {})", Quote(column.name), column.type));
      if (std::ranges::count(layout.key, column.name) > 0) {
        condition += fmt::format(" AND {} IS NOT NULL", values.back());
      }
    }
    return duckdb::Remake(connection(), table, [&](const std::string& old) {
      WL_TRY(MakeTable(whole));
      return Run(fmt::format("INSERT {}INTO {} SELECT {} FROM {} WHERE {}",
                             layout.key.empty() ? "" : "OR IGNORE ", table.sql,
                             absl::StrJoin(values, ", "), old, condition));
    });
  }

  std::string Locator() const override { return "rowid"; }
};

}  // namespace

std::unique_ptr<MirrorSource> MakeDuckDbSource(Connection& connection) {
  return std::make_unique<DuckDbMirrorSource>(connection);
}

std::unique_ptr<MirrorWarehouse> MakeDuckDbWarehouse(Connection& connection) {
  return std::make_unique<DuckDbMirrorWarehouse>(connection);
}

}  // namespace windlass::database
