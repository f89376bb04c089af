// Small plans for the reader's tests.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "plan/reader.h"

namespace windlass::plan {

// Two lines, so the body begins at line 3.
inline constexpr const char* kHead = "name = \"p\"\nstart = 2005-05-01\n";

inline Plan Good(const std::string& body, const ReadOptions& options = {}) {
  absl::StatusOr<Plan> plan = Parse(kHead + body, "/plans/windlass.toml", options);
  if (!plan.ok()) throw std::runtime_error(MessageOf(plan.status()));
  return *std::move(plan);
}

// The message that refuses the plan.
inline std::string Refusal(const std::string& body, const ReadOptions& options = {}) {
  const absl::Status status = Parse(kHead + body, "windlass.toml", options).status();
  EXPECT_EQ(ExitCode(status), 2) << body.substr(0, 500);
  return MessageOf(status);
}

// A SQL step of three lines, and `more`.
inline std::string SqlStep(const std::string& phase, const std::string& name,
                           const std::string& more = "") {
  return fmt::format("[[{}]]\nname = '{}'\nsql = 'SELECT 1'\n{}\n", phase, name, more);
}

}  // namespace windlass::plan
