// Runs a step's program, and keeps what it prints until the step's transaction loads it.
#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>

#include "loaders/loader.h"
#include "sources/file.h"

namespace windlass::loaders::programs {

inline const plan::Program& ProgramOf(const plan::Step& step) {
  return *std::get<std::shared_ptr<const plan::Program>>(step.action);
}

// In a nameless file in the state folder, which goes with this object or with the process.
class Output {
 public:
  // An error unless the program exits 0. With `state`, it also gets `--state FILE`, for a file that
  // holds this text. `shown` stands for the program in errors and in the journal.
  static absl::StatusOr<Output> Of(Attempt& attempt, const Sequence& shown,
                                   const std::optional<std::string>& state = std::nullopt);

  // The result may outlive this object.
  absl::StatusOr<std::unique_ptr<sources::File>> Open(const Watch& watch) const;

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

// For `check`, which runs nothing.
void CheckProgram(const Attempt& attempt, const Sequence& shown,
                  std::vector<std::string>& warnings);

}  // namespace windlass::loaders::programs
