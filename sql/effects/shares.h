// Deletes by which a step empties its share of a table: the same rows in every load.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sql/scanner.h"

namespace windlass::sql {

// The condition of a DELETE that only tests its own table's columns for equality with values that
// are the same in every load. Empty for any other statement.
std::span<const Token> FixedCondition(std::span<const Token> statement);

// The tables, without their schemas, from which a routine's body first deletes the rows that equal
// one of its variables.
std::vector<std::string> SharesEmptiedBy(const Dialect& dialect, std::string_view body);

}  // namespace windlass::sql
