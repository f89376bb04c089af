#include "database/odbc/receipts.h"

#include "database/receipt_row.h"
#include "database/tables.h"
#include "database/value_text.h"

namespace windlass::database::odbc {

std::string OwnTable(const Session& session, std::string_view name) {
  return fmt::format("{}.{}", sql::QuoteWith('`', session.database()), name);
}

std::string ExactText(const Session& session, bool in_key) {
  return fmt::format(
      "{} COLLATE {}", in_key ? "varchar(255)" : "longtext",
      session.server() == Server::kMariaDb ? "utf8mb4_nopad_bin" : "utf8mb4_0900_bin");
}

absl::StatusOr<std::string> ReadWarehouseId(Session& session) {
  const absl::StatusOr<Rows> ids =
      session.Query("SELECT id FROM " + OwnTable(session, "windlass_warehouse"));
  if (NativeCode(ids.status()) == 1146) return std::string();  // no such table
  WL_TRY(ids.status());
  return ids->values.empty() ? std::string() : FormatScalar(ids->values[0][0]);
}

absl::Status CreateReceipts(Session& session, const std::string& new_id) {
  const std::string name = ExactText(session, true) + " NOT NULL";
  std::string columns;
  for (const ReceiptColumn& column : ReceiptColumns()) {
    columns += fmt::format("{} {}, ", column.name,
                           column.type == ReceiptColumn::Type::kTime ? "datetime(6)"
                           : column.type == ReceiptColumn::Type::kText
                               ? ExactText(session, false) + " NOT NULL"
                               : "bigint NOT NULL");
  }
  for (const auto& [table, definition] : {
           std::pair{"windlass_receipts",
                     fmt::format("plan {0}, step {0}, {1}PRIMARY KEY (plan, step)", name, columns)},
           {"windlass_heads", fmt::format("plan {0}, journal {0}, event bigint NOT NULL, hash {0}, "
                                          "PRIMARY KEY (plan, journal)",
                                          name)},
           {"windlass_definitions", "digest char(64) PRIMARY KEY"},
           {"windlass_warehouse", "one int PRIMARY KEY CHECK (one = 1), id " + name},
       }) {
    WL_TRY(session
               .Run(fmt::format("CREATE TABLE IF NOT EXISTS {} ({}) ENGINE = InnoDB",
                                OwnTable(session, table), definition))
               .status());
  }
  return session
      .Run(fmt::format("INSERT IGNORE INTO {} VALUES (1, ?)",
                       OwnTable(session, "windlass_warehouse")),
           {new_id})
      .status();
}

absl::StatusOr<Receipts> SelectReceipts(Session& session, bool lock) {
  Receipts receipts;
  WL_ASSIGN(receipts.warehouse, ReadWarehouseId(session));
  if (receipts.warehouse.empty()) return receipts;
  const std::string& plan = session.settings().plan;
  // InnoDB makes a locking read wait for rows that are not yet committed, new ones too.
  WL_ASSIGN(const Rows rows,
            session.Query(fmt::format("SELECT step, {} FROM {} WHERE plan = ?{}",
                                      ReceiptColumnList(), OwnTable(session, "windlass_receipts"),
                                      lock ? " LOCK IN SHARE MODE" : ""),
                          {plan}));
  for (const std::vector<Scalar>& row : rows.values) {
    const std::string step = FormatScalar(row[0]);
    WL_ASSIGN(receipts.by_step[step], ReceiptFromRow(step, std::span(row).subspan(1)));
  }
  WL_ASSIGN(const Rows heads,
            session.Query(fmt::format("SELECT journal, event, hash FROM {} WHERE plan = ?",
                                      OwnTable(session, "windlass_heads")),
                          {plan}));
  for (const std::vector<Scalar>& row : heads.values) {
    const std::string journal = FormatScalar(row[0]);
    receipts.heads[journal] = {journal, ParseInteger(FormatScalar(row[1])).value_or(0),
                               FormatScalar(row[2])};
  }
  return receipts;
}

absl::Status MoveReceipt(Session& session, const ReceiptMove& move) {
  const std::string table = OwnTable(session, "windlass_receipts");
  std::vector<Scalar> values = move.to.exists() ? ReceiptToRow(move.to) : std::vector<Scalar>();
  for (Scalar& value : values) {
    // In UTC, whatever the warehouse's `timezone`.
    if (const auto* instant = std::get_if<Instant>(&value)) {
      std::string text = FormatTime(instant->time);
      text.pop_back();
      value = std::move(text);
    }
  }
  values.insert(values.end(), {session.settings().plan, move.step});
  std::string assignments;
  for (const ReceiptColumn& column : ReceiptColumns()) {
    assignments += fmt::format("{}{} = ?", assignments.empty() ? "" : ", ", column.name);
  }
  if (move.from_counter == 0 && move.to.exists()) {
    absl::Status inserted =
        session
            .Run(fmt::format("INSERT INTO {} SET {}, plan = ?, step = ?", table, assignments),
                 values)
            .status();
    return NativeCode(inserted) == 1062 ? ReceiptChanged(move.step) : inserted;
  }
  if (move.from_counter == 0) {
    WL_ASSIGN(
        const Rows found,
        session.Query(fmt::format("SELECT 1 FROM {} WHERE plan = ? AND step = ? FOR UPDATE", table),
                      values));
    return found.values.empty() ? absl::OkStatus() : ReceiptChanged(move.step);
  }
  values.insert(values.end(), {move.from_counter, move.from_token});
  WL_ASSIGN(const std::int64_t rows,
            session.Run((move.to.exists() ? fmt::format("UPDATE {} SET {}", table, assignments)
                                          : "DELETE FROM " + table) +
                            " WHERE plan = ? AND step = ? AND counter = ? AND token = ?",
                        values));
  return rows == 1 ? absl::OkStatus() : ReceiptChanged(move.step);
}

}  // namespace windlass::database::odbc
