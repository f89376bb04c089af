// Puts values into one column of a chunk. Its type is the column's own where a cast from text could
// change a value, and else a plainer one, which DuckDB casts exactly.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "database/column.h"
#include "database/duckdb/library.h"

namespace windlass::database::duckdb {

class Stage {
 public:
  // `column` outlives it. `in_utc` says that a time without an offset is in UTC.
  Stage(const Column& column, bool in_utc);

  OwnedType Type() const;

  // Begins to fill a vector of that type, which is new.
  void Start(VectorHandle vector);

  // Takes a value that a Fitter has made. False for a time that is out of the type's range.
  bool Put(size_t row, const Value& value);

 private:
  template <typename T>
  bool Set(size_t row, const std::optional<T>& value) {
    if (value) static_cast<T*>(data_)[row] = *value;
    return value.has_value();
  }
  void Look();
  void PutNull(size_t row);
  bool PutList(size_t row, std::string_view json);
  bool PutFields(size_t row, std::string_view json);

  const Column* column_;
  bool in_utc_;
  TypeId id_;
  std::vector<Stage> parts_;
  std::string buffer_;
  VectorHandle vector_ = nullptr;
  void* data_ = nullptr;
  size_t elements_ = 0;  // of a list or a map, in all its rows
};

}  // namespace windlass::database::duckdb
