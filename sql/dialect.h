// What differs between databases' SQL. Code outside sql/ and database/ asks a dialect, and never
// tests which one it has.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace windlass::sql {

struct CubeSql;      // sql/cube_sql.h
struct ModelSql;     // sql/model_sql.h
struct ZeroDateSql;  // sql/zero_dates.h

// A field without a default: a dialect that leaves it out does not compile.
template <typename T>
class Stated {
 public:
  constexpr Stated(T value) : value_(value) {}     // NOLINT(google-explicit-constructor)
  constexpr operator T() const { return value_; }  // NOLINT(google-explicit-constructor)

 private:
  T value_;
};

// The statements that hold semicolons of their own.
enum class Bodies : std::uint8_t {
  kTriggers,  // CREATE TRIGGER … BEGIN …; END
  kAtomic,    // CREATE FUNCTION … BEGIN ATOMIC …; END, and the parentheses of CREATE RULE
  kBlocks,    // routines, triggers and events with nested blocks; `DELIMITER` lines
};

// How a database quotes and comments. All have 'text', "name", -- and /* */.
struct Syntax {
  Stated<char> name_quote;         // the one that windlass writes
  Stated<bool> backtick_names;     // `name`
  Stated<bool> bracket_names;      // [name]
  Stated<bool> backslash_escapes;  // 'it\'s'
  Stated<bool> escape_strings;     // E'it\'s'
  Stated<bool> dollar_quotes;      // $tag$it's$tag$
  Stated<bool> nested_comments;
  Stated<bool> hash_comments;      // `#` starts a comment, and `--` does only before a space
  Stated<bool> return_ends_lines;  // a carriage return alone ends a `--` comment
  Stated<bool> code_comments;      // /*! … */ and /*M! … */ hold SQL
  Stated<Bodies> bodies;
  Stated<bool> ctes_always_recur;   // a CTE's name holds inside it, also without RECURSIVE
  Stated<bool> in_takes_table;      // x IN table
  Stated<bool> deletes_from_lists;  // in DELETE FROM a USING …, `a` picks from the list
};

struct Abilities {
  // DDL commits the open transaction, so a rollback does not undo it.
  Stated<bool> ddl_commits;
  // Only one transaction can write at a time.
  Stated<bool> one_writer;
  // A column holds values of any type, whatever type it declares. Times are text or numbers.
  Stated<bool> loose_types;
  // Connection::ReadOpenTransactions can tell of other clients' transactions.
  Stated<bool> shows_open_transactions;
};

// What a statement does to the open transaction and to its connection, where DDL commits.
enum class StatementKind : std::uint8_t {
  kPlain,
  kSession,     // leaves a setting in the connection
  kTemporary,   // makes or drops a temporary table
  kMakesTable,  // commits, but only makes an empty table, or a view
  kMakesIndex,  // commits, and waits for whoever has used the table
  kCommits,     // any other statement that commits the open transaction
};

// Every function is pure virtual and every dialect is final, so a new dialect must give each answer
// itself. Dialects have no state, are safe in any thread, and last as long as the program.
class Dialect {
 public:
  virtual ~Dialect() = default;

  // For messages, such as "PostgreSQL".
  virtual std::string_view name() const = 0;
  virtual const Syntax& syntax() const = 0;
  virtual const Abilities& abilities() const = 0;

  // As far as its first words tell. Always kPlain where DDL does not commit.
  virtual StatementKind KindOf(std::string_view sql) const = 0;

  // What follows a SELECT so that it returns one row at most; empty if there is no such clause.
  virtual std::string_view FirstRowOnly() const = 0;

  // A statement that makes other transactions wait until this one ends, before they make the table
  // `name` too. Empty where CREATE TABLE IF NOT EXISTS is safe without it.
  virtual std::string LockNewTable(std::string_view name) const = 0;

  // One statement that empties all `tables` inside a transaction, whatever foreign keys they have
  // to each other. Empty if there is none.
  virtual std::string EmptyTogether(std::span<const std::string> tables) const = 0;

  // Null if all its dates are in the calendar.
  virtual const ZeroDateSql* zero_dates() const = 0;

  // Null if it cannot hold dimensions and cubes.
  virtual const CubeSql* cubes() const = 0;
  // Null if it cannot hold models, which also need `cubes`.
  virtual const ModelSql* models() const = 0;
};

}  // namespace windlass::sql
