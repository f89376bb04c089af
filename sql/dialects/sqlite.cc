// SQLite's SQL.
#include "sql/dialects/dialects.h"

namespace windlass::sql {
namespace {

class SqliteDialect final : public Dialect {
 public:
  std::string_view name() const override { return "SQLite"; }

  const Syntax& syntax() const override {
    static constexpr Syntax kSyntax{
        .name_quote = '"',
        .backtick_names = true,
        .bracket_names = true,
        .backslash_escapes = false,
        .escape_strings = false,
        .dollar_quotes = false,
        .nested_comments = false,
        .hash_comments = false,
        .return_ends_lines = false,
        .code_comments = false,
        .bodies = Bodies::kTriggers,
        .ctes_always_recur = true,
        .in_takes_table = true,
        .deletes_from_lists = false,
    };
    return kSyntax;
  }

  const Abilities& abilities() const override {
    static constexpr Abilities kAbilities{
        .ddl_commits = false,
        .one_writer = true,
        .loose_types = true,
        .shows_open_transactions = false,
    };
    return kAbilities;
  }

  StatementKind KindOf(std::string_view /*sql*/) const override { return StatementKind::kPlain; }

  std::string_view FirstRowOnly() const override { return " LIMIT 1"; }

  std::string LockNewTable(std::string_view /*name*/) const override { return ""; }

  std::string EmptyTogether(std::span<const std::string> /*tables*/) const override { return ""; }
};

}  // namespace

const Dialect& Sqlite() {
  static const SqliteDialect dialect;
  return dialect;
}

}  // namespace windlass::sql
