#include "database/mirror/warehouse.h"

#include <absl/strings/str_join.h>

#include <algorithm>

namespace windlass::database {

sql::TableName MirrorWarehouse::Place(const std::string& into, const std::string& name) const {
  return {.schema = into, .name = name};
}

absl::Status MirrorWarehouse::Define(const std::string& sql) {
  return With(connection_.tables().Define(sql), Detail::kSql, sql);
}

std::string MirrorWarehouse::ColumnList(const Layout& layout) const {
  return absl::StrJoin(layout.columns, ", ", [&](std::string* list, const Column& column) {
    *list += Quote(column.name) + (column.type.empty() ? "" : " " + column.type);
    if (std::ranges::count(layout.key, column.name) > 0) *list += " NOT NULL";
  });
}

std::string MirrorWarehouse::KeyClause(const Layout& layout) const {
  const auto quoted = [this](std::string* list, const std::string& name) { *list += Quote(name); };
  return fmt::format("PRIMARY KEY ({})", absl::StrJoin(layout.key, ", ", quoted));
}

absl::Status MirrorWarehouse::MakeTable(const Layout& layout) {
  return Define(fmt::format("CREATE TABLE {} ({}{})", layout.sql, ColumnList(layout),
                            layout.key.empty() ? "" : ", " + KeyClause(layout)));
}

absl::Status MirrorWarehouse::DeleteAt(const Table& table, std::span<const std::string> locators) {
  if (table.primary_key.empty() && table.Find(Locator()) != nullptr) {
    return With(Failed(fmt::format("`{}` has no key, and its column `{}` hides the number by which "
                                   "{} tells its rows apart",
                                   table.name, Locator(), connection_.dialect().name())),
                Detail::kNext, "give the source's table a primary key, or name it in `exclude`");
  }
  return Run(fmt::format("DELETE FROM {} WHERE {} IN ({})", table.sql, Locator(),
                         absl::StrJoin(locators, ", ")));
}

absl::StatusOr<Table> MirrorWarehouse::MakeKeys(const Table& table, std::span<const Column> key) {
  WL_TRY(DropKeys());  // not every database removes it with a rollback
  WL_TRY(Run(fmt::format("CREATE TEMPORARY TABLE {} AS SELECT {} FROM {} LIMIT 0", kKeys,
                         ColumnLists(connection_.tables(), key, {}).All(), table.sql)));
  return Table{.name = kKeys, .sql = kKeys, .columns = {key.begin(), key.end()}};
}

std::string MirrorWarehouse::HasKeys(const ColumnLists& lists) const {
  return fmt::format("({0}) IN (SELECT {0} FROM {1})", lists.Key(), kKeys);
}

std::string MirrorWarehouse::DeleteKeys(const Table& table, const ColumnLists& lists) const {
  return fmt::format("DELETE FROM {} WHERE {}", table.sql, HasKeys(lists));
}

absl::Status MirrorWarehouse::DropKeys() { return Run(DropKeysSql()); }

}  // namespace windlass::database
