// Finds the kind that holds a column's values, for a source whose columns hold values of any type.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "database/fitter.h"

namespace windlass::database {

class KindSurvey {
 public:
  KindSurvey(const Column& column, const Store& source, const Store& target);

  void See(const Value& value);

  // The column's own kind if that holds each value seen, else the nearest one that does. It is
  // Kind::kAny only for a column without a type that has had no value.
  Kind kind() const;

 private:
  std::vector<std::pair<Kind, Fitter>> candidates_;  // the best first
  std::optional<Fitter> decimal_;  // for a mixture of numbers, while it has held each
  Kind declared_;
  unsigned tags_ = 0;  // a bit for each that was seen
};

}  // namespace windlass::database
