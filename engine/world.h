// All that the engine touches outside itself, so that tests can simulate it.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "base/status.h"
#include "base/watch.h"
#include "database/connection.h"
#include "journal/folder.h"
#include "journal/journal.h"
#include "loaders/loader.h"
#include "plan/plan.h"

namespace windlass::engine {

// Runs attempts side by side. Only the engine's own thread calls it.
class Workers {
 public:
  // Waits for every task.
  virtual ~Workers() = default;
  // The engine never has more tasks under way than the plan's `jobs`.
  virtual void Start(std::function<void()> task) = 0;
  // Returns once a task has ended since the last call, or after `longest`.
  virtual void Wait(Duration longest) = 0;
};

// Tasks call Now, Random and Connect too, so these are thread-safe.
class World {
 public:
  virtual ~World() = default;

  virtual Time Now() = 0;
  // May return early, and does once `stop` is set.
  virtual void Sleep(Duration duration) = 0;
  // Positive, and unlike any that another process draws.
  virtual std::int64_t Random() = 0;

  // As journal/folder.h.
  virtual absl::StatusOr<std::unique_ptr<journal::Lock>> LockFolder(const std::string& folder,
                                                                    const std::string& command) = 0;
  virtual absl::StatusOr<std::unique_ptr<journal::Store>> OpenStore(const std::string& folder) = 0;
  virtual absl::StatusOr<std::string> SetAside(const std::string& folder) = 0;

  virtual absl::StatusOr<std::unique_ptr<database::Connection>> Connect(
      const database::Settings& settings, const Watch& watch) = 0;
  virtual absl::StatusOr<std::unique_ptr<loaders::Loader>> MakeLoader(const plan::Plan& plan,
                                                                      const plan::Step& step) = 0;
  virtual std::unique_ptr<Workers> MakeWorkers(int jobs) = 0;

  // A view of the folder's journal that takes no lock and changes nothing, for previews.
  virtual absl::StatusOr<std::unique_ptr<journal::Journal>> ReadJournal(
      const std::string& folder) = 0;

  // Set it, also from a signal handler, to cancel what runs and end the command.
  std::atomic<bool> stop = false;
  // The fewest events between two snapshots; a large plan has more.
  std::int64_t snapshot_interval = 1000;
  // An attempt that uses its load's token skips its sync if the last one was this recent.
  Duration sync_interval = 10 * kMillisecond;
  // Steps are sent in chains once so many quick ones have succeeded in a row.
  int chain_after = 4;
};

// The machine's own clock, disk, databases and threads.
std::unique_ptr<World> MakeRealWorld(loaders::Functions functions = {});

// For the start of a program that is windlass alone: as database::TuneLibraries.
void TuneProcess();

}  // namespace windlass::engine
