#include "loaders/program/output.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <system_error>
#include <utility>

#include "base/log.h"
#include "base/sha256.h"
#include "loaders/command/child.h"
#include "loaders/program/arguments.h"
#include "loaders/program/shell_text.h"

namespace windlass::loaders::programs {
namespace {

using OwnedFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

absl::Status CannotKeep(std::string_view what, const std::string& folder) {
  return Failed(fmt::format("cannot keep the program's {} in {}: {}", what, folder,
                            std::generic_category().message(errno)));
}

// A new file that only this user can read. Null leaves the cause in `errno`.
OwnedFile MakePrivateFile(const std::string& path) {
  unlink(path.c_str());  // a killed attempt's
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  return {descriptor < 0 ? nullptr : fdopen(descriptor, "w+"), std::fclose};
}

bool Append(std::FILE* file, std::string_view bytes) {
  return std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size() && std::fflush(file) == 0;
}

void AddStateArgument(Program& program, const std::string& path) {
  if (!IsShellCommand(program.argv)) {
    program.argv.insert(program.argv.end(), {"--state", path});
    return;
  }
  std::string& text = program.argv.back();
  text.resize(ReadShellText(text).commands.size());
  text += " --state \"$1\"";
  program.argv.insert(program.argv.end(), {"sh", path});
}

// The shell gives a pipe the exit code of its last command.
std::optional<std::string> WarningOfPipe(const std::vector<std::string>& argv) {
  if (!IsShellCommand(argv) || argv.back().find("pipefail") != std::string::npos ||
      !ReadShellText(argv.back()).has_pipe) {
    return std::nullopt;
  }
  return R"(if a command before a `|` fails, `program` still exits with 0, and its rows so far )"
         R"(are loaded; write ["bash", "-o", "pipefail", "-c", "…"])";
}

absl::Status OutcomeOfProgram(const Exit& exit) {
  WL_TRY(OutcomeOf(exit, "program"));
  if (!exit.left_writer) return absl::OkStatus();
  return With(Failed("the program exited, but left behind a process that could still print rows"),
              Detail::kNext,
              "have the program wait for it, or send that process's output elsewhere, as with "
              "`>/dev/null`");
}

}  // namespace

absl::StatusOr<Output> Output::Of(Attempt& attempt, const Sequence& shown,
                                  const std::optional<std::string>& state) {
  const plan::Program& action = ProgramOf(attempt.step);
  const std::string& folder = attempt.plan.state;
  const std::string stem =
      fmt::format("{}/program-{}", folder, HexSha256(attempt.step.id).substr(0, 16));
  Program program = ChildOf(attempt, action.argv);
  if (absl::Status filled = FillArguments(program); !filled.ok()) {
    return At(std::move(filled), shown);
  }

  if (const auto warning = WarningOfPipe(program.argv)) {
    log::Warning("{}: {}", attempt.step.id, *warning);
  }

  const std::string state_path = stem + ".json";
  const absl::Cleanup remover = [&state_path] { unlink(state_path.c_str()); };
  if (state) {
    const OwnedFile file = MakePrivateFile(state_path);
    if (file == nullptr || !Append(file.get(), *state)) return CannotKeep("state", folder);
    AddStateArgument(program, state_path);
  }

  Output output;
  output.file_ = MakePrivateFile(stem);
  if (output.file_ == nullptr || unlink(stem.c_str()) != 0) return CannotKeep("output", folder);
  std::int64_t size = 0;
  program.take_data = [&](std::string_view bytes) {
    size += std::ssize(bytes);
    if (size > action.max_output_mb * std::int64_t{1'000'000}) {
      return With(Failed(fmt::format("the program printed more than {} MB", action.max_output_mb)),
                  Detail::kNext, "raise `max_output_mb`, or give it less to do at a time");
    }
    return Append(output.file_.get(), bytes) ? absl::OkStatus() : CannotKeep("output", folder);
  };
  ChildOutput errors(attempt.step.id);
  attempt.warehouse.LetGo();
  const absl::StatusOr<Exit> exit =
      RunProgram(program, attempt.watch, [&errors](std::string_view bytes) { errors.Add(bytes); });
  absl::Status outcome = exit.ok() ? errors.Finish(OutcomeOfProgram(*exit)) : exit.status();
  if (!outcome.ok()) return At(std::move(outcome), shown);
  return output;
}

absl::StatusOr<std::unique_ptr<sources::File>> Output::Open(const Watch& watch) const {
  WL_ASSIGN(auto file, sources::File::Of(fileno(file_.get()), "the program's output"));
  file->SetWatch(watch);
  return file;
}

void CheckProgram(const Attempt& attempt, const Sequence& shown,
                  std::vector<std::string>& warnings) {
  Program program = ChildOf(attempt, ProgramOf(attempt.step).argv);
  if (const auto warning = WarningOfPipe(program.argv)) {
    warnings.push_back(fmt::format("{}: {}", PlaceOf(shown), *warning));
  }
  if (const absl::Status filled = FillArguments(program); !filled.ok()) {
    warnings.push_back(fmt::format("{}: {}", PlaceOf(shown), MessageOf(filled)));
  } else {
    WarnUnlessStartable(program.argv.front(), program.folder, shown, warnings);
  }
}

}  // namespace windlass::loaders::programs
