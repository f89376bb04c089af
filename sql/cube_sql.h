// The SQL that dimensions and cubes need of a warehouse. No field has a default, so a dialect that
// leaves one out does not compile.
//
// A query about a table binds `:table` (quoted, as in SQL), and `:schema` and `:name` (without
// quotes; an empty schema is the default one). A fragment may be empty only where its comment says
// so.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/status.h"
#include "sql/dialect.h"
#include "sql/fragment.h"

namespace windlass::sql {

// A value of Detail::kCode; empty if the database has no such error.
class ErrorCode {
 public:
  constexpr ErrorCode(const char* code) : code_(code) {}  // NOLINT(*-explicit-constructor)

  std::string_view text() const { return code_; }
  bool In(const absl::Status& error) const {
    return !code_.empty() && DetailOf(error, Detail::kCode) == code_;
  }

 private:
  std::string_view code_;
};

struct CubeSql {
  // Queries of the database's own catalog.
  struct Catalog {
    // Gives a value if there is a table `:name`, which needs no quotes.
    Fragment table_exists;
    // About a table or view: its name, "table" or "view", and 1 if windlass made it. That is so if
    // a view's query has an alias made of `:tag`, or a table has the index `:tag` + "_key". The
    // last value is a view's query, which only a dialect whose DDL commits need give.
    Fragment find_object;
    // About a table or view, then each table that inherits from it: its name, its kind (r or p for
    // a table, v for a view, m for a materialized view, f for any other), a view's query, and an id
    // that changes when it is replaced. With an empty `:table`, about all that `:name` may mean.
    Fragment relations;
    // Gives a value if a table's rows are on other servers. Empty if they never are. It runs only
    // where the table `distribution_catalog` exists.
    Fragment is_distributed;
    Fragment distribution_catalog;
    // About a table: each column's name, and what else than its type a copy of it inherits, such as
    // a collation. Empty if that cannot matter.
    Fragment column_details;
    // About a table: the columns of its index `:index`, in order.
    Fragment index_columns;
    // About a table: a name and a column for each part, in order, of each index that can seek a
    // range among all rows.
    Fragment range_indexes;
    // An INTEGER primary key is the table's own order, and is part of every index.
    Stated<bool> integer_key_orders_rows;
    // Gives a value if there may be a user's function `:name`. Empty if there never is.
    Fragment may_have_function;
    // Gives a warning if a setting makes loads and readers wait for each other. May be empty.
    Fragment reader_warning;
  } catalog;

  struct Statements {
    // Makes the table {0} from the query that follows it; a scratch table need not survive a crash.
    Fragment create_table_as;
    Fragment create_scratch_table_as;
    Fragment table_options;  // after a list of columns; may be empty
    Fragment analyze;        // the columns {1} of the table {0}; may be empty
    Fragment create_index;   // {0} on the columns {2} of {1}; empty if it would speed nothing up
    Fragment lock_rows;      // after a SELECT; empty where there is one writer
    // After an INSERT: updates the row with the key {0} by the list {1} of `take_new`, each of
    // which sets the column {0}.
    Fragment on_conflict;
    Fragment take_new;
    Stated<bool> delete_returns_rows;  // DELETE … RETURNING
    // On the table {0} as `d`: deletes where {1}; or joins {1} as `s` on {2}, and applies the list
    // {3} of `take_joined` where {4}.
    Fragment delete_where;
    Fragment update_joined;
    Fragment take_joined;
    // Before and after aggregating facts: group them by hashing, in memory. Both may be empty.
    Fragment prefer_hashing;
    Fragment prefer_default;
    // A subquery that compares a column with the outer row's values still seeks in its index, and
    // the columns of VALUES are `column1` and so on.
    Stated<bool> subqueries_seek;
  } statements;

  // How structures change while readers may be using them.
  struct Changes {
    enum class Views : std::uint8_t {
      kDropAndCreate,
      kReplace,  // CREATE OR REPLACE VIEW; the two errors below say when that is not enough
    };
    enum class Tables : std::uint8_t {
      kDropAndCreate,
      kAlter,  // ALTER TABLE, then fill it again
      kSwap,   // fill another table, then `swap_tables`
    };
    Stated<Views> views;
    Stated<Tables> tables;
    Stated<bool> savepoints;  // may be false only with kDropAndCreate for both
    ErrorCode view_columns_differ;
    ErrorCode others_depend_on_it;
    ErrorCode no_such_column;
    ErrorCode no_such_table;
    ErrorCode lock_timed_out;
    // About a view: statements that grant what has been granted on it. With `view_columns_differ`.
    Fragment grants;
    // A statement that makes DDL wait only a moment for its locks, and a query that gives the
    // statement which undoes that. Both are empty where readers never wait behind DDL.
    Fragment wait_briefly;
    Fragment read_wait;
    Fragment drop_index;  // {1} in the schema {0}, of the table {2}; not with kDropAndCreate
  } changes;

  // Only where DDL commits; else all are empty.
  struct CommittingDdl {
    // Gives 1 once this connection holds the lock `:tag`, for which it waits `:seconds`.
    Fragment take_lock;
    Fragment tables_with_prefix;  // the names that begin with `:prefix`
    Fragment view_uses_table;     // gives a value if any view reads the table `:name`
    Fragment swap_tables;         // at once: {0} gets the name {2}, and {1} the name {0}
    // About a table: if its `:column` is too long for an index of `:parts` columns, gives a type
    // that is not. `retype_column` gives the column {1} of {0} the type {2}.
    Fragment indexable_type;
    Fragment retype_column;
  } committing_ddl;

  struct Expressions {
    Fragment integer;  // types for CAST
    Fragment bigint;
    Stated<bool> folds_names;  // a name without quotes means its lower case
    Fragment same_or_both_null;
    Fragment differs;  // {0} and {1} of any type, in any way that a reader could see
    // The column {0} equals the text {1} that a person wrote, which is or is not a number.
    Fragment equals_number;
    Fragment equals_text;
    Fragment nulls_last;  // orders by the expression {0}, which is the result's column {1}
    Fragment unindexed;   // the column {0}, so that no index is chosen for it
  } expressions;

  struct Measures {
    // Partial results are cast to the type that the plain aggregate has. If not, only counts are
    // cast, to `count_type` unless that is empty.
    Stated<bool> cast_to_own_type;
    Fragment count_type;
    // Sums of this type are kept in a wider one. Both may be empty.
    Fragment narrow_float;
    Fragment wide_float;
    Fragment averaged;  // what an average of {0} adds up
    // Gives the COLLATE clause of the expression {0} over the table {1}. Empty where a table made
    // from a query keeps its collations.
    Fragment collation;
  } measures;

  struct Keys {
    // Gives the value {0} as the text of an SQL literal, or NULL.
    Fragment literal;
    // Whether `literal` is exact for every type, or only for integers, decimals, times and text.
    Stated<bool> literal_of_any_type;
    // Give the key {0} as text: a number rounded down, or a time in microseconds since 1970. With
    // loose types, both give its literal.
    Fragment number_text;
    Fragment time_text;
    // The time {0}, as in 2005-05-25 10:00:00: by the wall clock, and in UTC. The second is empty
    // where all times compare by the wall clock, and both are with loose types.
    Fragment timestamp;
    Fragment instant;
    Stated<bool> times_end_in_9999;
    // The key {0} as an integer to add up, by its type; empty where it cannot be one.
    Fragment integer_number;
    Fragment decimal_number;
    Fragment time_number;
    Fragment text_number;
    Fragment other_number;
  } keys;

  // How to find the old facts that a step has changed. With neither, a cube is refreshed whole.
  struct Tracing {
    // The open transaction's id; and the count of rows written by the transaction {0}, which is
    // `transaction_literal` of such an id modulo 2^32, or by a later one.
    Fragment transaction_id;
    Fragment transaction_literal;
    Fragment count_written_since;
    // Temporary triggers exist. Counts those on the table `:name` that are `:first` or `:second`.
    Fragment count_temporary_triggers;
  } tracing;
};

}  // namespace windlass::sql
