// The SQL of MariaDB and MySQL.
#include "sql/dialects/dialects.h"
#include "sql/scanner.h"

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
        .code_comments = true,
        .bodies = Bodies::kBlocks,
        .ctes_always_recur = false,
        .in_takes_table = false,
        .deletes_from_lists = true,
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

  StatementKind KindOf(std::string_view sql) const override {
    Scanner scanner(*this, sql);
    const Token first = scanner.Next();
    if (first.IsAny({"set", "use", "prepare"})) return StatementKind::kSession;
    if (!first.IsAny({"alter", "analyze", "cache", "check", "create", "drop", "flush", "grant",
                      "lock", "optimize", "rename", "repair", "reset", "revoke", "truncate"})) {
      return StatementKind::kPlain;
    }
    Token object = scanner.Next();
    const bool replaces = object.Is("or") && scanner.Next().Is("replace");
    if (replaces) object = scanner.Next();
    if (object.Is("temporary")) return StatementKind::kTemporary;
    if (!first.Is("create")) return StatementKind::kCommits;
    if (object.Is("view")) return StatementKind::kMakesTable;
    if (replaces) return StatementKind::kCommits;
    if (object.IsAny({"index", "unique", "fulltext", "spatial"})) return StatementKind::kMakesIndex;
    if (!object.Is("table")) return StatementKind::kCommits;
    for (Token token = scanner.Next(); !token.end(); token = scanner.Next()) {
      if (token.Is("select")) return StatementKind::kCommits;
    }
    return StatementKind::kMakesTable;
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
