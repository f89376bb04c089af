// Finds a step's effects without running it: from its SQL's words, and from the catalog, which
// leads through views, triggers, routines, foreign keys and partitions.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/effects.h"
#include "base/scalar.h"
#include "sql/effects/catalog.h"
#include "sql/effects/mentions.h"

namespace windlass::sql {

struct Found {
  // All that the SQL may do, even if it does less in a given window.
  Effects effects;
  // It reaches code that the database keeps, so what the database sees is better evidence.
  bool indirect = false;
  bool defines = false;           // as Mentions::defines
  std::set<std::string> schemas;  // those that it names, and that the catalog leaves out
};

// Takes one step's parts, in the order in which they run. The catalog and the vars outlive it.
class EffectsFinder {
 public:
  EffectsFinder(const Catalog& catalog, const Bindings& vars)
      : catalog_(catalog), vars_(vars), path_(catalog.path) {}

  void AddScript(std::string_view sql);
  // What these read is use::kCheck.
  void AddCheck(std::string_view sql);
  // A table as a plan writes it. Triggers and the like follow from `uses`, as they do from SQL.
  void AddTable(std::string_view written, Uses uses);

  Found Finish() &&;

 private:
  // How surely SQL runs: a trigger's may not, so it never counts as emptying a table.
  enum class Sure : std::uint8_t { kAlways, kSometimes };

  void Follow(const Mentions& mentions, Text text, Sure sure);
  void Run(const Code& code, Sure sure);
  void Call(const Mention& mention, Sure sure);
  void Name(const Mention& mention, Text text, Sure sure);
  void Use(const Relation& relation, const Mention& how);
  void React(const Relation& relation, const Mention& how);
  void WriteThrough(const Relation& view, const Mention& how);
  void Note(const std::string& name, Uses uses);
  void Unknown();

  const Catalog& catalog_;
  const Bindings& vars_;
  Found found_;
  std::vector<std::string> path_;
  Uses reading_ = use::kRead;
  int depth_ = 0;
  std::set<std::string> temporary_;
  std::set<std::string> made_;      // tables that the catalog lacks, and that the SQL makes
  std::set<const Code*> followed_;  // each is followed once, which also ends a recursion
  std::set<const Relation*> in_families_;
};

// Whether a table of this name is the database's own or windlass's.
bool IsInternal(std::string_view schema, std::string_view name);

// A partition shares its rows with its parents, so they are read when it is, and get use::kPart
// when it is written. A partition whose parent is written too is left to the parent.
void AddParents(const Catalog& catalog, const Relation& partition, Effects& effects);

}  // namespace windlass::sql
