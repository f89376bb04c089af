// What a statement's SET clause does with the values that a row has.
#pragma once

#include <span>

#include "sql/scanner.h"

namespace windlass::sql {

// Whether one of its assignments has the form `n = … n …`, with a sum, a product or the like in it.
bool AddsToOwnValue(std::span<const Token> statement);

}  // namespace windlass::sql
