#include "base/hint.h"

#include <gtest/gtest.h>

#include <array>
#include <cstdio>
#include <random>

namespace windlass {
namespace {

std::string ShellOutput(const std::string& script) {
  FILE* const shell = popen(script.c_str(), "r");
  std::string output;
  std::array<char, 4096> buffer{};
  while (const size_t count = std::fread(buffer.data(), 1, buffer.size(), shell)) {
    output.append(buffer.data(), count);
  }
  EXPECT_EQ(pclose(shell), 0);
  return output;
}

TEST(ShellWord, ComesOutOfAShellAsItWentIn) {
  constexpr std::string_view kCharacters = "qz ;'\"`$\\*?~!#&|<>(){}[]=\t\n";
  std::mt19937 random(1);
  std::string script = "printf '%s/'";
  std::string expected;
  for (int round = 0; round < 300; ++round) {
    std::string word(random() % 6, ' ');
    for (char& c : word) c = kCharacters[random() % kCharacters.size()];
    ASSERT_EQ(ShellWord(word).find('`'), std::string::npos);
    script += " " + ShellWord(word);
    expected += word + "/";
  }
  EXPECT_EQ(ShellOutput(script), expected);
}

TEST(Hint, NamesThePlanOnce) {
  SetHintOptions({"--plan", "/my plans/a.toml"});
  const std::string hint = Hint({"requeue", "fact/daily orders"});
  EXPECT_EQ(hint, "windlass requeue 'fact/daily orders' --plan '/my plans/a.toml'");
  const std::string rest = "`" + hint + "`, `windlass restate --help` and `x`";
  const std::string complete = "`windlass reconcile --yes --plan '/my plans/a.toml'`, " + rest;
  EXPECT_EQ(CompleteHints("`windlass reconcile --yes`, " + rest), complete);
  EXPECT_EQ(CompleteHints(complete), complete);
  SetHintOptions({});
  EXPECT_EQ(Hint({"run"}), "windlass run");
}

}  // namespace
}  // namespace windlass
