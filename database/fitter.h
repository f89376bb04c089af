// Turns one column's values into what another column holds, exactly or not at all.
#pragma once

#include <absl/time/time.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "database/column.h"
#include "database/value_text.h"
#include "sql/statement.h"

namespace windlass::database {

// Where values come from, or go to.
struct Store {
  const sql::Dialect* dialect = nullptr;  // null for a file
  absl::TimeZone zone;                    // of its zoneless times
  std::string time_format = "sql";

  static Store Of(const sql::Dialect* dialect, const std::string& timezone,
                  const std::string& time_format);
};

// Whether the database could change a value of this column's type, or of a part of it, without an
// error. Such a value must pass through a Fitter.
bool MayChangeValues(const Column& column);

class Fitter {
 public:
  Fitter(const Column& from, Store source, const Column& to, Store target);

  // Rewrites `value`, which then holds until the next call. Returns false if the target would
  // refuse, cut, round or wrap it; `value` is then as it was.
  bool Fit(Value& value) { return value.null() || FitPresent(value); }

  // After false: the rest of a sentence that begins with the value, such as "is not a number".
  const std::string& why() const { return why_; }

  // Whether the values are of the target's own type, which therefore cannot change them.
  bool same_type() const { return same_type_; }

 private:
  bool FitPresent(Value& value) { return plain_ ? Convert(value) : FitWithCare(value); }
  bool FitWithCare(Value& value);
  bool Convert(Value& value);
  bool ToBoolean(Value& value);
  bool ToInteger(Value& value);
  bool ToDecimal(Value& value);
  bool ToFloat(Value& value);
  bool ToText(Value& value);
  bool ToBytes(Value& value);
  bool ToTimeOfDay(Value& value);
  bool ToTime(Value& value);
  bool ToFarTime(const Value& value);
  bool ToSqliteNumber(const Decimal& number, Value& value);
  bool ToUnixTime(absl::Time time, Value& value);
  std::optional<Moment> ReadMoment(const Value& value) const;
  bool FitsScale(int micros, bool finer);
  bool SqliteKeeps(const Value& value) const;
  bool Refuse(std::string why);

  // In fitter_forms.cc.
  void PrepareForms(const Column& from);
  bool ReadAsNumber(Value& value);
  bool ToForm(Value& value);
  bool ToMoney(Value& value);
  bool ToZonedTime(Value& value);
  bool ToBitField(Value& value);
  bool ToMembers(const Value& value);
  bool ToParts(Value& value);
  bool FitPart(size_t part, std::string_view written, std::string_view text, std::string& whole);
  bool FitElements(std::string_view text, std::string& whole);
  bool FitFields(std::string_view& text, std::string& whole);

  // In duckdb/fitter.cc.
  bool ToDuckDbForm(Value& value);
  bool ToWhole(Value& value);
  bool ToNanoseconds(Value& value);
  bool ToNested(Value& value);
  bool FitNestedPart(size_t part, Value value, std::string& json, bool as_key = false);

  Kind from_;
  Form from_form_;
  int from_scale_;
  Store source_;
  Column to_;
  Store target_;
  Kind kind_;  // what values become, which for SQLite the source may decide
  bool to_sqlite_;
  bool within_sqlite_;
  bool same_zone_;
  bool same_times_;  // both ends are SQLite, and spell times alike
  bool to_unix_;
  bool from_instant_ = false;  // MySQL's TIMESTAMP, whose local text does not show its offset
  bool same_type_ = false;
  bool reads_number_ = false;  // the source spells numbers its own way, and the target needs them
  bool plain_ = false;         // the kinds say all that there is to do
  std::vector<Fitter> parts_;
  std::string number_;
  std::string buffer_;
  std::string why_;
};

}  // namespace windlass::database
