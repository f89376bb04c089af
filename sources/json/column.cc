#include "sources/json/column.h"

#include <cmath>
#include <optional>

#include "database/value_text.h"

namespace windlass::sources {
namespace {

// For a column without a type, which keeps whatever it is given.
database::Value NumberIfExact(std::string_view text) {
  if (const auto integer = database::ParseInteger(text)) return database::Value::Integer(*integer);
  const std::optional<double> real = database::ParseFloat(text);
  const bool exact = real && text.find_first_of(".eE") != std::string_view::npos &&
                     database::Decimal::Of(*real) == database::Decimal::Parse(text);
  return exact ? database::Value::Float(*real) : database::Value::Text(text);
}

}  // namespace

const Spellings& JsonColumn::Plain() {
  static const Spellings kPlain;
  return kPlain;
}

bool JsonColumn::Read(const JsonField& field, database::Value& value) {
  using database::Kind;
  using Type = JsonField::Type;
  if (field.type == Type::kNull) {
    value = {};
    return true;
  }
  value = database::Value::Text(kind_ == Kind::kJson ? field.raw : field.text);
  if (field.type == Type::kString) return kind_ == Kind::kJson || strings_.Read(value);
  if (field.type == Type::kNumber && kind_ == Kind::kAny) value = NumberIfExact(field.text);
  if (field.type == Type::kBoolean && (kind_ == Kind::kInteger || kind_ == Kind::kAny)) {
    value = database::Value::Integer(field.text == "true" ? 1 : 0);
  }
  return true;
}

}  // namespace windlass::sources
