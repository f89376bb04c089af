// The part of Fitter that knows the types of only one database.
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <charconv>

#include "database/fitter.h"
#include "database/interval.h"
#include "database/spelling.h"
#include "sql/dialects/dialects.h"

namespace windlass::database {
namespace {

constexpr std::uint32_t kJsonbOid = 3802;

bool HasParts(Form form) {
  return form == Form::kArray || form == Form::kRange || form == Form::kRanges ||
         form == Form::kRecord;
}

bool IsNumberKind(Kind kind) {
  return kind == Kind::kBoolean || kind == Kind::kInteger || kind == Kind::kDecimal ||
         kind == Kind::kFloat;
}

// Whether `to` takes each value that `from` prints as that same value. Both are of one dialect.
bool IsSameType(const Column& from, const Column& to, bool same_zone) {
  if (from.kind != to.kind || from.form != to.form) return false;
  if (HasParts(to.form)) {
    return std::ranges::equal(from.parts, to.parts, [same_zone](const Column& a, const Column& b) {
      return IsSameType(a, b, same_zone);
    });
  }
  if (to.form == Form::kMoney) return from.scale == to.scale && from.mark == to.mark;
  if (to.kind == Kind::kTimestamp && !same_zone) return false;
  // The OID of an extension's type differs between databases.
  if (to.form == Form::kUnknown && from.type == to.type) return true;
  return to.oid != 0 && to.oid < kFirstLocalOid && from.oid == to.oid &&
         (to.modifier < 0 || to.modifier == from.modifier);
}

std::optional<std::uint64_t> ParseUnsigned(std::string_view text, int base) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

// The digits after the mark in an amount such as "-$1,234.50". Nothing if it has no digits, or if
// they are not grouped by threes, as when "1,5" was meant for another mark.
std::optional<std::string_view> MoneyFraction(std::string_view text, char mark) {
  constexpr std::string_view kDigits = "0123456789";
  const size_t first = text.find_first_of(kDigits);
  if (first == std::string_view::npos) return std::nullopt;
  const size_t begin = first > 0 && text[first - 1] == mark ? first - 1 : first;
  text = text.substr(begin, text.find_last_of(kDigits) + 1 - begin);
  const std::string_view whole = text.substr(0, text.find(mark));
  const size_t last_gap = whole.find_last_not_of(kDigits);
  if (last_gap != std::string_view::npos && whole.size() - last_gap != 4) return std::nullopt;
  const std::string_view fraction = text.substr(std::min(whole.size() + 1, text.size()));
  if (fraction.find_first_not_of(kDigits) != std::string_view::npos) return std::nullopt;
  return fraction;
}

// The catalog of MariaDB has a question mark for each character of four bytes.
std::string AsListed(std::string_view name) {
  std::string listed;
  for (size_t at = 0; at < name.size();) {
    const bool wide = static_cast<unsigned char>(name[at]) >= 0xF0;
    listed += wide ? '?' : name[at];
    at += wide ? 4 : 1;
  }
  return listed;
}

// Takes one value of an array, a range or a record off the front of `text`, up to one of `ends`.
// Returns it as it was written, and leaves it in `plain` without its quotes and escapes.
std::string_view TakePart(std::string_view& text, std::string_view ends, std::string& plain) {
  plain.clear();
  bool quoted = false;
  size_t at = 0;
  for (; at < text.size() && (quoted || ends.find(text[at]) == std::string_view::npos); ++at) {
    const bool more = at + 1 < text.size();
    if (more && (text[at] == '\\' || (quoted && text[at] == '"' && text[at + 1] == '"'))) {
      plain += text[++at];
    } else if (text[at] == '"') {
      quoted = !quoted;
    } else {
      plain += text[at];
    }
  }
  const std::string_view written = text.substr(0, at);
  text.remove_prefix(at);
  return written;
}

// Moves what stands before the first of `starts` to `whole`. False if none of them is left.
bool CopyUpTo(std::string_view& text, std::string_view starts, std::string& whole) {
  const size_t start = std::min(text.find_first_of(starts), text.size());
  whole += text.substr(0, start);
  text.remove_prefix(start);
  return !text.empty();
}

}  // namespace

bool MayChangeValues(const Column& column) {
  if (HasParts(column.form)) return std::ranges::any_of(column.parts, MayChangeValues);
  switch (column.kind) {
    case Kind::kDecimal:
      return column.precision >= 0;
    case Kind::kText:
    case Kind::kOther:
      return column.length >= 0 || (column.form != Form::kPlain && column.form != Form::kBitString);
    case Kind::kJson:
      return column.oid == kJsonbOid || column.form == Form::kDoubles;
    case Kind::kFloat:
    case Kind::kDate:
    case Kind::kTime:
    case Kind::kTimestamp:
    case Kind::kInstant:
      return true;
    default:
      return false;
  }
}

void Fitter::PrepareForms(const Column& from) {
  same_type_ = source_.dialect == target_.dialect && IsSameType(from, to_, same_zone_);
  from_instant_ = source_.dialect == &sql::MySql() && from.type.starts_with("timestamp") &&
                  source_.zone != absl::UTCTimeZone();
  const bool bits = from_form_ == Form::kBitField || from_form_ == Form::kBitString;
  reads_number_ = (bits || from_form_ == Form::kMoney) &&
                  (IsNumberKind(kind_) || to_.form == Form::kBitField ||
                   (!same_type_ && to_.form == Form::kMoney) ||
                   (from_form_ == Form::kBitField && to_.form == Form::kBitString));
  if (same_type_ || (HasParts(to_.form) && !MayChangeValues(to_))) to_.form = Form::kPlain;
  if (same_type_ && kind_ == Kind::kOther) to_.length = -1;
  if (!HasParts(to_.form)) return;
  const bool alike = from.form == to_.form && from.parts.size() == to_.parts.size();
  parts_.reserve(to_.parts.size());
  for (size_t i = 0; i < to_.parts.size(); ++i) {
    parts_.emplace_back(alike ? from.parts[i] : Column{.kind = Kind::kText}, source_, to_.parts[i],
                        target_);
  }
}

bool Fitter::ReadAsNumber(Value& value) {
  if (from_form_ == Form::kMoney) {
    // Whatever the locale, the digits are those of the smallest unit.
    number_ = value.text.find_first_of("-(") == std::string_view::npos ? "" : "-";
    std::ranges::copy_if(value.text, std::back_inserter(number_), absl::ascii_isdigit);
    if (from_scale_ > 0) {
      if (std::ssize(number_) < from_scale_) return Refuse("is not an amount");
      number_.insert(number_.size() - from_scale_, ".");
    }
    value = Value::Text(number_);
    return true;
  }
  std::optional<std::uint64_t> number;
  if (from_form_ == Form::kBitString) {
    number = ParseUnsigned(value.text, 2);
  } else if (value.tag != Value::Tag::kBytes) {
    return true;
  } else if (value.text.size() <= sizeof *number) {
    number = NumberOfBytes(value.text);
  }
  if (!number) return Refuse("is not a number of up to 64 bits");
  number_ = to_.form == Form::kBitString
                ? fmt::format("{:0{}b}", *number, std::max(to_.modifier, 1))
                : std::to_string(*number);
  value = Value::Text(number_);
  return true;
}

bool Fitter::ToForm(Value& value) {
  if (to_.duckdb_type != 0) return ToDuckDbForm(value);
  if (to_.form == Form::kBitField) return ToBitField(value);
  if (to_.form == Form::kMoney) return ToMoney(value);
  if (!Convert(value)) return false;
  switch (to_.form) {
    case Form::kUnknown:
      return target_.dialect == &sql::Postgres() ||
             Refuse("is for a type that windlass does not know, so the server might change it");
    case Form::kInterval: {
      const std::string_view why = IntervalMisfit(value.text, to_.modifier);
      return why.empty() || Refuse(std::string(why));
    }
    case Form::kZonedTime:
      return ToZonedTime(value);
    case Form::kBitString:
      return !IsNumberKind(from_) || value.text.size() == 1 ||
             Refuse("is a number, whose digits would be taken for bits");
    case Form::kPadded:
      return std::ssize(value.text) >= to_.length ||
             Refuse(fmt::format("would be filled up to {} bytes with zeros", to_.length));
    case Form::kYear:
      if (value.integer == 0) value = Value::Text("0000");  // "0" is the year 2000
      return value.tag == Value::Tag::kText || (value.integer > 1900 && value.integer < 2156) ||
             Refuse("is not a year from 1901 to 2155");
    case Form::kEnum:
    case Form::kSet:
      return ToMembers(value);
    case Form::kDoubles:
      return JsonFitsDoubles(value.text) || Refuse("has a number that this JSON would round");
    default:
      return !HasParts(to_.form) || ToParts(value);
  }
}

bool Fitter::ToMoney(Value& value) {
  const bool spelt = value.tag == Value::Tag::kText && !reads_number_ && !IsNumberKind(from_);
  if (!ToText(value)) return false;
  // Where the mark is a comma, text has points between thousands.
  std::optional<Decimal> amount = Decimal::Parse(value.text);
  if (spelt && to_.mark != '.' && absl::StrContains(ToAbsl(value.text), '.')) amount.reset();
  std::int64_t places = 0;
  if (amount) {
    if (amount->point > 20) return Refuse("is out of range");
    places = amount->fraction_digits();
  } else {
    const std::optional<std::string_view> fraction = MoneyFraction(value.text, to_.mark);
    if (!fraction) return Refuse("is not an amount as the server's `lc_monetary` writes one");
    places = static_cast<std::int64_t>(fraction->find_last_not_of('0') + 1);
  }
  if (places > to_.scale) {
    return Refuse(fmt::format("would be rounded to {} decimal places", to_.scale));
  }
  if (!amount) return true;
  buffer_ = amount->Text();
  std::ranges::replace(buffer_, '.', to_.mark);
  value = Value::Text(buffer_);
  return true;
}

bool Fitter::ToZonedTime(Value& value) {
  // The server would drop a date, and reads the rest exactly but for the fraction.
  const std::string_view text = ToStd(absl::StripAsciiWhitespace(ToAbsl(value.text)));
  if (text.substr(0, 3).find(':') == std::string_view::npos) return Refuse("is not a time of day");
  const size_t point = text.find('.');
  if (point == std::string_view::npos) return true;
  std::string_view fraction = text.substr(point + 1);
  fraction = fraction.substr(0, fraction.find_first_not_of("0123456789"));
  const int scale = to_.modifier < 0 ? 6 : to_.modifier;
  return static_cast<int>(fraction.find_last_not_of('0') + 1) <= scale ||
         Refuse(fmt::format("would be cut to {} decimal places of a second", scale));
}

bool Fitter::ToBitField(Value& value) {
  if (value.tag == Value::Tag::kBytes) {
    return value.text.size() <= sizeof(std::uint64_t) ||
           Refuse(fmt::format("has {} bytes", value.text.size()));
  }
  if (!(kind_ == Kind::kBoolean && ToBoolean(value)) && !ToText(value)) return false;
  const std::optional<std::uint64_t> number =
      value.tag == Value::Tag::kInteger ? value.integer : ParseUnsigned(value.text, 10);
  if (!number) return Refuse("is not a whole number without a sign");
  if (to_.bits < 64 && *number >> to_.bits != 0) return Refuse("is out of range");
  buffer_.clear();
  for (int shift = (to_.bits - 1) / 8 * 8; shift >= 0; shift -= 8) {
    buffer_ += static_cast<char>(*number >> shift);
  }
  value = Value::Bytes(buffer_);
  return true;
}

bool Fitter::ToMembers(const Value& value) {
  const auto member = [this](absl::string_view name) {
    const std::string listed = AsListed(ToStd(name));
    return std::ranges::any_of(to_.parts, [&](const Column& part) {
      return part.name == ToStd(name) || part.name == listed;
    });
  };
  if (to_.form == Form::kEnum) return member(ToAbsl(value.text)) || Refuse("is not in its list");
  const std::vector<absl::string_view> names = absl::StrSplit(ToAbsl(value.text), ',');
  return value.text.empty() || std::ranges::all_of(names, member) ||
         Refuse("has a name that is not in its list");
}

// What is malformed is passed on as it is, for the server to refuse.
bool Fitter::ToParts(Value& value) {
  std::string whole;
  std::string_view text = value.text;
  if (to_.form == Form::kArray) {
    if (!FitElements(text, whole)) return false;
  } else {
    Fitter& fields = to_.form == Form::kRanges ? parts_[0] : *this;
    while (CopyUpTo(text, "[(", whole)) {
      if (!fields.FitFields(text, whole)) return Refuse(fields.why());
    }
  }
  buffer_ = std::move(whole);
  value = Value::Text(buffer_);
  return true;
}

bool Fitter::FitElements(std::string_view text, std::string& whole) {
  CopyUpTo(text, "{", whole);  // the bounds
  const std::string ends{'{', '}', to_.mark};
  std::string plain;
  while (!text.empty()) {
    if (absl::ascii_isspace(text[0]) || ends.find(text[0]) != std::string::npos) {
      whole += text[0];
      text.remove_prefix(1);
      continue;
    }
    const std::string_view written = TakePart(text, ends, plain);
    const absl::string_view bare = absl::StripTrailingAsciiWhitespace(ToAbsl(written));
    if (!absl::EndsWith(bare, "\\")) {
      plain.resize(plain.size() - std::min(plain.size(), written.size() - bare.size()));
    }
    if (absl::EqualsIgnoreCase(bare, "NULL")) {
      whole += written;
    } else if (!FitPart(0, written, plain, whole)) {
      return false;
    }
  }
  return true;
}

// `text` starts with the bracket of a range or a record, and is left after the one that closes it.
bool Fitter::FitFields(std::string_view& text, std::string& whole) {
  const bool record = to_.form == Form::kRecord;
  std::string plain;
  for (size_t field = 0; !text.empty(); ++field) {
    const char before = text[0];
    whole += before;
    text.remove_prefix(1);
    if (field > 0 && before != ',') break;
    const std::string_view written = TakePart(text, record ? ",)" : ",)]", plain);
    if (written.empty()) continue;  // NULL, or no bound
    if (!FitPart(record ? field : 0, written, plain, whole)) return false;
  }
  return true;
}

bool Fitter::FitPart(size_t part, std::string_view written, std::string_view text,
                     std::string& whole) {
  if (part >= parts_.size() || !MayChangeValues(to_.parts[part])) {
    whole += written;
    return true;
  }
  const Kind kind = to_.parts[part].kind;
  if (kind != Kind::kText && kind != Kind::kOther) {
    text = ToStd(absl::StripAsciiWhitespace(ToAbsl(text)));
  }
  Value value = Value::Text(text);
  if (!parts_[part].Fit(value)) return Refuse("has a part that " + parts_[part].why());
  if (value.tag != Value::Tag::kText || value.text == text) {
    whole += written;
    return true;
  }
  whole += '"';
  for (const char c : value.text) {
    if (c == '"' || c == '\\') whole += '\\';
    whole += c;
  }
  whole += '"';
  return true;
}

}  // namespace windlass::database
