#include "sql/effects/finder.h"

#include <algorithm>

namespace windlass::sql {
namespace {

// Views on views, and routines that call routines.
constexpr int kDeepestCode = 200;
constexpr Uses kChangesRows =
    use::kInsert | use::kUpsert | use::kUpdate | use::kDelete | use::kEmpty | use::kAnyhow;

Uses Partly(Uses uses) {
  return (uses & use::kEmpty) == 0 ? uses : (uses & ~use::kEmpty) | use::kDelete;
}

// As Relation::Reaction::on has them.
Uses EventsOf(const Mention& how) {
  if ((how.uses & use::kAnyhow) != 0) return use::kInsert | use::kUpdate | use::kDelete;
  if ((how.uses & (use::kDrop | use::kCreate | use::kAlter)) != 0) return 0;
  if (how.truncates) return use::kEmpty;
  Uses events = Partly(how.uses) & (use::kInsert | use::kUpdate | use::kDelete);
  if ((how.uses & use::kUpsert) != 0) {
    events |= use::kInsert | (how.replaces ? use::kDelete : use::kUpdate);
  }
  return events;
}

// The relation, and then all that `next` leads to from it.
std::vector<const Relation*> Family(const Relation& relation,
                                    std::vector<const Relation*> Relation::*next) {
  std::vector<const Relation*> family = {&relation};
  for (size_t i = 0; i < family.size(); ++i) {
    const std::vector<const Relation*>& more = family[i]->*next;
    family.insert(family.end(), more.begin(), more.end());
  }
  return family;
}

}  // namespace

bool IsInternal(std::string_view schema, std::string_view name) {
  return name.starts_with("windlass_") || name.starts_with("sqlite_") || schema == "pg_catalog" ||
         schema == "information_schema";
}

void AddParents(const Catalog& catalog, const Relation& partition, Effects& effects) {
  const auto own = effects.tables.find(catalog.NameOf(partition));
  if (own == effects.tables.end()) return;
  const Uses uses = own->second;
  bool covered = false;
  for (const Relation* parent : Family(partition, &Relation::parents)) {
    if (parent == &partition) continue;
    Uses& shared = effects.tables[catalog.NameOf(*parent)];
    shared |= uses & (use::kRead | use::kCheck);
    if ((uses & use::kWrites) == 0) continue;
    if ((shared & (kChangesRows | use::kTarget)) == 0) {
      shared |= use::kPart;
    } else if ((uses & use::kTarget) == 0) {
      shared |= Partly(uses) & kChangesRows;
      covered = true;
    }
  }
  if (covered) effects.tables.erase(own);
}

void EffectsFinder::AddScript(std::string_view sql) {
  const auto add = [this](std::string_view statement) {
    const Mentions mentions = FindMentions(catalog_.dialect(), statement, Text::kStatement, vars_);
    if (mentions.binds_window && reading_ == use::kRead) found_.effects.binds_window = true;
    Follow(mentions, Text::kStatement, Sure::kAlways);
  };
  // Most scripts are one statement, and every run looks at every step.
  if (sql.find_first_of(";\n") == std::string_view::npos) return add(sql);
  const absl::StatusOr<std::vector<Statement>> statements = Split(catalog_.dialect(), sql);
  if (!statements.ok()) return Unknown();
  for (const Statement& statement : *statements) add(statement.sql);
}

void EffectsFinder::AddCheck(std::string_view sql) {
  reading_ = use::kCheck;
  AddScript(sql);
  reading_ = use::kRead;
}

void EffectsFinder::AddTable(std::string_view written, Uses uses) {
  absl::StatusOr<TableName> name = ParseTableName(written);
  if (!name.ok()) return Note(std::string(written), uses);
  path_ = catalog_.path;
  const Mention mention{.name = *std::move(name), .uses = uses};
  const Relation* relation = catalog_.FindWritten(mention.name);
  relation == nullptr ? Name(mention, Text::kStatement, Sure::kAlways) : Use(*relation, mention);
}

Found EffectsFinder::Finish() && {
  for (const Relation* partition : in_families_) AddParents(catalog_, *partition, found_.effects);
  // A table that the SQL makes and drops again counts as temporary.
  for (const std::string& name : made_) {
    const Uses uses = found_.effects.Of(name);
    if ((uses & use::kDrop) != 0 && (uses & (use::kCreate | use::kTarget)) == 0) {
      found_.effects.tables.erase(name);
    }
  }
  return std::move(found_);
}

void EffectsFinder::Unknown() {
  found_.indirect = found_.effects.reads_unknown = true;
  if (reading_ == use::kRead) found_.effects.writes_unknown = true;
}

void EffectsFinder::Follow(const Mentions& mentions, Text text, Sure sure) {
  if (mentions.unknown) Unknown();
  // What it defines, such as a trigger, may take effect at once.
  if (mentions.defines) found_.defines = found_.indirect = true;
  if (mentions.switches) found_.indirect = true;
  for (const Mention& mention : mentions.list) {
    switch (mention.kind) {
      case Mention::Kind::kTable:
        Name(mention, text, sure);
        break;
      case Mention::Kind::kTemporary:
        temporary_.insert(catalog_.Fold(mention.name.name, mention.name.name_quoted));
        break;
      case Mention::Kind::kFunction:
      case Mention::Kind::kProcedure:
        Call(mention, sure);
        break;
      case Mention::Kind::kBlock:
        found_.indirect = true;
        Run({.text = mention.text}, sure);
        break;
      case Mention::Kind::kNewPath:
        path_.clear();
        break;
      case Mention::Kind::kPath:
        path_.push_back(catalog_.Fold(mention.name.name, mention.name.name_quoted));
        break;
    }
  }
}

void EffectsFinder::Run(const Code& code, Sure sure) {
  if (code.hidden || depth_ == kDeepestCode) return Unknown();
  const std::vector<std::string> path = path_;
  ++depth_;
  Follow(FindMentions(catalog_.dialect(), code.text, Text::kBody, {}), Text::kBody, sure);
  --depth_;
  path_ = path;
}

void EffectsFinder::Call(const Mention& mention, Sure sure) {
  const std::vector<Code>& routines = catalog_.Routines(mention.name.name);
  const bool procedure = mention.kind == Mention::Kind::kProcedure;
  if (const std::string schema = catalog_.Fold(mention.name.schema, mention.name.schema_quoted);
      !schema.empty() && catalog_.schemas && !catalog_.schemas->contains(schema)) {
    found_.schemas.insert(schema);
  }
  if (routines.empty() && procedure) Unknown();
  if (routines.empty() && mention.uses != 0) {
    if (const Relation* table = catalog_.Find(mention.name, path_)) Use(*table, mention);
  }
  for (const Code& routine : routines) {
    found_.indirect = true;
    // A function runs once for each row, of which there may be none.
    const bool once = procedure && routines.size() == 1;
    if (followed_.insert(&routine).second) Run(routine, once ? sure : Sure::kSometimes);
  }
}

void EffectsFinder::Name(const Mention& mention, Text text, Sure sure) {
  const std::string name = catalog_.Fold(mention.name.name, mention.name.name_quoted);
  std::string schema = catalog_.Fold(mention.name.schema, mention.name.schema_quoted);
  const std::vector<std::string>& path = path_.empty() ? catalog_.path : path_;
  if (schema.empty() && temporary_.contains(name)) {
    if ((mention.uses & use::kDrop) != 0) temporary_.erase(name);
    return;
  }
  const Relation* relation = catalog_.Find(mention.name, path);
  if (relation == nullptr && schema == catalog_.temporary_schema && !schema.empty()) {
    temporary_.insert(name);
    return;
  }
  Mention how = mention;
  if (sure == Sure::kSometimes) how.uses = Partly(how.uses);
  if (relation != nullptr) return Use(*relation, how);

  if (schema.empty() && !path.empty()) schema = path.front();
  if (catalog_.schemas && !catalog_.schemas->contains(schema)) found_.schemas.insert(schema);
  if (IsInternal(schema, name) || (how.uses == use::kRead && name.starts_with("pg_"))) return;
  const std::string full = catalog_.NameOf(schema, name);
  if ((how.uses & use::kCreate) != 0) made_.insert(full);
  // In a body, an unknown name may be a variable's or a transition table's.
  if (text == Text::kStatement || how.uses != use::kRead) Note(full, how.uses);
}

void EffectsFinder::Use(const Relation& relation, const Mention& how) {
  if (IsInternal(relation.schema, relation.name)) return;
  const bool view = relation.kind == Relation::Kind::kView;
  Uses uses = how.uses;
  if (relation.replaces && (uses & use::kInsert) != 0) uses = (uses & ~use::kInsert) | use::kUpsert;
  if (relation.replaces && (uses & use::kUpdate) != 0) uses |= use::kDelete;
  Note(catalog_.NameOf(relation), uses | (view ? use::kView : 0));
  if (!relation.parents.empty()) in_families_.insert(&relation);

  const bool refreshes =
      relation.kind == Relation::Kind::kMaterialized && how.truncates && (uses & use::kInsert) != 0;
  const bool looks = (uses & (use::kRead | use::kUpdate | use::kDelete)) != 0;
  if (((view && looks) || refreshes) && followed_.insert(&relation.query).second) {
    // A view's query writes nothing, even if its text is hidden.
    const bool writes_unknown = found_.effects.writes_unknown;
    Run(relation.query, Sure::kSometimes);
    if (relation.query.hidden) found_.effects.writes_unknown = writes_unknown;
  }
  if ((uses & use::kWrites) != 0) React(relation, how);
}

void EffectsFinder::React(const Relation& relation, const Mention& how) {
  const Uses events = EventsOf(how);
  bool instead = false;
  for (const Relation* member : Family(relation, &Relation::children)) {
    for (const Relation::Reaction& reaction : member->reactions) {
      if ((reaction.on & events) == 0) continue;
      found_.indirect = true;
      instead = instead || reaction.instead;
      if (followed_.insert(&reaction.code).second) Run(reaction.code, Sure::kSometimes);
    }
  }
  if (relation.kind == Relation::Kind::kView && events != 0 && !instead)
    WriteThrough(relation, how);
}

// Without a trigger, a write to a view goes to the table beneath it.
void EffectsFinder::WriteThrough(const Relation& view, const Mention& how) {
  std::set<const Relation*> beneath;
  for (const Mention& read :
       FindMentions(catalog_.dialect(), view.query.text, Text::kBody, {}).list) {
    if (read.kind == Mention::Kind::kTable) beneath.insert(catalog_.Find(read.name, catalog_.path));
  }
  if (beneath.size() != 1 || *beneath.begin() == nullptr || depth_ == kDeepestCode)
    return Unknown();
  Mention passed = how;
  passed.uses = Partly(how.uses) & kChangesRows;
  ++depth_;
  Use(**beneath.begin(), passed);
  --depth_;
}

void EffectsFinder::Note(const std::string& name, Uses uses) {
  Uses& known = found_.effects.tables[name];
  if ((uses & use::kRead) != 0) {
    uses &= ~use::kRead;
    if ((known & use::kEmpty) == 0 || (known & use::kView) != 0) uses |= reading_;
  }
  // What it wrote before it emptied the table is gone.
  if ((uses & use::kEmpty) != 0) known &= ~(use::kAdds | use::kUpdate | use::kDelete);
  if ((uses & use::kDrop) != 0) known &= ~use::kCreate;
  known |= uses;
}

}  // namespace windlass::sql
