#include "database/odbc/cursor.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "database/mysql/types.h"

namespace windlass::database::odbc {
namespace {

constexpr size_t kRowsInArray = 256;
constexpr std::int64_t kWidestInArray = 512;  // characters

Kind KindOfOdbcType(int type) {
  switch (type) {
    case SQL_BIT:
      return Kind::kBoolean;
    case SQL_TINYINT:
    case SQL_SMALLINT:
    case SQL_INTEGER:
    case SQL_BIGINT:
      return Kind::kInteger;
    case SQL_DECIMAL:
    case SQL_NUMERIC:
      return Kind::kDecimal;
    case SQL_REAL:
    case SQL_FLOAT:
    case SQL_DOUBLE:
      return Kind::kFloat;
    case SQL_BINARY:
    case SQL_VARBINARY:
    case SQL_LONGVARBINARY:
      return Kind::kBytes;
    case SQL_TYPE_DATE:
      return Kind::kDate;
    case SQL_TYPE_TIME:
      return Kind::kTime;
    case SQL_TYPE_TIMESTAMP:
      return Kind::kTimestamp;
    case SQL_GUID:
      return Kind::kUuid;
    default:
      return Kind::kText;
  }
}

// The name of the type says more than ODBC's number for it.
void RefineForMySql(Column& column, int size, int digits) {
  Column named{.type = column.type};
  mysql::ClassifyType(named);
  if (named.form == Form::kBitField) {
    column.form = named.form;
    column.bits = std::clamp(size, 1, 64);
  } else if (named.kind == Kind::kInteger) {
    column.bits = named.bits;
  } else if (named.kind == Kind::kTime || named.kind == Kind::kTimestamp) {
    column.form = named.form;
    column.scale = std::clamp(digits, 0, 6);
  } else if (column.kind == Kind::kBytes && size < 65535) {
    column.length = size;
  }
}

}  // namespace

Column ColumnOf(std::string name, std::string type_name, int type, std::int64_t size, int digits,
                bool is_unsigned) {
  Column column{std::move(name), std::move(type_name), KindOfOdbcType(type)};
  if (column.kind == Kind::kInteger) {
    column.bits = type == SQL_BIGINT ? 64 : type == SQL_INTEGER ? 32 : 16;
    column.is_unsigned = is_unsigned;
  } else if (type == SQL_REAL) {
    column.bits = 32;
  } else if (column.kind == Kind::kDecimal && size > 0 && size <= 1000) {
    column.precision = static_cast<int>(std::max<std::int64_t>(size, digits));
    column.scale = digits;
  } else if (type == SQL_CHAR || type == SQL_VARCHAR || type == SQL_WCHAR || type == SQL_WVARCHAR) {
    column.length = size > 0 ? size : -1;
  }
  return column;
}

absl::StatusOr<std::vector<Column>> ResultColumns(Link& link, SQLHSTMT statement) {
  SQLSMALLINT count = 0;
  WL_TRY(link.Checked(SQLNumResultCols(statement, &count), statement));
  std::vector<Column> columns;
  for (SQLUSMALLINT i = 1; i <= count; ++i) {
    std::array<char, 1024> name = {};
    std::array<char, 128> type_name = {};
    SQLSMALLINT type = 0;
    SQLSMALLINT digits = 0;
    SQLULEN size = 0;
    SQLLEN is_unsigned = 0;
    WL_TRY(link.Checked(SQLDescribeCol(statement, i, reinterpret_cast<SQLCHAR*>(name.data()),
                                       name.size(), nullptr, &type, &size, &digits, nullptr),
                        statement));
    // Without these two a column can still be read.
    SQLColAttribute(statement, i, SQL_DESC_UNSIGNED, nullptr, 0, nullptr, &is_unsigned);
    SQLColAttribute(statement, i, SQL_DESC_TYPE_NAME, type_name.data(), type_name.size(), nullptr,
                    nullptr);
    Column& column =
        columns.emplace_back(ColumnOf(name.data(), absl::AsciiStrToLower(type_name.data()), type,
                                      static_cast<std::int64_t>(size), digits, is_unsigned != 0));
    if (link.mysql_family())
      RefineForMySql(column, static_cast<int>(std::min<SQLULEN>(size, 65535)), digits);
  }
  return columns;
}

Cursor::Cursor(Link& link, Handle statement, const std::vector<Column>& columns)
    : link_(link), statement_(std::move(statement)) {
  for (const Column& column : columns) {
    Field& field = fields_.emplace_back();
    if (column.kind == Kind::kFloat) {
      // MariaDB's driver, before 3.1.18, steps 8 bytes through an array of SQL_C_FLOAT.
      field.c_type = SQL_C_DOUBLE;
      field.width = sizeof(double);
      field.narrow = column.bits == 32;
    } else if (column.kind == Kind::kBoolean) {
      // No width, and so no array: that driver keeps the NULLs of one fetch of bits for the next.
      field.c_type = SQL_C_BIT;
    } else if (column.kind == Kind::kBytes) {
      field.c_type = SQL_C_BINARY;
    } else if (column.kind == Kind::kText) {
      // Some drivers only guess at a length.
      const bool known =
          link.mysql_family() && column.length > 0 && column.length <= kWidestInArray;
      field.width = known ? column.length * 4 + 1 : 0;
    } else if (column.kind != Kind::kDecimal || link.mysql_family()) {
      field.width = 96;
    }
  }
}

absl::Status Cursor::UseRowArrays() {
  SQLHSTMT statement = statement_.get();
  if (std::ranges::count(fields_, 0U, &Field::width) > 0 ||
      !SQL_SUCCEEDED(
          SQLSetStmtAttr(statement, SQL_ATTR_ROW_ARRAY_SIZE, NumberAttribute(kRowsInArray), 0))) {
    return absl::OkStatus();
  }
  arrays_ = true;
  WL_TRY(
      link_.Checked(SQLSetStmtAttr(statement, SQL_ATTR_ROWS_FETCHED_PTR, &fetched_, 0), statement));
  SQLUSMALLINT number = 0;
  for (Field& field : fields_) {
    field.bytes.resize(field.width * kRowsInArray);
    field.lengths.resize(kRowsInArray);
    WL_TRY(link_.Checked(SQLBindCol(statement, ++number, field.c_type, field.bytes.data(),
                                    static_cast<SQLLEN>(field.width), field.lengths.data()),
                         statement));
  }
  return absl::OkStatus();
}

Value Cursor::ValueOf(Field& field, std::string_view bytes) {
  if (field.c_type == SQL_C_CHAR) return Value::Text(bytes);
  if (field.c_type == SQL_C_BINARY) return Value::Bytes(bytes);
  if (field.c_type == SQL_C_BIT) return Value::Text(bytes[0] != 0 ? "1" : "0");
  double real = 0;
  std::memcpy(&real, bytes.data(), sizeof real);
  if (!field.narrow || static_cast<float>(real) != real) return Value::Float(real);
  // 0.1 in four bytes is 0.1, as it is from PostgreSQL, and not 0.10000000149.
  field.spelt = fmt::format("{}", static_cast<float>(real));
  return Value::Text(field.spelt);
}

absl::StatusOr<Value> Cursor::Get(SQLUSMALLINT number, Field& field) {
  const bool varying = field.c_type == SQL_C_CHAR || field.c_type == SQL_C_BINARY;
  const size_t terminator = field.c_type == SQL_C_CHAR ? 1 : 0;
  if (field.bytes.empty()) field.bytes.resize(256);
  for (size_t done = 0;;) {
    const size_t room = field.bytes.size() - done;
    SQLLEN length = 0;
    const SQLRETURN code =
        SQLGetData(statement_.get(), number, field.c_type, field.bytes.data() + done,
                   static_cast<SQLLEN>(room), &length);
    WL_TRY(link_.Checked(code, statement_.get()));
    if (code == SQL_NO_DATA) length = 0;
    if (length == SQL_NULL_DATA) return Value();
    if (!varying) return ValueOf(field, field.bytes);
    if (length != SQL_NO_TOTAL && static_cast<size_t>(length) + terminator <= room) {
      return ValueOf(field, std::string_view(field.bytes).substr(0, done + length));
    }
    const size_t needed = length == SQL_NO_TOTAL ? field.bytes.size() * 2 : done + length + 1;
    done += room - terminator;
    field.bytes.resize(needed);
  }
}

absl::StatusOr<bool> Cursor::Next(std::span<Value> row) {
  if (!arrays_ || next_ == fetched_) {
    SQLRETURN code = SQL_SUCCESS;
    WL_TRY(link_.Watched(statement_.get(), [&] { return code = SQLFetch(statement_.get()); }));
    if (code == SQL_NO_DATA) return false;
    // For an array, that is how a driver tells of a row that it could not fetch, or has cut.
    if (arrays_ && code != SQL_SUCCESS) return link_.Checked(SQL_ERROR, statement_.get());
    next_ = 0;
  }
  for (size_t i = 0; i < row.size(); ++i) {
    Field& field = fields_[i];
    if (!arrays_) {
      WL_ASSIGN(row[i], Get(static_cast<SQLUSMALLINT>(i + 1), field));
    } else if (const SQLLEN length = field.lengths[next_]; length == SQL_NULL_DATA) {
      row[i] = Value();
    } else if (field.c_type == SQL_C_CHAR && static_cast<size_t>(length) >= field.width) {
      return Failed(
          fmt::format("a value of column {} is longer than its driver said it could be", i + 1));
    } else {
      const size_t size = field.c_type == SQL_C_CHAR ? length : field.width;
      row[i] = ValueOf(field, std::string_view(field.bytes).substr(next_ * field.width, size));
    }
  }
  ++next_;
  return true;
}

}  // namespace windlass::database::odbc
