#include "database/fitter.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "base/take.h"
#include "base/time.h"
#include "database/spelling.h"
#include "sql/dialects/dialects.h"

namespace windlass::database {
namespace {

using Tag = Value::Tag;

// Every decimal of this many digits survives a double, and so many tell any two doubles apart.
constexpr int kSafeDigits = std::numeric_limits<double>::digits10;
constexpr int kFullDigits = std::numeric_limits<double>::max_digits10;

bool IsDateKind(Kind kind) {
  return kind == Kind::kDate || kind == Kind::kTimestamp || kind == Kind::kInstant;
}

std::optional<Decimal> DecimalOf(const Value& value) {
  if (value.tag == Tag::kText) return Decimal::Parse(value.text);
  if (value.tag == Tag::kInteger) return Decimal::Parse(std::to_string(value.integer));
  if (value.tag == Tag::kFloat && std::isfinite(value.real)) return Decimal::Of(value.real);
  return std::nullopt;
}

// Whether `text` is plain digits, perhaps with a point, that plainly fit the decimal column.
bool PlainlyFits(std::string_view text, const Column& column) {
  if (!column.is_unsigned) TakeChar(text, '-');
  const std::string_view whole = TakeDigits(text);
  const std::string_view fraction = TakeChar(text, '.') ? TakeDigits(text) : std::string_view();
  return !whole.empty() && text.empty() &&
         (column.precision < 0 || (std::ssize(fraction) <= column.scale &&
                                   std::ssize(whole) <= column.precision - column.scale));
}

// Whether `real` prints as `number`, with the fewest digits or with as many as `number` has.
bool PrintsAs(double real, const Decimal& number) {
  return Decimal::Of(real) == number ||
         Decimal::Of(real, static_cast<int>(number.size())) == number;
}

// The float that prints as `real` does, or is equal to it.
std::optional<float> Narrowed(double real) {
  if (!std::isfinite(real)) return static_cast<float>(real);
  const Decimal number = Decimal::Of(real);
  if (number.point > std::numeric_limits<float>::max_exponent10 + 1) return std::nullopt;
  const auto narrow = static_cast<float>(real);
  if (!std::isfinite(narrow)) return std::nullopt;
  if (narrow == real || PrintsAs(narrow, number)) return narrow;
  std::array<char, 64> text;
  const char* end =
      std::to_chars(text.begin(), text.end(), narrow, std::chars_format::scientific).ptr;
  return Decimal::Parse({text.data(), end}) == number ? std::optional(narrow) : std::nullopt;
}

Moment MomentAt(absl::Time time, const absl::TimeZone& zone) {
  const absl::TimeZone::CivilInfo local = zone.At(time);
  return {static_cast<int>(std::clamp<std::int64_t>(local.cs.year(), 0, 10000)),
          local.cs.month(),
          local.cs.day(),
          local.cs.hour(),
          local.cs.minute(),
          local.cs.second(),
          static_cast<int>(absl::ToInt64Microseconds(local.subsecond))};
}

std::string RepeatedIn(const absl::TimeZone& zone, std::string_view database) {
  return fmt::format(
      "is in an hour that {} has twice, which a TIMESTAMP passes exactly only if the {}'s "
      "`timezone` is \"UTC\"",
      zone.name(), database);
}

// For a time of PostgreSQL outside the years 1 to 9999, as it prints it: the same in a year within.
std::optional<Moment> FarMoment(std::string_view text) {
  const size_t year = text.find_first_not_of("0123456789");
  const bool before = text.ends_with(" BC");
  if (year < 4 || year >= text.size() || (year == 4 && !before)) return std::nullopt;
  if (before) text.remove_suffix(3);
  return Moment::Parse(std::string("2000").append(text.substr(year)));
}

// Whether SQLite would take the text for a number. Its exponents may have any length.
bool LooksNumeric(std::string_view text) {
  text = ToStd(absl::StripAsciiWhitespace(ToAbsl(text)));
  if (!TakeChar(text, '+')) TakeChar(text, '-');
  size_t digits = TakeDigits(text).size();
  if (TakeChar(text, '.')) digits += TakeDigits(text).size();
  if (TakeChar(text, 'e') || TakeChar(text, 'E')) {
    if (!TakeChar(text, '+')) TakeChar(text, '-');
    if (TakeDigits(text).empty()) return false;
  }
  return digits > 0 && text.empty();
}

}  // namespace

Store Store::Of(const sql::Dialect* dialect, const std::string& timezone,
                const std::string& time_format) {
  Store store{dialect, absl::UTCTimeZone(), time_format};
  WL_CHECK(absl::LoadTimeZone(timezone, &store.zone));
  return store;
}

Fitter::Fitter(const Column& from, Store source, const Column& to, Store target)
    : from_(from.kind),
      from_form_(from.form),
      from_scale_(from.scale),
      source_(std::move(source)),
      to_(to),
      target_(std::move(target)),
      kind_(to.kind),
      to_sqlite_(target_.dialect == &sql::Sqlite()),
      within_sqlite_(to_sqlite_ && source_.dialect == &sql::Sqlite()),
      same_zone_(source_.zone == target_.zone),
      same_times_(within_sqlite_ && same_zone_ && source_.time_format == target_.time_format),
      to_unix_(to_sqlite_ && target_.time_format.starts_with("unix")) {
  if (to_sqlite_) {
    // SQLite keeps times in columns of any type, and numbers in those whose type it does not know.
    const bool number = from_ == Kind::kInteger || from_ == Kind::kDecimal || from_ == Kind::kFloat;
    if (kind_ == Kind::kAny || (IsDateKind(from_) && !IsDateKind(kind_)) ||
        (kind_ == Kind::kOther && number)) {
      kind_ = from_;
    }
    if (kind_ == Kind::kDate && to.kind == Kind::kText) to_unix_ = false;
  }
  PrepareForms(from);
  plain_ = !to_sqlite_ && !reads_number_ && to_.form == Form::kPlain;
}

bool Fitter::Refuse(std::string why) {
  why_ = std::move(why);
  return false;
}

bool Fitter::FitWithCare(Value& value) {
  if (within_sqlite_) {
    const bool untouched = IsDateKind(kind_) ? same_times_ : to_.kind == Kind::kAny;
    if (untouched && SqliteKeeps(value)) return true;
  }
  Value fitted = value;
  const bool converted = (!reads_number_ || ReadAsNumber(fitted)) &&
                         (to_.form == Form::kPlain ? Convert(fitted) : ToForm(fitted));
  if (converted && (!to_sqlite_ || SqliteKeeps(fitted))) {
    value = fitted;
    return true;
  }
  if (converted) {
    Refuse(fitted.tag == Tag::kText
               ? "would be changed to a number by SQLite; a TEXT column would keep it"
               : "would be rounded by SQLite");
  }
  // Any column of SQLite can hold any value, and what one holds may pass to another.
  return within_sqlite_ && SqliteKeeps(value);
}

// Whether the column's affinity leaves the value as it is.
bool Fitter::SqliteKeeps(const Value& value) const {
  constexpr std::int64_t kExact = std::int64_t{1} << std::numeric_limits<double>::digits;
  const Affinity affinity = to_.affinity;
  if (value.tag == Tag::kInteger) {
    return affinity != Affinity::kReal || (value.integer <= kExact && value.integer >= -kExact);
  }
  if (value.tag == Tag::kFloat) {
    // As text, it gets 15 digits.
    return affinity != Affinity::kText ||
           (std::isfinite(value.real) && Decimal::Of(value.real).size() <= kSafeDigits);
  }
  if (value.tag != Tag::kText || affinity == Affinity::kNone || affinity == Affinity::kText ||
      !LooksNumeric(value.text)) {
    return true;
  }
  const std::optional<std::int64_t> integer = ParseInteger(value.text);
  if (integer) return affinity != Affinity::kReal && std::to_string(*integer) == value.text;
  // A smaller one would be printed with an exponent.
  const std::optional<Decimal> number = Decimal::Parse(value.text);
  return number && number->size() <= kSafeDigits && number->fraction_digits() > 0 &&
         number->point > -4 && number->Text() == value.text;
}

bool Fitter::Convert(Value& value) {
  switch (kind_) {
    case Kind::kAny:
      return true;
    case Kind::kBoolean:
      return ToBoolean(value);
    case Kind::kInteger:
      return ToInteger(value);
    case Kind::kDecimal:
      return ToDecimal(value);
    case Kind::kFloat:
      return ToFloat(value);
    case Kind::kBytes:
      return ToBytes(value);
    case Kind::kTime:
      return ToTimeOfDay(value);
    case Kind::kDate:
    case Kind::kTimestamp:
    case Kind::kInstant:
      return ToTime(value);
    case Kind::kJson:
      if (!same_type_ && MayChangeValues(to_) && JsonRepeatsKey(value.text)) {
        return Refuse("has a key twice in one object, and this JSON would keep only one");
      }
      return ToText(value);
    default:
      return ToText(value);
  }
}

bool Fitter::ToBoolean(Value& value) {
  if (value.tag == Tag::kInteger && (value.integer == 0 || value.integer == 1)) return true;
  if (value.tag == Tag::kText) {
    static constexpr std::array<const char*, 12> kWords = {
        "0", "1", "false", "true", "f", "t", "no", "yes", "n", "y", "off", "on"};
    for (size_t i = 0; i < kWords.size(); ++i) {
      if (absl::EqualsIgnoreCase(ToAbsl(value.text), kWords[i])) {
        value = Value::Integer(static_cast<std::int64_t>(i % 2));
        return true;
      }
    }
  }
  // MariaDB's boolean is a small integer.
  return (to_.bits == 8 && ToInteger(value)) || Refuse("is not a boolean");
}

bool Fitter::ToInteger(Value& value) {
  std::optional<std::int64_t> integer;
  if (value.tag == Tag::kInteger) integer = value.integer;
  if (value.tag == Tag::kText) integer = ParseInteger(value.text);
  if (!integer) {
    std::optional<Decimal> number = DecimalOf(value);
    if (!number) return Refuse("is not a number");
    if (number->fraction_digits() > 0) return Refuse("is not a whole number");
    if (number->point > 20) return Refuse("is out of range");
    if (value.tag == Tag::kFloat) number = Decimal::Of(value.real, 20);
    buffer_ = number->Text();
    integer = ParseInteger(buffer_);
    if (!integer) {
      const bool fits = to_.is_unsigned && to_.bits == 64 && !number->negative &&
                        (buffer_.size() < 20 || buffer_ <= "18446744073709551615");
      if (!fits) return Refuse("is out of range");
      value = Value::Text(buffer_);
      return true;
    }
  }
  const int magnitude = to_.is_unsigned ? to_.bits : to_.bits - 1;
  const std::int64_t above = *integer >> std::min(magnitude, 63);
  if (above != 0 && (above != -1 || to_.is_unsigned)) return Refuse("is out of range");
  value = Value::Integer(*integer);
  return true;
}

bool Fitter::ToDecimal(Value& value) {
  if (to_sqlite_ && value.tag == Tag::kInteger) return true;
  if (to_sqlite_ && value.tag == Tag::kFloat && !std::isnan(value.real)) return true;
  if (!to_sqlite_ && value.tag == Tag::kText && from_ != Kind::kFloat &&
      PlainlyFits(value.text, to_)) {
    return true;
  }
  std::optional<Decimal> number = DecimalOf(value);
  if (!number) {
    const bool special = value.tag == Tag::kFloat || (value.tag == Tag::kText && source_.dialect &&
                                                      ParseFloat(value.text).has_value());
    if (special && (target_.dialect == &sql::Postgres() || to_.kind == Kind::kAny)) return true;
    return Refuse("is not a number");
  }
  if (to_sqlite_) return ToSqliteNumber(*number, value);

  const bool approximate = value.tag == Tag::kFloat || from_ == Kind::kFloat;
  const bool limited = to_.precision >= 0;
  if (limited && number->size() - number->point > to_.scale && number->size() > 0) {
    // A double's last digits are noise: 0.1 + 0.2 is 0.30.
    const std::optional<double> real = ParseFloat(number->Text());
    if (approximate && real && number->point + to_.scale < kSafeDigits) {
      number = Decimal::Of(*real, kSafeDigits);
    }
    if (number->size() - number->point > to_.scale) {
      return Refuse(fmt::format("would be rounded to {} decimal places", to_.scale));
    }
  }
  if (limited && number->size() > 0 && number->point > to_.precision - to_.scale) {
    return Refuse("is out of range");
  }
  if (number->negative && to_.is_unsigned) return Refuse("is out of range");
  // Plain text stays, and with it the zeros that tell an unlimited column its scale.
  if (value.tag == Tag::kText && !approximate &&
      std::ranges::none_of(value.text, [](char c) { return c > '9'; })) {
    return true;
  }
  buffer_ = number->Text();
  value = Value::Text(buffer_);
  return true;
}

bool Fitter::ToSqliteNumber(const Decimal& number, Value& value) {
  if (number.fraction_digits() == 0 && number.point <= 19) {
    if (const std::optional<std::int64_t> integer = ParseInteger(number.Text())) {
      value = Value::Integer(*integer);
      return true;
    }
  }
  const std::optional<double> real = ParseFloat(value.text);
  if (real && ((number.size() <= kSafeDigits && std::isnormal(*real)) || PrintsAs(*real, number))) {
    value = Value::Float(*real);
    return true;
  }
  return to_.kind == Kind::kAny ||
         Refuse("has more digits than a number in SQLite keeps; a TEXT column would keep them");
}

bool Fitter::ToFloat(Value& value) {
  std::optional<double> real;
  if (value.tag == Tag::kFloat) real = value.real;
  if (value.tag == Tag::kInteger) real = static_cast<double>(value.integer);
  if (value.tag == Tag::kText) real = ParseFloat(value.text);
  if (!real) return Refuse(DecimalOf(value) ? "is out of range" : "is not a number");
  if (std::isnan(*real) ? target_.dialect != &sql::Postgres() && target_.dialect != &sql::DuckDb()
                        : std::isinf(*real) && target_.dialect == &sql::MySql()) {
    return Refuse("is not a number that this database has");
  }
  const bool long_text = value.tag == Tag::kText && value.text.size() > kSafeDigits;
  if ((long_text && from_ != Kind::kFloat) || value.tag == Tag::kInteger) {
    // A fraction gets the nearest double, as 0.1 does, unless it has digits to lose beyond that.
    const std::optional<Decimal> number = DecimalOf(value);
    if (number && number->size() > (number->fraction_digits() > 0 ? kFullDigits : kSafeDigits) &&
        !PrintsAs(*real, *number)) {
      return Refuse("has more digits than a floating-point number keeps");
    }
  }
  if (value.tag == Tag::kText && from_ != Kind::kFloat && std::fpclassify(*real) == FP_SUBNORMAL &&
      !PrintsAs(*real, DecimalOf(value).value_or(Decimal()))) {
    return Refuse("has more digits than a floating-point number keeps");
  }
  if (to_.scale >= 0 && std::isfinite(*real) &&
      Decimal::Of(*real, kSafeDigits).fraction_digits() > to_.scale) {
    return Refuse(fmt::format("would be rounded to {} decimal places", to_.scale));
  }
  if (to_.bits == 32) {
    const std::optional<float> narrow = Narrowed(*real);
    if (!narrow) return Refuse("does not fit a floating-point number of 4 bytes");
    real = *narrow;
  }
  value = Value::Float(*real);
  return true;
}

bool Fitter::ToText(Value& value) {
  if (value.tag == Tag::kBytes) return Refuse("is not text");
  Value text = value;
  if (value.tag != Tag::kText) {
    buffer_.clear();
    if (value.tag == Tag::kFloat) {
      AppendFloat(buffer_, value.real);
    } else if (from_ == Kind::kBoolean &&
               (source_.dialect == &sql::Postgres() || source_.dialect == &sql::DuckDb())) {
      buffer_ = value.integer != 0 ? "true" : "false";
    } else {
      AppendInteger(buffer_, value.integer);
    }
    text = Value::Text(buffer_);
  }
  const std::optional<size_t> length = CountCharacters(text.text);
  if (!length) return Refuse("is not UTF-8");
  if (to_.length >= 0 && std::ssize(text.text) > to_.length) {
    // MariaDB's TEXT counts bytes, and drops spaces that are past its end.
    if (kind_ != Kind::kText || (to_.type.ends_with("text") && text.text.ends_with(' '))) {
      return Refuse(fmt::format("has {} bytes", text.text.size()));
    }
    if (static_cast<std::int64_t>(*length) > to_.length) {
      return Refuse(fmt::format("has {} characters", *length));
    }
  }
  if (target_.dialect == &sql::Postgres() && text.text.find('\0') != std::string_view::npos) {
    return Refuse("holds a NUL character, which text in PostgreSQL cannot");
  }
  value = text;
  return true;
}

bool Fitter::ToBytes(Value& value) {
  // MySQL would take the characters of text for the floats of a vector.
  if (value.tag != Tag::kBytes && (value.tag != Tag::kText || to_.type.starts_with("vector"))) {
    return Refuse("is not bytes");
  }
  if (to_.length >= 0 && static_cast<std::int64_t>(value.text.size()) > to_.length) {
    return Refuse(fmt::format("has {} bytes", value.text.size()));
  }
  if (!within_sqlite_) value.tag = Tag::kBytes;
  return true;
}

bool Fitter::FitsScale(int micros, bool finer) {
  const int scale = to_.scale < 0 ? 6 : std::min(to_.scale, 6);
  int unit = 1;
  for (int i = scale; i < 6; ++i) unit *= 10;
  return (!finer && micros % unit == 0) ||
         Refuse(fmt::format("would be cut to {} decimal places of a second", scale));
}

bool Fitter::ToTimeOfDay(Value& value) {
  // The hours are the database's to judge: PostgreSQL has 24, and MariaDB -838.
  const size_t colon = value.tag == Tag::kText ? value.text.find(':') : std::string_view::npos;
  std::optional<Moment> moment;
  if (colon != std::string_view::npos && ParseInteger(value.text.substr(0, colon))) {
    moment = Moment::Parse(buffer_.assign("2000-01-01 00").append(value.text.substr(colon)));
  }
  if (!moment || moment->offset) return Refuse("is not a time of day");
  return FitsScale(moment->micros, moment->finer);
}

std::optional<Moment> Fitter::ReadMoment(const Value& value) const {
  if (value.tag == Tag::kText) {
    if (std::optional<Moment> moment = Moment::Parse(value.text)) return moment;
  }
  if (!source_.time_format.starts_with("unix")) return std::nullopt;
  std::optional<Decimal> micros = DecimalOf(value);
  if (!micros) return std::nullopt;
  if (micros->size() > 0) micros->point += source_.time_format == "unix" ? 6 : 3;
  const std::optional<std::int64_t> whole =
      micros->point > 19 ? std::nullopt
                         : ParseInteger(micros->Text().substr(0, micros->Text().find('.')));
  if (!whole) return std::nullopt;
  Moment moment = MomentAt(absl::FromUnixMicros(*whole),
                           kind_ == Kind::kDate ? source_.zone : absl::UTCTimeZone());
  if (kind_ != Kind::kDate) moment.offset = 0;
  return moment.Valid() ? std::optional(moment) : std::nullopt;
}

// Such a time passes as it is written, so it must need no change.
bool Fitter::ToFarTime(const Value& value) {
  const bool endless = value.text == "infinity" || value.text == "-infinity";
  const std::optional<Moment> moment = FarMoment(value.text);
  if (!endless && !moment) return Refuse("is not a date or a time");
  if (target_.dialect == &sql::MySql() || to_unix_) return Refuse("is outside the years 1 to 9999");
  if (endless) return true;
  if (kind_ == Kind::kDate && !moment->midnight()) return Refuse("has a time of day");
  const bool stays = moment->offset
                         ? to_sqlite_ || kind_ == Kind::kInstant ||
                               (*moment->offset == 0 && target_.zone == absl::UTCTimeZone())
                         : same_zone_ || kind_ == Kind::kDate || from_ == Kind::kDate;
  if (!stays) return Refuse("is outside the years 1 to 9999, where no zone is converted");
  return FitsScale(moment->micros, moment->finer);
}

bool Fitter::ToTime(Value& value) {
  std::optional<Moment> moment = ReadMoment(value);
  if (!moment) {
    if (value.tag == Tag::kText) return ToFarTime(value);
    return Refuse(
        value.tag == Tag::kBytes
            ? "is not a date or a time"
            : "is a number, and its source's `time_format` is not \"unix\" or \"unix_ms\"");
  }
  if (!FitsScale(moment->micros, moment->finer)) return false;

  const bool zoned = kind_ == Kind::kInstant && !to_sqlite_;
  // A date is the same day everywhere.
  const bool day = !moment->offset && (kind_ == Kind::kDate || from_ == Kind::kDate);
  if (kind_ == Kind::kDate && day && !moment->midnight()) return Refuse("has a time of day");
  const bool moves = moment->offset ? *moment->offset != 0 || target_.zone != absl::UTCTimeZone()
                                    : !same_zone_ && !day;
  const bool to_instant = target_.dialect == &sql::MySql() && to_.type.starts_with("timestamp");
  if (moves || to_unix_ || (zoned && target_.zone != absl::UTCTimeZone()) ||
      (from_instant_ && to_instant)) {
    const absl::CivilSecond civil(moment->year, moment->month, moment->day, moment->hour,
                                  moment->minute, moment->second);
    const absl::TimeZone::TimeInfo found = moment->offset
                                               ? absl::UTCTimeZone().At(civil - *moment->offset)
                                               : (day ? target_ : source_).zone.At(civil);
    if (!source_.dialect && !day && found.kind != absl::TimeZone::TimeInfo::UNIQUE) {
      return Refuse(
          fmt::format("is skipped or repeated in {}, so it needs an offset", source_.zone.name()));
    }
    // A TIMESTAMP travels as a local time, which the server may take for either of two.
    if (from_instant_ && found.kind == absl::TimeZone::TimeInfo::REPEATED) {
      return Refuse(RepeatedIn(source_.zone, "source"));
    }
    if (to_instant &&
        target_.zone.At(target_.zone.At(found.pre).cs).kind == absl::TimeZone::TimeInfo::REPEATED) {
      return Refuse(RepeatedIn(target_.zone, "warehouse"));
    }
    if (to_.in_key && found.kind == absl::TimeZone::TimeInfo::SKIPPED) {
      return Refuse(
          fmt::format("is in an hour that {} skips, so it would become the key of a later time",
                      source_.zone.name()));
    }
    if (to_.in_key && !zoned && !to_unix_ &&
        target_.zone.At(target_.zone.At(found.pre).cs).pre != found.pre) {
      return Refuse(fmt::format(
          "is in an hour that {} has twice, so it would become the key of an earlier time; a "
          "warehouse whose `timezone` is \"UTC\" keeps them apart",
          target_.zone.name()));
    }
    const absl::Time time = found.pre + absl::Microseconds(moment->micros);
    if (to_unix_) return ToUnixTime(time, value);
    moment = MomentAt(time, zoned ? absl::UTCTimeZone() : target_.zone);
    if (!moment->Valid()) return Refuse("is outside the years 1 to 9999");
  }
  if (kind_ == Kind::kDate && !moment->midnight()) return Refuse("has a time of day");

  buffer_.clear();
  moment->AppendDate(buffer_);
  if (kind_ != Kind::kDate) {
    buffer_ += to_sqlite_ && target_.time_format == "iso" ? 'T' : ' ';
    moment->AppendTimeOfDay(buffer_);
    if (zoned) buffer_ += "+00";
  }
  value = Value::Text(buffer_);
  return true;
}

bool Fitter::ToUnixTime(absl::Time time, Value& value) {
  const Time micros = absl::ToUnixMicros(time);
  const Duration unit = target_.time_format == "unix" ? kSecond : kMillisecond;
  if (micros % unit == 0) {
    value = Value::Integer(micros / unit);
    return true;
  }
  Decimal exact = *DecimalOf(Value::Integer(micros));
  exact.point -= unit == kSecond ? 6 : 3;
  buffer_ = exact.Text();
  const double real = *ParseFloat(buffer_);
  if (Decimal::Of(real) != exact) return Refuse("has more digits than a number in SQLite keeps");
  value = to_.kind == Kind::kText ? Value::Text(buffer_) : Value::Float(real);
  return true;
}

}  // namespace windlass::database
