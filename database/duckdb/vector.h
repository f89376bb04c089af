// The values of one column of a chunk, as DuckDB lays them out in memory.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "database/column.h"
#include "database/duckdb/library.h"

namespace windlass::database::duckdb {

// The column and the chunk outlive it.
class Vector {
 public:
  Vector(const Column& column, VectorHandle handle);

  // The value's text lies in the chunk, or in `buffer`.
  Value At(size_t row, std::string& buffer) const;

 private:
  template <typename T>
  const T& Cell(size_t row) const {
    return static_cast<const T*>(data_)[row];
  }
  bool IsNull(size_t row) const {
    return validity_ != nullptr && (validity_[row / 64] >> (row % 64) & 1) == 0;
  }
  std::string_view Bytes(size_t row) const;
  Value Number(size_t row, std::string& buffer) const;
  void AppendText(size_t row, std::string& text) const;
  void AppendNested(size_t row, std::string& json) const;
  void AppendJson(size_t row, std::string& json, bool as_key = false) const;

  const Column* column_;
  const void* data_;
  const std::uint64_t* validity_;
  std::vector<Vector> parts_;
  const std::uint8_t* tags_ = nullptr;  // of a union
};

}  // namespace windlass::database::duckdb
