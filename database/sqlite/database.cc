#include "database/sqlite/database.h"

#include <absl/time/clock.h>
#include <absl/time/time.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/secrets.h"
#include "database/sqlite/codes.h"
#include "sql/binding.h"
#include "sql/dialects/dialects.h"

namespace windlass::database::sqlite {
namespace {

constexpr int kInstructionsPerCheck = 20000;

std::int64_t FloorDivide(Time time, Duration unit) {
  return time / unit - (time % unit < 0 ? 1 : 0);
}

}  // namespace

Database::Database(Settings settings, const Watch& watch)
    : settings_(std::move(settings)), watch_(watch) {}

Database::~Database() {
  cache_.clear();
  sqlite3_close_v2(handle_);
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const Settings& settings,
                                                         const Watch& watch) {
  std::unique_ptr<Database> db(new Database(settings, watch));
  WL_TRY(db->OpenHandle(settings.role == Role::kWarehouse ? SQLITE_OPEN_CREATE : 0));
  return db;
}

absl::Status Database::Reopen() {
  cache_.clear();
  sqlite3_db_config(handle_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  sqlite3_close_v2(handle_);
  return OpenHandle(0);
}

absl::Status Database::OpenHandle(int flags) {
  std::string path = settings_.url.substr(settings_.url.find(':') + 1);
  if (settings_.role == Role::kInspector && access(path.c_str(), F_OK) != 0 && errno == ENOENT) {
    path = ":memory:";
  }
  // An inspector may have to undo what a killed writer left, so only a pragma makes it read-only.
  flags |= settings_.role == Role::kSource ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
  if (sqlite3_open_v2(path.c_str(), &handle_, flags | SQLITE_OPEN_NOMUTEX, nullptr) != SQLITE_OK) {
    const absl::Status error = Error();
    const std::string reason = std::generic_category().message(sqlite3_system_errno(handle_));
    return Reworded(error, fmt::format("{} {}: {}", MessageOf(error), Redact(path), reason));
  }
  sqlite3_busy_handler(handle_, &OnBusy, this);
  sqlite3_progress_handler(handle_, kInstructionsPerCheck, &OnProgress, this);
  if (settings_.role == Role::kInspector) WL_TRY(Run("PRAGMA query_only = ON"));
  // SQLite reads nothing until it must, and a file that is no database should fail here.
  const absl::Status read = Run("PRAGMA schema_version");
  return read.ok() ? read : Reworded(read, fmt::format("{}: {}", Redact(path), MessageOf(read)));
}

int Database::OnBusy(void* self, int count) {
  auto& db = *static_cast<Database*>(self);
  if (count == 0) db.busy_since_ = SteadyTime();
  if (!db.watch_.Check().ok()) return 0;
  if (SteadyTime() - db.busy_since_ >= db.settings_.lock_timeout) return 0;
  absl::SleepFor(absl::Milliseconds(std::min(count + 1, 20)));
  return 1;
}

int Database::OnProgress(void* self) {
  return static_cast<Database*>(self)->watch_.Check().ok() ? 0 : 1;
}

absl::Status Database::Error() const {
  const int code = sqlite3_errcode(handle_) & 0xff;
  if (code == SQLITE_INTERRUPT || code == SQLITE_BUSY) WL_TRY(watch_.Check());
  absl::Status error = With(Failed(Redact(sqlite3_errmsg(handle_))), Detail::kCode,
                            CodeName(sqlite3_extended_errcode(handle_)));
  if (code == SQLITE_BUSY) {
    return With(error, Detail::kNext,
                fmt::format("end the transaction that another program has open on the file of "
                            "`{}`, or raise `lock_timeout`",
                            settings_.name));
  }
  const int offset = sqlite3_error_offset(handle_);
  return offset < 0 ? error : With(error, Detail::kOffset, std::to_string(offset));
}

absl::StatusOr<Prepared> Database::Prepare(std::string_view sql) {
  sqlite3_stmt* raw = nullptr;
  const char* tail = nullptr;
  if (sql.empty()) return Prepared();
  if (sqlite3_prepare_v2(handle_, sql.data(), static_cast<int>(sql.size()), &raw, &tail) !=
      SQLITE_OK) {
    return Error();
  }
  Prepared statement(raw);
  sql::Scanner rest(sql::Sqlite(), sql.substr(tail - sql.data()));
  sql::Token token = rest.Next();
  while (token.Is(";")) token = rest.Next();
  if (token.end()) return statement;
  return With(Failed("only one statement may stand here"), Detail::kOffset,
              std::to_string(tail - sql.data() + token.offset));
}

absl::StatusOr<Prepared> Database::Prepare(std::string_view sql, const Bindings& bindings) {
  WL_ASSIGN(const sql::BoundSql bound,
            sql::Bind(sql::Sqlite(), sql::Placeholders::kQuestionMarks, sql, bindings));
  absl::StatusOr<Prepared> statement = Prepare(bound.sql);
  if (!statement.ok()) {
    const std::string offset = DetailOf(statement.status(), Detail::kOffset);
    if (offset.empty()) return statement;
    return With(statement.status(), Detail::kOffset,
                std::to_string(bound.WrittenOffset(std::stoul(offset))));
  }
  const int count = sqlite3_bind_parameter_count(statement->get());
  if (static_cast<size_t>(count) != bound.values.size()) {
    return Failed("`?`, `@name` and `$name` have no value here, and would be NULL; write `:name`");
  }
  for (int i = 0; i < count; ++i) WL_TRY(Bind(statement->get(), i + 1, bound.values[i].scalar));
  return statement;
}

absl::StatusOr<sqlite3_stmt*> Database::Cached(const std::string& sql) {
  Prepared& statement = cache_[sql];
  if (!statement) {
    WL_ASSIGN(statement, Prepare(sql));
  }
  sqlite3_reset(statement.get());
  return statement.get();
}

absl::Status Database::Bind(sqlite3_stmt* statement, int index, const Scalar& value) {
  int code = SQLITE_OK;
  if (const auto* instant = std::get_if<Instant>(&value)) {
    if (!last_time_ || last_time_->first != instant->time) {
      last_time_.emplace(instant->time, TimeValue(instant->time));
    }
    return Bind(statement, index, last_time_->second);
  }
  if (const auto* text = std::get_if<std::string>(&value)) {
    code = sqlite3_bind_text64(statement, index, text->data(), text->size(), SQLITE_TRANSIENT,
                               SQLITE_UTF8);
  } else if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    code = sqlite3_bind_int64(statement, index, *integer);
  } else if (const auto* real = std::get_if<double>(&value)) {
    code = sqlite3_bind_double(statement, index, *real);
  } else if (const auto* flag = std::get_if<bool>(&value)) {
    code = sqlite3_bind_int(statement, index, *flag ? 1 : 0);
  } else {
    code = sqlite3_bind_null(statement, index);
  }
  return code == SQLITE_OK ? absl::OkStatus() : Error();
}

absl::StatusOr<bool> Database::Step(sqlite3_stmt* statement) {
  if (statement == nullptr) return false;
  if (transaction_required_ && !in_transaction()) {
    return Failed("SQLite has rolled the step's transaction back");
  }
  const int code = sqlite3_step(statement);
  if (code == SQLITE_ROW || code == SQLITE_DONE) return code == SQLITE_ROW;
  absl::Status error = Error();
  // A statement that was refused as busy would else stay active, and hold its locks.
  sqlite3_reset(statement);
  return error;
}

absl::Status Database::Run(std::string_view sql) {
  WL_ASSIGN(const Prepared statement, Prepare(sql));
  while (true) {
    WL_ASSIGN(const bool row, Step(statement.get()));
    if (!row) return absl::OkStatus();
  }
}

Scalar Database::TimeValue(Time time) const {
  const std::string& format = settings_.time_format;
  if (format == "unix") return FloorDivide(time, kSecond);
  if (format == "unix_ms") return FloorDivide(time, kMillisecond);
  absl::TimeZone zone;
  WL_CHECK(absl::LoadTimeZone(settings_.timezone, &zone));
  std::string text =
      absl::FormatTime(format == "iso" ? "%E4Y-%m-%dT%H:%M:%E*S" : "%E4Y-%m-%d %H:%M:%E*S",
                       absl::FromUnixMicros(time), zone);
  if (text.ends_with("00:00:00")) text.resize(text.size() - 9);
  return text;
}

Scalar ColumnValue(sqlite3_stmt* statement, int column) {
  switch (sqlite3_column_type(statement, column)) {
    case SQLITE_NULL:
      return {};
    case SQLITE_INTEGER:
      return std::int64_t{sqlite3_column_int64(statement, column)};
    case SQLITE_FLOAT:
      return sqlite3_column_double(statement, column);
    default: {
      const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement, column));
      return text == nullptr ? std::string()
                             : std::string(text, sqlite3_column_bytes(statement, column));
    }
  }
}

}  // namespace windlass::database::sqlite
