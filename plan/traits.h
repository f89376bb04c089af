// What an action tells the rest of windlass about itself. Code outside the action's own files asks
// these traits, and never tests which action it has.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace windlass::plan {

// SQL as its author wrote it, with line ends as "\n", and where it stands.
struct Script {
  std::string text;
  std::string file;  // as messages show it: relative to the plan's folder
  int line = 1;      // of the first character of `text`
};

enum class Write : std::uint8_t { kAppend, kUpsert, kReplace };
enum class NewColumns : std::uint8_t { kFail, kAdd, kIgnore };

// The table that an action puts its rows into.
struct Destination {
  std::string table;  // `into`, as written: maybe with a schema, maybe quoted
  std::vector<std::string> key;
  Write write = Write::kAppend;
  NewColumns new_columns = NewColumns::kFail;
  bool create = false;
  std::string newest_by;

  // Only for rows from files.
  std::string file_column;
  std::string bad_rows;  // a table, as written
  int max_bad_rows = 100;
};

// Where to learn which tables an action writes.
enum class Evidence : std::uint8_t {
  kKeys,   // its own keys name them, as `into` does
  kSql,    // in Traits::scripts, which may do anything
  kCalls,  // it uses the step's connection, with SQL that is only known as it runs
  kNone,   // it works outside windlass, so only `targets` can say
};

struct Traits {
  bool atomic = true;      // its work commits in one transaction with its receipt
  bool restatable = true;  // it can run again over time that it has loaded

  // It is a model, and windlass builds this view or table for it. Its rows go only when it runs.
  std::string_view builds;
  // One run brings it up to any time, so it makes no load begin early, and skipped time is no gap.
  bool timeless = false;
  // Its rows cannot be computed again, so only a command that names the step may take them.
  bool irreplaceable = false;
  // For a model: the tables in its SQL that are not models, as written.
  std::span<const std::string> other_reads;

  Evidence evidence = Evidence::kKeys;
  const Destination* into = nullptr;  // its one table, if it has one
  // Of the tables that it names as it runs; "" for the default schema.
  std::optional<std::string_view> schema;
  std::span<const Script> scripts;         // the user's SQL that it runs in the warehouse
  std::string_view source;                 // the key of Plan::sources that it reads, if any
  std::span<const Script> source_scripts;  // the user's SQL that it runs there

  // It follows a position and not its window. So it has work in every run, even without new time,
  // and time that it skips leaves no gap.
  bool every_run = false;

  // It writes files and no table, and running it again replaces those files.
  bool exports = false;
  // Its rows come from a program, which is told the window.
  bool runs_program = false;

  // It defines partitions, which run as steps of their own, those of a lower `pass` first.
  bool partitioned = false;
  int pass = 0;
  bool after_partitions = false;  // it waits for every partition
};

// In plan/action_kind.h, which only the reader needs.
struct ActionKind;
class Description;

}  // namespace windlass::plan
