#include "sources/survey.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "database/value_text.h"

namespace windlass::sources {

void TypeSurvey::SeeNumber(std::string_view text) {
  constexpr int kSafe = std::numeric_limits<double>::digits10;
  const bool integer = database::ParseInteger(text).has_value();
  if (integer && text.size() <= kSafe) {
    whole_digits_ = std::max(whole_digits_, std::ssize(text) - (text[0] == '-' ? 1 : 0));
    return See(database::Kind::kInteger);
  }
  const std::optional<database::Decimal> number = database::Decimal::Parse(text);
  if (!number) return See(database::Kind::kText);
  See(integer ? database::Kind::kInteger : database::Kind::kDecimal);
  whole_digits_ = std::max(whole_digits_, number->point);
  fraction_digits_ = std::max(fraction_digits_, number->fraction_digits());
  if (!doubles_ || (number->size() <= kSafe && std::abs(number->point) <= kSafe)) return;
  // A long integer is a count or an id, which a double would print another way.
  const std::optional<double> real = database::ParseFloat(text);
  doubles_ = text.find_first_of(".eE") != std::string_view::npos && real && std::isnormal(*real) &&
             database::Decimal::Of(*real) == *number;
}

database::Column TypeSurvey::ChooseNumber(const database::Tables& warehouse) const {
  constexpr std::int64_t kMostDigits = 1000;
  constexpr int kUsualDigits = 38;
  constexpr int kSparePlaces = 9;
  database::Column text{.kind = database::Kind::kText};
  if (whole_digits_ + fraction_digits_ <= kMostDigits) {
    const int whole = static_cast<int>(whole_digits_);
    const int places = static_cast<int>(fraction_digits_);
    for (const auto& [precision, scale] :
         {std::pair(-1, -1), std::pair(kUsualDigits, std::max(places, kSparePlaces)),
          std::pair(kUsualDigits, places), std::pair(std::max(whole + places, 1), places)}) {
      if (precision >= 0 && whole + scale > precision) continue;
      database::Column decimal{
          .kind = database::Kind::kDecimal, .precision = precision, .scale = scale};
      // A warehouse answers with text for a decimal that it has no type for.
      if (warehouse.TypeFor(decimal, false) != warehouse.TypeFor(text, false)) return decimal;
    }
  }
  return doubles_ ? database::Column{.kind = database::Kind::kFloat} : text;
}

database::Column TypeSurvey::Choose(const database::Tables& warehouse) const {
  using database::Kind;
  if ((kinds_ & Bit(Kind::kJson)) != 0) return {.kind = Kind::kJson};
  if ((kinds_ & ~Bit(Kind::kInteger)) == Bit(Kind::kDecimal)) return ChooseNumber(warehouse);
  if ((kinds_ & ~Bit(Kind::kDate)) == Bit(Kind::kTimestamp)) return {.kind = Kind::kTimestamp};
  for (const Kind kind : {Kind::kBoolean, Kind::kInteger, Kind::kDate, Kind::kInstant}) {
    if (kinds_ == Bit(kind)) return {.kind = kind};
  }
  return {.kind = Kind::kText};
}

TypeSurvey& ColumnSurvey::Of(const std::string& name) {
  TypeSurvey*& survey = by_name_[name];
  if (survey == nullptr) survey = &columns_.emplace_back(name, TypeSurvey()).second;
  return *survey;
}

std::vector<database::Column> ColumnSurvey::Choose(const database::Tables& warehouse) const {
  std::vector<database::Column> columns;
  columns.reserve(columns_.size());
  for (const auto& [name, survey] : columns_) {
    columns.emplace_back(survey.Choose(warehouse)).name = name;
  }
  return columns;
}

}  // namespace windlass::sources
