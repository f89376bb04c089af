// Numbers, times and bytes as the text that databases exchange.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/moment.h"

namespace windlass::database {

using windlass::Moment;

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

void AppendHex(std::string& text, std::string_view bytes);
// False unless `hex` is pairs of hexadecimal digits.
bool AppendUnhexed(std::string& bytes, std::string_view hex);

// Up to 8 bytes as a number, highest byte first.
std::uint64_t NumberOfBytes(std::string_view bytes);

// Nothing if `text` is not UTF-8.
std::optional<size_t> CountCharacters(std::string_view text);

}  // namespace windlass::database
