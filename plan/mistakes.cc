#include "plan/mistakes.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>

#include "base/secrets.h"

namespace windlass::plan {

size_t Mistakes::Distance(std::string_view a, std::string_view b) {
  constexpr size_t kCompared = 40;
  a = a.substr(0, kCompared);
  b = b.substr(0, kCompared);
  const auto same = [&](size_t i, size_t j) {
    return absl::ascii_tolower(a[i - 1]) == absl::ascii_tolower(b[j - 1]);
  };
  std::array<std::array<size_t, kCompared + 1>, kCompared + 1> edits;
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& least = edits[i][j];
      least = i + j;
      if (i == 0 || j == 0) continue;
      least = std::min(
          {edits[i - 1][j] + 1, edits[i][j - 1] + 1, edits[i - 1][j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) {
        least = std::min(least, edits[i - 2][j - 2] + 1);
      }
    }
  }
  return edits[a.size()][b.size()];
}

void Mistakes::Keep(int line, std::string_view text) {
  constexpr size_t kLongest = 2000;
  if (count_ >= kShown) {
    ++count_;
    return;
  }
  std::pair mistake(line, Shorten(text, kLongest));
  std::ranges::replace_if(mistake.second, absl::ascii_iscntrl, '?');
  // A step that runs for each project makes its mistake once for each.
  if (std::ranges::find(shown_, mistake) != shown_.end()) return;
  shown_.push_back(std::move(mistake));
  ++count_;
}

absl::Status Mistakes::ToStatus() const {
  if (count_ == 0) return absl::OkStatus();
  auto sorted = shown_;
  std::ranges::stable_sort(sorted, {}, &std::pair<int, std::string>::first);
  std::string message =
      fmt::format("the plan has {} mistake{}; nothing was done", count_, count_ == 1 ? "" : "s");
  for (const auto& [line, text] : sorted) {
    message +=
        line == 0 ? fmt::format("\n  {}", text) : fmt::format("\n  {}:{}: {}", file_, line, text);
  }
  if (count_ > kShown) message += fmt::format("\n  and {} more", count_ - kShown);
  return BadInput(message);
}

}  // namespace windlass::plan
