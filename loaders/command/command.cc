// The `command` action: a program that does the step's work, outside any transaction.
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>

#include "base/log.h"
#include "base/process.h"
#include "base/secrets.h"
#include "base/sha256.h"
#include "loaders/action.h"

namespace windlass::loaders {
namespace {

// Logs a command's output line by line, and keeps the last lines.
class CommandOutput {
 public:
  explicit CommandOutput(std::string step) : step_(std::move(step)) {}

  void Add(std::string_view bytes) {
    for (const char c : bytes) {
      if (c == '\n' || c == '\r') {
        EndLine();
      } else if (line_.size() < kLongestRead) {
        line_ += c;
      }
    }
  }

  std::string Tail() {
    EndLine();
    return absl::StrJoin(tail_, "\n  ");
  }

 private:
  static constexpr size_t kTailLines = 20;
  static constexpr size_t kLongestInTail = 300;
  static constexpr size_t kLongestLogged = 4000;
  // Far more than is shown, so that no secret is cut in two before it is redacted.
  static constexpr size_t kLongestRead = 65536;

  void EndLine() {
    if (line_.empty()) return;
    std::string line = Redact(line_);
    line_.clear();
    std::ranges::replace_if(
        line, [](unsigned char c) { return c < ' ' && c != '\t'; }, ' ');
    log::Info("{} | {}", step_, Shorten(line, kLongestLogged));
    if (tail_.size() == kTailLines) tail_.pop_front();
    tail_.push_back(Shorten(line, kLongestInTail));
  }

  std::string step_;
  std::string line_;
  std::deque<std::string> tail_;
};

// As a shell would take it.
std::string ShowCommand(const std::vector<std::string>& argv) {
  if (argv.size() == 3 && argv[0] == "sh" && argv[1] == "-c") return Redact(argv[2]);
  return absl::StrJoin(argv, " ", [](std::string* out, const std::string& argument) {
    const std::string word = Redact(argument);
    const bool bare =
        !word.empty() && word.find_first_of(" \t\n\"'\\$&;|<>()*?#`") == std::string::npos;
    *out += bare ? word : "'" + absl::StrReplaceAll(word, {{"'", "'\\''"}}) + "'";
  });
}

bool CanStart(const std::string& program, const std::string& folder) {
  const auto executable = [&folder](const std::string& path) {
    return access((path.starts_with('/') ? path : folder + "/" + path).c_str(), X_OK) == 0;
  };
  if (program.find('/') != std::string::npos) return executable(program);
  const char* search = std::getenv("PATH");
  const std::vector<std::string> folders = absl::StrSplit(search ? search : "/bin:/usr/bin", ':');
  return std::ranges::any_of(folders, [&](const std::string& in) {
    return executable(in.empty() ? program : in + "/" + program);
  });
}

class CommandLoader final : public Loader {
 public:
  explicit CommandLoader(Sequence shown) : shown_(std::move(shown)) {}

  absl::Status Run(Attempt& attempt) const override {
    const plan::Step& step = attempt.step;
    const std::string locks = attempt.plan.state + "/commands";
    mkdir(locks.c_str(), 0777);  // if it fails, so does opening the lock, with the reason
    const Program program{
        .argv = std::get<plan::Command>(step.action).argv,
        .variables = {"WINDLASS_WINDOW_BEGIN=" + FormatTime(attempt.window.begin),
                      "WINDLASS_WINDOW_END=" + FormatTime(attempt.window.end),
                      "WINDLASS_STEP=" + step.id,
                      "WINDLASS_PROJECT=" +
                          (step.project < 0 ? "" : attempt.plan.projects[step.project].name),
                      "WINDLASS_ENV=" + attempt.plan.environment,
                      "WINDLASS_SCHEMA=" + attempt.plan.warehouse.schema,
                      "WINDLASS_KEY=" + attempt.key, "PWD=" + attempt.plan.folder},
        .folder = attempt.plan.folder,
        .lock_file = fmt::format("{}/{}.lock", locks, HexSha256(step.id).substr(0, 16))};
    CommandOutput output(step.id);
    attempt.warehouse.LetGo();
    const absl::StatusOr<Exit> exit = RunProgram(
        program, attempt.watch, [&output](std::string_view bytes) { output.Add(bytes); });
    if (!exit.ok()) return At(exit.status(), shown_);
    const std::string tail = output.Tail();
    const absl::Status outcome = OutcomeOf(*exit);
    if (outcome.ok()) {
      const absl::Status journaled =
          attempt.Ran({.sql = shown_.sql, .place = PlaceOf(shown_), .note = "command"});
      return journaled.ok() ? journaled : InDoubt(journaled);
    }
    if (tail.empty()) return At(outcome, shown_);
    return At(
        Reworded(outcome, fmt::format("{}; its last output:\n  {}", MessageOf(outcome), tail)),
        shown_);
  }

  absl::Status Check(Attempt& attempt, std::vector<std::string>& warnings) const override {
    const std::string& program = std::get<plan::Command>(attempt.step.action).argv.front();
    if (!CanStart(program, attempt.plan.folder)) {
      warnings.push_back(fmt::format("{}: there is no program `{}` that may be run",
                                     PlaceOf(shown_), Redact(program)));
    }
    return absl::OkStatus();
  }

  std::vector<Sequence> Sequences() const override { return {shown_}; }

 private:
  static absl::Status OutcomeOf(const Exit& exit) {
    if (!exit.stopped.ok()) return InDoubt(exit.stopped);
    if (exit.signal != 0) {
      return InDoubt(Failed(fmt::format("the command was ended by signal {} ({})", exit.signal,
                                        strsignal(exit.signal))));
    }
    if (exit.code == 0) return absl::OkStatus();
    return With(Failed(fmt::format("the command exited with {}", exit.code)), Detail::kCode,
                fmt::format("exit:{}", exit.code));
  }

  Sequence shown_;
};

absl::StatusOr<std::unique_ptr<Loader>> MakeCommandLoader(const plan::Plan& plan,
                                                          const plan::Step& step,
                                                          const Functions& /*functions*/) {
  const std::vector<std::string>& argv = std::get<plan::Command>(step.action).argv;
  WL_CHECK(!argv.empty());
  return std::make_unique<CommandLoader>(Sequence{ShowCommand(argv), plan.file, step.line});
}

}  // namespace

template <>
ActionCode CodeOf<plan::Command>() {
  return {.make = MakeCommandLoader};
}

}  // namespace windlass::loaders
