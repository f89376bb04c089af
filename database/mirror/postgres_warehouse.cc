// PostgreSQL as the home of a mirror.
#include <absl/strings/str_join.h>

#include <algorithm>

#include "database/mirror/kinds.h"

namespace windlass::database {
namespace {

class PostgresMirrorWarehouse final : public MirrorWarehouse {
 public:
  using MirrorWarehouse::MirrorWarehouse;

  bool folds_names() const override { return false; }
  bool keeps_negative_zero() const override { return true; }

  // IF NOT EXISTS would need the right to make a schema even where it exists.
  absl::Status MakeSchema(const std::string& schema) override {
    WL_ASSIGN(const Rows found, connection().Query("SELECT 1 FROM pg_namespace WHERE nspname = :s",
                                                   {{"s", schema}}, 1));
    if (!found.values.empty()) return absl::OkStatus();
    WL_TRY(Run(connection().dialect().LockNewTable("windlass_mirrors")));
    return Define("CREATE SCHEMA IF NOT EXISTS " + Quote(schema));
  }

  absl::Status MakeTable(const Layout& layout) override {
    return Define(fmt::format("CREATE TABLE {} ({})", layout.sql, ColumnList(layout)));
  }

  absl::Status FinishTable(const Layout& layout) override {
    if (layout.key.empty()) return absl::OkStatus();
    return Define(fmt::format("ALTER TABLE {} ADD {}", layout.sql, KeyClause(layout)));
  }

  absl::Status Reshape(const Table& table, const Layout& layout,
                       std::span<const Column> retyped) override {
    const bool rekeyed = table.primary_key != layout.key;
    if (rekeyed) WL_TRY(DropKey(table));
    for (const Column& column : retyped) {
      const std::string name = Quote(column.name);
      const std::string change =
          fmt::format("ALTER TABLE {} ALTER {} TYPE {} USING ", table.sql, name, column.type);
      WL_ASSIGN(bool converted, Try(fmt::format("{}{}::{}", change, name, column.type)));
      if (converted) continue;
      WL_ASSIGN(converted, Try(fmt::format("{}{}::text::{}", change, name, column.type)));
      if (converted) continue;
      if (std::ranges::count(layout.key, column.name) > 0) WL_TRY(Run("DELETE FROM " + table.sql));
      WL_TRY(Define(change + "NULL"));
    }
    return rekeyed ? FinishTable(layout) : absl::OkStatus();
  }

  bool IsHeldByView(const absl::Status& error) const override {
    return DetailOf(error, Detail::kCode) == "0A000";
  }

  std::string Locator() const override { return "ctid"; }

  absl::Status DeleteAt(const Table& table, std::span<const std::string> locators) override {
    // Each shard, partition or child has a row at the same `ctid`.
    WL_ASSIGN(
        const Rows parts,
        connection().Query("SELECT 1 FROM pg_inherits WHERE inhparent = :name::regclass "
                           "UNION ALL SELECT 1 FROM pg_trigger WHERE tgrelid = :name::regclass "
                           "AND tgfoid::regproc::text = 'citus_truncate_trigger' LIMIT 1",
                           {{"name", table.sql}}, 1));
    if (!parts.values.empty()) {
      return With(
          Failed(fmt::format("a row of {} has changed or gone in the source, and without a "
                             "key it cannot be found among the table's shards or partitions",
                             table.sql)),
          Detail::kNext,
          "give the source's table a primary key, or make this one a plain table; or have "
          "`windlass reset` copy the mirror afresh");
    }
    return Run(fmt::format("DELETE FROM {} WHERE ctid = ANY ('{{\"{}\"}}')", table.sql,
                           absl::StrJoin(locators, "\",\"")));
  }

  // Without statistics, the planner would scan a large table for a few keys.
  absl::Status KeysWritten() override { return Run(fmt::format("ANALYZE {}", kKeys)); }

 private:
  // False, with nothing changed, if the values do not convert.
  absl::StatusOr<bool> Try(const std::string& sql) {
    WL_TRY(Define("SAVEPOINT windlass_retype"));
    const absl::Status status = Define(sql);
    const std::string code = DetailOf(status, Detail::kCode);
    if (code.starts_with("22") || code.starts_with("23") || code == "42846") {
      WL_TRY(Define("ROLLBACK TO windlass_retype"));
    } else if (code == "0A000") {
      return With(status, Detail::kNext,
                  "drop what uses the column, run `windlass run`, and make it again");
    } else {
      WL_TRY(status);
    }
    WL_TRY(Define("RELEASE windlass_retype"));
    return status.ok();
  }

  absl::Status DropKey(const Table& table) {
    WL_TRY(Run("DELETE FROM " + table.sql));
    WL_ASSIGN(const Rows found,
              connection().Query("SELECT conname FROM pg_constraint "
                                 "WHERE conrelid = :name::regclass AND contype = 'p'",
                                 {{"name", table.sql}}, 1));
    for (const std::vector<Scalar>& row : found.values) {
      WL_TRY(Define(fmt::format("ALTER TABLE {} DROP CONSTRAINT {}", table.sql,
                                Quote(FormatScalar(row[0])))));
    }
    for (const std::string& name : table.primary_key) {
      WL_TRY(Define(fmt::format("ALTER TABLE {} ALTER {} DROP NOT NULL", table.sql, Quote(name))));
    }
    return absl::OkStatus();
  }
};

}  // namespace

std::unique_ptr<MirrorWarehouse> MakePostgresWarehouse(Connection& connection) {
  return std::make_unique<PostgresMirrorWarehouse>(connection);
}

}  // namespace windlass::database
