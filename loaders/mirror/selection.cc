#include "loaders/mirror/selection.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <set>

namespace windlass::loaders::mirror {
namespace {

using database::Column;
using database::SourceTable;

bool Matches(const std::string& pattern, const std::string& name) {
  return pattern == name || fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
}

bool HasWildcard(const std::string& pattern) {
  return pattern.find_first_of("*?[") != std::string::npos;
}

std::string OriginOf(const SourceTable& table) {
  return table.schema.empty() ? table.name : table.schema + "." + table.name;
}

// A pattern without a dot is about the table's own name, in any schema.
bool MatchesTable(const std::string& pattern, const std::string& origin) {
  const std::string name = origin.substr(origin.find('.') + 1);
  if (pattern == name) return true;
  return Matches(pattern, pattern.find('.') == std::string::npos ? name : origin);
}

// A view is mirrored only if the plan spells out its name.
bool Names(const std::string& pattern, const SourceTable& table) {
  return MatchesTable(pattern, OriginOf(table)) && !(table.view && HasWildcard(pattern));
}

absl::Status Mistake(const std::string& cause, const std::string& next) {
  return With(BadInput(cause), Detail::kNext, next);
}

class Selector {
 public:
  Selector(const Ends& ends, const Catalog& catalog)
      : ends_(ends), mirror_(ends.mirror), catalog_(catalog) {
    for (const auto& [target, record] : catalog) {
      if (record.plan == ends.attempt.plan.name && record.step == ends.attempt.step.id) {
        known_.push_back(record.origin);
      }
    }
  }

  absl::StatusOr<Selection> Select(database::ChangeStream* stream) {
    WL_ASSIGN(std::vector<SourceTable> listed, ends_.source->List());
    WL_TRY(CheckPatterns(listed));
    for (SourceTable& table : Filter(ends_, catalog_, std::move(listed))) {
      WL_TRY(Describe(std::move(table)));
    }
    if (selection_.tables.empty() && known_.empty()) {
      return Mistake(fmt::format("the source `{}` has no table to mirror", mirror_.source),
                     "correct its `url`, or the mirror's `tables` and `exclude`");
    }
    for (const std::string& pattern : mirror_.exclude_columns) {
      if (!used_.contains(pattern)) WL_TRY(Unused("exclude_columns", pattern, "mirrored column"));
    }
    if (stream != nullptr) WL_TRY(Survey(*stream));
    std::map<std::string, const Chosen*> by_target;
    for (Chosen& table : selection_.tables) {
      WL_TRY(Lay(table));
      const std::string& target = table.layout.sql;
      const auto [first, added] = by_target.emplace(
          ends_.home->folds_names() ? absl::AsciiStrToLower(target) : target, &table);
      if (added) continue;
      return Mistake(fmt::format("`{}` and `{}` would both become `{}`", first->second->origin,
                                 table.origin, table.label),
                     "`exclude` one of them, and give it a mirror with another `into`");
    }
    return std::move(selection_);
  }

 private:
  // A misspelt exclusion would mirror a secret. Later, the source may simply have dropped it.
  absl::Status Unused(std::string_view key, const std::string& pattern, std::string_view what) {
    const std::string cause = fmt::format("`{}` in `{}` matches no {}", pattern, key, what);
    if (known_.empty() && !HasWildcard(pattern)) return Mistake(cause, "correct it, or remove it");
    selection_.warnings.push_back(fmt::format("{}: {}", ends_.attempt.step.id, cause));
    return absl::OkStatus();
  }

  absl::Status CheckPatterns(const std::vector<SourceTable>& listed) {
    for (const std::string& pattern : mirror_.tables) {
      const auto is_named = [&](const SourceTable& table) { return Names(pattern, table); };
      const auto was_named = [&](const std::string& name) { return MatchesTable(pattern, name); };
      if (std::ranges::any_of(listed, is_named) || std::ranges::any_of(known_, was_named)) continue;
      return Mistake(fmt::format("`{}` in `tables` matches no table of the source `{}`", pattern,
                                 mirror_.source),
                     listed.empty() ? "correct the source's `url`"
                                    : fmt::format("correct it; one of the source's tables is `{}`",
                                                  OriginOf(listed.front())));
    }
    for (const std::string& pattern : mirror_.exclude) {
      const auto is_named = [&](const auto& table) {
        return MatchesTable(pattern, OriginOf(table));
      };
      if (std::ranges::none_of(listed, is_named)) WL_TRY(Unused("exclude", pattern, "table"));
    }
    return absl::OkStatus();
  }

  bool IsExcluded(const Chosen& table, const std::string& column) {
    bool excluded = false;
    for (const std::string& pattern : mirror_.exclude_columns) {
      if (Matches(pattern, table.origin + "." + column) ||
          Matches(pattern, table.source.name + "." + column)) {
        used_.insert(pattern);
        excluded = true;
      }
    }
    return excluded;
  }

  absl::Status Describe(SourceTable source) {
    Chosen& table = selection_.tables.emplace_back(Chosen{.source = std::move(source)});
    table.origin = OriginOf(table.source);
    const auto unreadable = [&table](const std::string& remedy) {
      return Mistake(fmt::format("the source's role may not read all of `{}`", table.origin),
                     fmt::format("run `{}` in the source, or name the table in `exclude`", remedy));
    };
    if (!table.source.obstacle.empty()) return unreadable(table.source.obstacle);
    WL_ASSIGN(std::optional<database::Table> described, ends_.source->Describe(table.source));
    if (!described || described->name != table.source.name) return SourceChanged();
    table.described = *std::move(described);
    for (const Column& column : table.described.columns) {
      if (IsExcluded(table, column.name)) continue;
      if (std::ranges::count(table.source.unreadable, column.name) > 0) {
        return unreadable(table.source.grant);
      }
      table.columns.push_back(column);
    }
    if (table.columns.empty()) {
      return Mistake(fmt::format("`{}` has no column to mirror", table.origin),
                     "name the table in `exclude`");
    }
    if (!table.source.steady) {
      selection_.warnings.push_back(
          fmt::format("{}: no snapshot covers `{}`, so it may be of another instant than the rest",
                      ends_.attempt.step.id, table.origin));
    }
    return absl::OkStatus();
  }

  absl::Status Survey(database::ChangeStream& stream) {
    std::vector<database::Followed> followed;
    std::ranges::transform(selection_.tables, std::back_inserter(followed), &Chosen::Follow);
    WL_ASSIGN(std::vector<database::Coverage> coverage, stream.Survey(followed));
    for (size_t i = 0; i < coverage.size(); ++i) {
      Chosen& table = selection_.tables[i];
      table.coverage = std::move(coverage[i]);
      if (table.coverage.kind == database::Coverage::Kind::kWhole) continue;
      const bool apart = table.coverage.kind == database::Coverage::Kind::kNone;
      selection_.warnings.push_back(fmt::format(
          "{}: `{}` is compared in every run{}: {}", ends_.attempt.step.id, table.origin,
          apart ? ", outside the instant of the other tables" : "", table.coverage.why));
    }
    return absl::OkStatus();
  }

  absl::Status Lay(Chosen& table) const {
    const database::Tables& tables = ends_.attempt.warehouse.tables();
    table.place = ends_.home->Place(mirror_.into, table.source.name);
    const std::string& schema = table.place.schema;
    table.label = (schema.empty() ? "" : schema + ".") + table.place.name;
    database::Layout& layout = table.layout;
    layout.sql =
        (schema.empty() ? "" : tables.Quote(schema) + ".") + tables.Quote(table.place.name);
    const std::vector<std::string>& primary = table.described.primary_key;
    layout.key = primary.empty() ? table.coverage.key : primary;
    for (const Column& column : table.columns) {
      const bool in_key = std::ranges::count(layout.key, column.name) > 0;
      layout.columns.push_back({column.name, tables.TypeFor(column, in_key)});
    }
    WL_TRY(AddOwnColumn(table, "changed_column",
                        {mirror_.changed_column, "", database::Kind::kInstant}));
    WL_TRY(AddOwnColumn(table, "deleted_column",
                        {mirror_.deleted_column, "", database::Kind::kBoolean}));
    if (layout.key.empty() && !mirror_.deleted_column.empty()) {
      return Mistake(fmt::format("`deleted_column` needs a key, and `{}` has none", table.origin),
                     "give the table a primary key, or a mirror of its own without that column");
    }
    for (const std::string& name : layout.key) {
      const auto first = table.columns.begin() + static_cast<std::ptrdiff_t>(table.key_width++);
      const auto found = std::ranges::find(first, table.columns.end(), name, &Column::name);
      if (found == table.columns.end()) {
        return Mistake(fmt::format("`{}` is in the key of `{}`", name, table.origin),
                       "take it out of `exclude_columns`");
      }
      std::rotate(first, found, found + 1);
    }
    return absl::OkStatus();
  }

  absl::Status AddOwnColumn(Chosen& table, std::string_view key, const Column& own) const {
    if (own.name.empty()) return absl::OkStatus();
    for (const Column& column : table.columns) {
      if (!absl::EqualsIgnoreCase(column.name, own.name)) continue;
      return Mistake(fmt::format("`{}` already has a column `{}`", table.origin, column.name),
                     fmt::format("give `{}` another name", key));
    }
    table.layout.columns.push_back(
        {own.name, ends_.attempt.warehouse.tables().TypeFor(own, false)});
    return absl::OkStatus();
  }

  const Ends& ends_;
  const plan::Mirror& mirror_;
  const Catalog& catalog_;
  std::vector<std::string> known_;  // the origins of the tables that this mirror has made
  std::set<std::string> used_;      // of `exclude_columns`
  Selection selection_;
};

}  // namespace

std::vector<SourceTable> Filter(const Ends& ends, const Catalog& catalog,
                                std::vector<SourceTable> listed) {
  const plan::Mirror& mirror = ends.mirror;
  const bool own_warehouse = ends.source_database.url == ends.attempt.plan.warehouse.url;
  std::erase_if(listed, [&](const SourceTable& table) {
    const auto names = [&table](const std::string& pattern) { return Names(pattern, table); };
    const auto excludes = [origin = OriginOf(table)](const std::string& pattern) {
      return MatchesTable(pattern, origin);
    };
    return (mirror.tables.empty() ? table.view : std::ranges::none_of(mirror.tables, names)) ||
           std::ranges::any_of(mirror.exclude, excludes) ||
           (own_warehouse && catalog.contains(table.sql));
  });
  return listed;
}

absl::StatusOr<Selection> Select(const Ends& ends, const Catalog& catalog,
                                 database::ChangeStream* stream) {
  return Selector(ends, catalog).Select(stream);
}

std::string SourceQuery(const Chosen& table, const std::string& list,
                        const std::string& condition) {
  const std::string& own = table.source.condition;
  const std::string both = own + (own.empty() || condition.empty() ? "" : " AND ") + condition;
  return fmt::format("SELECT {} FROM {}{}{}", list, table.source.sql, both.empty() ? "" : " WHERE ",
                     both);
}

std::string SourceQuery(const Ends& ends, const Chosen& table, const std::string& condition) {
  const database::ColumnLists lists(ends.source->connection().tables(), table.columns, {});
  return SourceQuery(table, lists.All(), condition);
}

}  // namespace windlass::loaders::mirror
