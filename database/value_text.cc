#include "database/value_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/take.h"

namespace windlass::database {
namespace {

// from_chars takes no plus sign.
template <typename Number>
std::optional<Number> ParseWhole(std::string_view text) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  Number value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

int HexDigitValue(char c) {
  if (IsDecimalDigit(c)) return c - '0';
  const int lower = c | 0x20;
  return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

}  // namespace

std::optional<Decimal> Decimal::Parse(std::string_view text) {
  Decimal number;
  number.negative = TakeChar(text, '-');
  if (!number.negative) TakeChar(text, '+');
  const std::string_view whole = TakeDigits(text);
  const std::string_view fraction = TakeChar(text, '.') ? TakeDigits(text) : std::string_view();
  if (whole.empty() && fraction.empty()) return std::nullopt;
  if (!text.empty()) {
    if (!TakeChar(text, 'e') && !TakeChar(text, 'E')) return std::nullopt;
    const std::optional<std::int64_t> exponent = ParseInteger(text);
    if (!exponent || *exponent > 99999 || *exponent < -99999) return std::nullopt;
    number.point = *exponent;
  }
  number.digits.append(whole).append(fraction);
  const size_t first = number.digits.find_first_not_of('0');
  if (first == std::string::npos) return Decimal();
  number.digits.resize(number.digits.find_last_not_of('0') + 1);
  if (first > 0) number.digits.erase(0, first);
  number.point += static_cast<std::int64_t>(whole.size()) - static_cast<std::int64_t>(first);
  return number;
}

Decimal Decimal::Of(double value, int significant) {
  std::array<char, 800> buffer;  // the longest double has 767 digits
  char* const last = buffer.data() + buffer.size();
  const auto form = std::chars_format::scientific;
  const auto result = significant == 0 ? std::to_chars(buffer.data(), last, value, form)
                                       : std::to_chars(buffer.data(), last, value, form,
                                                       std::min(significant, 780) - 1);
  return *Parse({buffer.data(), result.ptr});
}

std::string Decimal::Text() const {
  if (digits.empty()) return "0";
  std::string text = negative ? "-" : "";
  if (point <= 0) return text.append("0.").append(-point, '0').append(digits);
  if (point >= size()) return text.append(digits).append(point - size(), '0');
  return text.append(digits, 0, point).append(".").append(digits, point);
}

std::optional<std::int64_t> ParseInteger(std::string_view text) {
  return ParseWhole<std::int64_t>(text);
}

std::optional<double> ParseFloat(std::string_view text) {
  if (text.ends_with(')')) return std::nullopt;  // from_chars takes "nan(anything)"
  return ParseWhole<double>(text);
}

void AppendInteger(std::string& text, std::int64_t value) {
  std::array<char, 24> buffer;
  const char* end = std::to_chars(buffer.begin(), buffer.end(), value).ptr;
  text.append(buffer.data(), end - buffer.data());
}

void AppendFloat(std::string& text, double value) {
  if (!std::isfinite(value)) {
    text += std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
    return;
  }
  std::array<char, 32> buffer;
  const char* end = std::to_chars(buffer.begin(), buffer.end(), value).ptr;
  text.append(buffer.data(), end - buffer.data());
}

void AppendHex(std::string& text, std::string_view bytes) {
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    text += "0123456789abcdef"[byte >> 4];
    text += "0123456789abcdef"[byte & 15];
  }
}

bool AppendUnhexed(std::string& bytes, std::string_view hex) {
  if (hex.size() % 2 != 0) return false;
  for (size_t i = 0; i < hex.size(); i += 2) {
    const int high = HexDigitValue(hex[i]);
    const int low = HexDigitValue(hex[i + 1]);
    if (high < 0 || low < 0) return false;
    bytes += static_cast<char>(high * 16 + low);
  }
  return true;
}

std::uint64_t NumberOfBytes(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<unsigned char>(byte);
  return number;
}

std::optional<size_t> CountCharacters(std::string_view text) {
  unsigned char all = 0;
  for (const char c : text) all |= static_cast<unsigned char>(c);
  if (all < 0x80) return text.size();

  static constexpr std::array<unsigned, 4> kLowest = {0, 0x80, 0x800, 0x10000};
  size_t count = 0;
  for (size_t i = 0; i < text.size(); ++count) {
    const auto lead = static_cast<unsigned char>(text[i++]);
    if (lead < 0x80) continue;
    const size_t more = lead >= 0xF0 ? 3 : lead >= 0xE0 ? 2 : 1;
    if (lead < 0xC0 || lead > 0xF4 || text.size() - i < more) return std::nullopt;
    unsigned code = lead & (0x3FU >> more);
    for (size_t k = 0; k < more; ++k) {
      const auto next = static_cast<unsigned char>(text[i++]);
      if ((next & 0xC0) != 0x80) return std::nullopt;
      code = code << 6 | (next & 0x3FU);
    }
    if (code < kLowest[more] || code > 0x10FFFF || code >> 11 == 0x1B) return std::nullopt;
  }
  return count;
}

}  // namespace windlass::database
