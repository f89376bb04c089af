// What `command` and `program` share: how a step's child process is started, shown and heard.
#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/process.h"
#include "loaders/loader.h"

namespace windlass::loaders {

// Runs in the plan's folder, with the attempt's WINDLASS_* variables.
Program ChildOf(const Attempt& attempt, std::vector<std::string> argv);

// Logs a child's output line by line, without secrets, and keeps the last lines.
class ChildOutput {
 public:
  explicit ChildOutput(std::string step) : step_(std::move(step)) {}

  void Add(std::string_view bytes);

  // Logs what is left. Returns `outcome`, with the last lines if it is an error.
  absl::Status Finish(absl::Status outcome);

 private:
  void EndLine();

  std::string step_;
  std::string line_;
  std::deque<std::string> tail_;
};

// OK for exit code 0. `what` is "command" or "program".
absl::Status OutcomeOf(const Exit& exit, std::string_view what);

// Whether it is a string for the shell, as plan::Section::Argv makes it.
bool IsShellCommand(const std::vector<std::string>& argv);

// As a shell would take it, without secrets.
std::string ShowCommand(const std::vector<std::string>& argv);

// For `check`.
void WarnUnlessStartable(const std::string& program, const std::string& folder,
                         const Sequence& shown, std::vector<std::string>& warnings);

}  // namespace windlass::loaders
