// Errors. What can go wrong outside is an absl::Status; our own mistakes fail WL_CHECK.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

namespace windlass {

// Each makes an error that ends a command with the exit code named.
absl::Status Failed(std::string_view message);         // 1: running again is safe
absl::Status BadInput(std::string_view message);       // 2: bad plan or arguments
absl::Status NeedsOperator(std::string_view message);  // 3: an operator must decide
absl::Status Busy(std::string_view message);           // 4: another windlass is at work

// Any error that the functions above did not make is 1.
int ExitCode(const absl::Status& status);

std::string MessageOf(const absl::Status& status);

// `status` with its code and details, and another message.
absl::Status Reworded(const absl::Status& status, std::string_view message);

// What an error knows beyond its message.
enum class Detail {
  kCode,      // as `[retry] errors` names it: "42703", "SQLITE_BUSY", "exit:3", "timeout"
  kPlace,     // "file:line" or "file:line:column"
  kSql,       // the statement that failed
  kSequence,  // its number in the step, from 1
  kOffset,    // where in the statement, in bytes from 0
  kNext,      // what to do about it
};
absl::Status With(absl::Status status, Detail detail, std::string_view text);
// Empty when the error lacks that detail.
std::string DetailOf(const absl::Status& status, Detail detail);

// A message for people. Empty parts are left out; `safe` holds only what is known.
struct Diagnostic {
  std::string headline;
  std::string place;
  std::string sql;
  std::string cause;
  std::string safe;
  std::string next;

  // The headline, then one labelled part a line. Whoever prints it puts "error: " before it.
  std::string Text() const;
};

// Debian's absl::string_view is a type of its own.
inline absl::string_view ToAbsl(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view ToStd(absl::string_view text) { return {text.data(), text.size()}; }

[[noreturn]] void CheckFailed(const char* condition, const char* file, int line);

}  // namespace windlass

// Stays on in optimised builds.
#define WL_CHECK(condition) \
  ((condition) ? static_cast<void>(0) : ::windlass::CheckFailed(#condition, __FILE__, __LINE__))

#define WL_JOIN_INNER(a, b) a##b
#define WL_JOIN(a, b) WL_JOIN_INNER(a, b)

// Returns the status if it is an error.
#define WL_TRY(...)                                                                                \
  do {                                                                                             \
    if (absl::Status WL_JOIN(status_, __LINE__) = (__VA_ARGS__); !WL_JOIN(status_, __LINE__).ok()) \
      return WL_JOIN(status_, __LINE__);                                                           \
  } while (false)

// WL_ASSIGN(auto x, F()) takes the value of a StatusOr, or returns its error.
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define WL_ASSIGN(target, ...)                                                      \
  auto WL_JOIN(result_, __LINE__) = (__VA_ARGS__);                                  \
  if (!WL_JOIN(result_, __LINE__).ok()) return WL_JOIN(result_, __LINE__).status(); \
  target = *std::move(WL_JOIN(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
