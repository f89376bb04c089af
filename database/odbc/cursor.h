// The columns and the rows of an ODBC statement's result.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "database/column.h"
#include "database/odbc/link.h"

namespace windlass::database::odbc {

// A column from what ODBC tells of it: its SQL_* type, its size and its decimal digits.
Column ColumnOf(std::string name, std::string type_name, int type, std::int64_t size, int digits,
                bool is_unsigned);

// Of a statement that is prepared or has run.
absl::StatusOr<std::vector<Column>> ResultColumns(Link& link, SQLHSTMT statement);

// Fetches from a statement that has run. Numbers and times come as text, which loses no digit;
// only floats come as they are.
class Cursor {
 public:
  Cursor(Link& link, Handle statement, const std::vector<Column>& columns);

  // Before the first Next: has the driver fill arrays of rows, if every column's width is known.
  absl::Status UseRowArrays();

  // As RowReader::Next.
  absl::StatusOr<bool> Next(std::span<Value> row);

 private:
  struct Field {
    SQLSMALLINT c_type = SQL_C_CHAR;
    size_t width = 0;     // enough for any value; 0 if unknown
    bool narrow = false;  // a float of four bytes
    std::string bytes;
    std::vector<SQLLEN> lengths;
    std::string spelt;
  };

  absl::StatusOr<Value> Get(SQLUSMALLINT number, Field& field);
  static Value ValueOf(Field& field, std::string_view bytes);

  Link& link_;
  std::vector<Field> fields_;
  bool arrays_ = false;
  SQLULEN fetched_ = 0;
  SQLULEN next_ = 0;
  Handle statement_;  // last, so that it is freed before what is bound to it
};

}  // namespace windlass::database::odbc
