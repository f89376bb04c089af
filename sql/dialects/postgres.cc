// PostgreSQL's SQL.
#include <fmt/format.h>

#include "sql/dialects/dialects.h"

namespace windlass::sql {
namespace {

class PostgresDialect final : public Dialect {
 public:
  std::string_view name() const override { return "PostgreSQL"; }

  const Syntax& syntax() const override {
    static constexpr Syntax kSyntax{
        .name_quote = '"',
        .backtick_names = false,
        .bracket_names = false,
        .backslash_escapes = false,
        .escape_strings = true,
        .dollar_quotes = true,
        .nested_comments = true,
        .hash_comments = false,
        .return_ends_lines = true,
        .code_comments = false,
        .bodies = Bodies::kAtomic,
        .ctes_always_recur = false,
        .in_takes_table = false,
        .deletes_from_lists = false,
    };
    return kSyntax;
  }

  const Abilities& abilities() const override {
    static constexpr Abilities kAbilities{
        .ddl_commits = false,
        .one_writer = false,
        .loose_types = false,
        .shows_open_transactions = true,
    };
    return kAbilities;
  }

  StatementKind KindOf(std::string_view /*sql*/) const override { return StatementKind::kPlain; }

  std::string_view FirstRowOnly() const override { return " LIMIT 1"; }

  std::string LockNewTable(std::string_view name) const override {
    // IF NOT EXISTS does not see a table that another transaction has yet to commit.
    return fmt::format("SELECT pg_advisory_xact_lock(hashtextextended('{}', 0))", name);
  }

  std::string EmptyTogether(std::span<const std::string> tables) const override {
    // Never CASCADE: other tables are not ours to empty.
    return fmt::format("TRUNCATE {}", fmt::join(tables, ", "));
  }
};

}  // namespace

const Dialect& Postgres() {
  static const PostgresDialect dialect;
  return dialect;
}

}  // namespace windlass::sql
