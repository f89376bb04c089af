// DuckDB's nested values as JSON, one level at a time. Numbers keep all their digits.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "database/column.h"

namespace windlass::database::duckdb {

void AppendJsonString(std::string& json, std::string_view text);

// `value` is one of `column`. An object's key is always a string.
void AppendAsJson(std::string& json, const Column& column, const Value& value, bool as_key);

// The elements of an array, or the keys and values of an object in turn. `json` is valid, and has
// no white space around it.
std::vector<std::string_view> SplitJson(std::string_view json);

// The reverse of AppendAsJson, but that numbers and booleans stay text. The value may lie in
// `buffer`. Bytes that are spelt otherwise stay text too.
Value ValueOfJson(const Column& column, std::string_view json, bool is_key, std::string& buffer);

// The text of a JSON string.
std::string TextOfJson(std::string_view json);

}  // namespace windlass::database::duckdb
