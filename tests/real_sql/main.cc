// real_sql [--seed FIRST] [--histories COUNT] [--postgres URL] [--trace] [--keep-going]:
// see docs/testing.md.
#include <absl/strings/numbers.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "base/words.h"
#include "engine/world.h"
#include "tests/real_sql/history.h"
#include "tests/real_sql/report.h"

namespace windlass::real_sql {
namespace {

struct Options {
  std::uint64_t seed = 1;
  std::uint64_t histories = 500;
  std::string postgres_url;
  bool trace = false;
  bool keep_going = false;
};

// Made before each history, so that a signal handler can write it.
std::string how_to_repeat;

// A failed WL_CHECK, a crash, or a history that hangs.
void OnFatalSignal(int number) {
  for (const std::string* text : {&trace, &how_to_repeat}) {
    if (write(STDERR_FILENO, text->data(), text->size()) < 0) std::_Exit(1);
  }
  std::signal(number, SIG_DFL);
  std::raise(number);
}

// Histories that have stopped reaching these prove less than they seem to.
bool ReachedEverything() {
  bool all = true;
  for (const char* name : {"cubes found right", "gaps left by discard", "journals lost", "kills",
                           "power cuts", "receipts lost", "refusals answered as they advise",
                           "resets of a plan", "resets of some steps", "restates with --downstream",
                           "restates without --downstream", "steps done by hand", "tables renamed",
                           "tables swapped for empty ones", "tables that a restate had to mend"}) {
    if (counts.contains(name)) continue;
    fmt::print(stderr, "never reached: {}\n", name);
    all = false;
  }
  if (counts["tables found whole"] < counts["tables found whole but for excused rows"] ||
      counts["tables found whole"] < 20 * counts["tables that lack rows, after a warning"]) {
    fmt::print(stderr, "too many tables were excused\n");
    all = false;
  }
  return all;
}

int RunHistories(const char* program, const Options& options, const Place& place) {
  constexpr unsigned kMostSeconds = 300;
  for (const int number : {SIGABRT, SIGALRM}) std::signal(number, OnFatalSignal);
  const Time began = SteadyTime();
  std::uint64_t failed = 0;
  for (std::uint64_t seed = options.seed; seed < options.seed + options.histories; ++seed) {
    how_to_repeat = fmt::format("repeat it: {} --seed {} --histories 1{}\n", program, seed,
                                options.postgres_url.empty() ? "" : " --postgres URL");
    trace.clear();
    alarm(kMostSeconds);
    try {
      RunHistory(seed, place);
      if (options.trace) fmt::print("{}", trace);
    } catch (const Violation& violation) {
      ++failed;
      if (options.keep_going) {
        fmt::print(stderr, "seed {}: {}: {}\n", seed, violation.promise,
                   FirstLine(violation.detail));
        continue;
      }
      fmt::print("{}", trace);
      std::fflush(stdout);
      fmt::print(stderr, "broken promise: {}: {}\n{}", violation.promise, violation.detail,
                 how_to_repeat);
      return 1;
    }
  }
  for (const auto& [name, count] : counts) fmt::print("{:>12} {}\n", count, name);
  fmt::print("{} of {} histories from seed {} kept every promise, in {} each\n",
             options.histories - failed, options.histories, options.seed,
             FormatDuration((SteadyTime() - began) / static_cast<Duration>(options.histories)));
  return failed == 0 && (options.histories < 500 || ReachedEverything()) ? 0 : 1;
}

std::optional<Options> ParseOptions(std::span<char*> words) {
  Options options;
  for (size_t next = 0; next < words.size(); ++next) {
    const std::string_view flag = words[next];
    std::uint64_t* number = flag == "--seed"        ? &options.seed
                            : flag == "--histories" ? &options.histories
                                                    : nullptr;
    if (flag == "--trace") {
      options.trace = true;
    } else if (flag == "--keep-going") {
      options.keep_going = true;
    } else if (flag == "--postgres" && next + 1 < words.size()) {
      options.postgres_url = words[++next];
    } else if (number == nullptr || ++next == words.size() ||
               !absl::SimpleAtoi(words[next], number)) {
      return std::nullopt;
    }
  }
  return options.histories == 0 ? std::nullopt : std::optional(options);
}

}  // namespace
}  // namespace windlass::real_sql

// NOLINTNEXTLINE(bugprone-exception-escape): an abort prints how to repeat the history.
int main(int argc, char** argv) {
  using namespace windlass::real_sql;
  const std::optional<Options> options = ParseOptions({argv + 1, argv + argc});
  if (!options) {
    fmt::print(
        stderr,
        "usage: {} [--seed FIRST] [--histories COUNT] [--postgres URL] [--trace] [--keep-going]\n"
        "--postgres takes a database named real_sql, and drops all that it holds\n",
        argv[0]);
    return 2;
  }
  windlass::engine::TuneProcess();
  // In memory, so that SQLite's syncs cost nothing.
  Place place{.folder = "/dev/shm/windlass-XXXXXX", .postgres_url = options->postgres_url};
  WL_CHECK(mkdtemp(place.folder.data()) != nullptr);
  const int code = RunHistories(argv[0], *options, place);
  std::filesystem::remove_all(place.folder);
  return code;
}
