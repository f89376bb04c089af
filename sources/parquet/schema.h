// A Parquet file's own columns, and the values that libduckdb would change without an error.
#pragma once

#include <string>
#include <vector>

#include "database/connection.h"
#include "sources/file.h"

namespace windlass::sources::parquet {

// A column of the table, with all that is nested in it.
struct TopColumn {
  std::string name;           // libduckdb renames those that differ only in letter case
  bool long_decimal = false;  // of more than 38 digits, which it would read as a double
  bool zoned_nanos = false;   // it would cut these two to microseconds
  bool int96 = false;
  bool unmarked_utc = false;  // it is an instant, and libduckdb would read it without a zone
};

// How libduckdb can open this very file, whatever its name holds or has come to mean.
std::string PathOfDescriptor(int descriptor);

// A table function for the rows of the file at PathOfDescriptor.
std::string ScanOf(const std::string& path);

// `engine` is a connection to libduckdb.
absl::StatusOr<std::vector<TopColumn>> ReadSchema(database::Connection& engine,
                                                  const std::string& path);

// Why the column at `place` cannot be read exactly, as the rest of a sentence; empty if it can.
absl::StatusOr<std::string> LossIn(database::Connection& engine, const File& file,
                                   const TopColumn& column, size_t place);

}  // namespace windlass::sources::parquet
