// Child processes that can be ended whole, and that never run beside their predecessor.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/watch.h"

namespace windlass {

struct Program {
  std::vector<std::string> argv;       // the first is looked up in PATH unless it has a slash
  std::vector<std::string> variables;  // "NAME=value", over this process's own
  std::string folder;
  // Optional. Programs with the same lock file never overlap, even if whoever started one was
  // killed.
  std::string lock_file;
  std::string input;
  // What it leaves running when it exits lives on, as the `sendmail` behind `mail` must.
  bool may_detach = false;
  // If set, it takes the standard output, apart from the errors. Its own error ends the program.
  std::function<absl::Status(std::string_view)> take_data;
};

struct Exit {
  int code = 0;
  int signal = 0;  // that ended it, or 0
  // The error of the watch or of `take_data`, if the program was ended for it.
  absl::Status stopped;
  // With `take_data`: it exited, and left behind a process that could have printed more.
  bool left_writer = false;
};

// Runs the program in a process group of its own, and passes on its output and errors as they
// come. When this returns, nothing of that group is left, `may_detach` aside. An error means that
// the program was not started.
absl::StatusOr<Exit> RunProgram(const Program& program, const Watch& watch,
                                const std::function<void(std::string_view)>& output);

}  // namespace windlass
