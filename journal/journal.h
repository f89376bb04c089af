// The ordered record of events, with the snapshots and the index of loads that are derived from it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/sha256.h"
#include "base/status.h"
#include "journal/store.h"
#include "schemas/journal_generated.h"

namespace windlass::journal {

using EventNumber = std::int64_t;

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

  // Visits the events from `from` to `to`, both included, each verified as a FlatBuffer of a known
  // kind and valid only during the call. Stops at the first error of `visit`, and returns it.
  using Visitor = std::function<absl::Status(const schemas::Event&)>;
  absl::Status Read(EventNumber from, EventNumber to, const Visitor& visit) const;

  // The chain's hash at an event, or at the last one pruned.
  absl::StatusOr<Digest> HashAt(EventNumber number) const;

  // The bytes of the newest snapshot taken at or before `number`, if any. The snapshot at which the
  // journal was pruned is always kept.
  absl::StatusOr<std::optional<std::string>> SnapshotAt(EventNumber number) const;

  // Stores a finished Event, whose number is last() + 1. `closed` is the load that this event
  // closes, for the index. On OK the event survives the process's death; on error it may or may not
  // be stored, and every later write fails: reopen the journal to find out.
  absl::Status Append(std::string_view event, const schemas::LoadT* closed = nullptr);

  // Makes every event so far survive a power cut. Safe while another thread appends.
  absl::Status Sync();

  // Stores the snapshot of the state after last(), and drops those that it makes needless.
  absl::Status PutSnapshot(std::string_view snapshot);

 private:
  struct Impl;
  explicit Journal(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace windlass::journal
