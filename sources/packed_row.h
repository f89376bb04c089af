// Rows as bytes. Equal rows have equal bytes, and rows with equal first values have equal first
// bytes, so sorting the bytes brings the rows of one key together.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "database/column.h"

namespace windlass::sources {

void PackValue(std::string& row, const database::Value& value);

// Stands for a value that a change log has left out because it did not change.
void PackOmitted(std::string& row);

// The bytes of the first `count` values, which the row has.
std::string_view FirstValues(std::string_view row, size_t count);

// Reads the first values of the row, none of them omitted. They point into it.
void UnpackValues(std::string_view row, std::span<database::Value> values);

// Appends `row` to `filled`, with each omitted value taken from the same place in `older`.
void FillOmitted(std::string& filled, std::string_view row, std::string_view older);
bool HasOmitted(std::string_view row);

}  // namespace windlass::sources
