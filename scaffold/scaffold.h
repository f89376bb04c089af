// Writes first plans, for `windlass init`.
#pragma once

#include <string>

#include "base/status.h"
#include "base/watch.h"

namespace windlass::scaffold {

struct ScaffoldOptions {
  std::string file;       // the plan to write
  std::string from;       // the URL of a source to copy; empty for a small example
  std::string warehouse;  // a URL; empty for the default
  bool mirror = false;    // `from` is mirrored, and not copied by window
};

// Writes a plan that runs as it is, and returns lines for people. It never overwrites a file,
// changes no database, and writes no password.
absl::StatusOr<std::string> Scaffold(const ScaffoldOptions& options, const Watch& watch);

}  // namespace windlass::scaffold
