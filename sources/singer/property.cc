#include "sources/singer/property.h"

#include <limits>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/moment.h"
#include "database/value_text.h"

namespace windlass::sources::singer {
namespace {

using SchemaJson = nlohmann::ordered_json;

constexpr std::uint32_t kBooleans = 1U << 0;
constexpr std::uint32_t kIntegers = 1U << 1;     // of 64 bits
constexpr std::uint32_t kNumbers = 1U << 2;      // that a double keeps
constexpr std::uint32_t kLongNumbers = 1U << 3;  // any others
constexpr std::uint32_t kNumerals = 1U << 4;     // strings that hold a decimal
constexpr std::uint32_t kDates = 1U << 5;
constexpr std::uint32_t kInstants = 1U << 6;
constexpr std::uint32_t kStrings = 1U << 7;
constexpr std::uint32_t kAnything = 1U << 8;
// Beside another bit: an integer that a double would round.
constexpr std::uint32_t kLongIntegers = 1U << 9;

std::uint32_t TypeNamed(const SchemaJson& name, const SchemaJson& format) {
  if (name == "null") return 0;
  if (name == "boolean") return kBooleans;
  if (name == "integer") return kIntegers;
  if (name == "number") return kNumbers;
  if (name != "string") return kAnything;
  if (format == "date-time") return kInstants;
  if (format == "date") return kDates;
  return format == "singer.decimal" ? kNumerals : kStrings;
}

std::uint32_t TypesOf(const SchemaJson& schema) {
  if (!schema.is_object()) return kAnything;
  std::uint32_t types = 0;
  if (const auto type = schema.find("type"); type != schema.end()) {
    const SchemaJson format = schema.value("format", SchemaJson());
    // A string, to this loop, is a list of one.
    for (const SchemaJson& name : *type) types |= TypeNamed(name, format);
    return types;
  }
  for (const char* word : {"anyOf", "oneOf"}) {
    if (!schema.contains(word)) continue;
    for (const SchemaJson& choice : schema[word]) types |= TypesOf(choice);
    return types;
  }
  return kAnything;
}

std::uint32_t TypeOfNumber(std::string_view text) {
  const std::optional<double> real = database::ParseFloat(text);
  const bool kept = real && (database::Decimal::Of(*real) == database::Decimal::Parse(text));
  if (database::ParseInteger(text)) return kIntegers | (kept ? 0 : kLongIntegers);
  return kept ? kNumbers : kLongNumbers;
}

}  // namespace

absl::StatusOr<std::vector<Property>> Property::AllOf(std::string_view schema) {
  const SchemaJson parsed = SchemaJson::parse(schema, nullptr, /*allow_exceptions=*/false);
  if (!parsed.is_object()) return Failed("cannot be read as an object");
  std::vector<Property> properties;
  if (!parsed.contains("properties")) return properties;
  if (!parsed["properties"].is_object()) return Failed("has `properties` that are no object");
  for (const auto& member : parsed["properties"].items()) {
    properties.emplace_back(member.key()).types_ = TypesOf(member.value());
  }
  return properties;
}

void Property::See(const JsonField& field) {
  using Type = JsonField::Type;
  if (field.type == Type::kBoolean) types_ |= kBooleans;
  if (field.nested()) types_ |= kAnything;
  if (field.type == Type::kNumber) {
    const bool small = field.text.size() <= std::numeric_limits<double>::digits10 &&
                       field.text.find_first_of("eE") == std::string_view::npos;
    const bool whole = field.text.find('.') == std::string_view::npos;
    types_ |= !small ? TypeOfNumber(field.text) : whole ? kIntegers : kNumbers;
  }
  if (field.type != Type::kString || (types_ & kStrings) != 0) return;
  bool declared = (types_ & kNumerals) != 0 && database::Decimal::Parse(field.text);
  if ((types_ & (kDates | kInstants)) != 0) {
    const std::optional<Moment> moment = Moment::Parse(field.text);
    declared = moment && !moment->finer &&
               ((types_ & kInstants) != 0 || (moment->midnight() && !moment->offset));
  }
  if (!declared) types_ |= kStrings;
}

database::Column Property::NewColumn(bool any_decimal) const {
  using database::Kind;
  const auto only = [this](std::uint32_t types) { return known() && (types_ & ~types) == 0; };
  database::Column column{.name = name_, .kind = Kind::kText};
  if ((types_ & kAnything) != 0) {
    column.kind = Kind::kJson;
  } else if (only(kBooleans)) {
    column.kind = Kind::kBoolean;
  } else if (only(kIntegers | kLongIntegers)) {
    column.kind = Kind::kInteger;
  } else if (only(kIntegers | kNumbers) && !any_decimal) {
    column.kind = Kind::kFloat;
  } else if (only(kIntegers | kLongIntegers | kNumbers | kLongNumbers | kNumerals)) {
    column.kind = Kind::kDecimal;
  } else if (only(kDates)) {
    column.kind = Kind::kDate;
  } else if (only(kInstants)) {
    column.kind = Kind::kInstant;
  }
  return column;
}

}  // namespace windlass::sources::singer
