#include "sources/field.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/status.h"
#include "base/take.h"
#include "sources/survey.h"

namespace windlass::sources {
namespace {

// `text` as a plain number, if it is one with `point` as its decimal mark and any other marks
// between groups of three digits.
std::optional<std::string> PlainNumber(std::string_view text, char point) {
  std::string plain;
  if (text.starts_with('-') || text.starts_with('+')) {
    plain = text[0];
    text.remove_prefix(1);
  }
  const std::string_view whole = text.substr(0, text.find(point));
  const size_t first = whole.find_first_of(".,' ");
  if (first != std::string_view::npos) {
    if (first == 0 || first > 3 || whole[0] == '0' || (whole.size() - first) % 4 != 0)
      return std::nullopt;
    for (size_t i = 0; i < whole.size(); ++i) {
      const bool between = i >= first && (i - first) % 4 == 0;
      if (between ? whole[i] != whole[first] : !absl::ascii_isdigit(whole[i])) return std::nullopt;
      if (!between) plain += whole[i];
    }
  } else {
    plain += whole;
  }
  if (whole.size() < text.size()) plain.append(".").append(text.substr(whole.size() + 1));
  return database::Decimal::Parse(plain) ? std::optional(plain) : std::nullopt;
}

// Takes the digits or the letters at the front of `text`.
std::string_view TakeRun(std::string_view& text) {
  const auto alike =
      text.empty() || absl::ascii_isdigit(text[0]) ? absl::ascii_isdigit : absl::ascii_isalpha;
  const std::string_view run(text.begin(), std::ranges::find_if_not(text, alike));
  text.remove_prefix(run.size());
  return run;
}

void SkipAny(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

// -1 unless `run` is up to `most` digits.
int SmallNumber(std::string_view run, size_t most) {
  return run.size() > most ? -1 : static_cast<int>(database::ParseInteger(run).value_or(-1));
}

// From 1, or else 0.
int MonthNamed(std::string_view run) {
  static constexpr std::array<const char*, 12> kMonths = {
      "January", "February", "March",     "April",   "May",      "June",
      "July",    "August",   "September", "October", "November", "December"};
  for (size_t i = 0; i < kMonths.size() && run.size() >= 3; ++i) {
    if (absl::StartsWithIgnoreCase(kMonths[i], ToAbsl(run))) return static_cast<int>(i) + 1;
  }
  return 0;
}

// A time of day as ISO 8601 has it, from "9:05", "9:05:07 PM" and the like.
std::optional<std::string> PlainTime(std::string_view text) {
  int hour = SmallNumber(TakeRun(text), 2);
  if (hour < 0 || !text.starts_with(':')) return std::nullopt;
  const bool afternoon = absl::EndsWithIgnoreCase(ToAbsl(text), "PM");
  if (afternoon || absl::EndsWithIgnoreCase(ToAbsl(text), "AM")) {
    if (hour < 1 || hour > 12) return std::nullopt;
    hour = hour % 12 + (afternoon ? 12 : 0);
    text.remove_suffix(2);
    if (text.ends_with(' ')) text.remove_suffix(1);
  }
  return fmt::format("{:02}{}", hour, text);
}

std::optional<Moment> MomentOf(int year, int month, int day, std::string_view time) {
  SkipAny(time, ", T");
  const std::optional<std::string> plain = time.empty() ? "00:00" : PlainTime(time);
  if (!plain) return std::nullopt;
  return Moment::Parse(fmt::format("{:04}-{:02}-{:02} {}", year, month, day, *plain));
}

// Each way to read a date whose year has four digits: none, one, or day first and month first.
std::vector<Moment> DateReadings(std::string_view text) {
  std::array<std::string_view, 3> parts;
  parts[0] = TakeRun(text);
  if (parts[0].size() == 8 && absl::ascii_isdigit(parts[0][0])) {
    parts = {parts[0].substr(0, 4), parts[0].substr(4, 2), parts[0].substr(6)};
  } else {
    for (size_t i = 1; i < parts.size(); ++i) {
      SkipAny(text, "-/., ");
      parts[i] = TakeRun(text);
    }
  }
  const bool year_first = parts[0].size() == 4 && absl::ascii_isdigit(parts[0][0]);
  if (year_first) std::ranges::rotate(parts, parts.begin() + 1);
  if (parts[2].size() != 4) return {};
  std::vector<Moment> readings;
  for (size_t place = 0; place < (year_first ? 1 : 2); ++place) {
    const int named = MonthNamed(parts[place]);
    const std::optional<Moment> moment =
        MomentOf(SmallNumber(parts[2], 4), named != 0 ? named : SmallNumber(parts[place], 2),
                 SmallNumber(parts[1 - place], 2), text);
    if (moment && (readings.empty() || readings[0].day != moment->day)) readings.push_back(*moment);
  }
  return readings;
}

// Replaces no-break spaces, the curly apostrophe and the minus sign by their ASCII forms.
std::string PlainMarks(std::string_view text) {
  return absl::StrReplaceAll(ToAbsl(text),
                             {{"\u00A0", " "}, {"\u202F", " "}, {"\u2019", "'"}, {"\u2212", "-"}});
}

// Whether a point in `text` stands where one between thousands would, as in 1.200.
bool MayGroupByPoint(std::string_view text) {
  if (!TakeChar(text, '-')) TakeChar(text, '+');
  return text.size() >= 5 && text.size() <= 7 && text[text.size() - 4] == '.' && text[0] != '0';
}

// Whether `text` is more often a code than a number, as are 007, +47 and 12E3.
bool LooksLikeCode(std::string_view text) {
  if (text.starts_with('+')) return true;
  TakeChar(text, '-');
  const std::string_view whole = TakeDigits(text);
  if (whole.size() > 1 && whole[0] == '0') return true;
  return !whole.empty() && (TakeChar(text, 'e') || TakeChar(text, 'E')) &&
         !TakeDigits(text).empty();
}

}  // namespace

Spellings Spellings::Of(const FormatOptions& options, bool surveys) {
  const std::string decimal = options.Text("decimal");
  return {.null = options.List("null"),
          .decimal = decimal.empty() ? std::nullopt : std::optional(decimal.front()),
          .date_format = options.Text("date_format"),
          .chosen_types = surveys && (options.create || options.add_new_columns)};
}

bool Field::ShowsDecimalPoint(std::string_view text) {
  return text.find('.') != std::string_view::npos && !MayGroupByPoint(text) && IsJsonNumber(text);
}

void Field::Survey(std::string_view text, bool numbers, TypeSurvey& survey) const {
  using database::Kind;
  if (survey.text()) return;
  text = ToStd(absl::StripAsciiWhitespace(ToAbsl(text)));
  if (text.empty() || std::ranges::count(spellings_->null, text) > 0) return;
  std::optional<Moment> moment;
  if (!spellings_->date_format.empty()) moment = ByFormat(text);
  if (!moment) moment = Moment::Parse(text);
  if (moment && !moment->finer) {
    const bool timed = !moment->midnight() || text.find(':') != std::string_view::npos;
    return survey.See(moment->offset ? Kind::kInstant : timed ? Kind::kTimestamp : Kind::kDate);
  }
  if (!numbers) return survey.See(Kind::kText);
  if (absl::EqualsIgnoreCase(ToAbsl(text), "true") ||
      absl::EqualsIgnoreCase(ToAbsl(text), "false")) {
    return survey.See(Kind::kBoolean);
  }
  // Digits in groups are a number only where the plan has named the marks.
  std::string plain;
  if (spellings_->decimal && text.find_first_of(".,") != std::string_view::npos) {
    text = plain = PlainNumber(PlainMarks(text), *spellings_->decimal).value_or("");
  }
  if (!IsJsonNumber(text) || LooksLikeCode(text) || text == "-0" ||
      (doubts_points_ && MayGroupByPoint(text))) {
    return survey.See(Kind::kText);
  }
  survey.SeeNumber(text);
}

bool Field::Refuse(std::string why, std::string next) {
  why_ = std::move(why);
  next_ = std::move(next);
  return false;
}

bool Field::ReadPresent(database::Value& value) {
  using database::Kind;
  const bool text = kind_ == Kind::kText || kind_ == Kind::kAny;
  if (!text) value.text = ToStd(absl::StripAsciiWhitespace(ToAbsl(value.text)));
  if ((!text && value.text.empty()) ||
      std::ranges::find(spellings_->null, value.text) != spellings_->null.end()) {
    value = {};
    return true;
  }
  switch (kind_) {
    case Kind::kInteger:
    case Kind::kDecimal:
    case Kind::kFloat:
      return ReadNumber(value);
    case Kind::kDate:
    case Kind::kTimestamp:
    case Kind::kInstant:
      return ReadDate(value);
    case Kind::kTime:
      if (std::optional<std::string> plain = PlainTime(value.text))
        value.text = buffer_ = *std::move(plain);
      return true;
    case Kind::kBytes:
      buffer_.clear();
      if (value.text.starts_with("\\x") && database::AppendUnhexed(buffer_, value.text.substr(2))) {
        value = database::Value::Bytes(buffer_);
      }
      return true;
    default:
      return true;
  }
}

bool Field::ReadNumber(database::Value& value) {
  if (spellings_->chosen_types && LooksLikeCode(value.text)) {
    return Refuse("could be a code, and would change in a column of numbers",
                  "make the column one of text; if it is a number, take `create` and `new_columns` "
                  "out of the step");
  }
  bool point = false;
  bool other = false;
  for (const char c : value.text) {
    point |= c == '.';
    other |= c == ',' || c == '\'' || c == ' ' || (c & 0x80) != 0;
  }
  if (point && doubts_points_ && ShowsDecimalPoint(value.text)) doubts_points_ = false;
  // In an integer column, "1.000" more likely means a thousand than one.
  const bool doubtful =
      point && (spellings_->decimal == ',' || kind_ == database::Kind::kInteger || doubts_points_);
  if (!doubtful && !other) return true;

  const std::string text = PlainMarks(value.text);
  const std::optional<std::string> by_point = PlainNumber(text, '.');
  const std::optional<std::string> by_comma = PlainNumber(text, ',');
  const std::optional<std::string>& chosen = spellings_->decimal == ',' ? by_comma : by_point;
  if (!by_point && !by_comma) return true;
  if (!chosen) {
    const bool comma = by_comma.has_value();
    return Refuse(
        fmt::format("is a number only if the decimal mark is a {}", comma ? "comma" : "point"),
        fmt::format("give the step `decimal = \"{}\"`, or correct the file", comma ? ',' : '.'));
  }
  if (!spellings_->decimal && by_comma && by_comma != by_point) {
    return Refuse(fmt::format("could be {} or {}", *by_point, *by_comma),
                  "give the step the decimal mark: `decimal = \".\"` or `decimal = \",\"`");
  }
  value.text = buffer_ = *chosen;
  return true;
}

std::optional<Moment> Field::ByFormat(std::string_view text) const {
  std::string format =
      absl::StrReplaceAll(spellings_->date_format, {{"%S.%f", "%E*S"}, {"%S", "%E*S"}});
  // %Z would pass over any name of a zone, and only these mean the same everywhere.
  std::string zoned;
  if (absl::StrContains(format, "%Z") && !absl::StrContains(format, "%z")) {
    absl::StrReplaceAll({{"%Z", "%z"}}, &format);
    text = zoned = absl::StrReplaceAll(ToAbsl(text), {{"UTC", "+0000"}, {"GMT", "+0000"}});
  }
  for (const char* time : {"", " %H:%M:%E*S", " %H:%M"}) {
    const std::optional<Moment> moment = Moment::ByFormat(format + time, text);
    // %Y would take "20" as the year 20.
    if (moment) return moment->year >= 1000 && moment->Valid() ? moment : std::nullopt;
  }
  return std::nullopt;
}

bool Field::Spell(const Moment& moment, database::Value& value) {
  if (moment.finer) return Refuse("has more than 6 decimal places of a second", "correct the file");
  buffer_.clear();
  moment.AppendDate(buffer_);
  moment.AppendTimeOfDay(buffer_ += ' ');
  if (moment.offset) {
    const int minutes = std::abs(*moment.offset) / 60;
    buffer_ +=
        fmt::format("{}{:02}:{:02}", *moment.offset < 0 ? '-' : '+', minutes / 60, minutes % 60);
  }
  value.text = buffer_;
  return true;
}

bool Field::ReadDate(database::Value& value) {
  const bool formatted = !spellings_->date_format.empty();
  if (formatted) {
    if (const std::optional<Moment> moment = ByFormat(value.text)) return Spell(*moment, value);
  }
  if (Moment::Parse(value.text) || value.text == "infinity" || value.text == "-infinity")
    return true;
  if (formatted) {
    return Refuse(fmt::format("is not a date of the form \"{}\"", spellings_->date_format),
                  "correct the file or the step's `date_format`; if it stands for no value, name "
                  "it in `null`");
  }
  const std::vector<Moment> readings = DateReadings(value.text);
  if (readings.size() == 1) return Spell(readings[0], value);
  if (readings.empty()) {
    return Refuse(
        "is not a date, or not one that can be read without a guess",
        "give the step a `date_format` such as \"%d/%m/%y\"; if it stands for no value, name "
        "it in `null`");
  }
  const char mark = value.text[value.text.find_first_not_of("0123456789")];
  return Refuse(
      "could have its day or its month first",
      fmt::format("give the step `date_format = \"%d{0}%m{0}%Y\"` or `\"%m{0}%d{0}%Y\"`", mark));
}

}  // namespace windlass::sources
