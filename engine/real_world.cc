#include <pwd.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <deque>
#include <system_error>
#include <thread>

#include "base/log.h"
#include "base/secrets.h"
#include "engine/actions.h"
#include "engine/engine.h"
#include "engine/world.h"
#include "replay/snapshot.h"

namespace windlass::engine {
namespace {

// With one job there is nothing to wait beside, so the task runs on the caller's thread.
class OwnThread final : public Workers {
 public:
  void Start(std::function<void()> task) override { task(); }
  void Wait(Duration /*longest*/) override {}
};

class Threads final : public Workers {
 public:
  // Where the system refuses one, it keeps only a few, to leave memory for the work itself.
  explicit Threads(int count) {
    threads_.reserve(count);
    try {
      for (int i = 0; i < count; ++i) {
        threads_.emplace_back([this](const std::stop_token& closing) { Serve(closing); });
      }
    } catch (const std::system_error& error) {
      threads_.resize(threads_.size() / 8);
      log::Warning(
          "the system has no room for {} threads ({}), so {} at a time; lower `jobs`", count,
          error.code().message(),
          threads_.size() <= 1 ? "one step runs" : fmt::format("{} steps run", threads_.size()));
    }
  }

  bool empty() const { return threads_.empty(); }

  void Start(std::function<void()> task) override {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    task_added_.notify_one();
  }

  void Wait(Duration longest) override {
    std::unique_lock lock(mutex_);
    task_ended_.wait_for(lock, std::chrono::microseconds(longest), [this] { return ended_; });
    ended_ = false;
  }

 private:
  void Serve(const std::stop_token& closing) {
    std::unique_lock lock(mutex_);
    while (task_added_.wait(lock, closing, [this] { return !tasks_.empty(); })) {
      const std::function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
      lock.lock();
      ended_ = true;
      task_ended_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any task_added_;
  std::condition_variable task_ended_;
  std::deque<std::function<void()>> tasks_;
  bool ended_ = false;
  std::vector<std::jthread> threads_;
};

class RealWorld final : public World {
 public:
  explicit RealWorld(loaders::Functions functions) : functions_(std::move(functions)) {}

  Time Now() override { return WallTime(); }

  void Sleep(Duration duration) override {
    const Time end = SteadyTime() + duration;
    for (Duration left = duration; left > 0 && !stop; left = end - SteadyTime()) {
      std::this_thread::sleep_for(std::chrono::microseconds(std::min(left, Watch::kInterval)));
    }
  }

  std::int64_t Random() override {
    std::uint64_t bits = 0;
    WL_CHECK(getentropy(&bits, sizeof bits) == 0);
    return static_cast<std::int64_t>(bits >> 1 | 1);
  }

  absl::StatusOr<std::unique_ptr<journal::Lock>> LockFolder(const std::string& folder,
                                                            const std::string& command) override {
    return journal::LockFolder(folder, command);
  }
  absl::StatusOr<std::unique_ptr<journal::Store>> OpenStore(const std::string& folder) override {
    return journal::OpenStore(folder);
  }
  absl::StatusOr<std::unique_ptr<journal::Journal>> ReadJournal(
      const std::string& folder) override {
    return journal::OpenForReading(folder);
  }

  absl::StatusOr<std::string> SetAside(const std::string& folder) override {
    replay::State state;
    const journal::Replayer replayer{
        .start =
            [&state](std::string_view snapshot) {
              WL_ASSIGN(state, replay::DecodeSnapshot(snapshot));
              return absl::OkStatus();
            },
        .apply =
            [&state](const schemas::Event& event) -> absl::StatusOr<std::optional<replay::Load>> {
          const bool was_unfinished = state.unfinished() != nullptr;
          WL_TRY(replay::Apply(state, event));
          return was_unfinished && state.unfinished() == nullptr ? state.load : std::nullopt;
        }};
    return journal::SetAside(folder, &replayer);
  }

  absl::StatusOr<std::unique_ptr<database::Connection>> Connect(const database::Settings& settings,
                                                                const Watch& watch) override {
    return database::Connect(settings, watch);
  }
  absl::StatusOr<std::unique_ptr<loaders::Loader>> MakeLoader(const plan::Plan& plan,
                                                              const plan::Step& step) override {
    return engine::MakeLoader(plan, step, functions_);
  }
  std::unique_ptr<Workers> MakeWorkers(int jobs) override {
    auto threads = std::make_unique<Threads>(jobs == 1 ? 0 : jobs);
    if (threads->empty()) return std::make_unique<OwnThread>();
    return threads;
  }

 private:
  const loaders::Functions functions_;
};

}  // namespace

std::unique_ptr<World> MakeRealWorld(loaders::Functions functions) {
  return std::make_unique<RealWorld>(std::move(functions));
}

Actor LocalActor(std::string_view reason) {
  constexpr size_t kReasonLimit = 4096;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  // A container's user often has a number and no name.
  const bool named =
      getpwuid_r(geteuid(), &entry, buffer.data(), buffer.size(), &found) == 0 && found != nullptr;
  utsname system{};
  WL_CHECK(uname(&system) == 0);
  return {.user = named ? entry.pw_name : std::to_string(geteuid()),
          .host = system.nodename,
          .reason = Shorten(Redact(reason), kReasonLimit)};
}

void TuneProcess() { database::TuneLibraries(); }

}  // namespace windlass::engine
