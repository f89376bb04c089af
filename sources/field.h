// Reads numbers and dates as people spell them. What could mean two things is refused.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "database/column.h"
#include "database/value_text.h"
#include "sources/format.h"

namespace windlass::sources {

class TypeSurvey;  // sources/survey.h

struct Spellings {
  // Each is the plan's key of that name.
  std::vector<std::string> null;
  std::optional<char> decimal;
  std::string date_format;
  // The columns' types were chosen by earlier values, so a column of numbers does not show that
  // `007` is one.
  bool chosen_types = false;

  // `surveys` is the format's.
  static Spellings Of(const FormatOptions& options, bool surveys);
};

// For the fields of one column.
class Field {
 public:
  // `spellings` outlives it.
  Field(const Spellings& spellings, database::Kind kind)
      : spellings_(&spellings),
        kind_(kind),
        as_is_(spellings.null.empty() &&
               (kind == database::Kind::kText || kind == database::Kind::kAny)) {}

  // Rewrites `value` in the spelling that a database::Fitter reads; it then holds until the next
  // call. What is no number or date at all is left for the fitter to refuse.
  bool Read(database::Value& value) { return as_is_ || value.null() || ReadPresent(value); }

  // After false: the rest of a sentence that begins with the value, and the remedy.
  const std::string& why() const { return why_; }
  const std::string& next() const { return next_; }

  // From now on 1.200 could be 1200, until a value such as 0.5 shows that points are decimal marks.
  void DoubtPoints(bool doubt) { doubts_points_ = doubt; }
  // Whether `text` is such a value.
  static bool ShowsDecimalPoint(std::string_view text);

  // Tells `survey` what `text` plainly is. Without `numbers`, it is a date, a time or text.
  void Survey(std::string_view text, bool numbers, TypeSurvey& survey) const;

 private:
  bool ReadPresent(database::Value& value);
  bool ReadNumber(database::Value& value);
  bool ReadDate(database::Value& value);
  std::optional<Moment> ByFormat(std::string_view text) const;
  bool Spell(const Moment& moment, database::Value& value);
  bool Refuse(std::string why, std::string next);

  const Spellings* spellings_;
  database::Kind kind_;
  bool as_is_;
  bool doubts_points_ = false;
  std::string buffer_;
  std::string why_;
  std::string next_;
};

}  // namespace windlass::sources
