#include "base/status.h"

#include <absl/strings/cord.h>
#include <absl/strings/str_replace.h>

#include <cstdio>
#include <cstdlib>

namespace windlass {
namespace {

std::string PayloadKey(Detail detail) {
  return fmt::format("windlass/{}", static_cast<int>(detail));
}

void AppendPart(std::string& text, std::string_view label, const std::string& part) {
  if (part.empty()) return;
  text += fmt::format("\n{:>6} {}", label, absl::StrReplaceAll(part, {{"\n", "\n       "}}));
}

}  // namespace

absl::Status Failed(std::string_view message) { return absl::UnknownError(ToAbsl(message)); }

absl::Status BadInput(std::string_view message) {
  return absl::InvalidArgumentError(ToAbsl(message));
}

absl::Status NeedsOperator(std::string_view message) {
  return absl::FailedPreconditionError(ToAbsl(message));
}

absl::Status Busy(std::string_view message) { return absl::AlreadyExistsError(ToAbsl(message)); }

int ExitCode(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kOk:
      return 0;
    case absl::StatusCode::kInvalidArgument:
      return 2;
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kDataLoss:
      return 3;
    case absl::StatusCode::kAlreadyExists:
      return 4;
    default:
      return 1;
  }
}

std::string MessageOf(const absl::Status& status) { return std::string{status.message()}; }

absl::Status Reworded(const absl::Status& status, std::string_view message) {
  absl::Status result(status.code(), ToAbsl(message));
  status.ForEachPayload(
      [&](absl::string_view key, const absl::Cord& value) { result.SetPayload(key, value); });
  return result;
}

absl::Status With(absl::Status status, Detail detail, std::string_view text) {
  status.SetPayload(PayloadKey(detail), absl::Cord(ToAbsl(text)));
  return status;
}

std::string DetailOf(const absl::Status& status, Detail detail) {
  const auto payload = status.GetPayload(PayloadKey(detail));
  return payload ? std::string{*payload} : std::string();
}

std::string Diagnostic::Text() const {
  std::string text = headline;
  AppendPart(text, "-->", place);
  AppendPart(text, "sql:", sql);
  AppendPart(text, "cause:", cause);
  AppendPart(text, "safe:", safe);
  AppendPart(text, "next:", next);
  return text;
}

void CheckFailed(const char* condition, const char* file, int line) {
  fmt::print(stderr, "windlass has a bug: `{}` does not hold at {}:{}\n", condition, file, line);
  std::abort();
}

}  // namespace windlass
