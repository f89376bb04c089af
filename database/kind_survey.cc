#include "database/kind_survey.h"

#include "sql/dialects/dialects.h"

namespace windlass::database {
namespace {

unsigned TagBit(Value::Tag tag) { return 1U << static_cast<unsigned>(tag); }

}  // namespace

KindSurvey::KindSurvey(const Column& column, const Store& source, const Store& target)
    : declared_(column.kind) {
  Column decimal{.kind = Kind::kDecimal};
  if (target.dialect == &sql::MySql()) {
    decimal.precision = 65;
    decimal.scale = 30;
  } else if (target.dialect == &sql::DuckDb()) {
    decimal.precision = 38;
    decimal.scale = 18;
  }
  if (declared_ != Kind::kFloat) decimal_.emplace(column, source, decimal, target);
  const auto consider = [&](Kind kind) {
    const Column to = kind == Kind::kDecimal ? decimal : Column{.kind = kind};
    candidates_.emplace_back(kind, Fitter(column, source, to, target));
  };
  consider(declared_ == Kind::kAny ? Kind::kFloat : declared_);
  if (declared_ == Kind::kDate) consider(Kind::kTimestamp);
}

void KindSurvey::See(const Value& value) {
  if (value.null()) return;
  tags_ |= TagBit(value.tag);
  if (Value fitted = value; value.tag == Value::Tag::kFloat && decimal_ && !decimal_->Fit(fitted)) {
    decimal_.reset();
  }
  // A number among times is refused later, with advice on `time_format`.
  const bool number = value.tag == Value::Tag::kInteger || value.tag == Value::Tag::kFloat;
  if (number && (declared_ == Kind::kDate || declared_ == Kind::kTimestamp)) return;
  for (size_t i = candidates_.size(); i-- > 0;) {
    if (Value fitted = value; candidates_[i].second.Fit(fitted)) continue;
    candidates_.erase(candidates_.begin() + static_cast<std::ptrdiff_t>(i));
  }
}

Kind KindSurvey::kind() const {
  if (declared_ != Kind::kAny && !candidates_.empty()) return candidates_[0].first;
  if (tags_ == 0) return Kind::kAny;
  if (tags_ == TagBit(Value::Tag::kInteger)) return Kind::kInteger;
  if ((tags_ & TagBit(Value::Tag::kBytes)) != 0) return Kind::kBytes;
  if ((tags_ & TagBit(Value::Tag::kText)) != 0) return Kind::kText;
  if (!candidates_.empty()) return Kind::kFloat;
  return decimal_ ? Kind::kDecimal : Kind::kText;
}

}  // namespace windlass::database
