#include "tests/simulation/process.h"

#include <algorithm>

#include "journal/format.h"
#include "tests/simulation/connection.h"
#include "tests/simulation/loaders.h"
#include "tests/simulation/promises.h"
#include "tests/simulation/trace.h"

namespace windlass::simulation {
namespace {

// Far more than any simulated command needs.
constexpr int kMostCalls = 200'000;

absl::Status Killed() { return Failed("the process was killed"); }

// Never gives way to another fiber: the engine holds mutexes around these calls.
class FaultyStore final : public journal::Store {
 public:
  explicit FaultyStore(Process& process) : process_(process), disk_(process.errand()->host->disk) {}

  absl::Status Write(std::span<const journal::Edit> edits) override {
    absl::Status status = Call();
    if (process_.dead() || (!status.ok() && process_.universe().dice.OneIn(2))) return status;
    disk_.Write(edits);
    for (const journal::Edit& edit : edits) {
      if (!edit.value || edit.key[0] != static_cast<char>(journal::Space::kEvent)) continue;
      const std::string aligned(edit.value->substr(sizeof(Digest)));
      CheckEvent(process_.universe(), *process_.errand(), *schemas::GetEvent(aligned.data()));
    }
    return status;
  }
  absl::Status Sync() override {
    WL_TRY(Call());
    disk_.Sync();
    return absl::OkStatus();
  }
  absl::Status Scan(std::string_view begin, std::string_view end, journal::Direction direction,
                    const Visitor& visit) const override {
    return process_.dead() ? Killed() : disk_.Scan(begin, end, direction, visit);
  }
  absl::Status Compact() override { return Call(); }

 private:
  absl::Status Call() {
    if (process_.Draw() != Fault::kFullDisk) return process_.dead() ? Killed() : absl::OkStatus();
    process_.Note("full disks");
    return Failed("No space left on device");
  }

  Process& process_;
  Disk& disk_;
};

class HostLock final : public journal::Lock {
 public:
  explicit HostLock(Host& host) : host_(host) { host_.locked = true; }
  ~HostLock() override { host_.locked = false; }

 private:
  Host& host_;
};

class FiberWorkers final : public engine::Workers {
 public:
  FiberWorkers(Scheduler& scheduler, int jobs) : scheduler_(scheduler), jobs_(jobs) {}
  ~FiberWorkers() override {
    scheduler_.Await([this] { return running_ == 0; });
  }

  void Start(std::function<void()> task) override {
    if (++running_ > jobs_) Violation("more tasks are under way than `jobs`");
    if (running_ > 1) ++counts["attempts begun beside another"];
    auto counted = [this, task = std::move(task)] {
      task();
      --running_;
      ended_ = true;
    };
    if (jobs_ == 1) return counted();
    scheduler_.Spawn(std::move(counted));
  }
  void Wait(Duration longest) override {
    scheduler_.Await([this] { return ended_; }, longest);
    ended_ = false;
  }

 private:
  Scheduler& scheduler_;
  const int jobs_;
  int running_ = 0;
  bool ended_ = false;
};

}  // namespace

Process::Process(Universe& universe, Errand errand, int fault_rate)
    : universe_(universe),
      errand_(std::make_shared<const Errand>(std::move(errand))),
      fault_rate_(fault_rate) {
  snapshot_interval = universe.snapshot_interval;
  sync_interval = universe.sync_interval;
  chain_after = universe.chain_after;
}

void Process::Note(std::string_view fault) {
  met_fault_ = true;
  ++counts[fault];
  WL_TRACE("! {}: {}", name(), fault);
}

void Process::Kill() {
  dead_ = true;
  stop = true;
}

Fault Process::Draw() {
  if (++calls_ > kMostCalls) Violation("a command never ends");
  if (dead_ || fault_rate_ == 0 || !universe_.dice.OneIn(fault_rate_)) return Fault::kNone;
  const Fault fault = universe_.dice.Pick(universe_.faults);
  met_fault_ = true;
  const size_t commits = universe_.warehouse.log().size();
  switch (fault) {
    case Fault::kKill:
      Note("kills");
      Kill();
      break;
    case Fault::kPowerCut:
      Kill();
      universe_.CutPower(*errand_->host);
      break;
    case Fault::kSignal:
      Note("signals");
      stop = true;
      break;
    case Fault::kClockJump:
      universe_.JumpClock();
      break;
    case Fault::kWarehouseCrash:
      universe_.CrashWarehouse();
      break;
    case Fault::kFailover:
      // A restore takes back what commands did, which cannot be said of one that still runs,
      // and would make the word of an operator who has just looked untrue.
      if (commits > 1 && errand_->command != "complete" &&
          (errand_->command != "discard" || universe_.executions.empty()) &&
          universe_.warehouse.fences.empty() &&
          std::ranges::none_of(universe_.executions, &Execution::backend)) {
        universe_.Restore(commits - 1 - universe_.dice.Below(std::min<size_t>(commits - 1, 4)));
      }
      break;
    default:
      break;
  }
  return fault;
}

Fault Process::Spend(Duration duration) {
  if (!dead_) universe_.scheduler.Sleep(duration);
  const Fault fault = Draw();
  if (fault == Fault::kStall) {
    Note("stalls");
    universe_.scheduler.Sleep(universe_.dice.Between(1, 60) * kSecond);
  }
  return fault;
}

Time Process::Now() {
  if (++calls_ > kMostCalls) Violation("a command never ends");
  const Time now = universe_.Clock(*errand_->host);
  errand_->latest_clock = std::max(errand_->latest_clock, now);
  return now;
}

void Process::Sleep(Duration duration) {
  universe_.scheduler.Await([this] { return stop.load(); }, duration);
  Draw();
}

std::int64_t Process::Random() { return static_cast<std::int64_t>(universe_.dice.Next() >> 1) | 1; }

absl::StatusOr<std::unique_ptr<journal::Lock>> Process::LockFolder(const std::string& /*folder*/,
                                                                   const std::string& /*command*/) {
  if (dead_) return Killed();
  if (errand_->host->locked) return Busy("another windlass holds the lock");
  return std::make_unique<HostLock>(*errand_->host);
}

absl::StatusOr<std::unique_ptr<journal::Store>> Process::OpenStore(const std::string& /*folder*/) {
  if (dead_) return Killed();
  Host& host = *errand_->host;
  if (!host.locked) Violation("the journal was opened without the lock");
  while (host.marks.back().write > host.disk.size()) host.marks.pop_back();
  return std::make_unique<FaultyStore>(*this);
}

absl::StatusOr<std::string> Process::SetAside(const std::string& /*folder*/) {
  Draw();
  if (dead_) return Killed();
  Disk& disk = errand_->host->disk;
  if (!disk.damaged()) Violation("a sound journal was set aside");
  disk.Keep(*disk.damaged());
  errand_->host->old_journal = true;
  ++counts["journals set aside"];
  return "The damaged journal was set aside.";
}

absl::StatusOr<std::unique_ptr<database::Connection>> Process::Connect(
    const database::Settings& settings, const Watch& watch) {
  const Fault fault = Spend(universe_.dice.Between(1, 100) * kMillisecond);
  if (fault == Fault::kLostConnection) Note("refused connections");
  const bool to_source = settings.role == database::Role::kSource;
  if (to_source && universe_.source_down) ++counts["sources found down"];
  if (dead_ || fault == Fault::kLostConnection || (to_source && universe_.source_down)) {
    return With(absl::UnavailableError("connection refused"), Detail::kCode, "08001");
  }
  WL_TRACE("    {}: connect", name());
  return std::make_unique<SimulatedConnection>(*this, watch, to_source ? "" : settings.plan);
}

absl::StatusOr<std::unique_ptr<loaders::Loader>> Process::MakeLoader(const plan::Plan& /*plan*/,
                                                                     const plan::Step& step) {
  return MakeSimulatedLoader(*this, DraftOf(step.id));
}

std::unique_ptr<engine::Workers> Process::MakeWorkers(int jobs) {
  return std::make_unique<FiberWorkers>(universe_.scheduler, jobs);
}

absl::StatusOr<std::unique_ptr<journal::Journal>> Process::ReadJournal(
    const std::string& /*folder*/) {
  return journal::Journal::Open(errand_->host->disk.View());
}

}  // namespace windlass::simulation
