#include "loaders/command/child.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/log.h"
#include "base/secrets.h"

namespace windlass::loaders {
namespace {

constexpr size_t kTailLines = 20;
constexpr size_t kLongestInTail = 300;
constexpr size_t kLongestLogged = 4000;
// Far more than is shown, so that no secret is cut in two before it is redacted.
constexpr size_t kLongestRead = 65536;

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

}  // namespace

Program ChildOf(const Attempt& attempt, std::vector<std::string> argv) {
  const plan::Step& step = attempt.step;
  return {.argv = std::move(argv),
          .variables = {"WINDLASS_WINDOW_BEGIN=" + FormatTime(attempt.window.begin),
                        "WINDLASS_WINDOW_END=" + FormatTime(attempt.window.end),
                        "WINDLASS_STEP=" + step.id,
                        "WINDLASS_PROJECT=" +
                            (step.project < 0 ? "" : attempt.plan.projects[step.project].name),
                        "WINDLASS_ENV=" + attempt.plan.environment,
                        "WINDLASS_SCHEMA=" + attempt.plan.warehouse.schema,
                        "WINDLASS_KEY=" + attempt.key, "PWD=" + attempt.plan.folder},
          .folder = attempt.plan.folder};
}

void ChildOutput::Add(std::string_view bytes) {
  for (const char c : bytes) {
    if (c == '\n' || c == '\r') {
      EndLine();
    } else if (line_.size() < kLongestRead) {
      line_ += c;
    }
  }
}

absl::Status ChildOutput::Finish(absl::Status outcome) {
  EndLine();
  if (outcome.ok() || tail_.empty()) return outcome;
  return Reworded(outcome, fmt::format("{}; its last output:\n  {}", MessageOf(outcome),
                                       absl::StrJoin(tail_, "\n  ")));
}

void ChildOutput::EndLine() {
  if (line_.empty()) return;
  std::string line = Redact(line_);
  line_.clear();
  std::ranges::replace_if(
      line, [](unsigned char c) { return c < ' ' && c != '\t'; }, ' ');
  log::Info("{} | {}", step_, Shorten(line, kLongestLogged));
  if (tail_.size() == kTailLines) tail_.pop_front();
  tail_.push_back(Shorten(line, kLongestInTail));
}

absl::Status OutcomeOf(const Exit& exit, std::string_view what) {
  WL_TRY(exit.stopped);
  if (exit.signal != 0) {
    return Failed(fmt::format("the {} was ended by signal {} ({})", what, exit.signal,
                              strsignal(exit.signal)));
  }
  if (exit.code == 0) return absl::OkStatus();
  return With(Failed(fmt::format("the {} exited with {}", what, exit.code)), Detail::kCode,
              fmt::format("exit:{}", exit.code));
}

bool IsShellCommand(const std::vector<std::string>& argv) {
  return argv.size() == 3 && argv[0] == "sh" && argv[1] == "-c";
}

std::string ShowCommand(const std::vector<std::string>& argv) {
  if (IsShellCommand(argv)) return Redact(argv[2]);
  return absl::StrJoin(argv, " ", [](std::string* out, const std::string& argument) {
    const std::string word = Redact(argument);
    const bool bare =
        !word.empty() && word.find_first_of(" \t\n\"'\\$&;|<>()*?#`") == std::string::npos;
    *out += bare ? word : "'" + absl::StrReplaceAll(word, {{"'", "'\\''"}}) + "'";
  });
}

void WarnUnlessStartable(const std::string& program, const std::string& folder,
                         const Sequence& shown, std::vector<std::string>& warnings) {
  if (CanStart(program, folder)) return;
  warnings.push_back(
      fmt::format("{}: there is no program `{}` that may be run", PlaceOf(shown), Redact(program)));
}

}  // namespace windlass::loaders
