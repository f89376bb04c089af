// The process's log: stderr, and a rotating file in the state folder. Thread-safe.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "base/status.h"

namespace windlass::log {

enum class Level { kDebug, kInfo, kWarning, kError, kOff };
enum class Format { kText, kJson };

// Until this is called, nothing is logged. `level` is for stderr.
void Start(Level level, Format format);
// Also writes to `path`, at kInfo or in more detail if stderr has more, rotating the file.
absl::Status AddFile(const std::string& path);

bool Enabled(Level level);
// Text from outside must have been through Redact.
void Write(Level level, std::string_view message);

// Redraws the one progress line, if stderr is a terminal; an empty text removes it.
void Progress(std::string_view text);
bool ShowsProgress();

template <typename... Args>
void Debug(fmt::format_string<Args...> format, Args&&... args) {
  if (Enabled(Level::kDebug))
    Write(Level::kDebug, fmt::format(format, std::forward<Args>(args)...));
}
template <typename... Args>
void Info(fmt::format_string<Args...> format, Args&&... args) {
  if (Enabled(Level::kInfo)) Write(Level::kInfo, fmt::format(format, std::forward<Args>(args)...));
}
template <typename... Args>
void Warning(fmt::format_string<Args...> format, Args&&... args) {
  if (Enabled(Level::kWarning)) {
    Write(Level::kWarning, fmt::format(format, std::forward<Args>(args)...));
  }
}
inline void Error(const absl::Status& status) { Write(Level::kError, ToStd(status.message())); }

}  // namespace windlass::log
