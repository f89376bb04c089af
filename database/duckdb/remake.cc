#include "database/duckdb/remake.h"

#include "sql/model_sql.h"

namespace windlass::database::duckdb {

absl::Status Remake(Connection& connection, const Table& table,
                    const std::function<absl::Status(const std::string& old)>& make) {
  const auto run = [&connection](const std::string& sql) {
    return With(connection.Execute(sql, {}).status(), Detail::kSql, sql);
  };
  WL_ASSIGN(const Rows attached,
            connection.Query(connection.dialect().models()->attachments(),
                             {{"table", table.sql}, {"schema", table.schema}, {"name", table.name}},
                             Connection::kAllRows));
  const std::string old = "temp.main.windlass_old";
  WL_TRY(run(fmt::format("CREATE TEMP TABLE {} AS FROM {}", old, table.sql)));
  WL_TRY(run("DROP TABLE " + table.sql));
  WL_TRY(make(old));
  for (const std::vector<Scalar>& row : attached.values) WL_TRY(run(FormatScalar(row[3])));
  return run("DROP TABLE " + old);
}

}  // namespace windlass::database::duckdb
