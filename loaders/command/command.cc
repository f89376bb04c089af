// The `command` action: a program that does the step's work, outside any transaction.
#include <sys/stat.h>

#include <utility>

#include "base/sha256.h"
#include "loaders/action.h"
#include "loaders/command/child.h"

namespace windlass::loaders {
namespace {

class CommandLoader final : public Loader {
 public:
  explicit CommandLoader(Sequence shown) : shown_(std::move(shown)) {}

  absl::Status Run(Attempt& attempt) const override {
    const plan::Step& step = attempt.step;
    const std::string locks = attempt.plan.state + "/commands";
    mkdir(locks.c_str(), 0777);  // if it fails, so does opening the lock, with the reason
    Program program = ChildOf(attempt, std::get<plan::Command>(step.action).argv);
    program.lock_file = fmt::format("{}/{}.lock", locks, HexSha256(step.id).substr(0, 16));
    ChildOutput output(step.id);
    attempt.warehouse.LetGo();
    const absl::StatusOr<Exit> exit = RunProgram(
        program, attempt.watch, [&output](std::string_view bytes) { output.Add(bytes); });
    if (!exit.ok()) return At(exit.status(), shown_);
    if (const absl::Status outcome = output.Finish(OutcomeOf(*exit, "command")); !outcome.ok()) {
      return At(exit->stopped.ok() && exit->signal == 0 ? outcome : InDoubt(outcome), shown_);
    }
    const absl::Status journaled =
        attempt.Ran({.sql = shown_.sql, .place = PlaceOf(shown_), .note = "command"});
    return journaled.ok() ? journaled : InDoubt(journaled);
  }

  absl::Status Check(Attempt& attempt, std::vector<std::string>& warnings) const override {
    WarnUnlessStartable(std::get<plan::Command>(attempt.step.action).argv.front(),
                        attempt.plan.folder, shown_, warnings);
    return absl::OkStatus();
  }

  std::vector<Sequence> Sequences() const override { return {shown_}; }

 private:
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
