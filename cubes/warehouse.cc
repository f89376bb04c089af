#include "cubes/warehouse.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/time/clock.h>

#include <algorithm>
#include <utility>

namespace windlass::cubes {
namespace {

absl::StatusOr<std::unique_ptr<database::Connection>> ConnectAgain(const plan::Plan& plan,
                                                                   const Watch& watch) {
  return database::Connect(loaders::SettingsOf(plan, plan.warehouse, database::Role::kWarehouse),
                           watch);
}

}  // namespace

Warehouse::Warehouse(const plan::Plan& plan, database::Connection& connection,
                     loaders::Attempt* attempt)
    : plan_(plan), connection_(&connection), attempt_(attempt) {
  WL_CHECK(dialect().cubes() != nullptr);
}

void Warehouse::Set(std::string_view name, std::string literal) {
  literals_[fmt::format(":windlass_{}", name)] = std::move(literal);
}

std::string Warehouse::Expand(const std::string& sql) const {
  return absl::StrReplaceAll(sql, literals_);
}

absl::StatusOr<std::int64_t> Warehouse::Run(const std::string& sql) {
  const auto rows = connection_->Execute(Expand(sql), plan_.vars);
  if (!rows.ok()) return With(rows.status(), Detail::kSql, sql);
  if (attempt_ != nullptr) WL_TRY(attempt_->Ran({.sql = sql, .rows = *rows}));
  return *rows;
}

absl::StatusOr<Strings> Warehouse::RunForRow(const std::string& sql) {
  WL_ASSIGN(Strings row, Row(sql));
  if (attempt_ != nullptr) WL_TRY(attempt_->Ran({.sql = sql, .rows_read = 1}));
  return row;
}

absl::StatusOr<Strings> Warehouse::Row(const std::string& sql) {
  WL_ASSIGN(std::vector<Strings> rows, Select(sql, plan_.vars));
  WL_CHECK(rows.size() == 1);
  return std::move(rows[0]);
}

absl::Status Warehouse::Do(const std::string& sql, const Bindings& bindings) {
  const auto rows = connection_->Execute(Expand(sql), bindings);
  return rows.ok() ? absl::OkStatus() : With(rows.status(), Detail::kSql, sql);
}

absl::StatusOr<std::vector<Strings>> Warehouse::Select(const std::string& sql,
                                                       const Bindings& bindings) {
  const auto rows = connection_->Query(Expand(sql), bindings, database::Connection::kAllRows);
  if (!rows.ok()) return With(rows.status(), Detail::kSql, sql);
  std::vector<Strings> texts;
  texts.reserve(rows->values.size());
  for (const std::vector<Scalar>& row : rows->values) {
    Strings& text = texts.emplace_back();
    for (const Scalar& value : row) text.push_back(FormatScalar(value));
  }
  return texts;
}

absl::StatusOr<std::string> Warehouse::Value(const std::string& sql, const Bindings& bindings) {
  WL_ASSIGN(const std::vector<Strings> rows, Select(sql, bindings));
  return rows.empty() ? "" : rows[0][0];
}

absl::Status Warehouse::Define(const std::string& sql) {
  WL_ASSIGN(Warehouse* const ddl, ForDdl());
  const absl::Status status = ddl->Do(Expand(sql), plan_.vars);
  return status.ok() ? status : With(status, Detail::kSql, sql);
}

absl::Status Warehouse::AllOrNone(const Strings& statements) {
  if (!fragments().changes.savepoints) {
    for (const std::string& sql : statements) WL_TRY(Do(sql));
    return absl::OkStatus();
  }
  WL_TRY(Do("SAVEPOINT windlass_alter"));
  absl::Status status;
  for (const std::string& sql : statements) {
    if (status = Do(sql); !status.ok()) break;
  }
  if (!status.ok() && !Do("ROLLBACK TO SAVEPOINT windlass_alter").ok()) return status;
  WL_TRY(Do("RELEASE SAVEPOINT windlass_alter"));
  return status;
}

absl::Status Warehouse::WhileLocked(Time end, const std::function<absl::Status()>& attempt) const {
  for (;;) {
    absl::Status status = attempt();
    if (!fragments().changes.lock_timed_out.In(status)) return status;
    if (SteadyTime() >= end) {
      return With(status, Detail::kNext,
                  "a reader's open transaction keeps the old structure in use; when it has ended, "
                  "run `windlass run`");
    }
    for (int i = 0; i < 4; ++i) {
      WL_TRY(watch().Check());
      absl::SleepFor(absl::Microseconds(Watch::kInterval));
    }
  }
}

absl::Status Warehouse::Alter(const Strings& statements, std::optional<Duration> patience) {
  const sql::CubeSql::Changes& changes = fragments().changes;
  if (changes.wait_briefly.empty()) return AllOrNone(statements);
  const Time end = SteadyTime() + patience.value_or(plan_.warehouse.lock_timeout);
  WL_ASSIGN(Warehouse* const ddl, ForDdl());
  WL_ASSIGN(const std::string wait_as_before, ddl->Value(changes.read_wait()));
  if (!ddl_commits()) {
    Strings guarded = {changes.wait_briefly()};
    guarded.insert(guarded.end(), statements.begin(), statements.end());
    guarded.push_back(wait_as_before);
    return WhileLocked(end, [&] { return AllOrNone(guarded); });
  }
  absl::Status status = ddl->Do(changes.wait_briefly());
  for (const std::string& sql : statements) {
    if (status.ok()) status = WhileLocked(end, [&] { return ddl->Do(sql); });
  }
  status.Update(ddl->Do(wait_as_before));
  return status;
}

absl::StatusOr<Warehouse*> Warehouse::ForDdl() {
  if (!ddl_commits() || outside_transaction_) return this;
  if (!for_ddl_) {
    WL_ASSIGN(ddl_connection_, ConnectAgain(plan_, watch()));
    for_ddl_ = std::make_unique<Warehouse>(plan_, *ddl_connection_, attempt_);
    for_ddl_->outside_transaction_ = true;
  }
  return for_ddl_.get();
}

absl::Status Warehouse::Reserve(const std::string& tag) {
  if (!ddl_commits()) return absl::OkStatus();
  WL_ASSIGN(Warehouse* const ddl, ForDdl());
  const Duration seconds = std::max<Duration>(plan_.warehouse.lock_timeout / kSecond, 1);
  WL_ASSIGN(const std::string taken, ddl->Value(fragments().committing_ddl.take_lock(),
                                                {{"tag", tag}, {"seconds", seconds}}));
  if (taken == "1") return absl::OkStatus();
  return With(
      WithRemedy(fmt::format("another connection is still changing the tables `{}_*`; it may "
                             "be that of a windlass that was killed",
                             tag),
                 "when its statement has ended, run `windlass run`"),
      Detail::kCode, fragments().changes.lock_timed_out.text());
}

absl::Status Warehouse::CommitApart(const std::function<absl::Status()>& work) {
  WL_ASSIGN(const std::unique_ptr<database::Connection> apart, ConnectAgain(plan_, watch()));
  WL_TRY(apart->Begin(database::Durability::kNow));
  database::Connection* const own = std::exchange(connection_, apart.get());
  const absl::Status status = work();
  connection_ = own;
  return status.ok() ? apart->Commit() : status;  // closing rolls back
}

void Warehouse::AfterCommit(std::function<absl::Status(Warehouse&)> work) {
  attempt_->on_durable = [earlier = std::move(attempt_->on_durable), work = std::move(work),
                          plan = &plan_, stop = attempt_->watch.stop]() -> absl::Status {
    if (earlier) WL_TRY(earlier());
    WL_ASSIGN(const std::unique_ptr<database::Connection> connection,
              ConnectAgain(*plan, Watch{stop}));
    Warehouse later(*plan, *connection);
    later.outside_transaction_ = true;
    return work(later);
  };
}

absl::StatusOr<bool> Warehouse::Exists(const std::string& table) {
  WL_ASSIGN(const std::string found, Value(fragments().catalog.table_exists(), {{"name", table}}));
  return !found.empty();
}

absl::StatusOr<Bindings> Warehouse::About(const std::string& written) {
  WL_ASSIGN(const sql::TableName name, sql::ParseTableName(written));
  WL_ASSIGN(const std::string quoted, connection_->tables().QuoteTable(written));
  return About(database::Table{.schema = name.schema, .name = name.name, .sql = quoted});
}

Bindings Warehouse::About(const database::Table& table) {
  return {{"table", table.sql}, {"schema", table.schema}, {"name", table.name}};
}

absl::StatusOr<std::optional<database::Table>> Warehouse::Describe(const std::string& written) {
  WL_ASSIGN(std::optional<database::Table> table, connection_->tables().Describe(written));
  const sql::Fragment& query = fragments().catalog.column_details;
  if (!table || query.empty()) return table;
  WL_ASSIGN(const std::vector<Strings> details, Select(query(), About(*table)));
  for (const Strings& detail : details) {
    const auto column = std::ranges::find(table->columns, detail[0], &database::Column::name);
    if (column != table->columns.end() && !detail[1].empty()) column->type += " " + detail[1];
  }
  return table;
}

absl::StatusOr<std::vector<database::Column>> Warehouse::ColumnsOf(const std::string& written) {
  WL_ASSIGN(std::optional<database::Table> table, Describe(written));
  if (!table) return Failed(fmt::format("the warehouse has no table `{}`", written));
  return std::move(table->columns);
}

std::string Join(const Strings& parts, std::string_view separator) {
  return absl::StrJoin(parts, ToAbsl(separator));
}

bool Contains(const Strings& list, std::string_view item) {
  return std::ranges::find(list, item) != list.end();
}

std::string Lower(std::string_view text) { return absl::AsciiStrToLower(ToAbsl(text)); }

std::int64_t ToInteger(const std::string& text) {
  std::int64_t value = 0;
  return absl::SimpleAtoi(text, &value) ? value : 0;
}

absl::Status WithRemedy(std::string_view message, std::string_view next) {
  return With(Failed(message), Detail::kNext, next);
}

}  // namespace windlass::cubes
