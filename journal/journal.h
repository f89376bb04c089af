// The ordered record of events, with the snapshots and the index of loads that are derived from it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/sha256.h"
#include "base/status.h"
#include "journal/store.h"
#include "schemas/journal_generated.h"

namespace windlass::journal {

using EventNumber = std::int64_t;

// The rare events that the journal indexes: operators' commands, and the findings that take a
// commit back.
bool IsMarked(const schemas::Event& event);

// Events are numbered densely from 1 and chained by SHA-256. Damage is kDataLoss. Not thread-safe,
// except as Sync says.
class Journal {
 public:
  // An empty store is an empty journal. A newer format version is refused with NeedsOperator.
  static absl::StatusOr<std::unique_ptr<Journal>> Open(std::unique_ptr<Store> store);
  ~Journal();

  // The oldest event that was not pruned, and the newest. When there is none, 1 and 0.
  EventNumber first() const;
  EventNumber last() const;
  // The chain's hash at last().
  const Digest& head() const;

  // Visits the events from `from` to `to`, both included, each checked against the chain, verified
  // as a FlatBuffer of a known kind, and valid only during the call. Stops at the first error of
  // `visit`, and returns it. kOutOfRange if some were pruned, or are not yet written.
  using Visitor = std::function<absl::Status(const schemas::Event&)>;
  absl::Status Read(EventNumber from, EventNumber to, const Visitor& visit) const;

  // Visits the PlanRecorded event of that number. Pruning keeps those that are still in force.
  absl::Status ReadPlan(EventNumber number, const Visitor& visit) const;

  // Visits the numbers of the marked events from `from` to `to` until `visit` returns false.
  absl::Status ReadMarks(EventNumber from, EventNumber to, Direction direction,
                         const std::function<bool(EventNumber)>& visit) const;

  // Visits the closed loads numbered `from` to `to`, both included, until `visit` returns false.
  // Load numbers can have holes. Pruned loads stay; their `last_event` is below first().
  using LoadVisitor = std::function<bool(const schemas::LoadT&)>;
  absl::Status ReadLoads(std::int64_t from, std::int64_t to, Direction direction,
                         const LoadVisitor& visit) const;

  // The chain's hash at an event, or at the last one pruned.
  absl::StatusOr<Digest> HashAt(EventNumber number) const;

  // The bytes of the newest snapshot taken at or before `number`, if any. The snapshot at which the
  // journal was pruned is always kept.
  absl::StatusOr<std::optional<std::string>> SnapshotAt(EventNumber number) const;

  // The events at which a snapshot is kept, oldest first.
  absl::StatusOr<std::vector<EventNumber>> Snapshots() const;

  // Whether CopyTo made this journal, and nothing was appended since.
  absl::StatusOr<bool> IsBackup() const;

  // Stores a finished Event, whose number is last() + 1. `closed` is the load that this event
  // closes, for the index. On OK the event survives the process's death; on error it may or may not
  // be stored, and every later write fails: reopen the journal to find out.
  absl::Status Append(std::string_view event, const schemas::LoadT* closed = nullptr);

  // Makes every event so far survive a power cut. Safe while another thread appends.
  absl::Status Sync();

  // Stores the snapshot of the state after last(), and drops those that it makes needless.
  absl::Status PutSnapshot(std::string_view snapshot);

  // Drops the events up to `base`, which is below last(), and frees their space. `snapshot` is the
  // state after `base`, and `plan_event` the PlanRecorded then in force, or 0. All or nothing, and
  // on OK it survives a power cut.
  absl::Status Prune(EventNumber base, std::string_view snapshot, EventNumber plan_event);

  // Writes the journal up to last() into an empty store, checking all of it, and syncs that.
  absl::Status CopyTo(Store& target) const;

 private:
  struct Impl;
  explicit Journal(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace windlass::journal
