// Plans and SQL files as editors save them.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace windlass::plan {

// The file's bytes. An error's message is the cause alone.
absl::StatusOr<std::string> ReadBytes(const std::string& path, size_t limit);

// Drops a byte-order mark and makes every line end "\n". Refuses what is not UTF-8 text, with the
// line as Detail::kPlace.
absl::StatusOr<std::string> CleanText(std::string bytes);

// `path`, absolute and normal; a relative one starts at `folder`, itself maybe relative or empty.
std::string AbsolutePath(const std::string& folder, std::string_view path);

}  // namespace windlass::plan
