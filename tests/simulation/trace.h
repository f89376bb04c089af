// What a history tells: its trace, its counts, and a broken promise.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/time.h"

namespace windlass::simulation {

inline bool tracing = false;

// Its arguments are evaluated only in a traced history, so they must draw no dice.
#define WL_TRACE(...) \
  (tracing ? fmt::print(stderr, "{}\n", fmt::format(__VA_ARGS__)) : static_cast<void>(0))

// How often each thing has happened, over all histories. The names are string literals.
inline std::map<std::string_view, std::int64_t> counts;

// Prints what was broken and the command that repeats the history, and ends the program.
[[noreturn]] void Violation(std::string_view what);

// In seconds, since simulated clocks start near 1970: "[100, 130)".
inline std::string Show(Window window) {
  return fmt::format("[{}, {})", static_cast<double>(window.begin) / kSecond,
                     static_cast<double>(window.end) / kSecond);
}

}  // namespace windlass::simulation
