// Takes one JSON object apart, with simdjson. Numbers keep the digits that they were written with.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace windlass::sources {

struct JsonField {
  enum class Type : std::uint8_t { kNull, kBoolean, kNumber, kString, kArray, kObject };

  std::string_view name;
  Type type = Type::kNull;
  std::string_view raw;   // the value as JSON, with no white space between its parts
  std::string_view text;  // a string's characters; else the same as `raw`

  bool nested() const { return type == Type::kArray || type == Type::kObject; }
};

class JsonObject {
 public:
  JsonObject();
  ~JsonObject();
  JsonObject(const JsonObject&) = delete;
  JsonObject& operator=(const JsonObject&) = delete;

  // Checks all of `json`, and returns its fields, which hold until the next call. An error's
  // message is the rest of a sentence about the text, such as "is not an object".
  absl::StatusOr<std::span<const JsonField>> Parse(std::string_view json);

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace windlass::sources
