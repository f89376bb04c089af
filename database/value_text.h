// Numbers, times and bytes as the text that databases exchange.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace windlass::database {

// A decimal number of any length: 0.<digits> × 10^point.
struct Decimal {
  bool negative = false;
  std::string digits;  // without leading and trailing zeros; empty for zero
  std::int64_t point = 0;

  // Reads a sign, digits with or without a point, and an exponent of up to five digits.
  static std::optional<Decimal> Parse(std::string_view text);
  // A finite `value`, rounded to `significant` digits; 0 is the fewest that tell it from others.
  static Decimal Of(double value, int significant = 0);

  std::int64_t fraction_digits() const { return size() > point ? size() - point : 0; }
  std::int64_t size() const { return static_cast<std::int64_t>(digits.size()); }
  std::string Text() const;  // without an exponent
  bool operator==(const Decimal&) const = default;
};

// Each takes all of `text`, or nothing. A float may be NaN or Infinity, but not overflow to it.
std::optional<std::int64_t> ParseInteger(std::string_view text);
std::optional<double> ParseFloat(std::string_view text);

void AppendInteger(std::string& text, std::int64_t value);
// The shortest text that reads back as `value`; also NaN, Infinity and -Infinity.
void AppendFloat(std::string& text, double value);

// A date, with or without a time of day.
struct Moment {
  int year = 1970;
  int month = 1;
  int day = 1;
  int hour = 0;
  int minute = 0;
  int second = 0;
  int micros = 0;
  bool finer = false;         // it had more than microseconds
  std::optional<int> offset;  // seconds east of UTC

  // Reads YYYY-MM-DD, then maybe `T` or a space, HH:MM[:SS[.fraction]], and `Z` or an offset.
  static std::optional<Moment> Parse(std::string_view text);

  bool Valid() const;  // in the years 1 to 9999
  bool midnight() const { return hour == 0 && minute == 0 && second == 0 && micros == 0; }
  void AppendDate(std::string& text) const;
  // With a fraction only where there is one.
  void AppendTimeOfDay(std::string& text) const;
};

void AppendHex(std::string& text, std::string_view bytes);
// False unless `hex` is pairs of hexadecimal digits.
bool AppendUnhexed(std::string& bytes, std::string_view hex);

// Nothing if `text` is not UTF-8.
std::optional<size_t> CountCharacters(std::string_view text);

}  // namespace windlass::database
