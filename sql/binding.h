// Turns a statement's :names into the database's own placeholders.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/scalar.h"
#include "base/status.h"
#include "sql/scanner.h"

namespace windlass::sql {

enum class Placeholders : std::uint8_t {
  kQuestionMarks,  // `?`, with one value for each
  kNumbered,       // `$1`, as PostgreSQL has them
};

struct BoundSql {
  struct Value {
    Scalar scalar;
    // It stands where nothing tells the database its type, as in `concat(:a)` or `:a IS NULL`.
    bool needs_type = false;
  };
  // From `bound` on, offsets in `sql` run level with those from `written` on.
  struct Shift {
    size_t bound = 0;
    size_t written = 0;
  };

  std::string sql;
  std::vector<Value> values;  // in the order of their placeholders
  std::vector<Shift> shifts;

  // Where the byte at `offset` of `sql` stands in the statement as written.
  size_t WrittenOffset(size_t offset) const;
};

// :name and :'name' become placeholders, and :"name" a quoted identifier. Failed, with
// Detail::kOffset, for a name that `bindings` lacks.
absl::StatusOr<BoundSql> Bind(const Dialect& dialect, Placeholders placeholders,
                              std::string_view sql, const Bindings& bindings);

// As Bind, for a statement that can take no parameters: each value becomes what `spell` writes.
using SpellValue = std::function<absl::StatusOr<std::string>(const Scalar&)>;
absl::StatusOr<BoundSql> BindAsLiterals(const Dialect& dialect, std::string_view sql,
                                        const Bindings& bindings, const SpellValue& spell);

}  // namespace windlass::sql
