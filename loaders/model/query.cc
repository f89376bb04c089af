#include "loaders/model/query.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <set>

#include "database/tables.h"
#include "database/value_text.h"
#include "sql/effects/tokens.h"
#include "sql/model_sql.h"
#include "sql/scanner.h"

namespace windlass::loaders::model {
namespace {

absl::StatusOr<std::string> LiteralOf(database::Connection& warehouse, const Scalar& value) {
  const bool time = std::holds_alternative<Instant>(value);
  if (!time && !std::holds_alternative<std::string>(value)) {
    const std::string text = FormatScalar(value);
    if (text.empty()) return std::string("NULL");
    // 2.0 must not become an integer, nor `1-:n` a comment.
    const bool whole = std::holds_alternative<double>(value) &&
                       text.find_first_not_of("-0123456789") == std::string::npos;
    return fmt::format("({}{})", text, whole ? ".0" : "");
  }
  const sql::ModelSql& fragments = *warehouse.dialect().models();
  const sql::Fragment& literal = time ? fragments.time_literal : fragments.text_literal;
  WL_ASSIGN(const database::Rows rows,
            warehouse.Query("SELECT " + literal(":value"), {{"value", value}}, 1));
  return FormatScalar(rows.values.at(0).at(0));
}

}  // namespace

absl::Status AroundQuery::Place(absl::Status error, const Sequence& query) const {
  size_t offset = 0;
  const bool inside = absl::SimpleAtoi(DetailOf(error, Detail::kOffset), &offset) &&
                      offset >= head.size() && offset <= head.size() + query.sql.size();
  return At(
      With(std::move(error), Detail::kOffset, inside ? std::to_string(offset - head.size()) : ""),
      query);
}

AroundQuery FromQuery(const std::string& head, const std::string& tail) {
  return {head + "(", "\n) AS m" + tail};
}

Sequence QueryOf(const plan::Model& model) {
  return {model.query.text, model.query.file, model.query.line, model.column};
}

absl::StatusOr<std::vector<database::Column>> ColumnsOf(Attempt& attempt, const Sequence& query,
                                                        const AroundQuery& around) {
  const auto reader = attempt.warehouse.tables().Read(around.Text(query.sql), attempt.bindings);
  if (!reader.ok()) return around.Place(reader.status(), query);
  std::set<std::string> names;
  for (const database::Column& column : (*reader)->columns()) {
    if (names.insert(absl::AsciiStrToLower(column.name)).second) continue;
    return At(With(Failed(fmt::format("the model has two columns named `{}`", column.name)),
                   Detail::kNext, "give one another name with `AS`, then run `windlass run`"),
              query);
  }
  return (*reader)->columns();
}

absl::StatusOr<std::int64_t> RunQuery(Attempt& attempt, const plan::Model& model,
                                      const AroundQuery& around, Counts counts) {
  const Sequence query = QueryOf(model);
  const std::string sql = around.Text(query.sql);
  auto rows = attempt.warehouse.Execute(sql, attempt.bindings);
  if (!rows.ok()) return around.Place(rows.status(), query);
  // SQLite does not count the rows of CREATE TABLE … AS.
  if (*rows == 0 && !around.makes.empty()) {
    WL_ASSIGN(const database::Rows counted,
              attempt.warehouse.Query("SELECT count(*) FROM " + around.makes, {}, 1));
    rows = database::ParseInteger(FormatScalar(counted.values.at(0).at(0))).value_or(0);
  }
  const bool read = counts == Counts::kAsRead;
  SequenceReport report{.sql = sql, .rows = read ? 0 : *rows, .rows_read = *rows};
  if (!read) report.inserted = report.rows;
  const std::string place = PlaceOf(query);
  report.place = place;
  WL_TRY(attempt.Ran(report));
  return *rows;
}

std::string WithoutSchemas(const sql::Dialect& dialect, std::string sql,
                           const std::vector<std::string>& tables) {
  const std::string written = sql;
  const Bindings none;
  const sql::Tokens tokens(dialect, written, none);
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (!tokens[at + 1].Is(".")) continue;
    const std::string name = sql::NameIn(tokens[at]) + "." + sql::NameIn(tokens[at + 2]);
    const auto is_named = [&name](const std::string& table) {
      return absl::EqualsIgnoreCase(table, name);
    };
    if (std::ranges::none_of(tables, is_named)) continue;
    const size_t length = tokens[at + 1].offset + 1 - tokens[at].offset;
    sql.replace(tokens[at].offset, length, length, ' ');
  }
  return sql;
}

std::string WithCtes(const sql::Dialect& dialect, std::string_view ctes, std::string_view sql) {
  sql::Scanner scanner(dialect, sql);
  if (!scanner.Next().Is("with")) return fmt::format("WITH {} {}", ctes, sql);
  sql::Token first = scanner.Next();
  if (first.Is("recursive")) first = scanner.Next();
  return fmt::format("{}{}, {}", sql.substr(0, first.offset), ctes, sql.substr(first.offset));
}

absl::StatusOr<std::string> WithLiterals(Attempt& attempt, const plan::Model& model) {
  const sql::Dialect& dialect = attempt.warehouse.dialect();
  const std::string& query = model.query.text;
  std::string filled;
  size_t copied = 0;
  sql::Scanner scanner(dialect, query);
  for (sql::Token token = scanner.Next(); !token.end(); token = scanner.Next()) {
    if (!token.parameter()) continue;
    const Scalar& value = attempt.plan.vars.at(std::string(token.name()));
    std::string literal = sql::QuoteName(dialect, FormatScalar(value));
    if (token.kind == sql::Token::Kind::kValue) {
      WL_ASSIGN(literal, LiteralOf(attempt.warehouse, value));
      literal = fmt::format(" {} ", literal);
    }
    filled += query.substr(copied, token.offset - copied) + literal;
    copied = token.offset + token.text.size();
  }
  return filled + query.substr(copied);
}

}  // namespace windlass::loaders::model
