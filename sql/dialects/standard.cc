// Standard SQL, for any other source behind ODBC. It is never a warehouse.
#include "sql/dialects/dialects.h"

namespace windlass::sql {
namespace {

class StandardDialect final : public Dialect {
 public:
  std::string_view name() const override { return "standard SQL"; }

  const Syntax& syntax() const override {
    static constexpr Syntax kSyntax{
        .name_quote = '"',
        .backtick_names = true,
        .bracket_names = false,
        .backslash_escapes = false,
        .escape_strings = false,
        .dollar_quotes = false,
        .nested_comments = false,
        .hash_comments = false,
        .return_ends_lines = false,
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
        .ddl_commits = true,
        .one_writer = false,
        .loose_types = false,
        .shows_open_transactions = false,
    };
    return kAbilities;
  }

  StatementKind KindOf(std::string_view /*sql*/) const override { return StatementKind::kCommits; }

  std::string_view FirstRowOnly() const override { return ""; }

  std::string LockNewTable(std::string_view /*name*/) const override { return ""; }

  std::string EmptyTogether(std::span<const std::string> /*tables*/) const override { return ""; }

  const ZeroDateSql* zero_dates() const override { return nullptr; }
  const CubeSql* cubes() const override { return nullptr; }
  const ModelSql* models() const override { return nullptr; }
};

}  // namespace

const Dialect& Standard() {
  static const StandardDialect dialect;
  return dialect;
}

}  // namespace windlass::sql
