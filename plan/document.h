// TOML text as a tree of values that know their lines.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/scalar.h"
#include "plan/mistakes.h"

namespace windlass::plan {

struct Value {
  enum class Kind : std::uint8_t {
    kBool,
    kInteger,
    kFloat,
    kString,
    kTime,  // a date or a time, held as text since its zone may be the plan's
    kList,
    kTable
  };

  std::string key;  // in its table
  Scalar scalar;
  std::vector<Value> items;  // of a list or a table, in the file's order
  int line = 1;              // where the value begins
  int text_line = 1;         // of a string's first character
  Kind kind = Kind::kTable;

  const std::string& text() const { return std::get<std::string>(scalar); }
  std::int64_t integer() const { return std::get<std::int64_t>(scalar); }
  // The member of that name, or null.
  const Value* Find(std::string_view name) const;
};

// Returns nothing after adding a mistake, which quotes no value from the text.
std::optional<Value> ParseDocument(std::string bytes, Mistakes& mistakes);

}  // namespace windlass::plan
