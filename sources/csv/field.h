// Reads numbers and dates as people spell them. What could mean two things is refused.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "database/column.h"
#include "database/value_text.h"
#include "sources/csv/options.h"

namespace windlass::sources {

// For the fields of one column.
class CsvField {
 public:
  // `csv` outlives it.
  CsvField(const CsvOptions& csv, database::Kind kind) : csv_(&csv), kind_(kind) {}

  // Rewrites `value` in the spelling that a database::Fitter reads; it then holds until the next
  // call. What is no number or date at all is left for the fitter to refuse.
  bool Read(database::Value& value);

  // After false: the rest of a sentence that begins with the value, and the remedy.
  const std::string& why() const { return why_; }
  const std::string& next() const { return next_; }

 private:
  bool ReadNumber(database::Value& value);
  bool ReadDate(database::Value& value);
  std::optional<Moment> ByFormat(std::string_view text) const;
  bool Spell(const Moment& moment, database::Value& value);
  bool Refuse(std::string why, std::string next);

  const CsvOptions* csv_;
  database::Kind kind_;
  std::string buffer_;
  std::string why_;
  std::string next_;
};

}  // namespace windlass::sources
