#include "sources/lines.h"

#include <algorithm>

#include "sources/format.h"
#include "sources/limits.h"

namespace windlass::sources {

absl::Status Lines::Fill() {
  text_.erase(0, start_);
  newline_ -= start_;
  return_ -= start_;
  sound_ = start_ = 0;
  if (text_.size() > kLongestRow) {
    return file_.ErrorAt(line_ + 1, fmt::format("the line is longer than {} MB", kLongestRow >> 20),
                         "see that the file has the format that the step names");
  }
  const size_t before = text_.size();
  WL_ASSIGN(const bool more, decoder_.Read(text_, line_ + 1));
  ended_ = !more;
  // Whole lines are checked together, and one by one only if that fails.
  const size_t last = std::string_view(text_).substr(before).rfind('\n');
  if (last != std::string_view::npos &&
      decoder_.Check(std::string_view(text_).substr(0, before + last), line_).ok()) {
    sound_ = before + last + 1;
  }
  return absl::OkStatus();
}

absl::StatusOr<Line> Lines::NextInFile() {
  size_t end = 0;
  while (true) {
    const std::string_view text = text_;
    newline_ = std::min(text.find('\n', std::max(start_, newline_)), text.size());
    if (return_ <= newline_) {
      return_ = std::min(text.find('\r', std::max(start_, return_)), text.size());
    }
    end = std::min(return_, newline_);
    if (end + 1 == newline_) ++end;  // CRLF, or a CR whose LF may be yet to come
    if (end < text.size() || ended_) break;
    WL_TRY(Fill());
  }
  const std::string_view line = std::string_view(text_).substr(start_, end + 1 - start_);
  start_ += line.size();
  ++line_;
  if (start_ <= sound_) return Line{line};
  absl::Status checked = decoder_.Check(line, line_);
  if (!checked.ok() && !CauseOfBadRow(checked)) return checked;
  return Line{line, checked.ok()};
}

absl::StatusOr<Line> Lines::NextAboveFooter() {
  while (held_.size() - last_empty_ <= footer_) {
    WL_ASSIGN(const Line line, NextInFile());
    if (line.text.empty()) return line;
    held_.push_back({std::string(line.text), line.utf8});
    last_empty_ =
        line.text.find_first_not_of("\r\n") == std::string_view::npos ? last_empty_ + 1 : 0;
    held_bytes_ += line.text.size() + sizeof(HeldLine);
    if (held_bytes_ > 2 * kLongestRow) {
      return file_.ErrorAt(line_, "the lines that could be the footer are too many or too long",
                           "correct the file or the step's `skip_footer`");
    }
  }
  current_ = std::move(held_.front());
  held_.pop_front();
  held_bytes_ -= current_.text.size() + sizeof(HeldLine);
  return Line{current_.text, current_.utf8};
}

std::string_view Lines::footer_end() const {
  if (held_.size() == last_empty_) return {};
  return held_[held_.size() - last_empty_ - 1].text;
}

}  // namespace windlass::sources
