#include "database/mysql/native/statement.h"

#include <absl/strings/ascii.h>
#include <absl/time/time.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "database/mysql/types.h"
#include "database/value_text.h"

namespace windlass::database::mysql {
namespace {

constexpr unsigned kBinaryCharset = 63;

// MariaDB's name for a type that it sends as text, such as "uuid".
std::string_view OwnTypeName(const MYSQL_FIELD& field) {
  MARIADB_CONST_STRING name = {};
  mariadb_field_attr(&name, &field, MARIADB_FIELD_ATTR_DATA_TYPE_NAME);
  return name.str == nullptr ? "" : std::string_view(name.str, name.length);
}

// The server gives a text's length in bytes, at four a character.
std::string StringType(const MYSQL_FIELD& field) {
  if (OwnTypeName(field) == "uuid") return "uuid";
  if (field.length == 0) return "longtext";  // a bound value, whose type is not known yet
  const bool binary = field.charsetnr == kBinaryCharset;
  const bool bounded = field.type == MYSQL_TYPE_STRING || field.type == MYSQL_TYPE_VAR_STRING;
  if (!bounded) return binary ? "longblob" : "longtext";
  return binary ? fmt::format("varbinary({})", field.length)
                : fmt::format("varchar({})", (field.length + 3) / 4);
}

std::string TypeOf(const MYSQL_FIELD& field) {
  const bool is_unsigned = (field.flags & UNSIGNED_FLAG) != 0;
  const std::string sign = is_unsigned ? " unsigned" : "";
  const unsigned digits = std::min(field.decimals, 6U);
  switch (field.type) {
    case MYSQL_TYPE_TINY:
      return "tinyint" + sign;
    case MYSQL_TYPE_SHORT:
      return "smallint" + sign;
    case MYSQL_TYPE_INT24:
      return "mediumint" + sign;
    case MYSQL_TYPE_LONG:
      return "int" + sign;
    case MYSQL_TYPE_LONGLONG:
      return "bigint" + sign;
    case MYSQL_TYPE_YEAR:
      return "year";
    case MYSQL_TYPE_DECIMAL:
    case MYSQL_TYPE_NEWDECIMAL: {
      const auto marks = (field.decimals > 0 ? 1 : 0) + (is_unsigned ? 0 : 1);
      const auto precision = static_cast<std::int64_t>(field.length) - marks;
      return fmt::format("decimal({},{})", std::max<std::int64_t>({precision, field.decimals, 1}),
                         field.decimals);
    }
    case MYSQL_TYPE_FLOAT:
      return "float";
    case MYSQL_TYPE_DOUBLE:
      return "double";
    case MYSQL_TYPE_BIT:
      return fmt::format("bit({})", std::clamp<unsigned long>(field.length, 1, 64));
    case MYSQL_TYPE_DATE:
    case MYSQL_TYPE_NEWDATE:
      return "date";
    case MYSQL_TYPE_TIME:
      return fmt::format("time({})", digits);
    case MYSQL_TYPE_DATETIME:
      return fmt::format("datetime({})", digits);
    case MYSQL_TYPE_TIMESTAMP:
      return fmt::format("timestamp({})", digits);
    case MYSQL_TYPE_JSON:
      return "json";
    case MYSQL_TYPE_GEOMETRY:
      return "geometry";
    case MYSQL_TYPE_NULL:
      return "longtext";
    default:
      return StringType(field);
  }
}

char* PutDigits(char* out, unsigned long number, int width) {
  for (int i = width - 1; i >= 0; --i, number /= 10) out[i] = static_cast<char>('0' + number % 10);
  return out + width;
}

// As the server would spell it, a zero date too.
char* PutTime(char* out, const MYSQL_TIME& time, const Column& column) {
  if (column.kind != Kind::kTime) {
    *(out = PutDigits(out, time.year, 4)) = '-';
    *(out = PutDigits(out + 1, time.month, 2)) = '-';
    out = PutDigits(out + 1, time.day, 2);
    if (column.kind == Kind::kDate) return out;
    *out++ = ' ';
  } else if (time.neg != 0) {
    *out++ = '-';
  }
  *(out = PutDigits(out, time.hour, time.hour > 99 ? 3 : 2)) = ':';
  *(out = PutDigits(out + 1, time.minute, 2)) = ':';
  out = PutDigits(out + 1, time.second, 2);
  if (column.scale <= 0 && time.second_part == 0) return out;
  *out = '.';
  char* const shortest = out + 1 + column.scale;
  out = PutDigits(out + 1, time.second_part, 6);
  while (out > shortest && out[-1] == '0') --out;
  return out;
}

MYSQL_TIME LocalTime(Time time, const std::string& timezone) {
  absl::TimeZone zone;
  WL_CHECK(absl::LoadTimeZone(timezone, &zone));
  const absl::TimeZone::CivilInfo local = zone.At(absl::FromUnixMicros(time));
  const auto part = [](auto number) { return static_cast<unsigned>(number); };
  return {.year = part(local.cs.year()),
          .month = part(local.cs.month()),
          .day = part(local.cs.day()),
          .hour = part(local.cs.hour()),
          .minute = part(local.cs.minute()),
          .second = part(local.cs.second()),
          .second_part = part(absl::ToInt64Microseconds(local.subsecond)),
          .time_type = MYSQL_TIMESTAMP_DATETIME};
}

Column ColumnOf(const MYSQL_FIELD& field) {
  Column column{.name = std::string(field.name, field.name_length), .type = TypeOf(field)};
  ClassifyType(column);
  column.expression = field.org_name_length == 0;
  return column;
}

}  // namespace

std::vector<Column> ColumnsOf(std::span<const MYSQL_FIELD> fields) {
  std::vector<Column> columns;
  columns.reserve(fields.size());
  for (const MYSQL_FIELD& field : fields) columns.push_back(ColumnOf(field));
  return columns;
}

absl::StatusOr<std::unique_ptr<Statement>> Statement::Prepare(Client& client,
                                                              const std::string& sql) {
  MYSQL_STMT* const handle = client.alive() ? mysql_stmt_init(client.handle()) : nullptr;
  if (handle == nullptr) return ConnectionLost(client.settings().name);
  std::unique_ptr<Statement> statement(new Statement(client, handle));
  int failed = 0;
  WL_TRY(client.Guarded([&] { failed = mysql_stmt_prepare(handle, sql.data(), sql.size()); }));
  if (failed != 0) return statement->Error();
  statement->prepared_ = statement->Columns();
  return statement;
}

Statement::~Statement() {
  if (streaming_ && client_.alive()) {
    const Watch watch = client_.watch();
    client_.SetWatch({.deadline = SteadyTime() + 3 * kSecond});
    // To read a short rest is quicker than to cancel.
    constexpr size_t kShortRest = 1000;
    const bool ended = (watch.Check().ok() && Drain(kShortRest)) ||
                       (client_.alive() && client_.Cancel(client_.watch()) && Drain(SIZE_MAX));
    if (!ended) client_.Close();
    client_.SetWatch(watch);
  }
  if (!client_.alive()) client_.Close();  // so that nothing below can wait
  mysql_stmt_close(handle_);
}

// Drops up to `most` rows. True if no more are on their way.
bool Statement::Drain(size_t most) {
  for (size_t dropped = 0; streaming_ && dropped < most; ++dropped) {
    const absl::Status guarded = client_.Guarded([&] {
      const int code = mysql_stmt_fetch(handle_);
      streaming_ = code == 0 || code == MYSQL_DATA_TRUNCATED;
    });
    if (!guarded.ok()) return false;
  }
  if (streaming_) return false;
  // Whoever gave the query up has no use for its error, but a lost connection must be noticed.
  (mysql_errno(client_.handle()) != 0 ? Error() : Finish()).IgnoreError();
  return true;
}

absl::Status Statement::Error() {
  streaming_ = false;
  // The library leaves an error that comes in place of a row with the connection.
  if (mysql_stmt_errno(handle_) == 0) return client_.Error();
  return client_.Error(mysql_stmt_errno(handle_), mysql_stmt_sqlstate(handle_),
                       mysql_stmt_error(handle_));
}

std::vector<Column> Statement::Columns() const {
  return ColumnsOf({mariadb_stmt_fetch_fields(handle_), mysql_stmt_field_count(handle_)});
}

// MariaDB does not send the columns again unless they have changed.
std::vector<Column> Statement::SentColumns() const {
  const MYSQL* connection = client_.handle();
  if (connection->fields == nullptr) return Columns();
  return ColumnsOf({connection->fields, connection->field_count});
}

absl::Status Statement::Execute(const std::vector<Scalar>& values) {
  std::vector<Scalar> held = values;
  std::vector<MYSQL_TIME> times(held.size());
  std::vector<MYSQL_BIND> parameters(held.size());
  for (size_t i = 0; i < held.size(); ++i) {
    MYSQL_BIND& parameter = parameters[i];
    if (const auto* flag = std::get_if<bool>(&held[i])) held[i] = std::int64_t{*flag ? 1 : 0};
    parameter.buffer_type = MYSQL_TYPE_NULL;
    if (auto* integer = std::get_if<std::int64_t>(&held[i])) {
      parameter.buffer_type = MYSQL_TYPE_LONGLONG;
      parameter.buffer = integer;
    } else if (auto* real = std::get_if<double>(&held[i])) {
      parameter.buffer_type = MYSQL_TYPE_DOUBLE;
      parameter.buffer = real;
    } else if (auto* text = std::get_if<std::string>(&held[i])) {
      WL_TRY(client_.RefuseLargePacket(text->size()));
      parameter.buffer_type = MYSQL_TYPE_STRING;
      parameter.buffer = text->data();
      parameter.buffer_length = text->size();
    } else if (const auto* instant = std::get_if<Instant>(&held[i])) {
      times[i] = LocalTime(instant->time, client_.settings().timezone);
      parameter.buffer_type = MYSQL_TYPE_DATETIME;
      parameter.buffer = &times[i];
    }
  }
  return Execute(parameters);
}

absl::Status Statement::Execute(std::span<MYSQL_BIND> parameters, unsigned rows) {
  if (parameters.size() != mysql_stmt_param_count(handle_)) {
    return Failed("`?` has no value here; write `:name`");
  }
  if (mysql_stmt_attr_set(handle_, STMT_ATTR_ARRAY_SIZE, &rows) != 0 ||
      (!parameters.empty() && mysql_stmt_bind_param(handle_, parameters.data()) != 0)) {
    return Error();
  }
  int failed = 0;
  WL_TRY(client_.Guarded([&] {
    failed = mysql_stmt_execute(handle_);
    streaming_ = failed == 0 && mysql_stmt_field_count(handle_) > 0;
  }));
  if (failed != 0) return Error();
  return streaming_ ? BindFields() : absl::OkStatus();
}

std::int64_t Statement::changed() const {
  return std::max<std::int64_t>(static_cast<std::int64_t>(mysql_stmt_affected_rows(handle_)), 0);
}

absl::Status Statement::BindFields() {
  const std::span described(mariadb_stmt_fetch_fields(handle_), mysql_stmt_field_count(handle_));
  fields_ = std::vector<Field>(described.size());
  binds_ = std::vector<MYSQL_BIND>(described.size());
  for (size_t i = 0; i < described.size(); ++i) {
    Field& field = fields_[i];
    MYSQL_BIND& bind = binds_[i];
    // Of a computed BIT, MySQL may send an integer. MariaDB sends digits, as for max(), or the
    // bits, as for UNION ALL, and describes both alike.
    const bool bits = i < prepared_.size() && prepared_[i].form == Form::kBitField;
    field.column = bits ? prepared_[i] : ColumnOf(described[i]);
    field.bits_as_digits = bits && described[i].type != MYSQL_TYPE_BIT;
    field.bits_unsure = bits && !field.bits_as_digits && (described[i].flags & BINARY_FLAG) != 0;
    field.text.resize(256);
    const Kind kind = field.column.kind;
    if (kind == Kind::kInteger) {
      field.type = MYSQL_TYPE_LONGLONG;
    } else if (kind == Kind::kFloat || kind == Kind::kDate || kind == Kind::kTime ||
               kind == Kind::kTimestamp) {
      field.type = described[i].type == MYSQL_TYPE_NEWDATE ? MYSQL_TYPE_DATE : described[i].type;
    } else {
      field.type = MYSQL_TYPE_STRING;
    }
    bind.buffer_type = field.type;
    bind.buffer = field.type == MYSQL_TYPE_STRING ? static_cast<void*>(field.text.data())
                                                  : static_cast<void*>(&field.time);
    bind.buffer_length = field.text.size();
    bind.is_unsigned = static_cast<my_bool>((described[i].flags & UNSIGNED_FLAG) != 0);
    bind.length = &field.length;
    bind.is_null = &field.null;
  }
  return mysql_stmt_bind_result(handle_, binds_.data()) == 0 ? absl::OkStatus() : Error();
}

absl::Status Statement::FetchLongValues() {
  bool found = false;
  for (size_t i = 0; i < fields_.size(); ++i) {
    Field& field = fields_[i];
    if (field.type != MYSQL_TYPE_STRING || field.null != 0 || field.length <= field.text.size()) {
      continue;
    }
    found = true;
    field.text.resize(std::max<size_t>(field.length, field.text.size() * 2));
    binds_[i].buffer = field.text.data();
    binds_[i].buffer_length = field.text.size();
    if (mysql_stmt_fetch_column(handle_, &binds_[i], static_cast<unsigned>(i), 0) != 0) {
      return Error();
    }
  }
  if (!found) return Failed("libmariadb cut a value that it should have kept whole");
  // Some releases of libmariadb zero the lengths as they bind (CONC-821), and this row needs them.
  std::vector<unsigned long> lengths;
  lengths.reserve(fields_.size());
  for (const Field& field : fields_) lengths.push_back(field.length);
  if (mysql_stmt_bind_result(handle_, binds_.data()) != 0) return Error();
  for (size_t i = 0; i < fields_.size(); ++i) fields_[i].length = lengths[i];
  return absl::OkStatus();
}

absl::Status Statement::LearnBits(Field& field) {
  const std::string_view sent(field.text.data(), field.length);
  const int bits = field.column.bits;
  const bool may_be_bits = std::ssize(sent) == (bits + 7) / 8 &&
                           static_cast<unsigned char>(sent[0]) >> ((bits - 1) % 8 + 1) == 0;
  if (may_be_bits && std::ranges::all_of(sent, absl::ascii_isdigit)) {
    return With(Failed(fmt::format("the server sends the computed BIT column `{}` in a way that "
                                   "has two readings",
                                   field.column.name)),
                Detail::kNext, "add `+ 0` to its expression in the query, which makes it a number");
  }
  field.bits_as_digits = !may_be_bits;
  field.bits_unsure = false;
  return absl::OkStatus();
}

Value Statement::ValueOf(Field& field) {
  if (field.null != 0) return {};
  char* const text = field.text.data();
  char* const end = text + field.text.size();
  switch (field.type) {
    case MYSQL_TYPE_LONGLONG:
      if (field.integer >= 0 || !field.column.is_unsigned) return Value::Integer(field.integer);
      return Value::Text(
          {text, std::to_chars(text, end, static_cast<std::uint64_t>(field.integer)).ptr});
    case MYSQL_TYPE_DOUBLE:
      return Value::Float(field.real);
    case MYSQL_TYPE_FLOAT:
      // 0.1 in four bytes is 0.1, as it is from PostgreSQL, and not 0.10000000149.
      return Value::Text({text, fmt::format_to(text, "{}", field.narrow)});
    case MYSQL_TYPE_STRING:
      break;
    default:
      return Value::Text({text, PutTime(text, field.time, field.column)});
  }
  if (field.bits_as_digits) {
    std::uint64_t number = 0;
    std::from_chars(text, text + field.length, number);
    field.length = static_cast<unsigned long>(field.column.bits + 7) / 8;
    for (size_t i = field.length; i-- > 0; number >>= 8) text[i] = static_cast<char>(number & 0xff);
  }
  if (field.column.kind == Kind::kBoolean) return Value::Integer(text[0] != 0 ? 1 : 0);
  const std::string_view bytes(text, field.length);
  return field.column.kind == Kind::kBytes ? Value::Bytes(bytes) : Value::Text(bytes);
}

absl::StatusOr<bool> Statement::Next(std::span<Value> row) {
  if (!streaming_) return false;
  int code = 0;
  WL_TRY(client_.Guarded([&] {
    code = mysql_stmt_fetch(handle_);
    streaming_ = code == 0 || code == MYSQL_DATA_TRUNCATED;
  }));
  if (code == MYSQL_NO_DATA) return false;
  if (!streaming_) return Error();
  if (code == MYSQL_DATA_TRUNCATED) WL_TRY(FetchLongValues());
  for (size_t i = 0; i < row.size(); ++i) {
    if (fields_[i].bits_unsure && fields_[i].null == 0) WL_TRY(LearnBits(fields_[i]));
    row[i] = ValueOf(fields_[i]);
  }
  return true;
}

absl::Status Statement::Finish() {
  if (mysql_stmt_more_results(handle_) == 0) return absl::OkStatus();
  int code = 0;
  absl::Status guarded = client_.Guarded([&] {
    while ((code = mysql_stmt_next_result(handle_)) == 0) mysql_stmt_free_result(handle_);
  });
  if (guarded.ok()) return code > 0 ? Error() : absl::OkStatus();
  client_.Close();
  return guarded;
}

}  // namespace windlass::database::mysql
