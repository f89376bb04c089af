// A prepared statement of libmariadb, whose rows stream from the server in its binary protocol.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "database/mysql/native/client.h"

namespace windlass::database::mysql {

// A result's columns, with their types spelt as a table's would be.
std::vector<Column> ColumnsOf(std::span<const MYSQL_FIELD> fields);

// Must not outlive its client's connection.
class Statement {
 public:
  static absl::StatusOr<std::unique_ptr<Statement>> Prepare(Client& client, const std::string& sql);
  // Stops a query whose rows are not all read, or else closes the connection.
  ~Statement();
  Statement(const Statement&) = delete;
  Statement& operator=(const Statement&) = delete;

  // After Execute, the values may have given the columns other types.
  std::vector<Column> Columns() const;
  // Right after Execute. Unlike Columns, it has the new names if a table was altered meanwhile.
  std::vector<Column> SentColumns() const;

  absl::Status Execute(const std::vector<Scalar>& values);
  // With `rows` above 0, each parameter is an array of so many values, which only MariaDB takes.
  absl::Status Execute(std::span<MYSQL_BIND> parameters, unsigned rows = 0);
  std::int64_t changed() const;

  // As RowReader::Next.
  absl::StatusOr<bool> Next(std::span<Value> row);

  // After the last row: drops a procedure's further results, which may hold an error.
  absl::Status Finish();

 private:
  // Where the library puts one column's value.
  struct Field {
    Column column;
    enum_field_types type = MYSQL_TYPE_NULL;
    bool bits_as_digits = false;
    bool bits_unsure = false;  // no value has yet shown whether they are digits
    union {
      std::int64_t integer;
      double real;
      float narrow;
      MYSQL_TIME time;
    };
    std::string text;
    unsigned long length = 0;
    my_bool null = 0;
  };

  Statement(Client& client, MYSQL_STMT* handle) : client_(client), handle_(handle) {}

  absl::Status Error();
  absl::Status BindFields();
  absl::Status FetchLongValues();
  static absl::Status LearnBits(Field& field);
  static Value ValueOf(Field& field);
  bool Drain(size_t most);

  Client& client_;
  MYSQL_STMT* handle_;
  std::vector<Column> prepared_;  // the columns before Execute
  std::vector<Field> fields_;
  std::vector<MYSQL_BIND> binds_;
  bool streaming_ = false;
};

}  // namespace windlass::database::mysql
