#include "database/postgres/bulk.h"
#include "database/value_text.h"
#include "sql/dialects/dialects.h"
#include "sql/scanner.h"

namespace windlass::database::postgres {
namespace {

// Of the type that the value has as a parameter.
absl::StatusOr<std::string> ConstantOf(Client& client, const Scalar& value) {
  if (std::holds_alternative<std::monostate>(value)) return "NULL";
  WL_ASSIGN(const std::string literal, Literal(client, FormatScalar(value)));
  const char* type = "";
  if (std::holds_alternative<bool>(value)) type = "::boolean";
  if (std::holds_alternative<double>(value)) type = "::numeric";
  if (std::holds_alternative<Instant>(value)) type = "::timestamptz";
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    type = *integer == static_cast<std::int32_t>(*integer) ? "::integer" : "::bigint";
  }
  return fmt::format("({}{})", literal, type);
}

// Undoes COPY's escapes in place, and returns the new end.
char* Unescape(char* from, const char* end) {
  char* to = from;
  while (from < end) {
    char c = *from++;
    if (c == '\\' && from < end) {
      c = *from++;
      const size_t place = std::string_view("bfnrtv").find(c);
      if (place != std::string_view::npos) c = "\b\f\n\r\t\v"[place];
    }
    *to++ = c;
  }
  return to;
}

}  // namespace

absl::StatusOr<std::vector<Result>> CollectResults(Client& client) {
  std::vector<Result> results;
  while (true) {
    WL_ASSIGN(Result result, client.Next());
    if (result == nullptr) return results;
    const ExecStatusType status = PQresultStatus(result.get());
    results.push_back(std::move(result));
    if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT) return results;
  }
}

absl::StatusOr<std::vector<Result>> RunScript(Client& client, const std::string& script) {
  WL_TRY(client.watch().Check());
  WL_TRY(client.EnterSchema());
  if (!client.alive() || PQsendQuery(client.handle(), script.c_str()) == 0) return client.Lost();
  return CollectResults(client);
}

absl::StatusOr<std::string> Literal(Client& client, std::string_view text) {
  const std::unique_ptr<char, void (*)(void*)> literal(
      PQescapeLiteral(client.handle(), text.empty() ? "" : text.data(), text.size()), PQfreemem);
  if (literal == nullptr || text.find('\0') != std::string_view::npos) {
    return Failed("PostgreSQL takes only UTF-8 text without NUL characters");
  }
  return literal.get();
}

absl::StatusOr<std::unique_ptr<CopyReader>> CopyReader::Make(Client& client, std::string_view sql,
                                                             const Bindings& bindings,
                                                             std::vector<Column> columns) {
  std::string filled;
  size_t done = 0;
  sql::Scanner scanner(sql::Postgres(), sql);
  for (sql::Token token = scanner.Next(); !token.end(); token = scanner.Next()) {
    if (!token.parameter()) continue;
    const auto found = bindings.find(token.name());
    WL_CHECK(found != bindings.end());  // the query was bound to find its columns
    filled += sql.substr(done, token.offset - done);
    done = token.offset + token.text.size();
    if (token.kind == sql::Token::Kind::kName) {
      filled += sql::QuoteName(sql::Postgres(), FormatScalar(found->second));
    } else {
      WL_ASSIGN(const std::string constant, ConstantOf(client, found->second));
      filled += constant;
    }
  }
  filled += sql.substr(done);
  return std::make_unique<CopyReader>(client, std::move(filled), std::move(columns));
}

CopyReader::CopyReader(Client& client, std::string sql, std::vector<Column> columns)
    : client_(client),
      sql_(std::move(sql)),
      columns_(std::move(columns)),
      bytes_(columns_.size()) {}

CopyReader::~CopyReader() {
  if (copying_ && client_.alive()) client_.Abandon();
}

// With `row_security` off, a policy is an error. The warehouse needs it on again, to write.
std::string CopyReader::SeeingAllRows(const std::string& statement) const {
  const Settings& settings = client_.settings();
  if (settings.accept_row_security) return statement;
  return fmt::format("SET LOCAL row_security = off; {}{}", statement,
                     settings.role == Role::kSource ? "" : "; SET LOCAL row_security TO DEFAULT");
}

absl::Status CopyReader::CheckRowSecurity() {
  return RunScript(client_,
                   SeeingAllRows(fmt::format("SELECT FROM (\n{}\n) AS query LIMIT 0", sql_)))
      .status();
}

absl::StatusOr<std::span<char>> CopyReader::NextMessage(const char* format) {
  if (!copying_) {
    // Behind a pooler, a source's session cannot be made read-only as a whole.
    const bool writer = client_.settings().role == Role::kWarehouse;
    // A role's own settings could round floats, spell bytes and intervals in other ways, or have an
    // index return only some of its rows.
    WL_TRY(RunScript(client_,
                     fmt::format("SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex; "
                                 "SET LOCAL IntervalStyle = postgres; "
                                 "SET LOCAL gin_fuzzy_search_limit = 0; {}{}",
                                 writer ? "" : "SET TRANSACTION READ ONLY; ",
                                 SeeingAllRows(fmt::format("COPY (\n{}\n) TO STDOUT (FORMAT {})",
                                                           sql_, format))))
               .status());
    copying_ = true;
  }
  while (true) {
    char* data = nullptr;
    const int size = PQgetCopyData(client_.handle(), &data, /*async=*/1);
    message_.reset(data);
    if (size > 0) return std::span<char>(data, size);
    copying_ = false;
    if (size == -2) return client_.Lost();
    if (size == -1) {
      WL_TRY(CollectResults(client_).status());
      return std::span<char>();
    }
    WL_TRY(client_.AwaitInput());
    copying_ = true;
  }
}

absl::StatusOr<std::string_view> CopyReader::NextBinary() {
  WL_ASSIGN(const std::span<char> message, NextMessage("binary"));
  return std::string_view(message.data(), message.size());
}

absl::StatusOr<bool> CopyReader::Next(std::span<Value> row) {
  WL_ASSIGN(const std::span<char> line, NextMessage("text"));
  if (line.empty()) return false;
  char* field = line.data();
  char* const last = field + line.size() - 1;  // the newline
  for (size_t i = 0; i < row.size(); ++i) {
    if (field > last) return Failed("the query's columns changed while it was read");
    char* end = field;
    bool escaped = false;
    for (; end < last && *end != '\t'; ++end) escaped |= *end == '\\';
    if (escaped && end - field == 2 && field[1] == 'N') {
      row[i] = Value();
    } else if (columns_[i].kind == Kind::kBoolean) {
      row[i] = Value::Integer(*field == 't' ? 1 : 0);
    } else if (columns_[i].kind == Kind::kBytes && end - field >= 3) {
      bytes_[i].clear();
      if (!AppendUnhexed(bytes_[i], {field + 3, end}))
        return Failed("bytes came in a strange form");
      row[i] = Value::Bytes(bytes_[i]);
    } else {
      row[i] = Value::Text({field, escaped ? Unescape(field, end) : end});
    }
    field = end + 1;
  }
  if (field <= last) return Failed("the query's columns changed while it was read");
  return true;
}

}  // namespace windlass::database::postgres
