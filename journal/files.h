// Changes to folders. Those that make or move something survive a power cut once they return.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace windlass::journal {

// The store of a state folder, and the one that SetAside builds to replace it.
inline std::string JournalPath(const std::string& folder) { return folder + "/journal"; }
inline std::string SalvagePath(const std::string& folder) { return folder + "/journal.new"; }

// "cannot <verb> <path>: <the system's words>"
absl::Status FileError(std::string_view verb, std::string_view path, int error);

bool Exists(const std::string& path);
// Whether `path` is missing, or a folder with nothing in it.
absl::StatusOr<bool> IsVacant(const std::string& path);

// With its parents; one that exists is left as it is.
absl::Status MakeFolder(const std::string& path);
// Within one folder.
absl::Status Move(const std::string& from, const std::string& to);
// With all that is in it; a missing one is fine.
absl::Status RemoveFolder(const std::string& path);
// Copies the files of `from` that can be read into the new folder `to`.
absl::Status CopyReadableFiles(const std::string& from, const std::string& to);

}  // namespace windlass::journal
