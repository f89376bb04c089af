// What SQL says by its words alone: the tables that it names, and what it does to each.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/effects.h"
#include "base/scalar.h"
#include "sql/dialect.h"
#include "sql/names.h"

namespace windlass::sql {

struct Mention {
  enum class Kind : std::uint8_t {
    kTable,
    kTemporary,  // makes a temporary table or view, which hides any other of that name
    kFunction,   // a name before a parenthesis, which may also be a keyword or a type
    kProcedure,
    kBlock,    // code that runs at once, in `text`
    kNewPath,  // forgets the schemas in which names are looked up
    kPath,     // adds `name.name` to them
  };
  Kind kind = Kind::kTable;
  TableName name;
  Uses uses = 0;
  std::string text;        // a table's alias, or a block's code
  bool truncates = false;  // rows go without being deleted one by one
  bool replaces = false;   // an upsert that deletes the old row
};

struct Mentions {
  std::vector<Mention> list;  // statement by statement
  bool binds_window = false;
  bool unknown = false;   // it has a statement whose tables the words do not show
  bool defines = false;   // it may change where statements lead, as a new view or trigger does
  bool switches = false;  // to another role or search path
};

enum class Text : std::uint8_t {
  kStatement,  // one, as Split gives it
  kBody,       // of a routine, a trigger or a view, with its variables, branches and loops
};

// `:"name"` is taken from `vars`. Takes any bytes, in time that grows with their number.
Mentions FindMentions(const Dialect& dialect, std::string_view sql, Text text,
                      const Bindings& vars);

}  // namespace windlass::sql
