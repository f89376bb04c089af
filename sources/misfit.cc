#include "sources/misfit.h"

#include <algorithm>

#include "base/secrets.h"
#include "base/status.h"
#include "database/value_text.h"

namespace windlass::sources {

std::string ShowValue(const database::Value& value) {
  using Tag = database::Value::Tag;
  std::string text;
  if (value.tag == Tag::kInteger) database::AppendInteger(text, value.integer);
  if (value.tag == Tag::kFloat) database::AppendFloat(text, value.real);
  if (value.tag == Tag::kText || value.tag == Tag::kBytes) {
    if (value.tag == Tag::kBytes || !database::CountCharacters(value.text)) {
      return fmt::format("a value of {} bytes", value.text.size());
    }
    text = value.text;
  }
  text = Shorten(Redact(text), 80);
  std::ranges::replace_if(
      text, [](char c) { return static_cast<unsigned char>(c) < ' '; }, '?');
  return fmt::format("`{}`", text);
}

std::string DescribeMisfit(const database::Column& column, const database::Value& value,
                           std::string_view why) {
  return fmt::format("column `{}` ({}): {} {}", column.name,
                     column.type.empty() ? "no type" : column.type, ShowValue(value), why);
}

}  // namespace windlass::sources
