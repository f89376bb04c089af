#include "plan/section.h"

#include <absl/strings/ascii.h>
#include <absl/time/time.h>
#include <fmt/format.h>

#include <algorithm>
#include <exception>

#include "plan/limits.h"

namespace windlass::plan {
namespace {

using Kind = Value::Kind;

bool IsAnyText(const Value& value) {
  return value.kind == Kind::kString && value.text().find('\0') == std::string::npos;
}

bool IsText(const Value& value) {
  return IsAnyText(value) && !std::ranges::all_of(value.text(), absl::ascii_isspace);
}

bool IsTexts(const Value& value) { return std::ranges::all_of(ItemsOf(value), IsText); }

bool IsValues(const Value& value) {
  const auto is_value = [](const Value& item) {
    return item.kind <= Kind::kFloat || IsAnyText(item);
  };
  return !ItemsOf(value).empty() && std::ranges::all_of(ItemsOf(value), is_value);
}

bool IsTable(const Value& value) { return value.kind == Kind::kTable; }

bool IsPair(const Value& value) { return value.kind == Kind::kList && value.items.size() == 2; }

bool IsDuration(const Value& value, Duration least) {
  if (value.kind == Kind::kInteger) return value.integer() == 0 && least == 0;
  return IsText(value) && ParseDuration(value.text()).value_or(-1) >= least;
}

bool IsZone(const Value& value) {
  // Abseil would also take a path, or the host's own zone, and two hosts might then disagree.
  absl::TimeZone zone;
  return IsText(value) && absl::ascii_isupper(value.text().front()) &&
         value.text().find_first_of(".:") == std::string::npos &&
         absl::LoadTimeZone(value.text(), &zone);
}

bool Fits(const Key& key, const Value& value) {
  const auto is_choice = [&key](const Value& item) {
    return IsText(item) && std::ranges::count(Words(key.choices), item.text()) > 0;
  };
  const auto all = [&value](Kind kind, bool (*test)(const Value&)) {
    return value.kind == kind && std::ranges::all_of(value.items, test);
  };
  const bool integer = value.kind == Kind::kInteger;
  switch (key.type) {
    case Type::kBool:
      return value.kind == Kind::kBool;
    case Type::kInteger:
      return integer && value.integer() >= key.least && value.integer() <= key.most;
    case Type::kPercent:
      if (const auto* number = std::get_if<double>(&value.scalar)) {
        return *number >= 0 && *number <= 100;
      }
      return integer && value.integer() >= 0 && value.integer() <= 100;
    case Type::kName:
      return IsText(value) && IsName(value.text());
    case Type::kText:
      return IsText(value);
    case Type::kTexts:
      return IsTexts(value);
    case Type::kAnyTexts:
      return std::ranges::all_of(ItemsOf(value), IsAnyText);
    case Type::kCharacter:
      return IsAnyText(value) && value.text().size() == 1;
    case Type::kChoice:
      return is_choice(value);
    case Type::kChoices:
      return std::ranges::all_of(ItemsOf(value), is_choice);
    case Type::kDuration:
      return IsDuration(value, key.least);
    case Type::kTime:
      return (value.kind == Kind::kTime || IsText(value)) && ParseTime(value.text());
    case Type::kZone:
      return IsZone(value);
    case Type::kVars:
    case Type::kTable:
      return IsTable(value);
    case Type::kTextByName:
      return all(Kind::kTable, IsText);
    case Type::kTextsByName:
      return all(Kind::kTable, IsTexts);
    case Type::kValuesByName:
      return all(Kind::kTable, IsValues);
    case Type::kKeySize:
      return integer ? value.integer() > 0 : IsDuration(value, 1);
    case Type::kRanges:
      return all(Kind::kList, IsPair);
    case Type::kTables:
      return all(Kind::kList, IsTable);
    case Type::kTablesByName:
      return all(Kind::kTable, IsTable);
  }
  return false;
}

// "`a`, `b` or `c`"
std::string Alternatives(std::string_view words) {
  std::vector<std::string_view> list = Words(words);
  const std::string_view last = list.back();
  list.pop_back();
  return list.empty() ? fmt::format("`{}`", last)
                      : fmt::format("`{}` or `{}`", fmt::join(list, "`, `"), last);
}

}  // namespace

bool Reading::Spend(size_t bytes, int line) {
  if (expanded_bytes > kMaxExpandedBytes) return false;
  expanded_bytes += bytes;
  if (expanded_bytes <= kMaxExpandedBytes) return true;
  mistakes.Add(line, "with its SQL files and projects, the plan passes the limit of {} MiB here",
               kMaxExpandedBytes / kMebibyte);
  return false;
}

std::span<const Value> ItemsOf(const Value& value) {
  return value.kind == Kind::kList ? std::span(value.items) : std::span(&value, 1);
}

bool IsName(std::string_view name) {
  return !name.empty() && name.size() <= kMaxNameBytes && name.front() != ' ' &&
         name.back() != ' ' && name.find('/') == std::string_view::npos &&
         std::ranges::none_of(name, absl::ascii_iscntrl);
}

std::string Expectation(const Key& key) {
  switch (key.type) {
    case Type::kBool:
      return "true or false";
    case Type::kInteger:
      return fmt::format("an integer from {} to {}", key.least, key.most);
    case Type::kPercent:
      return "a number from 0 to 100";
    case Type::kName:
      return fmt::format("a name of 1 to {} bytes, without `/`, control characters or outer spaces",
                         kMaxNameBytes);
    case Type::kText:
      return "a string that is not blank";
    case Type::kTexts:
      return "a string or a list of strings, none blank";
    case Type::kAnyTexts:
      return "a string or a list of strings";
    case Type::kCharacter:
      return R"(one ASCII character, such as ";" or "\t")";
    case Type::kChoice:
      return Alternatives(key.choices);
    case Type::kChoices:
      return "a list of " + Alternatives(key.choices);
    case Type::kDuration:
      return fmt::format(R"(a duration{}, such as "90s", "5m", "2h" or "1d")",
                         key.least > 0 ? " above zero" : "");
    case Type::kTime:
      return "a date or a time, year first, such as 2005-05-01 or 2005-05-01T00:00:00Z";
    case Type::kZone:
      return R"(an IANA time zone, such as "Europe/Paris")";
    case Type::kVars:
    case Type::kTable:
      return "a table";
    case Type::kTextByName:
    case Type::kTextsByName:
    case Type::kValuesByName:
      return fmt::format("a table such as {}", key.example);
    case Type::kKeySize:
      return R"(an integer above zero, or for a time key a duration such as "30d")";
    case Type::kRanges:
      return "a list of [from, to] pairs";
    case Type::kTables:
    case Type::kTablesByName:
      return fmt::format("tables, each headed {}", PlaceName(key.holds));
  }
  return "";
}

Section::Section(const Value& table, Places place, Reading& reading)
    : table_(table), place_(place), reading_(reading) {
  for (const Value& member : table.items) {
    const Key* key = FindKey(place, member.key);
    if (key == nullptr) {
      ReportUnknown(member);
    } else if (!Fits(*key, member)) {
      // The value is not quoted: it might be a password.
      reading.mistakes.Add(member.line, "`{}` must be {}", member.key, Expectation(*key));
    } else {
      CheckCompany(*key, member);
      members_.push_back({&member});
    }
  }
  CheckPresence();
}

Section::~Section() {
  WL_CHECK(reading_.mistakes.count() > 0 || std::uncaught_exceptions() > 0 ||
           std::ranges::all_of(members_, &Member::read));
}

void Section::ReportUnknown(const Value& member) const {
  Places elsewhere = 0;
  std::vector<std::string_view> known;
  for (const Key& key : Keys()) {
    if (key.name == member.key) elsewhere |= key.places;
    if ((key.places & place_) != 0) known.push_back(key.name);
  }
  Mistakes& mistakes = reading_.mistakes;
  if (elsewhere == 0) {
    std::string advice = mistakes.Suggest(member.key, known);
    if (advice.empty()) {
      const auto distance = [&](std::string_view k) { return Mistakes::Distance(member.key, k); };
      advice =
          fmt::format("; the nearest known key is `{}`", std::ranges::min(known, {}, distance));
    }
    mistakes.Add(member.line, "unknown key `{}` in {}{}", member.key, PlaceName(place_), advice);
    return;
  }
  std::vector<std::string_view> homes;
  for (Places place = 1; place <= elsewhere; place <<= 1) {
    if ((elsewhere & place) != 0) homes.push_back(PlaceName(place));
  }
  mistakes.Add(member.line, "`{}` has no meaning in {}; it belongs in {}{}", member.key,
               PlaceName(place_), fmt::join(homes, ", "),
               elsewhere == in::kTop ? ", above the first [heading]" : "");
}

void Section::CheckCompany(const Key& key, const Value& member) const {
  const auto has = [this](std::string_view name) { return Has(name); };
  if (!key.with.empty() && std::ranges::none_of(Words(key.with), has)) {
    reading_.mistakes.Add(member.line, "`{}` needs {} beside it", key.name, Alternatives(key.with));
  }
  if (std::ranges::any_of(Words(key.without), has)) {
    reading_.mistakes.Add(member.line, "`{}` cannot go with {}", key.name,
                          Alternatives(key.without));
  }
}

void Section::CheckPresence() const {
  Mistakes& mistakes = reading_.mistakes;
  for (const Key& key : Keys()) {
    if (key.required && (key.places & place_) != 0 && !Has(key.name)) {
      mistakes.Add(table_.line, "{} needs `{}`, such as {} = {}", PlaceName(place_), key.name,
                   key.name, key.example);
    }
  }
  const std::string choices = OneOf(place_);
  if (choices.empty()) return;
  std::vector<std::string_view> found = Words(choices);
  std::erase_if(found, [this](std::string_view name) { return !Has(name); });
  if (found.empty()) {
    mistakes.Add(table_.line, "{} needs one of {}", PlaceName(place_), Alternatives(choices));
  } else if (found.size() > 1) {
    mistakes.Add(Line(found[1]), "{} takes only one of {}, and has `{}`", PlaceName(place_),
                 Alternatives(choices), fmt::join(found, "` and `"));
  }
}

int Section::Line(std::string_view key) const {
  const Value* value = table_.Find(key);
  return value == nullptr ? table_.line : value->line;
}

const Value* Section::Get(std::string_view key) {
  for (Member& member : members_) {
    if (member.value->key != key) continue;
    member.read = true;
    return member.value;
  }
  return nullptr;
}

std::span<const Value> Section::List(std::string_view key) {
  const Value* value = Get(key);
  return value == nullptr ? std::span<const Value>() : ItemsOf(*value);
}

std::string Section::Text(std::string_view key) {
  const Value* value = Get(key);
  return value == nullptr ? "" : value->text();
}

std::vector<std::string> Section::Argv(std::string_view key) {
  const Value* value = Get(key);
  if (value == nullptr) return {};
  std::vector<std::string> argv;
  Set(key, argv);
  if (argv.empty() || argv.front().empty()) {
    reading_.mistakes.Add(value->line, "`{}` names no program", key);
  }
  if (value->kind == Kind::kString) argv.insert(argv.begin(), {"sh", "-c"});
  return argv;
}

void Section::Set(std::string_view key, bool& target) {
  if (const Value* value = Get(key)) target = std::get<bool>(value->scalar);
}

void Section::Set(std::string_view key, int& target) {
  if (const Value* value = Get(key)) target = static_cast<int>(value->integer());
}

void Section::Set(std::string_view key, std::string& target) {
  if (const Value* value = Get(key)) target = value->text();
}

void Section::Set(std::string_view key, std::vector<std::string>& target) {
  const Value* value = Get(key);
  if (value == nullptr) return;
  target.clear();
  for (const Value& item : ItemsOf(*value)) target.push_back(item.text());
}

void Section::Set(std::string_view key, std::optional<Duration>& target) {
  if (const Value* value = Get(key)) target = ParseDuration(FormatScalar(value->scalar));
}

void Section::SetDuration(std::string_view key, Duration& target) {
  std::optional<Duration> duration = target;
  Set(key, duration);
  target = *duration;
}

void Section::SetTime(std::string_view key, std::optional<Time>& target) {
  const Value* value = Get(key);
  if (value == nullptr) return;
  target = ParseTime(value->text(), reading_.plan.timezone);
  if (!target) reading_.mistakes.Add(value->line, "`{}` lies before the year 1", key);
}

}  // namespace windlass::plan
