// The SQL of MariaDB and MySQL.
#include "sql/dialects/dialects.h"

namespace windlass::sql {
namespace {

class MySqlDialect final : public Dialect {
 public:
  std::string_view name() const override { return "MariaDB or MySQL"; }

  const Syntax& syntax() const override {
    static constexpr Syntax kSyntax{
        .name_quote = '`',
        .backtick_names = true,
        .bracket_names = false,
        .backslash_escapes = true,
        .escape_strings = false,
        .dollar_quotes = false,
        .nested_comments = false,
        .hash_comments = true,
        .return_ends_lines = false,
        .bodies = Bodies::kAtomic,
    };
    return kSyntax;
  }

  const Abilities& abilities() const override {
    static constexpr Abilities kAbilities{
        .ddl_commits = true,
        .one_writer = false,
        .loose_types = false,
        .shows_open_transactions = false,
    };
    return kAbilities;
  }

  std::string_view FirstRowOnly() const override { return " LIMIT 1"; }

  std::string LockNewTable(std::string_view /*name*/) const override { return ""; }

  std::string EmptyTogether(std::span<const std::string> /*tables*/) const override { return ""; }
};

}  // namespace

const Dialect& MySql() {
  static const MySqlDialect dialect;
  return dialect;
}

}  // namespace windlass::sql
