// SQLite at either end of a mirror.
#include <algorithm>

#include "database/mirror/kinds.h"

namespace windlass::database {
namespace {

class SqliteMirrorSource final : public MirrorSource {
 public:
  using MirrorSource::MirrorSource;

  // The snapshot is taken by the first read.
  absl::Status Begin(const std::string& /*exported*/) override {
    return Start({"BEGIN", "SELECT count(*) FROM sqlite_schema"});
  }
};

class SqliteMirrorWarehouse final : public MirrorWarehouse {
 public:
  using MirrorWarehouse::MirrorWarehouse;

  sql::TableName Place(const std::string& into, const std::string& name) const override {
    return {.name = into.empty() ? name : into + "_" + name};
  }

  absl::Status MakeSchema(const std::string& /*schema*/) override { return absl::OkStatus(); }

  // SQLite cannot change a type or a key, so the table is made again. Views on it are unaffected.
  absl::Status Reshape(const Table& table, const Layout& layout,
                       std::span<const Column> retyped) override {
    WL_ASSIGN(const Rows attached,
              connection().Query("SELECT sql FROM sqlite_schema WHERE tbl_name = :name AND "
                                 "type IN ('index', 'trigger') AND sql IS NOT NULL",
                                 {{"name", table.name}}, Connection::kAllRows));
    Layout whole{table.sql, table.columns, layout.key};
    for (Column& column : whole.columns) {
      const auto found = std::ranges::find(retyped, column.name, &Column::name);
      if (found != retyped.end()) column.type = found->type;
    }
    WL_TRY(Define(fmt::format("CREATE TABLE windlass_old AS SELECT * FROM {} WHERE {}", table.sql,
                              table.primary_key == layout.key)));
    WL_TRY(Define("DROP TABLE " + table.sql));
    WL_TRY(MakeTable(whole));
    WL_TRY(Run(fmt::format("INSERT OR REPLACE INTO {} SELECT * FROM windlass_old", table.sql)));
    WL_TRY(Define("DROP TABLE windlass_old"));
    for (const std::vector<Scalar>& row : attached.values) WL_TRY(Define(FormatScalar(row[0])));
    return absl::OkStatus();
  }

  std::string Locator() const override { return "_rowid_"; }
};

}  // namespace

std::unique_ptr<MirrorSource> MakeSqliteSource(Connection& connection) {
  return std::make_unique<SqliteMirrorSource>(connection);
}

std::unique_ptr<MirrorWarehouse> MakeSqliteWarehouse(Connection& connection) {
  return std::make_unique<SqliteMirrorWarehouse>(connection);
}

}  // namespace windlass::database
