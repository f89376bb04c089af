// The part of Fitter that knows DuckDB's types. DuckDB's own casts round and cut without an error.
#include "database/fitter.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "base/take.h"
#include "database/duckdb/json.h"
#include "database/duckdb/spelling.h"

namespace windlass::database {

bool Fitter::ToDuckDbForm(Value& value) {
  if (to_.form == Form::kWhole) return ToWhole(value);
  if (to_.form == Form::kClock && kind_ == Kind::kTimestamp) return ToNanoseconds(value);
  if (!ToText(value)) return false;
  const std::string_view text = value.text;
  std::string spelt;
  switch (to_.form) {
    case Form::kClock: {
      const auto ticks = duckdb::ParseClock(text, to_.scale);
      if (!ticks) {
        return Refuse(fmt::format("is not a time of day with up to {} decimal places", to_.scale));
      }
      duckdb::AppendClock(spelt, *ticks, to_.scale);
      break;
    }
    case Form::kZonedTime: {
      const auto bits = duckdb::ParseZonedClock(text);
      if (!bits) return Refuse("is not a time of day with an offset and up to 6 decimal places");
      duckdb::AppendZonedClock(spelt, *bits);
      break;
    }
    case Form::kInterval: {
      const auto span = duckdb::ParseSpan(text);
      if (!span) return Refuse("is not an interval in whole units, such as `1 day 02:30:00.5`");
      duckdb::AppendSpan(spelt, *span);
      break;
    }
    case Form::kBitString:
      if (from_ <= Kind::kFloat && from_ != Kind::kAny && text.size() > 1) {
        return Refuse("is a number, whose digits would be taken for bits");
      }
      return (!text.empty() && text.find_first_not_of("01") == std::string_view::npos) ||
             Refuse("is not zeros and ones");
    case Form::kEnum:
      return std::ranges::find(to_.parts, text, &Column::name) != to_.parts.end() ||
             Refuse("is not in its list");
    case Form::kUnknown:
      return Refuse("is for a type that windlass cannot write exactly");
    default:
      return ToNested(value);
  }
  buffer_ = std::move(spelt);
  value = Value::Text(buffer_);
  return true;
}

bool Fitter::ToWhole(Value& value) {
  if (!ToText(value)) return false;
  const std::optional<Decimal> number = Decimal::Parse(value.text);
  if (!number) return Refuse("is not a number");
  if (number->fraction_digits() > 0) return Refuse("is not a whole number");
  buffer_ = number->Text();
  if (to_.bits > 0) {
    const __uint128_t half = __uint128_t{1} << 127;
    const std::string limit = number->negative
                                  ? fmt::format("-{}", to_.is_unsigned ? 0 : half)
                                  : fmt::format("{}", half - 1 + (to_.is_unsigned ? half : 0));
    if (std::pair(buffer_.size(), buffer_) > std::pair(limit.size(), limit)) {
      return Refuse("is out of range");
    }
  }
  value = Value::Text(buffer_);
  return true;
}

// The digits after the microseconds are the same in every zone, so they are set aside meanwhile.
bool Fitter::ToNanoseconds(Value& value) {
  std::string finer;
  const size_t point = value.tag == Value::Tag::kText ? value.text.find('.') : std::string::npos;
  if (point != std::string::npos) {
    std::string_view rest = value.text.substr(point + 1);
    const std::string_view fraction = TakeDigits(rest);
    if (fraction.size() > 6) {
      finer = fraction.substr(6);
      number_ = fmt::format("{}{}", value.text.substr(0, point + 7), rest);
      value = Value::Text(number_);
    }
  }
  if (!ToTime(value)) return false;
  std::string text(value.text);
  if (!finer.empty()) {
    if (text.find('.') == std::string::npos) text += '.';
    text.resize(text.find('.') + 7, '0');
    text += finer;
  }
  const std::optional<std::int64_t> ticks = duckdb::ParseTimestamp(text, 9);
  if (!ticks) return Refuse("is outside the years 1677 to 2262, or has over 9 decimal places");
  buffer_.clear();
  duckdb::AppendTimestamp(buffer_, *ticks, 9, false);
  value = Value::Text(buffer_);
  return true;
}

bool Fitter::FitNestedPart(size_t part, Value value, std::string& json, bool as_key) {
  const Column& column = to_.parts[part];
  if (as_key && column.kind == Kind::kJson && !nlohmann::json::accept(value.text)) {
    return Refuse("has a key that is not JSON");
  }
  if (!parts_[part].Fit(value)) return Refuse("has a part that " + parts_[part].why());
  // JSON has no spelling such as `+1.` or `007`.
  std::string number;
  if (column.kind == Kind::kDecimal && value.tag == Value::Tag::kText) {
    number = Decimal::Parse(value.text)->Text();
    value = Value::Text(number);
  }
  duckdb::AppendAsJson(json, column, value, as_key);
  return true;
}

bool Fitter::ToNested(Value& value) {
  const std::string_view text = ToStd(absl::StripAsciiWhitespace(ToAbsl(value.text)));
  const bool list = to_.form == Form::kList;
  if (!text.starts_with(list ? '[' : '{') || text.find('\0') != std::string_view::npos ||
      !nlohmann::json::accept(text)) {
    return Refuse(list ? "is not a JSON array" : "is not a JSON object");
  }
  for (size_t i = parts_.size(); i < to_.parts.size(); ++i) {
    parts_.emplace_back(Column{.kind = Kind::kText}, source_, to_.parts[i], target_);
  }
  const std::vector<std::string_view> items = duckdb::SplitJson(text);
  if (list && to_.modifier >= 0 && std::ssize(items) != to_.modifier) {
    return Refuse(fmt::format("has {} elements", items.size()));
  }
  if (to_.form == Form::kUnion && items.size() != 2)
    return Refuse("does not have exactly one field");
  std::string json(1, text[0]);
  std::string buffer;
  std::set<std::string> keys;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) json += ',';
    const size_t start = json.size();
    size_t part = 0;
    if (to_.form == Form::kMap) {
      const Value key = duckdb::ValueOfJson(to_.parts[0], items[i++], true, buffer);
      if (!FitNestedPart(part++, key, json, true)) return false;
    } else if (!list) {
      const std::string name = duckdb::TextOfJson(items[i++]);
      while (part < to_.parts.size() && !absl::EqualsIgnoreCase(to_.parts[part].name, name)) ++part;
      if (part == to_.parts.size()) return Refuse("has a field that its type lacks");
      duckdb::AppendJsonString(json, to_.parts[part].name);
    }
    if (!list) {
      if (!keys.insert(json.substr(start)).second) return Refuse("has a key twice in one object");
      json += ':';
    }
    if (!FitNestedPart(part, duckdb::ValueOfJson(to_.parts[part], items[i], false, buffer), json)) {
      return false;
    }
  }
  buffer_ = std::move(json += text.back());
  value = Value::Text(buffer_);
  return true;
}

}  // namespace windlass::database
