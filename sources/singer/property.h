// One property of a Singer stream: what its SCHEMA says, what its values show, and so its column.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"
#include "database/column.h"
#include "sources/json/object.h"

namespace windlass::sources::singer {

class Property {
 public:
  explicit Property(std::string name) : name_(std::move(name)) {}

  // The properties of a stream's JSON Schema, in its order. An error's message goes on from
  // "the schema".
  static absl::StatusOr<std::vector<Property>> AllOf(std::string_view schema);

  const std::string& name() const { return name_; }
  // Whether a schema or a value has told anything of its type.
  bool known() const { return types_ != 0; }

  // For a later SCHEMA of the same stream.
  void Add(const Property& other) { types_ |= other.types_; }
  void See(const JsonField& field);

  // A column that holds all that was declared or seen. Without `any_decimal`, which says that the
  // warehouse has a decimal of any length, a number is a float where that keeps its digits.
  database::Column NewColumn(bool any_decimal) const;

 private:
  std::string name_;
  std::uint32_t types_ = 0;
};

}  // namespace windlass::sources::singer
