// Takes things off the front of a text, for small parsers.
#pragma once

#include <string_view>

namespace windlass {

inline bool IsDecimalDigit(char c) { return c >= '0' && c <= '9'; }

inline bool TakeChar(std::string_view& text, char c) {
  if (text.empty() || text[0] != c) return false;
  text.remove_prefix(1);
  return true;
}

inline std::string_view TakeDigits(std::string_view& text) {
  size_t count = 0;
  while (count < text.size() && IsDecimalDigit(text[count])) ++count;
  const std::string_view digits(text.data(), count);
  text.remove_prefix(count);
  return digits;
}

inline bool IsJsonNumber(std::string_view text) {
  TakeChar(text, '-');
  if (!TakeChar(text, '0') && TakeDigits(text).empty()) return false;
  if (TakeChar(text, '.') && TakeDigits(text).empty()) return false;
  if (TakeChar(text, 'e') || TakeChar(text, 'E')) {
    if (!TakeChar(text, '+')) TakeChar(text, '-');
    if (TakeDigits(text).empty()) return false;
  }
  return text.empty();
}

}  // namespace windlass
