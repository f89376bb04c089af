#include "sources/json/items.h"

#include <algorithm>

#include "sources/limits.h"

namespace windlass::sources {
namespace {

constexpr std::string_view kJsonSpaces = " \t\r\n";

// Finds where one value ends, by its quotes and brackets alone.
class ValueEnd {
 public:
  // `top`: the value is a row in no array, so a line that begins like the next row ends it.
  explicit ValueEnd(bool top) : top_(top) {}

  // `text` begins with the value, and grows from call to call. True once size() is the value's.
  bool Find(std::string_view text) {
    for (; size_ < text.size(); ++size_) {
      const char c = text[size_];
      if (in_string_) {
        if (c == '\n') return true;
        in_string_ = escaped_ || c != '"';
        escaped_ = !escaped_ && c == '\\';
        if (in_string_ || depth_ > 0) continue;
        ++size_;
        return true;
      }
      if (c == '"') {
        in_string_ = true;
      } else if (c == '{' || c == '[') {
        if (top_ && size_ > 0 && c == '{' && text[size_ - 1] == '\n' && !AwaitsValue(text)) {
          --size_;
          return true;
        }
        ++depth_;
      } else if (c == '}' || c == ']') {
        if (depth_ > 0) ++size_;
        if (--depth_ <= 0) return true;
        --size_;
      } else if (depth_ == 0 && (c == ',' || c == ':' || c <= ' ') && size_ > 0) {
        return true;
      }
    }
    return false;
  }

  size_t size() const { return size_; }

 private:
  bool AwaitsValue(std::string_view text) const {
    const char last = text[text.find_last_not_of(kJsonSpaces, size_ - 1)];
    return last == '[' || last == ',' || last == ':';
  }

  const bool top_;
  size_t size_ = 0;
  int depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

}  // namespace

std::string JsonItems::place() const {
  if (by_lines_ || items_ == 0) return fmt::format("line {}", item_line_);
  return fmt::format("line {} (row {})", item_line_, items_);
}

// Keeps what has not been taken, and adds to it.
absl::StatusOr<bool> JsonItems::Fill() {
  text_.erase(0, start_);
  start_ = 0;
  if (text_.size() > kLongestRow) {
    return file_.ErrorAt(
        line_, fmt::format("the value that begins here is longer than {} MB", kLongestRow >> 20),
        "if the rows are an array inside an object, name it, as in `rows = \"data.items\"`");
  }
  return decoder_.Read(text_, line_);
}

// The next character that is no white space, which stays untaken.
absl::StatusOr<int> JsonItems::Peek() {
  while (true) {
    for (; start_ < text_.size(); ++start_) {
      const char c = text_[start_];
      if (c == '\n') {
        ++line_;
      } else if (c != ' ' && c != '\t' && c != '\r') {
        return static_cast<unsigned char>(c);
      }
    }
    WL_ASSIGN(const bool more, Fill());
    if (!more) return kEnd;
  }
}

absl::Status JsonItems::Unexpected(int found, std::string_view wanted) const {
  if (found == kEnd) {
    return file_.ErrorAt(line_, fmt::format("the file is cut short, and lacks {}", wanted),
                         "get the file anew");
  }
  const std::string_view rest = std::string_view(text_).substr(start_);
  if (rest.substr(0, 4).find('\0') != std::string_view::npos) return decoder_.Check(rest, line_);
  const std::string shown = found > ' ' && found < 0x7F
                                ? fmt::format("`{}`", static_cast<char>(found))
                                : fmt::format("the byte {:#04x}", found);
  return file_.ErrorAt(
      line_, fmt::format("the file is not valid JSON: it has {} in place of {}", shown, wanted),
      "correct the file, or see that it has the format that the step names");
}

absl::Status JsonItems::NoRows() const {
  return file_.ErrorAt(line_, fmt::format("the file has no array at `{}`", path_),
                       "correct the file, or the step's `rows`");
}

absl::StatusOr<size_t> JsonItems::MeasureValue(bool top) {
  ValueEnd end(top);
  while (!end.Find(std::string_view(text_).substr(start_))) {
    WL_ASSIGN(const bool more, Fill());
    if (!more) return Unexpected(kEnd, "the end of the value that begins here");
  }
  return end.size();
}

absl::StatusOr<std::string_view> JsonItems::TakeValue(bool top) {
  WL_ASSIGN(const int first, Peek());
  if (first == kEnd || first == ',' || first == ']' || first == '}') {
    return Unexpected(first, "a value");
  }
  WL_ASSIGN(const size_t size, MeasureValue(top));
  // What follows a row tells whether it has its line to itself.
  if (top && text_.size() < start_ + size + 2) WL_TRY(Fill().status());
  const std::string_view value = std::string_view(text_).substr(start_, size);
  start_ += size;
  line_ += std::ranges::count(value, '\n');
  return value;
}

absl::StatusOr<std::string_view> JsonItems::TakeTopRow() {
  size_t size = 0;
  for (bool more = by_lines_; more;) {
    size = std::min(text_.find('\n', start_ + size), text_.size()) - start_;
    if (start_ + size < text_.size()) break;
    WL_ASSIGN(more, Fill());
  }
  std::string_view row = std::string_view(text_).substr(start_, size);
  if (row.ends_with('\r')) row.remove_suffix(1);
  if (by_lines_ && row != "{") {
    start_ += size;
    ends_line_ = start_ < text_.size();
    return row;
  }
  WL_ASSIGN(row, TakeValue(/*top=*/true));
  const std::string_view rest = std::string_view(text_).substr(start_);
  ends_line_ = line_ == item_line_ && (rest.starts_with('\n') || rest.starts_with("\r\n"));
  by_lines_ = ends_line_;
  return row;
}

// Returns a string's characters, which hold until the next call.
absl::StatusOr<std::string_view> JsonItems::TakeScalar() {
  WL_ASSIGN(const std::string_view value, TakeValue());
  const auto fields = scalars_.Parse(fmt::format("{{\"\":{}}}", value));
  if (fields.ok()) return fields->front().text;
  return file_.ErrorAt(line_, "the file " + MessageOf(fields.status()), "correct the file");
}

absl::StatusOr<std::string> JsonItems::TakeKey() {
  WL_ASSIGN(const int first, Peek());
  if (first != '"') return Unexpected(first, "a name in quotes");
  WL_ASSIGN(const std::string_view key, TakeScalar());
  WL_ASSIGN(const int colon, Peek());
  if (colon != ':') return Unexpected(colon, "a colon");
  ++start_;
  return std::string(key);
}

// Takes the comma before the next member of an array or an object, or else its end.
absl::StatusOr<bool> JsonItems::NextMember(char close, bool& first) {
  WL_ASSIGN(const int next, Peek());
  if (next != close && std::exchange(first, false)) return true;
  if (next != close && next != ',') return Unexpected(next, fmt::format("a comma or `{}`", close));
  ++start_;
  return next == ',';
}

absl::Status JsonItems::Skip(int depth) {
  WL_ASSIGN(const int open, Peek());
  if (open != '[' && open != '{') return TakeScalar().status();
  if (depth > kDeepestJson) {
    return file_.ErrorAt(line_, fmt::format("the file is nested more than {} deep", kDeepestJson),
                         "correct the file");
  }
  ++start_;
  for (bool first = true;;) {
    WL_ASSIGN(const bool more, NextMember(open == '[' ? ']' : '}', first));
    if (!more) return absl::OkStatus();
    if (open == '{') WL_TRY(TakeKey().status());
    WL_TRY(Skip(depth + 1));
  }
}

absl::Status JsonItems::Enter(std::string_view rest) {
  WL_ASSIGN(const int open, Peek());
  if (open != (rest.empty() ? '[' : '{')) {
    const bool top = open_.empty() && (path_.empty() || open != '[');
    if (open == kEnd || top) return Unexpected(open, rest.empty() ? "an array" : "an object");
    return NoRows();
  }
  ++start_;
  open_.push_back({rest});
  found_ = found_ || rest.empty();
  return absl::OkStatus();
}

// Enters an object's next member if it is on the way to `rest`, and else skips it.
absl::Status JsonItems::Follow(std::string_view rest) {
  WL_ASSIGN(const std::string key, TakeKey());
  if (rest == key) return Enter("");
  if (rest.starts_with(key + ".") && rest.size() > key.size() + 1) {
    return Enter(rest.substr(key.size() + 1));
  }
  return Skip(static_cast<int>(open_.size()) + 1);
}

absl::StatusOr<std::string_view> JsonItems::Next() {
  while (true) {
    if (open_.empty()) {
      WL_ASSIGN(const int first, Peek());
      if (first == kEnd) return std::string_view();
      if (!std::exchange(begun_, true) && path_.empty() && first != '[') {
        if (first != '{') return Unexpected(first, "an object or an array");
        top_rows_ = true;
      }
      if (top_rows_) break;
      found_ = false;
      WL_TRY(Enter(path_));
    }
    const std::string_view rest = open_.back().rest;
    WL_ASSIGN(const bool more, NextMember(rest.empty() ? ']' : '}', open_.back().first));
    if (more && rest.empty()) break;
    if (more) {
      WL_TRY(Follow(rest));
      continue;
    }
    open_.pop_back();
    if (open_.empty() && !found_) return NoRows();
  }
  WL_TRY(Peek().status());
  item_line_ = line_;
  ++items_;
  return top_rows_ ? TakeTopRow() : TakeValue();
}

}  // namespace windlass::sources
