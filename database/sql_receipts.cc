#include "database/sql_receipts.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <vector>

#include "database/receipt_row.h"
#include "database/tables.h"
#include "database/value_text.h"

namespace windlass::database {
namespace {

constexpr std::string_view kReceiptsTable = "windlass_receipts";
constexpr std::string_view kHeadsTable = "windlass_heads";
constexpr std::string_view kWarehouseTable = "windlass_warehouse";

std::string NamedPlaceholder(const OwnColumn& value) { return fmt::format(":{}", value.name); }

absl::Status TablesTooNew(std::int64_t version) {
  return With(NeedsOperator(fmt::format("the `windlass_*` tables have version {}, and this "
                                        "windlass knows only the versions up to {}",
                                        version, NewestVersion())),
              Detail::kNext, "upgrade windlass on this host");
}

absl::Status NotMigrated(const absl::Status& error, const Migration& migration, const char* next) {
  return With(Reworded(error, fmt::format("cannot bring `{}` up to version {}: {}", migration.table,
                                          migration.version, MessageOf(error))),
              Detail::kNext, next);
}

}  // namespace

absl::Status TransactInTurn(Connection& connection, std::span<const ReceiptMove> moves,
                            Durability durability, std::span<const std::string_view> statements,
                            const Bindings& bindings, const ReceiptStore::StatementDone& done) {
  absl::Status status = [&] {
    WL_TRY(connection.receipts().Begin(moves, durability));
    for (size_t i = 0; i < statements.size(); ++i) {
      const absl::StatusOr<std::int64_t> rows = connection.Execute(statements[i], bindings);
      if (!rows.ok()) return With(rows.status(), Detail::kSequence, std::to_string(i + 1));
      WL_TRY(done(*rows));
    }
    return connection.Commit();
  }();
  if (!status.ok()) connection.Rollback();
  return status;
}

const std::string& ReceiptSpelling::TypeName(OwnColumn::Type type) const {
  switch (type) {
    case OwnColumn::Type::kInteger:
      return integer;
    case OwnColumn::Type::kFlag:
      return flag;
    case OwnColumn::Type::kTime:
      return time;
    case OwnColumn::Type::kName:
      return name;
    case OwnColumn::Type::kText:
      break;
  }
  return text;
}

bool SqlReceipts::Found::Has(std::string_view table, std::string_view column) const {
  const auto found = columns.find(table);
  return found != columns.end() && found->second.contains(column);
}

bool SqlReceipts::Found::Installed() const {
  return !id.empty() && columns.contains(kReceiptsTable) && columns.contains(kHeadsTable);
}

// The catalog is asked too, since one table may have been restored from an older backup.
bool SqlReceipts::Found::Migrated() const {
  for (const Migration& migration : Migrations()) {
    if (migration.constraints.empty() && !columns.contains(migration.table)) continue;
    for (const OwnColumn& column : migration.columns) {
      if (!Has(migration.table, column.name)) return false;
    }
  }
  return version == NewestVersion();
}

absl::StatusOr<Rows> SqlReceipts::Select(const std::string& sql, const Bindings& values) {
  return connection_.Query(sql, values, Connection::kAllRows);
}

std::string SqlReceipts::Quoted(std::string_view column) const {
  return connection_.tables().Quote(column);
}

absl::StatusOr<std::int64_t> SqlReceipts::Change(const std::string& sql, const Bindings& values) {
  return connection_.Execute(sql, values);
}

absl::Status SqlReceipts::Exclusively(const Work& work) {
  WL_TRY(connection_.Begin(Durability::kNow));
  WL_TRY(work());
  return connection_.Commit();
}

absl::StatusOr<SqlReceipts::Found> SqlReceipts::Survey() {
  Found found;
  WL_ASSIGN(const Rows catalog, ReadCatalog());
  for (const std::vector<Scalar>& row : catalog.values) {
    found.columns[FormatScalar(row[0])].insert(FormatScalar(row[1]));
  }
  if (!found.columns.contains(kWarehouseTable)) return found;
  WL_ASSIGN(const Rows rows,
            Select(fmt::format("SELECT id, {} FROM {}",
                               found.Has(kWarehouseTable, "version") ? "version" : "NULL",
                               Qualified(kWarehouseTable))));
  if (rows.values.empty()) return found;
  found.id = FormatScalar(rows.values[0][0]);
  found.version = ParseInteger(FormatScalar(rows.values[0][1])).value_or(1);
  if (found.version > NewestVersion()) return TablesTooNew(found.version);
  return found;
}

// The DDL goes as a query, since a connection tidies up after what it executes for a step.
absl::Status SqlReceipts::Apply(const Migration& migration, Found& found) {
  const bool makes = !migration.constraints.empty();
  if (makes == found.columns.contains(migration.table)) return absl::OkStatus();
  std::vector<std::string> definitions;
  for (const OwnColumn& column : migration.columns) {
    if (!found.columns[std::string(migration.table)].emplace(column.name).second) continue;
    definitions.push_back(
        fmt::format("{} {}{}", Quoted(column.name), spelling_.TypeName(column.type),
                    makes && column.type != OwnColumn::Type::kTime ? " NOT NULL" : ""));
  }
  const std::string table = Qualified(migration.table);
  if (makes) {
    absl::Status made = Select(fmt::format("CREATE TABLE IF NOT EXISTS {} ({}, {}) {}", table,
                                           absl::StrJoin(definitions, ", "), migration.constraints,
                                           spelling_.table_options))
                            .status();
    if (made.ok() || found.id.empty()) return made;
    return NotMigrated(made, migration,
                       "run windlass once as a user who may make tables there, and give this "
                       "user the rights on the new `windlass_*` tables that it has on the old");
  }
  for (const std::string& definition : definitions) {
    const std::string sql = fmt::format("ALTER TABLE {} ADD COLUMN {}", table, definition);
    if (const absl::Status altered = Select(sql).status(); !altered.ok()) {
      return NotMigrated(altered, migration,
                         "run windlass once as a user who may alter the table, while no other "
                         "plan is in the middle of a step");
    }
  }
  return absl::OkStatus();
}

// The id and the version are written last, for a database whose DDL commits by itself.
absl::StatusOr<std::string> SqlReceipts::Migrate(const std::string& new_id) {
  WL_ASSIGN(Found found, Survey());
  for (const Migration& migration : Migrations()) WL_TRY(Apply(migration, found));
  const std::string table = Qualified(kWarehouseTable);
  const std::string sql =
      found.id.empty()
          ? fmt::format("INSERT INTO {} (one, id, version) VALUES (1, :id, :version)", table)
          : fmt::format("UPDATE {} SET version = :version", table);
  WL_TRY(Change(sql, {{"id", new_id}, {"version", std::int64_t{NewestVersion()}}}).status());
  return found.id.empty() ? new_id : found.id;
}

absl::StatusOr<std::string> SqlReceipts::Install(const std::string& new_id) {
  const absl::Cleanup roll_back = [this] { connection_.Rollback(); };
  std::string id;
  WL_TRY(Exclusively([&]() -> absl::Status {
    WL_ASSIGN(id, Migrate(new_id));
    return absl::OkStatus();
  }));
  return id;
}

absl::StatusOr<Receipts> SqlReceipts::Read(bool lock) {
  const absl::Cleanup roll_back = [this] { connection_.Rollback(); };
  WL_TRY(BeginReading(lock));
  WL_ASSIGN(const Found found, Survey());
  Receipts receipts;
  if (!found.Installed()) return receipts;
  receipts.warehouse = found.id;
  receipts.outdated = !found.Migrated();
  WL_TRY(ReadRows(found, lock, receipts));
  return receipts;
}

absl::Status SqlReceipts::ReadRows(const Found& found, bool lock, Receipts& receipts) {
  std::string list = "step";
  for (const OwnColumn& column : ReceiptColumns()) {
    // What a migration has yet to add reads as NULL. A column of version 1 must be there.
    const bool absent = IsAddedLater(column) && !found.Has(kReceiptsTable, column.name);
    const std::string name = absent ? "NULL" : Quoted(column.name);
    list += ", ";
    list += column.type == OwnColumn::Type::kTime
                ? fmt::format(fmt::runtime(spelling_.read_time), name)
                : name;
  }
  const Bindings plan = {{"plan", plan_}};
  WL_ASSIGN(const Rows rows,
            Select(fmt::format("SELECT {} FROM {} WHERE plan = :plan {}", list,
                               Qualified(kReceiptsTable), lock ? spelling_.locking_read : ""),
                   plan));
  for (const std::vector<Scalar>& row : rows.values) {
    const std::string step = FormatScalar(row[0]);
    WL_ASSIGN(receipts.by_step[step], ReceiptFromRow(step, std::span(row).subspan(1)));
  }
  WL_ASSIGN(const Rows heads,
            Select(fmt::format("SELECT journal, event, hash FROM {} WHERE plan = :plan",
                               Qualified(kHeadsTable)),
                   plan));
  for (const std::vector<Scalar>& row : heads.values) {
    const std::string journal = FormatScalar(row[0]);
    receipts.heads[journal] = {journal, ParseInteger(FormatScalar(row[1])).value_or(0),
                               FormatScalar(row[2])};
  }
  return absl::OkStatus();
}

std::string SqlReceipts::MoveSql(const ReceiptMove& move, const Placeholder& placeholder,
                                 std::string_view guard) const {
  using enum OwnColumn::Type;
  const std::string table = Qualified(kReceiptsTable);
  const std::string plan = placeholder({"plan", kName});
  const std::string step = placeholder({"step", kName});
  const std::string where = fmt::format("WHERE {}{}plan = {} AND step = {}", guard,
                                        guard.empty() ? "" : " AND ", plan, step);
  std::string names;
  std::string values;
  std::string assignments;
  for (const OwnColumn& column : move.to.exists() ? ReceiptColumns() : ReceiptColumns().first(0)) {
    const std::string value = placeholder(column);
    names += ", " + Quoted(column.name);
    values += ", " + value;
    assignments +=
        fmt::format("{}{} = {}", assignments.empty() ? "" : ", ", Quoted(column.name), value);
  }
  if (move.from_counter == 0) {
    if (!move.to.exists()) return fmt::format("SELECT 1 FROM {} {}", table, where);
    return fmt::format("INSERT INTO {} (plan, step{}) SELECT {}, {}{}{}{}", table, names, plan,
                       step, values, guard.empty() ? "" : " WHERE ", guard);
  }
  const std::string counter = placeholder({"from_counter", kInteger});
  const std::string token = placeholder({"from_token", kInteger});
  return fmt::format("{} {} AND counter = {} AND token = {}",
                     move.to.exists() ? fmt::format("UPDATE {} SET {}", table, assignments)
                                      : "DELETE FROM " + table,
                     where, counter, token);
}

Bindings SqlReceipts::MoveValues(const ReceiptMove& move) const {
  Bindings values = {{"plan", plan_},
                     {"step", move.step},
                     {"from_counter", move.from_counter},
                     {"from_token", move.from_token}};
  std::vector<Scalar> row = ReceiptToRow(move.to);
  for (size_t i = 0; i < row.size(); ++i) {
    // As text, so that the warehouse's `timezone` and `time_format` do not apply.
    if (const auto* instant = std::get_if<Instant>(&row[i])) {
      std::string text = FormatTime(instant->time);
      if (!spelling_.time_has_zone) text.pop_back();
      row[i] = std::move(text);
    }
    values.emplace(ReceiptColumns()[i].name, std::move(row[i]));
  }
  return values;
}

absl::Status SqlReceipts::Move(const ReceiptMove& move) {
  std::string& sql = move_sql_[ShapeOf(move)];
  if (sql.empty()) sql = MoveSql(move, NamedPlaceholder);
  if (move.from_counter == 0 && !move.to.exists()) {
    WL_ASSIGN(const Rows found,
              Select(fmt::format("{} {}", sql, spelling_.locking_read), MoveValues(move)));
    return found.values.empty() ? absl::OkStatus() : ReceiptChanged(move.step);
  }
  const absl::StatusOr<std::int64_t> rows = Change(sql, MoveValues(move));
  if (rows.ok()) return *rows == 1 ? absl::OkStatus() : ReceiptChanged(move.step);
  const bool taken = DetailOf(rows.status(), Detail::kCode) == spelling_.duplicate_key;
  return taken ? ReceiptChanged(move.step) : rows.status();
}

absl::Status SqlReceipts::Begin(std::span<const ReceiptMove> moves, Durability durability) {
  WL_TRY(connection_.Begin(durability));
  for (const ReceiptMove& move : moves) {
    if (absl::Status moved = Move(move); !moved.ok()) {
      connection_.Rollback();
      return moved;
    }
  }
  return absl::OkStatus();
}

absl::Status SqlReceipts::Annotate(const std::string& step, const Receipt& receipt) {
  return Change(fmt::format("UPDATE {} SET parts = :parts, note = :note, {} = :position "
                            "WHERE plan = :plan AND step = :step",
                            Qualified(kReceiptsTable), Quoted("position")),
                MoveValues({.step = step, .to = receipt}))
      .status();
}

absl::Status SqlReceipts::Transact(std::span<const ReceiptMove> moves, Durability durability,
                                   std::span<const std::string_view> statements,
                                   const Bindings& bindings, const StatementDone& done) {
  return TransactInTurn(connection_, moves, durability, statements, bindings, done);
}

absl::StatusOr<std::int64_t> SqlReceipts::TokenOf(const std::string& step) {
  WL_ASSIGN(const Rows rows,
            Select(fmt::format("SELECT token FROM {} WHERE plan = :plan AND step = :step",
                               Qualified(kReceiptsTable)),
                   {{"plan", plan_}, {"step", step}}));
  return rows.values.empty() ? 0 : ParseInteger(FormatScalar(rows.values[0][0])).value_or(-1);
}

absl::Status SqlReceipts::Flush(const ChainHead& head) {
  const std::string sql = fmt::format(fmt::runtime(spelling_.replace_head), Qualified(kHeadsTable));
  const std::string_view statement = sql;
  return Transact(
      {}, Durability::kNow, {&statement, 1},
      {{"plan", plan_}, {"journal", head.journal}, {"event", head.event}, {"hash", head.hash}},
      [](std::int64_t) { return absl::OkStatus(); });
}

}  // namespace windlass::database
