#include "tests/real_sql/host.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "engine/engine.h"
#include "engine/world.h"
#include "plan/reader.h"
#include "tests/real_sql/report.h"

namespace windlass::real_sql {
namespace {

// A kill unwinds the engine's stack. That closes its connections, as the end of a process does, and
// runs none of its code for errors.
struct Killed {};

class Killer {
 public:
  Killer(Dice& dice, int rate) : dice_(dice), rate_(rate) {}

  bool dead() const { return dead_; }
  void Spare() { rate_ = 0; }
  void Chance() {
    if (dead_ || rate_ == 0 || !dice_.OneIn(rate_)) return;
    dead_ = true;
    throw Killed();
  }

 private:
  Dice& dice_;
  int rate_;
  bool dead_ = false;
};

class MemoryStore final : public journal::Store {
 public:
  MemoryStore(simulation::Disk& disk, Killer& killer) : disk_(disk), killer_(killer) {}

  absl::Status Write(std::span<const journal::Edit> edits) override {
    killer_.Chance();
    if (killer_.dead()) return Failed("the process was killed");
    disk_.Write(edits);
    killer_.Chance();
    return absl::OkStatus();
  }
  absl::Status Sync() override {
    if (!killer_.dead()) disk_.Sync();
    return absl::OkStatus();
  }
  absl::Status Scan(std::string_view begin, std::string_view end, journal::Direction direction,
                    const Visitor& visit) const override {
    return disk_.Scan(begin, end, direction, visit);
  }
  absl::Status Compact() override { return absl::OkStatus(); }

 private:
  simulation::Disk& disk_;
  Killer& killer_;
};

// Runs the attempts that are under way one at a time, in a random order, so that a seed repeats.
class ShuffledWorkers final : public engine::Workers {
 public:
  ShuffledWorkers(Dice& dice, Killer& killer, int jobs)
      : dice_(dice), killer_(killer), jobs_(jobs) {}
  ~ShuffledWorkers() override {
    if (!tasks_.empty()) killer_.Spare();
    while (!killer_.dead() && !tasks_.empty()) RunOne();
  }

  void Start(std::function<void()> task) override {
    tasks_.push_back(std::move(task));
    if (jobs_ == 1) RunOne();
  }
  void Wait(Duration /*longest*/) override {
    if (!tasks_.empty()) RunOne();
  }

 private:
  void RunOne() {
    std::swap(dice_.Pick(tasks_), tasks_.back());
    const std::function<void()> task = std::move(tasks_.back());
    tasks_.pop_back();
    task();
  }

  Dice& dice_;
  Killer& killer_;
  const int jobs_;
  std::vector<std::function<void()>> tasks_;
};

class Process final : public engine::World {
 public:
  Process(Dice& dice, simulation::Disk& disk, int kill_rate)
      : dice_(dice), disk_(disk), killer_(dice, kill_rate) {
    snapshot_interval = 40;
    chain_after = 0;
  }

  Time Now() override { return now_; }
  void Sleep(Duration duration) override { now_ += duration; }
  std::int64_t Random() override { return static_cast<std::int64_t>(dice_.Next() >> 1) | 1; }

  absl::StatusOr<std::unique_ptr<journal::Lock>> LockFolder(
      const std::string& /*folder*/, const std::string& /*command*/) override {
    return std::make_unique<journal::Lock>();
  }
  absl::StatusOr<std::unique_ptr<journal::Store>> OpenStore(
      const std::string& /*folder*/) override {
    return std::make_unique<MemoryStore>(disk_, killer_);
  }
  absl::StatusOr<std::unique_ptr<journal::Journal>> ReadJournal(
      const std::string& /*folder*/) override {
    return journal::Journal::Open(disk_.View());
  }
  absl::StatusOr<std::string> SetAside(const std::string& /*folder*/) override {
    throw Violation{"a sound journal was set aside"};
  }
  absl::StatusOr<std::unique_ptr<database::Connection>> Connect(const database::Settings& settings,
                                                                const Watch& watch) override {
    killer_.Chance();
    return real_->Connect(settings, watch);
  }
  absl::StatusOr<std::unique_ptr<loaders::Loader>> MakeLoader(const plan::Plan& plan,
                                                              const plan::Step& step) override {
    return real_->MakeLoader(plan, step);
  }
  std::unique_ptr<engine::Workers> MakeWorkers(int jobs) override {
    return std::make_unique<ShuffledWorkers>(dice_, killer_, jobs);
  }

 private:
  Dice& dice_;
  simulation::Disk& disk_;
  Killer killer_;
  Time now_ = kEnd + 30 * kDay;
  const std::unique_ptr<World> real_ = engine::MakeRealWorld();
};

// While it lives, the log goes into memory. glibc lets a program assign `stderr`.
class LogCapture {
 public:
  LogCapture() : real_(std::exchange(stderr, open_memstream(&bytes_, &size_))) {
    log::Start(log::Level::kInfo, log::Format::kJson);
  }
  ~LogCapture() {
    std::fclose(std::exchange(stderr, real_));
    std::free(bytes_);
  }
  LogCapture(const LogCapture&) = delete;
  LogCapture& operator=(const LogCapture&) = delete;

  // Traces every line, and returns the warnings.
  std::vector<std::string> Warnings() {
    std::fflush(stderr);
    std::vector<std::string> warnings;
    for (std::string_view rest(bytes_, size_); !rest.empty();
         rest.remove_prefix(rest.find('\n') + 1)) {
      const auto line = nlohmann::json::parse(rest.substr(0, rest.find('\n')));
      const auto& message = line["message"].get_ref<const std::string&>();
      const bool warning = line["level"] == "warning";
      if (warning) warnings.push_back(message);
      Trace("  {}{}", warning ? "warning: " : "", message);
    }
    return warnings;
  }

 private:
  char* bytes_ = nullptr;
  size_t size_ = 0;
  std::FILE* real_;
};

// What the command line would do with `words`.
absl::StatusOr<std::string> Dispatch(const engine::Context& context, const Words& words) {
  const auto has = [&words](std::string_view flag) { return std::ranges::count(words, flag) > 0; };
  const auto time = [&words](std::string_view flag) {
    const auto found = std::ranges::find(words, flag);
    return found == words.end() ? std::nullopt : ParseTime(found[1]);
  };
  const Words steps(words.begin() + 1, std::ranges::find_if(words, [](const std::string& word) {
                      return word.starts_with("--");
                    }));
  const std::string& command = words[0];
  if (command == "run") {
    WL_TRY(engine::Run(context, {.until = time("--until")}));
    return "";
  }
  if (command == "restate") {
    return engine::Restate(context, {.steps = steps,
                                     .from = *time("--from"),
                                     .to = time("--to"),
                                     .restart = has("--restart"),
                                     .downstream = has("--downstream")});
  }
  if (command == "reset") return engine::Reset(context, has("--yes"), {.steps = steps});
  if (command == "reconcile") return engine::Reconcile(context, has("--yes"), has("--force"));
  if (command == "discard") return engine::Discard(context, has("--yes"));
  if (command == "complete") return engine::Complete(context, steps.at(0));
  WL_CHECK(command == "requeue");
  return engine::Requeue(context, steps);
}

}  // namespace

bool Host::SetPlan(const std::string& text) {
  if (text == text_) return false;
  text_ = text;
  plan_ = plan::Parse(text, plan_file_);
  return true;
}

Outcome Host::Do(const Words& words, int kill_rate) {
  Trace("$ windlass {} --plan {}", fmt::join(words, " "),
        plan_file_.substr(plan_file_.rfind('/') + 1));
  if (dice_.OneIn(4)) backup_ = disk_.size();
  Outcome outcome;
  LogCapture capture;
  try {
    Process process(dice_, disk_, kill_rate);
    const absl::StatusOr<std::string> answer =
        plan_.ok() ? Dispatch({*plan_, process, {.user = "rig", .reason = "a test"}}, words)
                   : plan_.status();
    outcome.exit = ExitCode(answer.status());
    outcome.said = answer.ok() ? *answer : MessageOf(answer.status());
  } catch (const Killed&) {
    outcome.killed = true;
  }
  outcome.warnings = capture.Warnings();
  if (!outcome.killed) {
    if (!outcome.said.empty()) Trace("  {}", absl::StrReplaceAll(outcome.said, {{"\n", "\n  "}}));
    Trace("  exit {}", outcome.exit);
    ++counts[fmt::format("{}: exit {}", words[0], outcome.exit)];
  } else if (dice_.OneIn(4)) {
    disk_.Keep(std::max(disk_.synced(), backup_));
    Trace("  power cut");
    ++counts["power cuts"];
  } else {
    Trace("  killed");
    ++counts["kills"];
  }
  return outcome;
}

void Host::LoseJournal(bool all) {
  Trace("# the journal of {} is {}", plan_file_.substr(plan_file_.rfind('/') + 1),
        all ? "lost" : "put back to an older copy");
  ++counts[all ? "journals lost" : "old journals put back"];
  if (all) backup_ = 0;
  disk_.Keep(backup_);
}

}  // namespace windlass::real_sql
