// The part of FindMentions that reads queries, and statements that change rows.
#pragma once

#include "sql/effects/mentions.h"
#include "sql/effects/tokens.h"

namespace windlass::sql {

// Adds what the queries, and the statements that change rows, mention between `begin` and `end`,
// which hold no `;`. With `into_makes`, SELECT … INTO makes a table, and else fills variables.
void AddQueryMentions(const Dialect& dialect, const Tokens& tokens, size_t begin, size_t end,
                      bool into_makes, Mentions& mentions);

// The uses of a table that is made anew with rows.
inline constexpr Uses kMadeWithRows = use::kCreate | use::kEmpty | use::kInsert;

}  // namespace windlass::sql
