#include "plan/measure.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <array>

namespace windlass::plan {
namespace {

// In the order of Measure::Kind.
constexpr std::array<std::string_view, 5> kAggregates = {"sum", "count", "min", "max", "avg"};

std::string_view Trimmed(std::string_view text) {
  return ToStd(absl::StripAsciiWhitespace(ToAbsl(text)));
}

// Whether `text` is one expression, which cannot reach out of the brackets around it.
bool IsOneExpression(std::string_view text) {
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\'' || c == '"') at = text.find(c, at + 1);
    if (at == std::string_view::npos) return false;
    if (c == '(' || c == '[') ++depth;
    if (c == ')' || c == ']') --depth;
    const std::string_view two = text.substr(at, 2);
    if (depth < 0 || c == ';' || (c == ',' && depth == 0) || two == "--" || two == "/*") {
      return false;
    }
  }
  return depth == 0 && !text.empty();
}

bool BeginsWithWord(std::string_view text, std::string_view word) {
  if (!absl::StartsWithIgnoreCase(ToAbsl(text), ToAbsl(word))) return false;
  const char next = text.size() > word.size() ? text[word.size()] : ' ';
  return absl::ascii_isascii(next) && !absl::ascii_isalnum(next) && next != '_';
}

}  // namespace

absl::StatusOr<Measure> ParseMeasure(const std::string& name, std::string_view text) {
  text = Trimmed(text);
  const size_t open = text.find('(');
  const bool call = open != std::string_view::npos && text.ends_with(')');
  const std::string function = absl::AsciiStrToLower(ToAbsl(Trimmed(text.substr(0, open))));
  const auto* kind = std::ranges::find(kAggregates, function);
  if (call && kind == kAggregates.end()) {
    return BadInput(fmt::format(
        "cannot be merged: the `{}` of all facts does not follow from that of each part. Use sum, "
        "count, min, max or avg, and compute the rest when reading the cube",
        function));
  }
  const std::string_view argument =
      call ? Trimmed(text.substr(open + 1, text.size() - open - 2)) : "";
  if (!IsOneExpression(argument)) {
    return BadInput(
        "cannot be merged unless it is one sum, count, min, max or avg of one expression, without "
        "comments. Make each part a measure, and combine them when reading the cube");
  }
  if (BeginsWithWord(argument, "distinct") || BeginsWithWord(argument, "distinctrow")) {
    return BadInput(
        "cannot be merged: with DISTINCT, a value found in two parts would count twice. Add the "
        "column to `by`, and count its values when reading the cube");
  }
  if (argument == "*" && function != "count") return BadInput("needs a column in place of `*`");
  return Measure{name, static_cast<Measure::Kind>(kind - kAggregates.begin()),
                 std::string(argument)};
}

std::string FormatMeasure(const Measure& measure) {
  return fmt::format("{}({})", kAggregates.at(static_cast<size_t>(measure.kind)), measure.argument);
}

}  // namespace windlass::plan
