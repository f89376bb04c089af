// Finds types that hold all the values of some files' columns exactly.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "database/tables.h"

namespace windlass::sources {

// The values of one column.
class TypeSurvey {
 public:
  // A value of this kind, which is not a number.
  void See(database::Kind kind) { kinds_ |= Bit(kind); }
  // A number as JSON spells it.
  void SeeNumber(std::string_view text);

  // Whether the column is text, whatever else is seen but JSON.
  bool text() const { return (kinds_ & Bit(database::Kind::kText)) != 0; }

  // A column for `warehouse`, with room for later files where that costs nothing. Values of several
  // kinds, and none at all, make it text.
  database::Column Choose(const database::Tables& warehouse) const;

 private:
  static constexpr unsigned Bit(database::Kind kind) { return 1U << static_cast<unsigned>(kind); }
  database::Column ChooseNumber(const database::Tables& warehouse) const;

  unsigned kinds_ = 0;
  std::int64_t whole_digits_ = 0;
  std::int64_t fraction_digits_ = 0;
  bool doubles_ = true;  // each number is how a double prints
};

class ColumnSurvey {
 public:
  // The result lasts as long as the survey.
  TypeSurvey& Of(const std::string& name);

  size_t size() const { return columns_.size(); }
  // In the order in which they were first named.
  std::vector<database::Column> Choose(const database::Tables& warehouse) const;

 private:
  std::deque<std::pair<std::string, TypeSurvey>> columns_;
  std::map<std::string, TypeSurvey*> by_name_;
};

}  // namespace windlass::sources
