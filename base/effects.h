// A step's effects, as a plain value: the warehouse's tables that it reads and writes, and how.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace windlass {

// How a step uses one table: any of the bits in `use`. They are stored, so none ever changes.
using Uses = std::uint32_t;

namespace use {

// It reads rows that were there before it began. Reading back its own rows does not count.
inline constexpr Uses kRead = 1U << 0;
inline constexpr Uses kCheck = 1U << 1;   // its `checks` read the table
inline constexpr Uses kInsert = 1U << 2;  // also with OR IGNORE, which needs a key to do anything
inline constexpr Uses kUpsert = 1U << 3;  // a row replaces the one that has its key
inline constexpr Uses kUpdate = 1U << 4;
inline constexpr Uses kDelete = 1U << 5;  // some rows, or all of them only sometimes
inline constexpr Uses kEmpty = 1U << 6;   // all rows, every time; a DROP also counts
inline constexpr Uses kDrop = 1U << 7;
inline constexpr Uses kCreate = 1U << 8;
inline constexpr Uses kAlter = 1U << 9;  // its columns or partitions change, and old rows with them
inline constexpr Uses kAnyhow = 1U << 10;  // it is written, and nothing shows how
inline constexpr Uses kTouch = 1U << 11;   // a statement wrote to it, and has changed no row so far
inline constexpr Uses kPart = 1U << 12;    // one of its partitions is written, and is listed too
inline constexpr Uses kTarget = 1U << 13;  // `into` or `targets` covers it, so `reset` empties it
inline constexpr Uses kView = 1U << 14;    // it is a view; the tables behind it are listed too
// With kDelete: it deletes all rows of its project, whatever the window.
inline constexpr Uses kEmptyProject = 1U << 15;
// The table has held rows after the step added to it, since the step's last `reset`.
inline constexpr Uses kFilled = 1U << 16;
// The step's SQL leaves it to a unique key to replace or skip rows, and the table has no such key.
inline constexpr Uses kUnkeyed = 1U << 17;

// The next six matter only where steps go at different paces.
// With kDelete: the rows may be another step's, since it goes by the window alone or by a query.
inline constexpr Uses kDeletesOthers = 1U << 18;
// With kDelete: it takes the rows that are older than some time.
inline constexpr Uses kExpires = 1U << 19;
// It is the step's `bad_rows`, where it replaces only rows of its own.
inline constexpr Uses kRejects = 1U << 20;
// The step names its tables as it runs, and may yet make this one, which a later step needs.
inline constexpr Uses kMayMake = 1U << 21;
// With kRead: `:window_begin` does not pick the rows, so what other steps leave in the table does.
inline constexpr Uses kUnbounded = 1U << 22;
// With kUnbounded: a row that it finds twice counts twice.
inline constexpr Uses kTakesOnce = 1U << 23;

inline constexpr Uses kAdds = kInsert | kUpsert | kAnyhow;
inline constexpr Uses kRewrites = kUpsert | kUpdate | kDelete | kEmpty | kDrop | kAlter | kAnyhow;
inline constexpr Uses kWrites = kAdds | kRewrites | kCreate | kTouch | kPart | kTarget;
// What the step does depends on the rows that it finds.
inline constexpr Uses kNeeds = kRead | kCheck | kUpdate;

inline bool OnlyReads(Uses uses) { return (uses & (kRead | kWrites)) == kRead; }

}  // namespace use

struct Effects {
  // A table has one name here, however SQL spells it. The name has a schema only where SQL needs
  // one, and quotes only where it is not a plain word; Tables::Describe takes it. Temporary tables
  // and windlass's own are left out.
  std::map<std::string, Uses, std::less<>> tables;
  // Its work depends on its window: SQL binds a bound, or a program is handed them.
  bool binds_window = false;
  // It may read, or write, tables that are not listed. The plan's `reads` and `targets` settle it.
  bool reads_unknown = false;
  bool writes_unknown = false;

  // 0 for a table that is not listed.
  Uses Of(std::string_view table) const;
  // The listed tables that have any of `uses`.
  std::vector<std::string> With(Uses uses) const;
  // The tables, not views, in which its rows pile up: it adds to them, and does not empty them.
  std::vector<std::string> Accumulated() const;
  // Whether it may change rows that were there before, in any table.
  bool Rewrites() const;

  void Add(const Effects& other);

  bool operator==(const Effects&) const = default;
};

// For people: "reads, inserts".
std::string DescribeUses(Uses uses);

}  // namespace windlass
