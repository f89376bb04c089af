// Turns JSON's values into those that a database::Fitter reads for one column.
#pragma once

#include <string>

#include "database/column.h"
#include "sources/field.h"
#include "sources/json/object.h"

namespace windlass::sources {

class JsonColumn {
 public:
  // `kind` is that of the table's column. `spellings` is for strings, and outlives it.
  explicit JsonColumn(database::Kind kind, const Spellings& spellings = Plain())
      : kind_(kind), strings_(spellings, kind) {}

  // A column of JSON gets every value as JSON. Offer the result as Kind::kText. It holds until the
  // next call, and as long as `field`. False for a string that could mean two things.
  bool Read(const JsonField& field, database::Value& value);

  // After false, as in Field.
  const std::string& why() const { return strings_.why(); }
  const std::string& next() const { return strings_.next(); }

 private:
  static const Spellings& Plain();

  database::Kind kind_;
  Field strings_;
};

}  // namespace windlass::sources
