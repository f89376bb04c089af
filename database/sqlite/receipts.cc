#include "database/sqlite/receipts.h"

#include <vector>

#include "database/receipt_row.h"

namespace windlass::database::sqlite {
namespace {

using ValueRows = std::vector<std::vector<Scalar>>;

// Times are stored in UTC, whatever the warehouse's `time_format` and `timezone`.
absl::StatusOr<ValueRows> RunCached(Session& session, const std::string& sql,
                                    const std::vector<Scalar>& values = {}) {
  WL_ASSIGN(sqlite3_stmt* const statement, session.Cached(sql));
  int index = 0;
  for (const Scalar& value : values) {
    const auto* instant = std::get_if<Instant>(&value);
    WL_TRY(instant == nullptr ? session.Bind(statement, ++index, value)
                              : session.Bind(statement, ++index, FormatTime(instant->time)));
  }
  ValueRows rows;
  while (true) {
    WL_ASSIGN(const bool more, session.Step(statement));
    if (!more) return rows;
    std::vector<Scalar>& row = rows.emplace_back();
    for (int i = 0; i < sqlite3_column_count(statement); ++i) {
      row.push_back(ColumnValue(statement, i));
    }
  }
}

std::string ReceiptPlaceholders() {
  std::string list = "?";
  for (size_t i = 1; i < ReceiptColumns().size(); ++i) list += ", ?";
  return list;
}

const char* DeclarationOf(ReceiptColumn::Type type) {
  if (type == ReceiptColumn::Type::kTime) return "TEXT";
  return type == ReceiptColumn::Type::kText ? "TEXT NOT NULL" : "INTEGER NOT NULL";
}

}  // namespace

absl::StatusOr<std::string> ReadWarehouseId(Session& session) {
  WL_ASSIGN(const ValueRows tables,
            RunCached(session,
                      "SELECT 1 FROM main.sqlite_master WHERE type = 'table' AND name IN "
                      "('windlass_warehouse', 'windlass_receipts', 'windlass_heads')"));
  if (tables.size() < 3) return std::string();
  WL_ASSIGN(const ValueRows ids, RunCached(session, "SELECT id FROM main.windlass_warehouse"));
  return ids.empty() ? std::string() : FormatScalar(ids[0][0]);
}

absl::Status CreateReceipts(Session& session, const std::string& new_id) {
  std::string columns;
  for (const ReceiptColumn& column : ReceiptColumns()) {
    columns += fmt::format("{} {}, ", column.name, DeclarationOf(column.type));
  }
  WL_TRY(session.Run(
      fmt::format("CREATE TABLE IF NOT EXISTS main.windlass_receipts (plan TEXT NOT NULL, "
                  "step TEXT NOT NULL, {}PRIMARY KEY (plan, step)) WITHOUT ROWID",
                  columns)));
  WL_TRY(session.Run(
      "CREATE TABLE IF NOT EXISTS main.windlass_heads (plan TEXT NOT NULL, journal TEXT NOT NULL, "
      "event INTEGER NOT NULL, hash TEXT NOT NULL, PRIMARY KEY (plan, journal))"));
  WL_TRY(
      session.Run("CREATE TABLE IF NOT EXISTS main.windlass_warehouse "
                  "(one INTEGER PRIMARY KEY CHECK (one = 1), id TEXT NOT NULL)"));
  return RunCached(session, "INSERT OR IGNORE INTO main.windlass_warehouse VALUES (1, ?)", {new_id})
      .status();
}

absl::StatusOr<Receipts> SelectReceipts(Session& session) {
  Receipts receipts;
  WL_ASSIGN(receipts.warehouse, ReadWarehouseId(session));
  if (receipts.warehouse.empty()) return receipts;
  const std::string& plan = session.settings().plan;
  WL_ASSIGN(const ValueRows rows,
            RunCached(session,
                      fmt::format("SELECT step, {} FROM main.windlass_receipts WHERE plan = ?",
                                  ReceiptColumnList()),
                      {plan}));
  for (const std::vector<Scalar>& row : rows) {
    const std::string step = FormatScalar(row[0]);
    WL_ASSIGN(receipts.by_step[step], ReceiptFromRow(step, std::span(row).subspan(1)));
  }
  WL_ASSIGN(const ValueRows heads, RunCached(session,
                                             "SELECT journal, CAST(event AS INTEGER), hash "
                                             "FROM main.windlass_heads WHERE plan = ?",
                                             {plan}));
  for (const std::vector<Scalar>& row : heads) {
    const std::string journal = FormatScalar(row[0]);
    receipts.heads[journal] = {journal, std::get<std::int64_t>(row[1]), FormatScalar(row[2])};
  }
  return receipts;
}

absl::Status MoveReceipt(Session& session, const ReceiptMove& move) {
  static const std::string kInsert =
      fmt::format("INSERT OR IGNORE INTO main.windlass_receipts ({}, plan, step) VALUES ({}, ?, ?)",
                  ReceiptColumnList(), ReceiptPlaceholders());
  static const std::string kExpected = " WHERE plan = ? AND step = ? AND counter = ? AND token = ?";
  static const std::string kUpdate =
      fmt::format("UPDATE main.windlass_receipts SET ({}) = ({}){}", ReceiptColumnList(),
                  ReceiptPlaceholders(), kExpected);
  static const std::string kDelete = "DELETE FROM main.windlass_receipts" + kExpected;

  std::vector<Scalar> values = move.to.exists() ? ReceiptToRow(move.to) : std::vector<Scalar>();
  values.insert(values.end(), {session.settings().plan, move.step});
  if (move.from_counter != 0) {
    values.insert(values.end(), {move.from_counter, move.from_token});
    WL_TRY(RunCached(session, move.to.exists() ? kUpdate : kDelete, values).status());
  } else if (move.to.exists()) {
    WL_TRY(RunCached(session, kInsert, values).status());
  } else {
    WL_ASSIGN(const ValueRows found,
              RunCached(session, "SELECT 1 FROM main.windlass_receipts WHERE plan = ? AND step = ?",
                        values));
    return found.empty() ? absl::OkStatus() : ReceiptChanged(move.step);
  }
  return sqlite3_changes(session.handle()) == 1 ? absl::OkStatus() : ReceiptChanged(move.step);
}

absl::Status AnnotateReceipt(Session& session, const std::string& step, std::int32_t parts,
                             const std::string& note) {
  return RunCached(
             session,
             "UPDATE main.windlass_receipts SET parts = ?, note = ? WHERE plan = ? AND step = ?",
             {std::int64_t{parts}, note, session.settings().plan, step})
      .status();
}

absl::Status StoreHead(Session& session, const ChainHead& head) {
  return RunCached(session, "INSERT OR REPLACE INTO main.windlass_heads VALUES (?, ?, ?, ?)",
                   {session.settings().plan, head.journal, head.event, head.hash})
      .status();
}

}  // namespace windlass::database::sqlite
