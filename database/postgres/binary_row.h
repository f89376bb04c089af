// Rows in COPY's binary format, which spares the server the reading of numbers and times.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "database/column.h"

namespace windlass::database::postgres {

inline constexpr std::string_view kBinaryHeader("PGCOPY\n\xFF\r\n\0\0\0\0\0\0\0\0\0", 19);
inline constexpr std::string_view kBinaryTrailer = "\xFF\xFF";

bool HasBinaryForm(const Column& column);

// All `columns` have a binary form. Returns false, and adds nothing, if a value is spelt in a way
// that is left to the server, such as `infinity`.
bool AppendBinaryRow(std::string& bytes, std::span<const Column> columns,
                     std::span<const Value> row);

}  // namespace windlass::database::postgres
