#include "database/widening.h"

#include <algorithm>
#include <cmath>

#include "sql/dialects/dialects.h"

namespace windlass::database {
namespace {

bool IsExactNumber(const Column& column) {
  return (column.kind == Kind::kInteger && column.form == Form::kPlain) ||
         column.kind == Kind::kDecimal;
}

bool HasSeconds(Kind kind) {
  return kind == Kind::kTime || kind == Kind::kTimestamp || kind == Kind::kInstant;
}

bool IsUnlimited(const Column& number) {
  return number.kind == Kind::kDecimal && number.precision < 0;
}

// Of a limited number: how many digits it may have before its point, and after it.
int WholeDigits(const Column& number) {
  if (number.kind == Kind::kDecimal) return number.precision - number.scale;
  return static_cast<int>(std::ceil((number.bits - (number.is_unsigned ? 0 : 1)) * std::log10(2)));
}
int FractionDigits(const Column& number) {
  return number.kind == Kind::kDecimal ? number.scale : 0;
}

int SecondDigits(const Column& time) { return time.scale < 0 ? 6 : time.scale; }

// Whether every value that `from` may have is within the limits of `to`. Types of different sorts
// have no limits to compare.
bool Covers(const Column& to, const Column& from) {
  if (IsExactNumber(to) && IsExactNumber(from)) {
    if (IsUnlimited(to) || IsUnlimited(from)) return IsUnlimited(to);
    if (to.kind == Kind::kInteger && from.kind == Kind::kInteger) {
      return to.bits - (to.is_unsigned ? 0 : 1) >= from.bits - (from.is_unsigned ? 0 : 1) &&
             (from.is_unsigned || !to.is_unsigned);
    }
    return WholeDigits(to) - (to.kind == Kind::kInteger ? 1 : 0) >= WholeDigits(from) &&
           FractionDigits(to) >= FractionDigits(from);
  }
  if (to.kind == Kind::kDate) return from.kind != Kind::kTimestamp && from.kind != Kind::kInstant;
  if (HasSeconds(to.kind) && HasSeconds(from.kind)) {
    // Only PostgreSQL means six digits where it names none.
    return (from.scale < 0 && from.oid == 0) || SecondDigits(to) >= SecondDigits(from);
  }
  if (to.kind != from.kind || to.form != from.form) return true;
  if (to.kind == Kind::kFloat || to.form == Form::kBitField) return to.bits >= from.bits;
  if (to.kind == Kind::kText || to.kind == Kind::kBytes) {
    // A length of this size is that of a type for long values, which many drivers leave out.
    constexpr std::int64_t kLong = 65535;
    return to.length < 0 || (from.length < 0 ? to.length >= kLong : to.length >= from.length);
  }
  if (to.form == Form::kArray) return Covers(to.parts[0], from.parts[0]);
  return to.form != Form::kInterval || to.modifier < 0 || to.modifier == from.modifier;
}

// The same type without its limits, which in PostgreSQL are all in its modifier.
Column WithoutModifier(Column column) {
  column.modifier = column.precision = column.scale = -1;
  column.length = -1;
  for (Column& part : column.parts) part = WithoutModifier(std::move(part));
  return column;
}

// The narrowest column of the sort of `to` that holds all that both may hold.
Column Joined(const Column& to, const Column& from) {
  if (Covers(to, from)) return to;
  if (to.kind == Kind::kOther) return to.modifier < 0 ? to : WithoutModifier(to);
  Column wider{.kind = to.kind, .bits = 64, .form = to.form};
  if (IsExactNumber(to)) {
    if (to.kind == Kind::kInteger && Covers(wider, to) && Covers(wider, from)) return wider;
    wider.kind = Kind::kDecimal;
    if (IsUnlimited(from)) return wider;
    wider.scale = std::max({FractionDigits(to), FractionDigits(from), 0});
    wider.precision = std::max({WholeDigits(to), WholeDigits(from), 1}) + wider.scale;
  } else if (to.kind == Kind::kDate) {
    wider.kind = from.kind;
  } else if (to.form == Form::kBitField) {
    wider.bits = from.bits;
  } else {
    wider.length = from.length;
  }
  return wider;
}

// A column of the sort of `to` that holds `value`, with room to spare where that is cheap.
Column Holding(const Column& to, const Value& value) {
  Column column{.kind = to.kind, .form = to.form};
  if (to.kind == Kind::kOther) return WithoutModifier(to);
  if (to.kind == Kind::kDate) column.kind = Kind::kTimestamp;
  if (HasSeconds(to.kind)) column.scale = 6;
  if (!IsExactNumber(to)) return column;
  std::string text(value.text);
  if (value.tag == Value::Tag::kInteger) AppendInteger(text, value.integer);
  if (value.tag == Value::Tag::kFloat) AppendFloat(text, value.real);
  const Decimal number = Decimal::Parse(text).value_or(Decimal());
  if (to.kind == Kind::kInteger && ParseInteger(number.Text())) return column;
  column.kind = Kind::kDecimal;
  column.scale = static_cast<int>(number.fraction_digits());
  column.precision = static_cast<int>(std::max<std::int64_t>(number.point, 1)) + column.scale;
  return column;
}

// Whether the types of both ends say how large their values may be.
bool DeclaresLimits(const Passage& passage) {
  const auto strict = [](const Store& store) {
    return store.dialect != nullptr && !store.dialect->abilities().loose_types;
  };
  return strict(passage.source) && strict(passage.target) && !passage.from.expression;
}

}  // namespace

bool IsWider(const Passage& passage) {
  return DeclaresLimits(passage) && !Covers(passage.to, passage.from);
}

std::string Widening(const Tables& tables, const Passage& passage, const Value& misfit) {
  if (passage.table.view) return "";
  const auto holds_misfit = [&](const Column& column) {
    Value value = misfit;
    return Fitter(passage.from, passage.source, column, passage.target).Fit(value);
  };
  Column wider = IsWider(passage) ? Joined(passage.to, passage.from) : passage.to;
  if (passage.target.dialect == &sql::Sqlite()) {
    wider = {.kind = Kind::kText, .affinity = Affinity::kText};
    // Text is the wider type for a long number, but not for what is no number at all.
    if (misfit.tag == Value::Tag::kText && !ParseFloat(misfit.text) && IsExactNumber(passage.to)) {
      return "";
    }
  } else if (!holds_misfit(wider)) {
    wider = Joined(wider, Holding(wider, misfit));
  }
  return holds_misfit(wider) ? tables.Retype(passage.table, passage.to, wider) : "";
}

std::string WithoutZeroDates(const Passage& passage, const Value& misfit) {
  if (passage.source.dialect != &sql::MySql() || !misfit.text.starts_with("0000-00-00")) return "";
  // In strict mode, MySQL refuses the date as text even in a comparison.
  return fmt::format("NULLIF({0}, 0) AS {0}", sql::QuoteWith('`', passage.from.name));
}

std::string TypeWithLimits(const Column& column) {
  if (column.oid != 0 || column.type.find('(') != std::string::npos) return column.type;
  if (column.precision >= 0) {
    return fmt::format("{}({},{})", column.type, column.precision, column.scale);
  }
  const std::int64_t limit = std::max<std::int64_t>(column.length, column.scale);
  return limit > 0 ? fmt::format("{}({})", column.type, limit) : column.type;
}

}  // namespace windlass::database
