// The journal of a locked state folder, and the state that it adds up to.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "base/status.h"
#include "engine/engine.h"
#include "journal/folder.h"
#include "journal/journal.h"
#include "replay/record.h"
#include "replay/state.h"

namespace windlass::engine {

// Record and the syncs are thread-safe. While attempts run, read state() only under Hold().
class Recorder {
 public:
  // Takes the lock and replays the journal. Writes no event.
  static absl::StatusOr<std::unique_ptr<Recorder>> Open(const Context& context,
                                                        const std::string& command);

  // Replays the journal without the lock. Events are then applied and never stored, so that a
  // preview is made by the same code as the real command.
  static absl::StatusOr<std::unique_ptr<Recorder>> Preview(const Context& context,
                                                           const std::string& command);
  bool previewing() const { return lock_ == nullptr; }

  // Applies the event and appends it; it is on disk after the next Sync. After one error, for
  // which IsJournalFailure holds, every Record and Sync fails.
  template <typename Body>
  absl::Status Record(const Body& body) {
    const std::lock_guard lock(mutex_);
    return Append(replay::Encode(builder_, state_.event + 1, Now(), body));
  }
  absl::Status Sync();
  // Syncs unless the last sync ended within the world's `sync_interval`.
  absl::Status SyncIfDue();

  // Records RunStarted.
  absl::Status Start();
  // Records RunEnded, if Start was called, and syncs. Returns `outcome`, unless that is OK and the
  // journal failed.
  absl::Status Finish(absl::Status outcome);

  std::unique_lock<std::mutex> Hold() { return std::unique_lock(mutex_); }
  const replay::State& state() const { return state_; }
  journal::Journal& journal() { return *journal_; }
  // The first error of the journal; read it as state().
  const absl::Status& failure() const { return failure_; }

 private:
  Recorder(const Context& context, std::string command)
      : context_(context), command_(std::move(command)) {}

  absl::Status Restore();
  Time Now() const;
  absl::Status Append(std::string_view event);
  absl::Status Fail(const absl::Status& cause);

  const Context& context_;
  const std::string command_;
  std::unique_ptr<journal::Lock> lock_;
  std::unique_ptr<journal::Journal> journal_;
  bool started_ = false;

  std::mutex mutex_;
  flatbuffers::FlatBufferBuilder builder_;
  replay::State state_;
  absl::Status failure_;
  journal::EventNumber snapshot_event_ = 0;

  std::mutex sync_mutex_;  // taken before mutex_
  journal::EventNumber synced_ = 0;
  std::atomic<Time> synced_at_ = 0;
};

}  // namespace windlass::engine
