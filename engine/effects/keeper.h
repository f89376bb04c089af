// Keeps the best-known effects of the plan's steps during one command: finds them, has the database
// watch the steps that need it, journals them, and stores them in the warehouse.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/effects/environments.h"
#include "engine/effects/records.h"
#include "engine/effects/staging_watch.h"
#include "engine/recorder.h"
#include "loaders/loader.h"
#include "sql/effects/finder.h"

namespace windlass::engine {

// Steps are indexes into Plan::steps. Any thread may call NeedsRun, NoteBegunSql, Run and
// Committed, for its own step; the rest is for the command's own thread, while no attempt runs. In
// a preview it writes nothing. A connection without a witness gives no catalog, and keeps no
// records.
class EffectsKeeper {
 public:
  struct Step {
    sql::Found found;
    std::string digest;
    Effects best;
    // As the warehouse has it, or soon will. Its digest may be that of an earlier definition.
    EffectsRecord record;
    bool stored = false;
    bool dirty = false;
    bool committed = false;  // since the last Save
    bool added = false;      // and it may have added rows
  };

  EffectsKeeper(const plan::Plan& plan, Recorder& recorder) : plan_(plan), recorder_(recorder) {}

  // Reads the records, if `installed` says that their table exists, and then calls Refresh.
  absl::Status Load(database::Connection& warehouse, bool installed);
  // Reads the catalog, finds every step's effects, and journals those that have changed.
  absl::Status Refresh(database::Connection& warehouse);
  // Has the plan's cubes run again if another plan has committed since they last did.
  absl::Status FollowOtherPlans(database::Connection& warehouse);
  // As StagingWatch::Doubt. Call it after Load.
  absl::Status DoubtStaging(database::Connection& warehouse, replay::StagingRecords& records) const;
  // How often Load was called, which every settling does.
  int loads() const { return loads_; }
  // Whether a step may have changed the catalog since the last Refresh.
  bool stale() const { return stale_; }
  // Whether so much time has passed that a Refresh costs next to nothing beside it.
  bool old() const;

  // BadInput if an enabled step may write another environment's table; with `emptying`, if one of
  // those steps has such a target. From then on, Run also fails a step that is seen to write one.
  absl::Status GuardEnvironments(const Context& context, database::Connection& warehouse,
                                 const std::vector<int>* emptying = nullptr);

  // Before a load: Run tells the cubes of the rows that a step adds behind other steps'.
  void FindLateTables();
  // Whether the step must go through Run, and cannot be sent in one round trip.
  bool NeedsRun(int step) const;
  // Whether a commit of the step leaves what NeedsRun says of the others as it is.
  bool KeepsCatalog(int step) const { return !steps_[step].found.defines; }
  // A statement for the end of the step's transaction, or none. Its record then tells a deleted
  // receipt from a lost commit. It adds its values to `bindings`. Run sends it by itself.
  std::string NoteBegunSql(int step, const loaders::Attempt& attempt, Bindings& bindings) const;
  // Runs the loader, in the step's transaction if it has one. There it also stores what is new
  // about its effects, and tells the cubes whose facts it may have changed. `first` says that the
  // step has never committed.
  absl::Status Run(int step, bool first, const loaders::Loader& loader, loaders::Attempt& attempt);
  void Committed(int step, std::int64_t rows);

  // Brings a step's record up to its present definition and receipt.
  void Update(int step);
  // After a change to its record.
  void MarkDirty(int step) { steps_[step].dirty = unsaved_ = true; }
  // Notes which of its tables hold rows.
  absl::Status NoteFilled(database::Connection& warehouse, int step);
  // Stores and journals what has been learnt. The commit is durable with the next Flush.
  absl::Status Save(database::Connection& warehouse);

  std::vector<Step>& steps() { return steps_; }
  // The records of steps that the plan lacks.
  const std::map<std::string, EffectsRecord>& unplanned() const { return unplanned_; }
  bool has_records() const { return has_records_; }
  const sql::Catalog& catalog() const { return *catalog_; }
  // Null for a name of Effects::tables that the catalog lacks.
  const sql::Relation* Find(const std::string& table) const;
  // False for a missing table. An answer holds until the next Save.
  absl::StatusOr<bool> HoldsRows(database::Connection& warehouse, const std::string& table);
  // Likewise, but true for a table that cannot be read: the user may be allowed only to write it.
  absl::StatusOr<bool> MayHoldRows(database::Connection& warehouse, const std::string& table);

 private:
  absl::Status Analyse(database::Connection& warehouse);
  void InheritLostRows();
  void Combine(int step);
  absl::Status Journal();
  bool Watches(int step) const;
  bool Traces(int step) const;
  bool IsUnrecorded(int step) const;
  absl::Status NoteLateRows(int step, loaders::Attempt& attempt) const;
  absl::StatusOr<Effects> Watch(int step, bool first, const loaders::Loader& loader,
                                loaders::Attempt& attempt);

  const plan::Plan& plan_;
  Recorder& recorder_;
  bool witnessed_ = false;
  bool installed_ = false;
  bool has_records_ = false;
  bool has_cubes_ = false;  // in this plan or another; if one comes later, it is told of too much
  int loads_ = 0;
  StagingWatch staging_;
  std::vector<Step> steps_;
  std::map<std::string, EffectsRecord> unplanned_;
  std::shared_ptr<const sql::Catalog> catalog_;
  std::set<std::string> schemas_;
  std::optional<OtherEnvironments> others_;
  std::map<int, std::vector<std::string>> late_;
  std::map<std::string, bool> holds_rows_;
  std::atomic<bool> stale_ = false;
  std::atomic<bool> unsaved_ = false;  // some step is `committed` or `dirty`
  Time old_at_ = kNever;               // by SteadyTime
};

}  // namespace windlass::engine
