#include "loaders/flow.h"

#include <algorithm>
#include <set>

#include "sql/names.h"
#include "sql/scanner.h"
#include "sql/url.h"

namespace windlass::loaders {
namespace {

using Tokens = std::vector<sql::Token>;

std::vector<const plan::Script*> WarehouseScripts(const plan::Step& step) {
  std::vector<const plan::Script*> scripts;
  scripts.reserve(step.clear.size() + 1);
  for (const plan::Script& script : step.clear) scripts.push_back(&script);
  for (const plan::Script& script : step.traits().scripts) scripts.push_back(&script);
  return scripts;
}

// Those of all its scripts, each closed by its end token.
Tokens TokensOf(const plan::Plan& plan, const plan::Step& step) {
  Tokens tokens;
  for (const plan::Script* script : WarehouseScripts(step)) {
    sql::Scanner scanner(sql::WarehouseDialect(plan.warehouse.url), script->text);
    while (!tokens.emplace_back(scanner.Next()).end()) {
    }
  }
  return tokens;
}

// The name that starts at `at`, with any schema. Leaves `at` on the token after it.
std::string TakeName(const Tokens& tokens, size_t& at) {
  std::string name;
  while (!tokens[at].end()) {
    name += tokens[at++].text;
    if (!tokens[at].Is(".")) break;
    name += tokens[at++].text;
  }
  return name;
}

// The bare names of the tables that it empties whole.
std::set<std::string> EmptiedTables(const plan::Plan& plan, const plan::Step& step) {
  std::set<std::string> names;
  const plan::Destination* into = step.into();
  if (into != nullptr && into->write == plan::Write::kReplace) {
    names.insert(sql::BareName(into->table));
  }
  const Tokens tokens = TokensOf(plan, step);
  for (size_t at = 0; at < tokens.size();) {
    const sql::Token& first = tokens[at++];
    if (first.Is("delete") && tokens[at].Is("from")) {
      const std::string name = TakeName(tokens, ++at);
      if (tokens[at].end() || tokens[at].Is(";")) names.insert(sql::BareName(name));
    } else if (first.Is("truncate") || (first.Is("drop") && tokens[at].Is("table"))) {
      while (tokens[at].IsAny({"table", "only", "if", "exists"})) ++at;
      names.insert(sql::BareName(TakeName(tokens, at)));
      while (tokens[at].Is(",")) names.insert(sql::BareName(TakeName(tokens, ++at)));
    }
  }
  return names;
}

std::set<std::string> NamesIn(const plan::Plan& plan, const plan::Step& step) {
  std::set<std::string> names;
  for (const plan::Script* script : WarehouseScripts(step)) {
    std::ranges::move(sql::WordsOf(sql::WarehouseDialect(plan.warehouse.url), script->text),
                      std::inserter(names, names.end()));
  }
  return names;
}

std::set<std::string> FilledTables(const plan::Plan& plan, const plan::Step& step) {
  std::set<std::string> names;
  for (const std::string& table :
       step.targets.empty() ? AppendedTables(plan, step) : step.targets) {
    names.insert(sql::BareName(table));
  }
  return names;
}

}  // namespace

bool UsesWindow(const plan::Plan& plan, const plan::Step& step) {
  const auto binds_window = [](const sql::Dialect& dialect, const plan::Script& script) {
    return std::ranges::any_of(sql::ParameterNames(dialect, script.text), [](const auto& name) {
      return name == "window_begin" || name == "window_end";
    });
  };
  const plan::Traits traits = step.traits();
  for (const plan::Script& script : traits.source_scripts) {
    const plan::Database& source = plan.sources.at(std::string(traits.source));
    if (binds_window(sql::SourceDialect(source.url), script)) return true;
  }
  return std::ranges::any_of(WarehouseScripts(step), [&](const plan::Script* script) {
    return binds_window(sql::WarehouseDialect(plan.warehouse.url), *script);
  });
}

bool NamesTable(const plan::Plan& plan, const plan::Step& step, const std::string& table) {
  return (step.into() != nullptr && step.into()->table == table) ||
         NamesIn(plan, step).contains(sql::BareName(table));
}

std::vector<std::string> AppendedTables(const plan::Plan& plan, const plan::Step& step) {
  const std::set<std::string> emptied = EmptiedTables(plan, step);
  const Tokens tokens = TokensOf(plan, step);
  std::vector<std::string> tables;
  for (size_t at = 0; at < tokens.size();) {
    if (!tokens[at++].Is("insert") || !tokens[at].Is("into")) continue;
    // A table named by a parameter is not known here.
    if (tokens[++at].parameter()) continue;
    std::string table = TakeName(tokens, at);
    if (!emptied.contains(sql::BareName(table))) tables.push_back(std::move(table));
  }
  return tables;
}

bool Feeds(const plan::Plan& plan, const plan::Step& step, const plan::Step& reader) {
  // One project's steps are taken to read no other project's rows.
  const bool apart = step.project >= 0 && reader.project >= 0 && step.project != reader.project;
  if (&step >= &reader || !step.enabled || apart) return false;
  std::set<std::string> read = NamesIn(plan, reader);
  for (const std::string& own : FilledTables(plan, reader)) read.erase(own);
  return std::ranges::any_of(FilledTables(plan, step),
                             [&read](const std::string& name) { return read.contains(name); });
}

std::vector<const plan::Step*> StagingOf(const plan::Plan& plan, const plan::Step& reader) {
  std::set<std::string> read = NamesIn(plan, reader);
  for (const std::string& own : EmptiedTables(plan, reader)) read.erase(own);
  std::vector<const plan::Step*> staging;
  // Of several steps that empty one table, the reader sees the rows of the last.
  for (auto index = &reader - plan.steps.data(); index-- > 0 && !read.empty();) {
    const plan::Step& step = plan.steps[index];
    if (!step.enabled || !step.has_watermark()) continue;
    size_t shared = 0;
    for (const std::string& name : EmptiedTables(plan, step)) shared += read.erase(name);
    if (shared > 0 && UsesWindow(plan, step)) staging.push_back(&step);
  }
  return staging;
}

}  // namespace windlass::loaders
