// A database's tables, and the views, triggers and routines that link them, as a plain value.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/effects.h"
#include "sql/dialect.h"
#include "sql/names.h"

namespace windlass::sql {

// SQL that the database runs by itself.
struct Code {
  std::string text;
  bool hidden = false;  // it is in another language, or this user may not read it
};

struct Relation {
  enum class Kind : std::uint8_t {
    kTable,
    kView,
    kMaterialized,
    kElsewhere,  // a foreign, virtual or distributed table
  };
  // A trigger, a rule, or a foreign key that cascades.
  struct Reaction {
    Uses on = 0;  // of kInsert, kUpdate and kDelete; kEmpty stands for TRUNCATE
    bool instead = false;
    Code code;
  };

  std::string schema;  // as the database spells them
  std::string name;
  Kind kind = Kind::kTable;
  // Differs, where the database can tell, for another table that has taken this one's name.
  std::string identity;
  Code query;  // of a view; it may be any SQL that reads the same tables
  std::vector<Reaction> reactions;
  bool replaces = false;                 // a constraint turns an INSERT into an upsert
  std::vector<const Relation*> parents;  // by partitioning or inheritance
  std::vector<const Relation*> children;
};

class Catalog {
 public:
  enum class Case : std::uint8_t {
    kIgnored,    // "A" and a are one table
    kBareLower,  // A is a, and "A" is another
    kKept,
  };

  // Empty, as for a warehouse that does not exist yet.
  explicit Catalog(const Dialect& dialect) : dialect_(&dialect) {}
  Catalog(const Catalog&) = delete;
  Catalog& operator=(const Catalog&) = delete;

  Case letter_case = Case::kIgnored;
  size_t longest_name = SIZE_MAX;  // in bytes; the database cuts a longer one
  std::vector<std::string> path;   // the schemas in which a bare name is looked up, in order
  std::string temporary_schema;
  std::string own_name;            // folded; where a schema stands, it means the `path`
  bool identities_repeat = false;  // a table that is made again just as it was keeps its identity
  std::optional<std::set<std::string>> schemas;  // if it holds only some of them

  // Stays in place as long as the catalog.
  Relation& Add(std::string schema, std::string name);
  void AddRoutine(std::string_view name, Code code);

  const Dialect& dialect() const { return *dialect_; }
  // A name's part as the database takes it.
  std::string Fold(const std::string& part, bool quoted) const;
  // Null if there is none. A bare name is looked up `among` these schemas.
  const Relation* Find(const TableName& name, const std::vector<std::string>& among) const;
  // As Tables::Describe finds it: failing that name, the only one that differs in case alone.
  const Relation* FindWritten(const TableName& name) const;
  // The users' functions and procedures of that name, in any schema.
  const std::vector<Code>& Routines(std::string_view name) const;

  // As Effects::tables has it, whether or not the table exists. The parts are folded.
  std::string NameOf(const std::string& schema, const std::string& name) const;
  std::string NameOf(const Relation& relation) const;

 private:
  const Dialect* dialect_;
  std::multimap<std::string, Relation> relations_;  // both by name, in lower case
  std::map<std::string, std::vector<Code>> routines_;
};

}  // namespace windlass::sql
