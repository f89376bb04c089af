// The SQL that models need of a warehouse, besides that in sql/cube_sql.h, whose rules for
// fragments hold here too.
#pragma once

#include "sql/cube_sql.h"

namespace windlass::sql {

struct ModelSql {
  // About `:table`: gives "view" or "table", if it exists.
  Fragment kind_of;
  // About `:table`: what would be lost if it were dropped, in an order in which it can be made
  // again. Each row has four values:
  //   - the view that it belongs to, or '' if it belongs to `:table` itself;
  //   - "view" for that view; "index" for what only a table with its columns can have; "grant" for
  //     what needs only its columns; "needed" for what must not be lost; or "shards" if it
  //     is distributed;
  //   - a statement that drops it first, or '';
  //   - a statement that makes it, or '' if there is none. Where DDL commits, the statement is for
  //     the table `:aside`.
  Fragment attachments;

  Fragment create_schema;  // {0}, unless it exists; empty if there are no schemas
  Fragment schema_exists;  // gives a value if `:schema` does
  // Gives the table {0} the name {1}, with one statement a line. Empty where DDL commits.
  Fragment rename_table;
  // Adds the column {1} of the type {2} to {0}. Empty unless the types that the database tells for
  // a query's result are exactly those of a table made from it.
  Fragment add_column;
  Fragment drop_temporary;  // the table {0}, if it exists
  // Readies the temporary table {0} for joins by the columns {1}. May be empty.
  Fragment prepare_for_joins;
  bool joins_fully;       // it has a FULL JOIN that hashes or merges, and needs no index
  Fragment release_lock;  // the one that CubeSql's `take_lock` took; empty like it

  Fragment typed_null;  // of the type {0}
  Fragment time_value;  // the parameter or NULL {0}, as a time
  // Give the parameter {0}, a text or a time, as the text of an SQL literal.
  Fragment text_literal;
  Fragment time_literal;
  // The column {0} as a part of an index, if it is text or bytes of no fixed length.
  Fragment long_index_part;
};

}  // namespace windlass::sql
