#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <mutex>
#include <nlohmann/json.hpp>

#include "base/hint.h"
#include "base/time.h"

namespace windlass::log {
namespace {

constexpr size_t kFileBytes = size_t{10} << 20;
constexpr size_t kOldFiles = 5;
constexpr std::array<const char*, 4> kLevelNames{"debug", "info", "warning", "error"};

struct Outputs {
  std::mutex mutex;
  Level level = Level::kOff;
  Format format = Format::kText;
  bool terminal = false;
  std::string progress;
  Time progress_drawn = 0;
  std::unique_ptr<spdlog::logger> file;
};

std::atomic<Level> lowest_level = Level::kOff;

Outputs& TheOutputs() {
  static Outputs outputs;
  return outputs;
}

// A database's or a command's words must not steer the terminal.
std::string Printable(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (static_cast<unsigned char>(c) < ' ' && c != '\n' && c != '\t') c = ' ';
  }
  return result;
}

// A log that cannot be written must not stop a load, and has nowhere to say so.
void ToStderr(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace

void Start(Level level, Format format) {
  Outputs& out = TheOutputs();
  const std::lock_guard lock(out.mutex);
  out.level = level;
  out.format = format;
  out.terminal = format == Format::kText && level <= Level::kInfo && isatty(STDERR_FILENO) == 1;
  lowest_level = level;
}

absl::Status AddFile(const std::string& path) {
  Outputs& out = TheOutputs();
  const std::lock_guard lock(out.mutex);
  try {
    out.file = std::make_unique<spdlog::logger>(
        "", std::make_shared<spdlog::sinks::rotating_file_sink_st>(path, kFileBytes, kOldFiles));
  } catch (const spdlog::spdlog_ex& error) {
    return Failed(fmt::format("cannot write the log: {}", error.what()));
  }
  out.file->set_pattern("%v");
  out.file->flush_on(spdlog::level::trace);
  lowest_level = std::min(out.level, Level::kInfo);
  return absl::OkStatus();
}

bool Enabled(Level level) { return level >= lowest_level.load(std::memory_order_relaxed); }

void Write(Level level, std::string_view message) {
  if (!Enabled(level)) return;
  const std::string said = CompleteHints(message);
  Outputs& out = TheOutputs();
  const std::lock_guard lock(out.mutex);
  const char* name = kLevelNames.at(static_cast<size_t>(level));
  const std::string time = FormatTime(WallTime());
  std::string plain;
  std::string line;
  if (out.format == Format::kJson) {
    line = nlohmann::ordered_json{{"time", time}, {"level", name}, {"message", said}}.dump(
        -1, ' ', false, nlohmann::json::error_handler_t::replace);
  } else {
    plain = (level == Level::kInfo ? "" : fmt::format("{}: ", name)) + Printable(said);
    line = fmt::format("{}Z {}", time.substr(0, sizeof("2005-05-25T10:00:00") - 1), plain);
  }
  if (out.file) out.file->info(line);
  if (level < out.level) return;
  if (out.terminal) {
    ToStderr(fmt::format("\r\x1b[K{}\n{}", plain, out.progress));
  } else {
    // An error's labelled lines align under a headline without a time.
    ToStderr((level == Level::kError && out.format == Format::kText ? plain : line) + '\n');
  }
}

bool ShowsProgress() {
  Outputs& out = TheOutputs();
  const std::lock_guard lock(out.mutex);
  return out.terminal;
}

void Progress(std::string_view text) {
  Outputs& out = TheOutputs();
  const std::lock_guard lock(out.mutex);
  if (!out.terminal) return;
  winsize size{};
  const bool sized = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1;
  out.progress = Printable(text.substr(0, sized ? size.ws_col - 1 : 79));
  const Time now = SteadyTime();
  if (!text.empty() && now - out.progress_drawn < 20 * kMillisecond) return;
  out.progress_drawn = now;
  ToStderr("\r\x1b[K" + out.progress);
}

}  // namespace windlass::log
