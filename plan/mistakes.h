// Collects a plan's mistakes, so that one message shows them all.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"

namespace windlass::plan {

class Mistakes {
 public:
  explicit Mistakes(std::string file) : file_(std::move(file)) {}

  // `line` is in the plan; 0 stands for the command line.
  template <typename... Args>
  void Add(int line, fmt::format_string<Args...> format, const Args&... args) {
    Keep(line, fmt::vformat(format, fmt::make_format_args(args...)));
  }

  // "; did you mean `x`?" for the name nearest to `typed`, or nothing if none is near.
  template <typename Names>
  std::string Suggest(std::string_view typed, Names&& names) const {
    if (count_ >= kShown) return "";
    std::string_view best;
    size_t least = typed.size() / 3 + 2;
    for (const std::string_view name : names) {
      if (const size_t distance = Distance(typed, name); distance < least) {
        best = name;
        least = distance;
      }
    }
    return best.empty() ? "" : fmt::format("; did you mean `{}`?", best);
  }

  // Edits between two names, letter case aside; a swap of neighbours is one.
  static size_t Distance(std::string_view a, std::string_view b);

  size_t count() const { return count_; }

  // OK, or a BadInput that lists the mistakes by line.
  absl::Status ToStatus() const;

 private:
  static constexpr size_t kShown = 100;

  void Keep(int line, std::string_view text);

  std::string file_;
  std::vector<std::pair<int, std::string>> shown_;
  size_t count_ = 0;
};

}  // namespace windlass::plan
