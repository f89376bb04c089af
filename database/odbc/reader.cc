#include <algorithm>
#include <optional>

#include "base/log.h"
#include "database/errors.h"
#include "database/mysql/session_settings.h"
#include "database/odbc/cursor.h"

namespace windlass::database::odbc {
namespace {

// The drivers of MariaDB and MySQL hold a whole result in memory. One of more rows than this is
// therefore kept in a temporary table on the server, and fetched in pages.
constexpr std::int64_t kPageRows = 10000;

bool IsNarrowFloat(const Column& column) {
  return column.kind == Kind::kFloat && column.bits == 32;
}

class QueryReader : public RowReader {
 public:
  QueryReader(Link& link, sql::BoundSql query, Handle prepared, std::vector<Column> columns)
      : link_(link),
        query_(std::move(query)),
        columns_(std::move(columns)),
        prepared_(std::move(prepared)) {}

  ~QueryReader() override {
    cursor_.reset();
    // What is left goes with the connection, or before the next such table is made.
    if (paged_) link_.Run(kDropPages).IgnoreError();
  }

  const std::vector<Column>& columns() const override { return columns_; }

  absl::StatusOr<bool> Next(std::span<Value> row) override {
    if (!cursor_) WL_TRY(Start());
    while (true) {
      WL_ASSIGN(const bool found, cursor_->Next(row));
      if (found) {
        ++read_;
        return true;
      }
      if (!paged_ || read_ == total_) return false;
      WL_TRY(NextPage());
    }
  }

 private:
  static constexpr const char* kDropPages = "DROP TEMPORARY TABLE IF EXISTS windlass_pages";

  // Parameters may have given the columns other types than they had before the query ran.
  absl::Status Fetch(Handle statement) {
    WL_ASSIGN(std::vector<Column> columns, ResultColumns(link_, statement.get()));
    // Pages are selected by name.
    if (!paged_) WL_TRY(CheckSameColumns(columns_, columns));
    for (size_t i = 0; i < columns.size(); ++i) {
      if (paged_ && IsNarrowFloat(columns_[i])) columns[i].bits = 32;
    }
    cursor_.emplace(link_, std::move(statement), columns);
    return cursor_->UseRowArrays();
  }

  absl::Status Start() {
    if (!link_.mysql_family()) return FetchAll();
    // MariaDB's driver keeps the names that it has prepared, even after an ALTER TABLE.
    WL_ASSIGN(prepared_, link_.Prepare(query_.sql));
    // MySQL's own driver gives a FLOAT only 6 digits. The pages have it as a DOUBLE.
    if (!link_.mariadb_driver() && std::ranges::any_of(columns_, IsNarrowFloat)) {
      if (!link_.in_snapshot() && KeepOnServer().ok()) return total_ == 0 ? FetchAll() : NextPage();
      WL_TRY(link_.watch().Check());
      return With(Failed("this ODBC driver rounds a FLOAT to 6 digits"), Detail::kNext,
                  "use a `mysql://` URL, or select the column as `CAST(… AS DOUBLE)`");
    }
    // A temporary table would be filled from the newest rows, not from the snapshot.
    if (link_.in_snapshot()) return FetchAll();
    WL_TRY(link_.Run(fmt::format("SET SESSION sql_select_limit = {}", kPageRows)).status());
    absl::Status status = link_.Execute(prepared_.get(), nullptr, mysql::ValuesOf(query_));
    SQLLEN rows = 0;
    if (status.ok()) SQLRowCount(prepared_.get(), &rows);
    status.Update(Restore(fmt::format("SET SESSION sql_select_limit = {}", mysql::kNoSelectLimit)));
    WL_TRY(status);
    if (rows != kPageRows) return Fetch(std::move(prepared_));  // its own LIMIT may allow more

    SQLFreeStmt(prepared_.get(), SQL_CLOSE);
    absl::Status kept = KeepOnServer();
    if (kept.ok()) return NextPage();
    // No right to make the table, or a column whose name no table may have.
    if (const int code = mysql::NumberOf(kept); code != 1044 && code != 1166) return kept;
    log::Warning(
        "the rows of a query on `{}` are held in memory, since no temporary table could take them: "
        "{}",
        link_.settings().name, MessageOf(kept));
    return FetchAll();
  }

  absl::Status FetchAll() {
    WL_TRY(link_.Execute(prepared_.get(), nullptr, mysql::ValuesOf(query_)));
    return Fetch(std::move(prepared_));
  }

  // A connection whose setting cannot be put back is of no more use.
  absl::Status Restore(const std::string& sql) {
    absl::Status status = link_.Run(sql).status();
    if (!status.ok()) link_.Spoil();
    return status;
  }

  absl::Status KeepOnServer() {
    // The query is known to need no right to write. READ COMMITTED keeps it from locking rows.
    const bool source = link_.settings().role == Role::kSource;
    if (source) {
      WL_TRY(
          link_.Run("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE").status());
    }
    // In a strict mode, what is only a warning to a SELECT would be an error here.
    WL_TRY(link_
               .Run("SET @windlass_mode = @@sql_mode, SESSION sql_mode = replace(replace(replace("
                    "@@sql_mode, 'STRICT_ALL_TABLES', 'NO_AUTO_VALUE_ON_ZERO'), "
                    "'STRICT_TRANS_TABLES', 'NO_AUTO_VALUE_ON_ZERO'), 'TRADITIONAL', "
                    "'NO_AUTO_VALUE_ON_ZERO')")
               .status());
    absl::Status status = [&] {
      WL_TRY(link_.Run(kDropPages).status());
      WL_ASSIGN(total_,
                link_.Run("CREATE TEMPORARY TABLE windlass_pages (windlass_row bigint unsigned "
                          "AUTO_INCREMENT PRIMARY KEY) ENGINE = InnoDB AS " +
                              query_.sql,
                          mysql::ValuesOf(query_)));
      paged_ = true;
      return absl::OkStatus();
    }();
    status.Update(Restore("SET SESSION sql_mode = @windlass_mode"));
    if (source) {
      status.Update(Restore("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"));
    }
    return status;
  }

  // The numbers may have gaps, so a page ends by count and the next starts after its last number.
  absl::Status NextPage() {
    cursor_.reset();
    WL_ASSIGN(const Rows last,
              link_.Query(fmt::format(
                  "SELECT max(windlass_row) FROM (SELECT windlass_row FROM windlass_pages "
                  "WHERE windlass_row > {} ORDER BY windlass_row LIMIT {}) AS page",
                  after_, kPageRows)));
    const auto* end = std::get_if<std::int64_t>(&last.values.at(0).at(0));
    if (end == nullptr) return Failed("the server lost some of the query's rows");
    std::string names;
    for (const Column& column : columns_) {
      names += (names.empty() ? "" : ", ") + sql::QuoteWith('`', column.name);
      if (IsNarrowFloat(column)) names += " * 1e0";
    }
    const std::string sql = fmt::format(
        "SELECT {} FROM windlass_pages WHERE windlass_row > {} AND windlass_row <= {} ORDER BY "
        "windlass_row",
        names, after_, *end);
    after_ = *end;
    WL_ASSIGN(Handle statement, link_.NewStatement());
    WL_TRY(link_.Execute(statement.get(), &sql, {}));
    return Fetch(std::move(statement));
  }

  Link& link_;
  sql::BoundSql query_;
  std::vector<Column> columns_;
  Handle prepared_;
  std::optional<Cursor> cursor_;
  bool paged_ = false;
  std::int64_t total_ = 0;
  std::int64_t read_ = 0;
  std::int64_t after_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RowReader>> Link::Read(sql::BoundSql query) {
  WL_ASSIGN(Handle prepared, Prepare(query.sql));
  WL_ASSIGN(std::vector<Column> columns, ResultColumns(*this, prepared.get()));
  return std::make_unique<QueryReader>(*this, std::move(query), std::move(prepared),
                                       std::move(columns));
}

}  // namespace windlass::database::odbc
