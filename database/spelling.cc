#include "database/spelling.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "base/status.h"
#include "database/value_text.h"

namespace windlass::database {
namespace {

// The double that is `text`, or the nearest one to a fraction that has no more digits than a double
// is ever printed with.
std::optional<double> DoubleFor(std::string_view text, const Decimal& number) {
  const std::optional<double> real = ParseFloat(text);
  if (!real) return std::nullopt;
  const bool near = number.fraction_digits() > 0 && std::isnormal(*real) &&
                    number.size() <= std::numeric_limits<double>::max_digits10;
  return near || Decimal::Of(*real) == number ? real : std::nullopt;
}

// Takes a word or a number off the front of `text`, or else one character.
std::string_view TakeTerm(std::string_view& text) {
  const auto wordy = [](char c) { return absl::ascii_isalnum(c) || c == '.' || (c & 0x80) != 0; };
  const auto digit = [text](size_t at) {
    return at < text.size() && (absl::ascii_isdigit(text[at]) || text[at] == '.');
  };
  size_t end = text[0] == '-' && digit(1) ? 1 : 0;
  const bool numeric = digit(end);
  for (; end < text.size(); ++end) {
    const bool exponent = numeric && (text[end] == '-' || text[end] == '+') &&
                          absl::ascii_tolower(text[end - 1]) == 'e';
    if (!wordy(text[end]) && !exponent) break;
  }
  const std::string_view term = text.substr(0, std::max<size_t>(end, 1));
  text.remove_prefix(term.size());
  return term;
}

std::vector<std::string> SortedTerms(std::string_view text) {
  std::vector<std::string> terms;
  while (!text.empty()) {
    const std::string_view term = TakeTerm(text);
    if (const std::optional<Decimal> number = Decimal::Parse(term)) {
      const std::optional<double> real = DoubleFor(term, *number);
      const Decimal plain = real ? Decimal::Of(*real) : *number;
      terms.push_back(fmt::format("{} {} {}", plain.negative, plain.digits, plain.point));
    } else if (term.size() > 1 || !(absl::ascii_ispunct(term[0]) || absl::ascii_isspace(term[0]))) {
      terms.push_back(absl::AsciiStrToLower(ToAbsl(term)));
    }
  }
  std::ranges::sort(terms);
  return terms;
}

}  // namespace

bool SaysAllOf(std::string_view kept, std::string_view sent) {
  return kept == sent || std::ranges::includes(SortedTerms(kept), SortedTerms(sent));
}

bool JsonFitsDoubles(std::string_view json) {
  while (!json.empty()) {
    if (json[0] == '"') {
      size_t end = 1;
      while (end < json.size() && json[end] != '"') end += json[end] == '\\' ? 2 : 1;
      json.remove_prefix(std::min(end + 1, json.size()));
      continue;
    }
    const std::string_view term = TakeTerm(json);
    std::uint64_t large = 0;
    if (ParseInteger(term) || absl::SimpleAtoi(ToAbsl(term), &large)) continue;
    const std::optional<Decimal> number = Decimal::Parse(term);
    if (number && !DoubleFor(term, *number)) return false;
  }
  return true;
}

}  // namespace windlass::database
