// The warehouse table `windlass_exports`: which window each exported file is for.
//
// A claim is committed before its file is written. So a step knows its own files after any kill,
// and time that it runs over again is cut into the same windows as before, whatever the load's are.
#pragma once

#include <string>
#include <vector>

#include "loaders/loader.h"

namespace windlass::loaders::exports {

struct Claim {
  Window window;
  std::string name;
  bool old = false;  // an earlier attempt had it, and may have left a draft of the file
};

// The files that cover the attempt's window, in order. The first and the last may reach beyond it.
// Call it outside a transaction. It fails for a name that is another window's or a stranger's.
absl::StatusOr<std::vector<Claim>> ClaimFiles(Attempt& attempt);

// These three are as ActionCode describes them. A `reset` drops the claims whose files are gone.
absl::Status ResetClaims(const plan::Plan& plan, database::Connection& warehouse);
absl::Status ForgetClaims(const plan::Plan& plan, const std::string& step,
                          database::Connection& warehouse);
absl::Status RenameClaims(const plan::Plan& plan, const std::string& from, const std::string& to,
                          database::Connection& warehouse);

}  // namespace windlass::loaders::exports
