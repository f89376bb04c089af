// Whether a step's statements together replace rows, as an upsert does, or only look like it.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "base/scalar.h"
#include "sql/dialect.h"
#include "sql/scanner.h"

namespace windlass::plan {

// The first two are those of SqlHabits.
struct RowMatching {
  bool matches_rows = false;
  bool inserts_missing = false;
  bool upserts_sums = false;  // it upserts what it has added to the table's old values
};

bool HasWord(std::span<const sql::Token> tokens, std::initializer_list<std::string_view> words);

// Each statement's tokens lie in one text, and end with the one that closes it.
RowMatching MatchingOf(const sql::Dialect& dialect,
                       std::span<const std::vector<sql::Token>> statements, const Bindings& vars);

}  // namespace windlass::plan
