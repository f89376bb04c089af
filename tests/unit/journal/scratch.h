// What tests of a journal on disk share.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "base/status.h"
#include "journal/files.h"

namespace windlass::journal {

// A folder that is removed with the object.
class Scratch {
 public:
  Scratch() { WL_CHECK(mkdtemp(path_.data()) != nullptr); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { EXPECT_EQ(RemoveFolder(path_), absl::OkStatus()); }

  const std::string& path() const { return path_; }

 private:
  std::string path_ = testing::TempDir() + "windlass-journal-XXXXXX";
};

inline void Must(const absl::Status& status) {
  if (!status.ok()) CheckFailed(status.ToString().c_str(), __FILE__, __LINE__);
}
template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

}  // namespace windlass::journal
