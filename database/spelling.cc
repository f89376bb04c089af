#include "database/spelling.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>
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

// Takes a string, with its quotes, off the front of `json`.
std::string_view TakeJsonString(std::string_view& json) {
  size_t end = 1;
  while (end < json.size() && json[end] != '"') end += json[end] == '\\' ? 2 : 1;
  const std::string_view string = json.substr(0, end + 1);
  json.remove_prefix(string.size());
  return string;
}

// Equal for all spellings of one string.
std::string OneSpellingOf(std::string_view string) {
  if (string.find('\\') == std::string_view::npos) return std::string(string);
  const auto parsed = nlohmann::json::parse(string, nullptr, /*allow_exceptions=*/false);
  return parsed.is_string() ? '"' + parsed.get<std::string>() + '"' : std::string(string);
}

}  // namespace

bool SaysAllOf(std::string_view kept, std::string_view sent) {
  return kept == sent || std::ranges::includes(SortedTerms(kept), SortedTerms(sent));
}

bool JsonFitsDoubles(std::string_view json) {
  while (!json.empty()) {
    if (json[0] == '"') {
      TakeJsonString(json);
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

bool JsonRepeatsKey(std::string_view json) {
  std::vector<std::string> keys;  // of the objects that are open
  std::vector<std::ptrdiff_t> starts;
  std::string_view last_string;
  while (!json.empty()) {
    const char mark = json[0];
    if (mark == '"') {
      last_string = TakeJsonString(json);
      continue;
    }
    json.remove_prefix(1);
    if (mark == '{') starts.push_back(std::ssize(keys));
    if (mark == ':') keys.push_back(OneSpellingOf(std::exchange(last_string, {})));
    if (mark != '}' || starts.empty()) continue;
    const auto first = keys.begin() + starts.back();
    std::sort(first, keys.end());
    if (std::adjacent_find(first, keys.end()) != keys.end()) return true;
    keys.erase(first, keys.end());
    starts.pop_back();
  }
  return false;
}

}  // namespace windlass::database
