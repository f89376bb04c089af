// simulation [--seed FIRST] [--histories COUNT] [--trace] [--events FILE]: see docs/testing.md.
#include <absl/strings/numbers.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <ctime>

#include "base/log.h"
#include "tests/simulation/history.h"
#include "tests/simulation/trace.h"

namespace windlass::simulation {
namespace {

// Made before each history, so that a signal handler can write it.
std::string how_to_repeat;

void SayHowToRepeat() {
  if (write(STDERR_FILENO, how_to_repeat.data(), how_to_repeat.size()) < 0) std::_Exit(1);
}

// A failed WL_CHECK, a crash, or a loop that never calls the World.
void OnFatalSignal(int number) {
  SayHowToRepeat();
  std::signal(number, SIG_DFL);
  std::raise(number);
}

// A simulation that has stopped reaching these proves less than it seems to.
bool ReachedEverything() {
  bool all = true;
  for (const char* name : {"attempts begun beside another",
                           "commands refused for unknown effects",
                           "commands run",
                           "commits after their client had gone",
                           "commits of a chain after its client had gone",
                           "complete",
                           "discard",
                           "forget",
                           "full disks",
                           "journals set aside",
                           "loads resumed",
                           "loads that failed in part",
                           "loads that serve readers first",
                           "lost commits found",
                           "partitions found unchanged",
                           "power cuts that lost events",
                           "receipts adopted",
                           "receipts lost to another",
                           "reconcile",
                           "requeue",
                           "reset",
                           "restate",
                           "retryable errors",
                           "runs beside a step that stays failed",
                           "runs beside another environment",
                           "runs of some steps",
                           "signals",
                           "sources found down",
                           "steps restated downstream",
                           "steps sent in a chain",
                           "steps that a reset left alone",
                           "warehouses restored",
                           "windows behind a followed plan",
                           "windows of steps with their own align",
                           "windows staged again"}) {
    if (counts.contains(name)) continue;
    fmt::print(stderr, "never reached: {}\n", name);
    all = false;
  }
  return all;
}

int Simulate(const char* program, std::uint64_t first, std::uint64_t histories,
             const std::string& events_file) {
  constexpr unsigned kMostSeconds = 120;
  for (const int number : {SIGABRT, SIGALRM}) std::signal(number, OnFatalSignal);
#ifndef __SANITIZE_ADDRESS__
  std::signal(SIGSEGV, OnFatalSignal);
#endif
  if (tracing) log::Start(log::Level::kWarning, log::Format::kText);
  for (std::uint64_t seed = first; seed < first + histories; ++seed) {
    how_to_repeat = fmt::format("repeat it: {} --seed {} --histories 1 --trace\n", program, seed);
    alarm(kMostSeconds);
    SimulateHistory(seed, events_file);
  }
  for (const auto& [name, count] : counts) fmt::print("{:>12} {}\n", count, name);
  fmt::print(
      "{} histories from seed {} kept every promise, at {:.2f} ms of CPU each\n", histories, first,
      1000.0 * static_cast<double>(std::clock()) / CLOCKS_PER_SEC / static_cast<double>(histories));
  return histories < 1000 || ReachedEverything() ? 0 : 1;
}

}  // namespace

void Violation(std::string_view what) {
  fmt::print(stderr, "broken promise: {}\n", what);
  SayHowToRepeat();
  std::_Exit(1);
}

}  // namespace windlass::simulation

// NOLINTNEXTLINE(bugprone-exception-escape): an abort prints how to repeat the history.
int main(int argc, char** argv) {
  std::uint64_t seed = 1;
  std::uint64_t histories = 5000;
  std::string events_file;
  for (int next = 1; next < argc; ++next) {
    const std::string_view flag = argv[next];
    std::uint64_t* number = flag == "--seed" ? &seed : flag == "--histories" ? &histories : nullptr;
    if (flag == "--trace") {
      windlass::simulation::tracing = true;
    } else if (flag == "--events" && next + 1 < argc) {
      events_file = argv[++next];
    } else if (number == nullptr || ++next == argc || !absl::SimpleAtoi(argv[next], number)) {
      fmt::print(stderr, "usage: {} [--seed FIRST] [--histories COUNT] [--trace] [--events FILE]\n",
                 argv[0]);
      return 2;
    }
  }
  return windlass::simulation::Simulate(argv[0], seed, histories, events_file);
}
