// What the warehouse remembers of each step's effects, in `windlass_effects`.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>

#include "base/effects.h"
#include "base/status.h"
#include "database/connection.h"

namespace windlass::engine {

struct EffectsRecord {
  // As DigestWithNames; `seen` adds up while it stays. For a cube, how far other plans had come;
  // for a forgotten step, its last watermark.
  std::string digest;
  // The step's writes, and the reads that only the database saw.
  Effects seen;
  // For each table with use::kFilled: which table had that name; see sql::Relation::identity.
  std::map<std::string, std::string> identities;
  bool watched = false;            // the database has seen what it does
  bool loaded = false;             // it has loaded a window
  bool begun = false;              // its first window has committed, and `loaded` is yet to be set
  bool forgotten = false;          // `forget` has dropped its receipt
  std::int64_t reset_counter = 0;  // of its receipt, when that was last looked at

  bool ran() const { return loaded || begun; }
  bool operator==(const EffectsRecord&) const = default;
};

// By step. The table must exist.
absl::StatusOr<std::map<std::string, EffectsRecord>> ReadEffectsRecords(
    database::Connection& warehouse, const std::string& plan);

// Those of every plan but `plan`, by plan and step, from `table`: a `windlass_effects` of any
// schema.
absl::StatusOr<std::map<std::string, std::map<std::string, EffectsRecord>>>
ReadOthersEffectsRecords(database::Connection& warehouse, const std::string& table,
                         const std::string& plan);

// The rest runs in the open transaction.

using StepRecord = std::pair<std::string, const EffectsRecord*>;
absl::Status WriteEffectsRecords(database::Connection& warehouse, const std::string& plan,
                                 std::span<const StepRecord> records);

// The statement that writes one record. It adds its values to `bindings`, under names of their own.
std::string EffectsRecordSql(database::Connection& warehouse, const std::string& plan,
                             const StepRecord& record, Bindings& bindings);

absl::Status ForgetEffectsRecord(database::Connection& warehouse, const std::string& plan,
                                 const std::string& step);
absl::Status RenameEffectsRecord(database::Connection& warehouse, const std::string& plan,
                                 const std::string& from, const std::string& to);

}  // namespace windlass::engine
