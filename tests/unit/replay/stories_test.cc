// With WINDLASS_REWRITE=1, the stories' expected output is rewritten, for review.
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "tests/unit/replay/story.h"

namespace windlass::replay {
namespace {

TEST(Stories, PlayAsWritten) {
  int played = 0;
  for (const auto& entry : std::filesystem::directory_iterator("tests/unit/replay/stories")) {
    SCOPED_TRACE(entry.path().string());
    Story story;
    std::string written;
    std::string actual;
    std::string printed;
    bool expecting = false;
    std::ifstream file(entry.path());
    for (std::string line; std::getline(file, line);) {
      written += line + '\n';
      expecting = expecting && !line.empty();
      if (expecting) continue;
      actual += line + '\n';
      if (line == "----") {
        actual += std::exchange(printed, "");
        expecting = true;
      } else if (!line.empty() && !line.starts_with('#')) {
        printed += story.Play(line);
      }
    }
    EXPECT_EQ(printed, "") << "the story ends without `----`";
    if (std::getenv("WINDLASS_REWRITE") != nullptr) {
      std::ofstream(entry.path()) << actual;
    } else {
      EXPECT_EQ(actual, written);
    }
    ++played;
  }
  EXPECT_GT(played, 0);
}

}  // namespace
}  // namespace windlass::replay
