#include "database/value_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace windlass::database {
namespace {

bool IsDecimalDigit(char c) { return c >= '0' && c <= '9'; }

bool TakeChar(std::string_view& text, char c) {
  if (text.empty() || text[0] != c) return false;
  text.remove_prefix(1);
  return true;
}

std::string_view TakeDigits(std::string_view& text) {
  size_t count = 0;
  while (count < text.size() && IsDecimalDigit(text[count])) ++count;
  const std::string_view digits(text.data(), count);
  text.remove_prefix(count);
  return digits;
}

bool TakeFixed(std::string_view& text, size_t width, int& value) {
  if (text.size() < width) return false;
  value = 0;
  for (size_t i = 0; i < width; ++i) {
    if (!IsDecimalDigit(text[i])) return false;
    value = value * 10 + (text[i] - '0');
  }
  text.remove_prefix(width);
  return true;
}

void PutFixed(char* place, int width, int value) {
  for (int i = width - 1; i >= 0; --i, value /= 10) place[i] = static_cast<char>('0' + value % 10);
}

// from_chars takes no plus sign.
template <typename Number>
std::optional<Number> ParseWhole(std::string_view text) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  Number value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<int> ParseOffset(std::string_view text) {
  TakeChar(text, ' ');
  if (text == "Z" || text == "z" || text == "UTC" || text == "GMT") return 0;
  const bool west = TakeChar(text, '-');
  if (!west && !TakeChar(text, '+')) return std::nullopt;
  std::array<int, 3> parts = {};
  for (int& part : parts) {
    if (!TakeFixed(text, 2, part) || part > 59) return std::nullopt;
    if (text.empty()) break;
    TakeChar(text, ':');
  }
  if (!text.empty() || parts[0] > 23) return std::nullopt;
  return (west ? -1 : 1) * (parts[0] * 3600 + parts[1] * 60 + parts[2]);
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

std::optional<Moment> Moment::Parse(std::string_view text) {
  Moment moment;
  if (!(TakeFixed(text, 4, moment.year) && TakeChar(text, '-') &&
        TakeFixed(text, 2, moment.month) && TakeChar(text, '-') &&
        TakeFixed(text, 2, moment.day))) {
    return std::nullopt;
  }
  if (TakeChar(text, ' ') || TakeChar(text, 'T')) {
    if (!(TakeFixed(text, 2, moment.hour) && TakeChar(text, ':') &&
          TakeFixed(text, 2, moment.minute))) {
      return std::nullopt;
    }
    if (TakeChar(text, ':')) {
      if (!TakeFixed(text, 2, moment.second)) return std::nullopt;
      if (TakeChar(text, '.')) {
        const std::string_view digits = TakeDigits(text);
        if (digits.empty()) return std::nullopt;
        for (size_t i = 0; i < 6; ++i) {
          moment.micros = moment.micros * 10 + (i < digits.size() ? digits[i] - '0' : 0);
        }
        moment.finer = digits.find_first_not_of('0', 6) != std::string_view::npos;
      }
    }
    if (!text.empty()) moment.offset = ParseOffset(text);
  }
  if ((!text.empty() && !moment.offset) || !moment.Valid()) return std::nullopt;
  return moment;
}

bool Moment::Valid() const {
  static constexpr std::array<int, 12> kDays = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  if (year < 1 || year > 9999 || month < 1 || month > 12 || day < 1) return false;
  const bool leap = month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
  return day <= kDays[month - 1] + (leap ? 1 : 0) && hour < 24 && minute < 60 && second < 60;
}

void Moment::AppendDate(std::string& text) const {
  char date[] = "0000-00-00";
  PutFixed(date, 4, year);
  PutFixed(date + 5, 2, month);
  PutFixed(date + 8, 2, day);
  text.append(date, 10);
}

void Moment::AppendTimeOfDay(std::string& text) const {
  char time[] = "00:00:00.000000";
  PutFixed(time, 2, hour);
  PutFixed(time + 3, 2, minute);
  PutFixed(time + 6, 2, second);
  size_t size = 8;
  if (micros != 0) {
    PutFixed(time + 9, 6, micros);
    for (size = 15; time[size - 1] == '0';) --size;
  }
  text.append(time, size);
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
