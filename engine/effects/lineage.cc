#include "engine/effects/lineage.h"

#include <algorithm>

#include "base/log.h"
#include "base/words.h"
#include "engine/invocation.h"

namespace windlass::engine {
namespace {

// Keeps the table that `written` names in SQL, or failing that those of its name in any schema.
void KeepNamed(const sql::Catalog* catalog, const std::string& written,
               std::vector<replay::TableLineage>& tables) {
  std::string exact = written;
  const absl::StatusOr<sql::TableName> name = sql::ParseTableName(written);
  if (catalog != nullptr && name.ok()) {
    const sql::Relation* relation = catalog->FindWritten(*name);
    exact = relation != nullptr ? catalog->NameOf(*relation)
                                : catalog->NameOf(catalog->Fold(name->schema, name->schema_quoted),
                                                  catalog->Fold(name->name, name->name_quoted));
  }
  const bool listed = std::ranges::count(tables, exact, &replay::TableLineage::table) > 0;
  const bool any_schema = !listed && name.ok() && name->schema.empty();
  std::erase_if(tables, [&](const replay::TableLineage& table) {
    return any_schema ? sql::BareName(table.table) != sql::BareName(written) : table.table != exact;
  });
}

}  // namespace

absl::StatusOr<replay::Lineage> Lineage(const Context& context, const std::string& table) {
  replay::Lineage lineage;
  WL_TRY(Invocation::With(context, "lineage", true, [&](Invocation& invocation) {
    absl::Status settled = invocation.Settle({.retries = 0});
    if (absl::IsCancelled(settled)) return settled;
    if (!settled.ok()) {
      log::Warning("going by the journal alone, since {}", FirstLine(MessageOf(settled)));
    }
    lineage = replay::LineageOf(invocation.state());
    if (table.empty()) return absl::OkStatus();
    KeepNamed(settled.ok() ? &invocation.effects().catalog() : nullptr, table, lineage.tables);
    return absl::OkStatus();
  }));
  if (table.empty() || !lineage.tables.empty()) return lineage;
  return BadInput(Diagnostic{.headline = fmt::format("no step is known to use `{}`", table),
                             .next = "`windlass lineage` lists the tables that steps use"}
                      .Text());
}

}  // namespace windlass::engine
