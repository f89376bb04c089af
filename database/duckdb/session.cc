#include "database/duckdb/session.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <set>
#include <utility>

#include "base/secrets.h"
#include "database/duckdb/reader.h"
#include "database/value_text.h"
#include "sql/dialects/dialects.h"
#include "sql/effects/mentions.h"
#include "sql/effects/tokens.h"
#include "sql/scanner.h"

namespace windlass::database::duckdb {
namespace {

constexpr std::chrono::microseconds kWatchInterval(Watch::kInterval);
constexpr std::string_view kSelectSettings = "SELECT name, value FROM duckdb_settings()";

std::string LiteralOf(const Scalar& value) {
  if (const auto* text = std::get_if<std::string>(&value)) {
    if (text->find('\0') == std::string::npos) return sql::QuoteWith('\'', *text);
    std::string hex;
    AppendHex(hex, *text);
    return fmt::format("decode(unhex('{}'))", hex);
  }
  if (const auto* real = std::get_if<double>(&value)) {
    std::string text;
    AppendFloat(text, *real);
    if (!std::isfinite(*real)) return fmt::format("('{}'::DOUBLE)", text);
    return fmt::format("({}{})", text, text.find_first_of(".e") == std::string::npos ? ".0" : "");
  }
  if (std::holds_alternative<std::monostate>(value)) return "NULL";
  if (std::holds_alternative<Instant>(value)) {
    return fmt::format("('{}'::TIMESTAMPTZ)", FormatScalar(value));
  }
  return fmt::format("({})", FormatScalar(value));
}

absl::Status ErrorAt(size_t offset, std::string_view message) {
  return With(Failed(message), Detail::kOffset, std::to_string(offset));
}

absl::StatusOr<sql::BoundSql> WithLiterals(std::string_view sql, const Bindings& bindings) {
  bool ended = false;
  sql::Scanner scanner(sql::DuckDb(), sql);
  for (sql::Token token = scanner.Next(); !token.end(); token = scanner.Next()) {
    if (ended && !token.Is(";")) return ErrorAt(token.offset, "only one statement may stand here");
    ended = token.Is(";");
  }
  WL_ASSIGN(sql::BoundSql bound, sql::BindAsLiterals(sql::DuckDb(), sql, bindings, LiteralOf));
  // The library would take it for the statement's end.
  if (const size_t nul = bound.sql.find('\0'); nul != std::string::npos) {
    return ErrorAt(bound.WrittenOffset(nul), "SQL cannot hold a NUL character");
  }
  return bound;
}

absl::Status AsWritten(absl::Status status, const sql::BoundSql& bound) {
  const std::optional<std::int64_t> offset = ParseInteger(DetailOf(status, Detail::kOffset));
  if (!offset) return status;
  return With(std::move(status), Detail::kOffset, std::to_string(bound.WrittenOffset(*offset)));
}

bool AltersSession(std::string_view sql) {
  sql::Scanner scanner(sql::DuckDb(), sql);
  sql::Token token = scanner.Next();
  if (!token.Is("create")) {
    return token.IsAny({"attach", "call", "pragma", "prepare", "reset", "set", "use"});
  }
  while (token.IsAny({"create", "or", "replace", "local", "global"})) token = scanner.Next();
  return token.IsAny({"temp", "temporary"});
}

// DuckDB carries out what it analyses, even a COMMIT.
bool ExplainsTransaction(std::string_view sql) {
  sql::Scanner scanner(sql::DuckDb(), sql);
  sql::Token token = scanner.Next();
  if (!token.Is("explain")) return false;
  while (token.IsAny({"explain", "analyze", "analyse", "verbose", "format", "text", "json", "true",
                      "(", ",", ")"})) {
    token = scanner.Next();
  }
  return token.IsAny({"abort", "begin", "commit", "end", "rollback", "start"});
}

// Where a file and a schema are both called `name`, DuckDB finds `name.t` ambiguous.
void NameFileToo(std::string& sql, const std::string& name) {
  std::set<std::string> tables;
  for (const sql::Mention& table :
       sql::FindMentions(sql::DuckDb(), sql, sql::Text::kStatement, {}).list) {
    if (absl::EqualsIgnoreCase(table.name.schema, name)) {
      tables.insert(absl::AsciiStrToLower(table.name.name));
    }
  }
  std::string whole;
  size_t copied = 0;
  std::array<sql::Token, 4> last;
  sql::Scanner scanner(sql::DuckDb(), sql);
  while (!tables.empty()) {
    std::shift_left(last.begin(), last.end(), 1);
    last[3] = scanner.Next();
    if (last[3].end()) break;
    if (last[0].Is(".") || !last[2].Is(".") ||
        !absl::EqualsIgnoreCase(sql::NameIn(last[1]), name) ||
        !tables.contains(absl::AsciiStrToLower(sql::NameIn(last[3]))) ||
        absl::EqualsIgnoreCase(sql::NameIn(last[3]), name)) {
      continue;
    }
    whole += sql.substr(copied, last[1].offset - copied) + sql::QuoteWith('"', name) + ".";
    copied = last[1].offset;
  }
  sql = whole + sql.substr(copied);
}

Scalar ScalarOf(const Column& column, const Value& value) {
  switch (value.tag) {
    case Value::Tag::kNull:
      return {};
    case Value::Tag::kInteger:
      return column.kind == Kind::kBoolean ? Scalar(value.integer != 0) : Scalar(value.integer);
    case Value::Tag::kFloat:
      return value.real;
    default:
      return std::string(value.text);
  }
}

}  // namespace

Session::Session(Settings settings, const Watch& watch)
    : settings_(std::move(settings)), watch_(watch), guard_([this] { Guard(); }) {}

Session::~Session() {
  Close();
  {
    const std::lock_guard lock(mutex_);
    ended_ = true;
  }
  ending_.notify_one();
  guard_.join();
}

void Session::Guard() {
  std::unique_lock lock(mutex_);
  while (!ending_.wait_for(lock, kWatchInterval, [this] { return ended_; })) {
    if (calling_ && !watch_.Check().ok()) Api().interrupt(handle_);
  }
}

absl::Status Session::Open() {
  if (!alive_) return absl::UnavailableError("the connection to DuckDB was lost");
  if (handle_ != nullptr) return absl::OkStatus();
  if (instance_ == nullptr) {
    WL_ASSIGN(instance_, OpenInstance(settings_, watch_));
  }
  absl::Status status = Attach();
  if (!status.ok()) Close();
  return status;
}

absl::Status Session::Attach() {
  if (Api().connect(instance_->handle, &handle_) != 0) return Failed("cannot connect to DuckDB");
  // The machine's locale could choose another calendar.
  WL_TRY(Control(fmt::format(
      "SET errors_as_json = true; SET SESSION Calendar = 'gregorian'; SET SESSION TimeZone = {}",
      sql::QuoteWith('\'', settings_.timezone))));
  if (instance_name_.empty()) {
    WL_ASSIGN(const Rows name, Query("SELECT current_database()"));
    instance_name_ = FormatScalar(name.values.at(0).at(0));
  }
  if (settings_.schema.empty()) return absl::OkStatus();
  const std::string own = fmt::format("{}.\"{}\"", sql::QuoteWith('"', instance_name_), schema());
  if (settings_.role == Role::kWarehouse) WL_TRY(Control("CREATE SCHEMA IF NOT EXISTS " + own));
  absl::Status used = Control("USE " + own);
  if (DetailOf(used, Detail::kCode) != "DUCKDB_CATALOG") return used;
  // A schema that is yet to be made reads as empty: all queries of the catalog ask this function.
  return Control(fmt::format("CREATE TEMP MACRO current_schema() AS '{}'", schema()));
}

void Session::Close() {
  if (in_transaction_) Rollback();
  if (handle_ != nullptr) Api().disconnect(&handle_);
  instance_.reset();
}

// After these two, DuckDB refuses all work until the file is opened again.
absl::Status Session::Noted(absl::Status error) {
  erred_ = true;
  const std::string code = DetailOf(error, Detail::kCode);
  if (code == "DUCKDB_FATAL" || code == "DUCKDB_INTERNAL") alive_ = false;
  return error;
}

absl::Status Session::Control(const std::string& sql) {
  RawResult result;
  const absl::Cleanup destroy = [&result] { Api().destroy_result(&result); };
  if (Api().query(handle_, sql.c_str(), &result) == 0) return absl::OkStatus();
  return Noted(With(ErrorOf(Api().result_error(&result)), Detail::kOffset, ""));
}

absl::Status Session::Watched(const std::function<bool()>& call,
                              const std::function<const char*()>& message) {
  const auto set_calling = [this](bool calling) {
    const std::lock_guard lock(mutex_);
    calling_ = calling;
  };
  WL_TRY(watch_.Check());
  set_calling(true);
  const bool done = call();
  set_calling(false);
  if (done) return absl::OkStatus();
  absl::Status error = Noted(ErrorOf(message()));
  WL_TRY(watch_.Check());
  return error;
}

absl::StatusOr<OwnedStatement> Session::Compile(ScriptHandle script, size_t index) {
  StatementHandle raw = nullptr;
  const absl::Status status =
      Watched([&] { return Api().prepare_extracted_statement(handle_, script, index, &raw) == 0; },
              [&] { return Api().prepare_error(raw); });
  OwnedStatement statement(raw);
  WL_TRY(status);
  if (Api().nparams(raw) > 0)
    return Failed("`?`, `$1` and `$name` have no value here; write `:name`");
  return statement;
}

// DuckDB looks in `main` for what the schema lacks, and would so reach another environment's table.
absl::Status Session::KeepToSchema(std::string& sql) {
  if (schema() == "main") return absl::OkStatus();
  if (absl::EqualsIgnoreCase(schema(), instance_name_)) NameFileToo(sql, instance_name_);
  for (const sql::Mention& table :
       sql::FindMentions(sql::DuckDb(), sql, sql::Text::kStatement, {}).list) {
    if (table.kind != sql::Mention::Kind::kTable || (table.uses & use::kCreate) != 0 ||
        !(table.name.schema.empty() || absl::EqualsIgnoreCase(table.name.schema, instance_name_))) {
      continue;
    }
    WL_ASSIGN(
        const Rows stray,
        Query("SELECT 1 FROM information_schema.tables WHERE lower(table_name) = lower(:name) "
              "AND table_catalog IN ('temp', current_database()) AND table_schema IN "
              "('main', current_schema()) HAVING bool_and(table_schema = 'main' AND "
              "table_catalog <> 'temp')",
              {{"name", table.name.name}}));
    if (stray.values.empty()) continue;
    // DROP … IF EXISTS has nothing to do.
    const Bindings none;
    const sql::Tokens tokens(sql::DuckDb(), sql, none);
    if (tokens[0].Is("drop") && tokens[3].Is("exists") && table.name.schema.empty()) {
      sql.insert(tokens[4].offset, fmt::format(" \"{}\".", schema()));
      return absl::OkStatus();
    }
    return With(Failed(fmt::format("the schema `{0}` has no table `{1}`; that of the schema `main` "
                                   "is `main.{1}`",
                                   schema(), Redact(table.name.name))),
                Detail::kCode, "DUCKDB_CATALOG");
  }
  return absl::OkStatus();
}

// Many settings, such as `default_collation`, belong to the instance and so outlast the session.
absl::Status Session::NoteSettings(std::string_view sql) {
  const bool sets = sql::Scanner(sql::DuckDb(), sql).Next().IsAny({"pragma", "reset", "set"});
  if (!sets || settings_before_ || settings_.url == kInMemory) return absl::OkStatus();
  WL_ASSIGN(settings_before_, Query(kSelectSettings));
  return absl::OkStatus();
}

// In a new session, so that only the instance's settings differ.
absl::Status Session::RestoreSettings(const Rows& before) {
  WL_ASSIGN(const Rows now, Query(kSelectSettings));
  for (const std::vector<Scalar>& row : before.values) {
    if (std::ranges::find(now.values, row) != now.values.end()) continue;
    const std::string name = sql::QuoteWith('"', FormatScalar(row[0]));
    WL_TRY(Control(row[1] == Scalar()
                       ? "RESET GLOBAL " + name
                       : fmt::format("SET GLOBAL {} = {}", name, LiteralOf(row[1]))));
  }
  return absl::OkStatus();
}

// An attached file belongs to the instance too.
absl::Status Session::DetachFiles() {
  WL_ASSIGN(const Rows names, Query("SELECT database_name FROM duckdb_databases() "
                                    "WHERE NOT internal AND database_name <> current_database()"));
  for (const std::vector<Scalar>& row : names.values) {
    WL_TRY(Control("DETACH " + sql::QuoteWith('"', FormatScalar(row[0]))));
  }
  return absl::OkStatus();
}

absl::StatusOr<Prepared> Session::Prepare(std::string_view sql, const Bindings& bindings) {
  WL_TRY(Open());
  if (ExplainsTransaction(sql)) return Failed("windlass begins and ends transactions itself");
  Prepared prepared;
  WL_ASSIGN(prepared.bound, WithLiterals(sql, bindings));
  WL_TRY(KeepToSchema(prepared.bound.sql));
  altered_ = altered_ || AltersSession(sql);
  WL_TRY(NoteSettings(sql));
  const absl::Status status = [&]() -> absl::Status {
    ScriptHandle raw = nullptr;
    const size_t count = Api().extract_statements(handle_, prepared.bound.sql.c_str(), &raw);
    const Owned<ScriptHandle, &Library::destroy_extracted> script(raw);
    if (const char* message = Api().extract_statements_error(raw)) return Noted(ErrorOf(message));
    // DuckDB makes several statements of a few, such as PIVOT. The last gives the result.
    for (size_t i = 0; i < count; ++i) {
      if (prepared.statement != nullptr) {
        // Only a PIVOT's first statement, which makes a temporary type, changes nothing.
        if (settings_.role != Role::kWarehouse &&
            Api().prepared_statement_type(prepared.statement.get()) != StatementType::kCreate) {
          break;
        }
        RawResult result;
        const absl::Cleanup destroy = [&result] { Api().destroy_result(&result); };
        WL_TRY(Watched(
            [&] {
              return Api().execute_prepared_streaming(prepared.statement.get(), &result) == 0;
            },
            [&] { return Api().result_error(&result); }));
      }
      WL_ASSIGN(prepared.statement, Compile(raw, i));
    }
    return absl::OkStatus();
  }();
  if (!status.ok()) return AsWritten(status, prepared.bound);
  return prepared;
}

absl::Status Session::Start(const Prepared& prepared, RawResult& result) {
  const StatementType type = Api().prepared_statement_type(prepared.statement.get());
  // The instance may be the warehouse's too, and so be open for writing.
  if (settings_.role != Role::kWarehouse && type != StatementType::kSelect &&
      type != StatementType::kTransaction) {
    return With(Failed(fmt::format("`{}` is open only for reading", settings_.name)), Detail::kCode,
                "DUCKDB_PERMISSION");
  }
  if (type == StatementType::kAttach) attached_ = altered_ = true;
  return AsWritten(
      Watched(
          [&] { return Api().execute_prepared_streaming(prepared.statement.get(), &result) == 0; },
          [&] { return Api().result_error(&result); }),
      prepared.bound);
}

absl::StatusOr<OwnedChunk> Session::Fetch(RawResult& result) {
  OwnedChunk chunk;
  const absl::Status status = Watched(
      [&] {
        chunk.reset(Api().fetch_chunk(result));
        return chunk != nullptr || Api().result_error(&result) == nullptr;
      },
      [&] { return Api().result_error(&result); });
  if (!status.ok()) return With(status, Detail::kOffset, "");
  // An interrupted stream must never pass for a whole one.
  if (chunk == nullptr) WL_TRY(watch_.Check());
  return chunk;
}

absl::StatusOr<std::int64_t> Session::Execute(std::string_view sql, const Bindings& bindings) {
  WL_ASSIGN(const Prepared prepared, Prepare(sql, bindings));
  if (prepared.statement == nullptr) return 0;
  RawResult result;
  const absl::Cleanup destroy = [&result] { Api().destroy_result(&result); };
  WL_TRY(Start(prepared, result));
  // The one value of any other result is its count.
  constexpr int kRowsOfQuery = 3;
  const bool query = Api().result_return_type(result) == kRowsOfQuery;
  const OwnedType first(Api().column_logical_type(&result, 0));
  const bool counts =
      !query && first != nullptr && Api().get_type_id(first.get()) == TypeId::kBigInt;
  std::int64_t rows = 0;
  while (true) {
    WL_ASSIGN(const OwnedChunk chunk, Fetch(result));
    if (chunk == nullptr) break;
    const auto size = static_cast<std::int64_t>(Api().data_chunk_get_size(chunk.get()));
    if (query) rows += size;
    if (counts && size > 0) {
      rows = *static_cast<const std::int64_t*>(
          Api().vector_get_data(Api().data_chunk_get_vector(chunk.get(), 0)));
    }
  }
  if (in_transaction_) NoteRewrites(sql, bindings, rows > 0);
  return rows;
}

void Session::NoteRewrites(std::string_view sql, const Bindings& bindings, bool changed_rows) {
  for (const sql::Mention& table :
       sql::FindMentions(sql::DuckDb(), sql, sql::Text::kStatement, bindings).list) {
    const std::string name = absl::AsciiStrToLower(table.name.name);
    if ((table.uses & use::kDrop) != 0) {
      rewritten_.erase(name);
    } else if (changed_rows && (table.uses & use::kCreate) == 0 &&
               (table.uses & (use::kUpdate | use::kUpsert | use::kDelete | use::kEmpty)) != 0) {
      rewritten_.insert(name);
    }
  }
}

bool Session::HasRewritten(const std::string& table) const {
  return rewritten_.contains(absl::AsciiStrToLower(table));
}

absl::StatusOr<Rows> Session::Query(std::string_view sql, const Bindings& bindings,
                                    size_t max_rows) {
  WL_ASSIGN(Prepared prepared, Prepare(sql, bindings));
  Rows rows;
  if (prepared.statement == nullptr) return rows;
  const std::unique_ptr<RowReader> reader = MakeReader(*this, std::move(prepared));
  const std::vector<Column>& columns = reader->columns();
  for (const Column& column : columns) rows.columns.push_back(column.name);
  std::vector<Value> row(columns.size());
  do {
    WL_ASSIGN(const bool found, reader->Next(row));
    if (!found || max_rows == 0) break;
    std::vector<Scalar>& values = rows.values.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) values.push_back(ScalarOf(columns[i], row[i]));
  } while (rows.values.size() < max_rows);
  return rows;
}

absl::Status Session::Begin() {
  WL_TRY(watch_.Check());
  if (!in_transaction_) Ended();
  WL_TRY(Open());
  const Time deadline = SteadyTime() + settings_.lock_timeout;
  while (settings_.role == Role::kWarehouse && !has_turn_) {
    has_turn_ = instance_->turn.try_acquire_for(kWatchInterval);
    if (has_turn_) break;
    WL_TRY(watch_.Check());
    if (SteadyTime() < deadline) continue;
    return With(Busy(fmt::format("another step has been writing to the warehouse for {}",
                                 FormatDuration(settings_.lock_timeout))),
                Detail::kCode, "DUCKDB_BUSY");
  }
  in_transaction_ = true;
  erred_ = false;
  absl::Status status = Control("BEGIN");
  if (!status.ok()) Rollback();
  return status;
}

absl::Status Session::Commit() {
  WL_TRY(Open());
  // After some errors DuckDB takes COMMIT for ROLLBACK, and reports success.
  if (erred_) WL_TRY(Control("SELECT 1"));
  absl::Status status = Control("COMMIT");
  // A COMMIT that could not write may yet have reached the disk.
  if (!status.ok() && !absl::StrContains(status.message(), "another transaction") &&
      !absl::StrContains(status.message(), "constraint"))
    alive_ = false;
  in_transaction_ = false;
  Ended();
  if (!absl::StrContains(status.message(), "another transaction has altered")) return status;
  return With(status, Detail::kNext,
              "DuckDB cannot alter a table after it has changed its rows in the same transaction: "
              "put the ALTER TABLE first, or into a step of its own");
}

void Session::Rollback() {
  if (std::exchange(in_transaction_, false) && !Control("ROLLBACK").ok()) {
    alive_ = false;
    Api().disconnect(&handle_);
  }
  Ended();
}

void Session::Ended() {
  rewritten_.clear();
  if (std::exchange(altered_, false) && settings_.url != kInMemory) Api().disconnect(&handle_);
  const bool attached = std::exchange(attached_, false);
  const std::optional<Rows> before = std::exchange(settings_before_, std::nullopt);
  if ((attached || before) && alive_ && instance_ != nullptr) {
    const Watch watch = std::exchange(watch_, {});
    // Where this fails, a new connection opens the file again.
    alive_ = (!attached || DetachFiles().ok()) && (!before || RestoreSettings(*before).ok());
    watch_ = watch;
  }
  if (std::exchange(has_turn_, false)) instance_->turn.release();
}

}  // namespace windlass::database::duckdb
