#include "loaders/rows/newest.h"

#include <algorithm>
#include <variant>

#include "base/moment.h"
#include "base/secrets.h"
#include "base/take.h"
#include "sql/dialect.h"

namespace windlass::loaders {
namespace {

// Equal for values that sort as what they stand for. Empty for one that never does.
std::string FormOf(const database::Value& value) {
  if (value.tag != database::Value::Tag::kText) return "a number";
  const std::string_view text = value.text;
  if (const std::optional<Moment> moment = Moment::Parse(text)) {
    if (text.size() == 10) return "a date";
    if (!moment->offset) return fmt::format("a time after `{}`", text[10]);
    // What follows the seconds sorts among their fractions.
    const size_t offset = text.find_first_not_of("0123456789:.", 11);
    return fmt::format("a time after `{}` with `{}` at {}", text[10], text.substr(offset), offset);
  }
  std::string_view rest = text;
  const size_t digits = TakeDigits(rest).size();
  if (TakeChar(rest, '.')) TakeDigits(rest);
  return digits > 0 && rest.empty() ? fmt::format("{} digits", digits) : "";
}

}  // namespace

absl::StatusOr<std::optional<TextOrder>> TextOrder::Of(Attempt& attempt, const Target& target) {
  const database::Column& column = target.columns[*target.newest];
  const sql::Dialect& dialect = attempt.warehouse.dialect();
  if (column.kind != database::Kind::kText && !dialect.abilities().loose_types) return std::nullopt;
  TextOrder order;
  order.column_ = column.name;
  WL_ASSIGN(const database::Rows rows,
            attempt.warehouse.Query(fmt::format("SELECT {0} FROM {1} WHERE {0} IS NOT NULL {2}",
                                                attempt.warehouse.tables().Quote(column.name),
                                                target.table.sql, dialect.FirstRowOnly()),
                                    {}, 1));
  if (rows.values.empty()) return order;
  const Scalar& held = rows.values[0][0];
  order.example_ = FormatScalar(held);
  order.form_ =
      FormOf(std::holds_alternative<std::string>(held) ? database::Value::Text(order.example_)
                                                       : database::Value::Integer(0));
  if (order.form_.empty()) order.form_ = "other text";
  return order;
}

absl::Status TextOrder::Check(const database::Value& value) {
  if (value.null()) return absl::OkStatus();
  std::string form = FormOf(value);
  const auto shown = [&form](std::string_view text) {
    return text.empty() ? form : fmt::format("`{}`", Shorten(Redact(text), 60));
  };
  if (form_.empty()) {
    form_ = form;
    example_ = value.text;
  }
  // A date sorts before the times of its day.
  if (form_ == "a date" && form.starts_with("a time")) form_ = form;
  if (!form.empty() && (form == form_ || (form == "a date" && form_.starts_with("a time")))) {
    return absl::OkStatus();
  }
  const std::string cause =
      form.empty() || example_.empty()
          ? fmt::format("{} is not written so that it sorts by age", shown(value.text))
          : fmt::format("{} is not written like {}", shown(value.text), shown(example_));
  return With(
      Failed(fmt::format("`newest_by` cannot tell which row is newer: the column `{}` holds text, "
                         "and {}",
                         column_, cause)),
      Detail::kNext,
      "give the column the type of a time or a number; for a table that `create` makes from files, "
      "say `types = \"infer\"`");
}

}  // namespace windlass::loaders
