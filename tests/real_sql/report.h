// What a history tells: its trace, its counts, and a broken promise.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <map>
#include <string>

namespace windlass::real_sql {

// All that has happened in this history. It is printed if the history fails.
inline std::string trace;

template <typename... Args>
void Trace(fmt::format_string<Args...> format, Args&&... args) {
  trace += fmt::format(format, std::forward<Args>(args)...);
  if (!trace.ends_with('\n')) trace += '\n';
}

// How often each thing has happened, over all histories.
inline std::map<std::string, std::int64_t> counts;

// Thrown to end a history.
struct Violation {
  std::string promise;  // the same for all failures of one kind
  std::string detail;
};

}  // namespace windlass::real_sql
