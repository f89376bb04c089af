#include "sources/json/object.h"

#include <simdjson.h>

#include <algorithm>
#include <cstring>

#include "base/take.h"
#include "sources/field.h"
#include "sources/limits.h"

namespace windlass::sources {
namespace {

namespace ondemand = simdjson::ondemand;

bool IsJsonSpace(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

std::string_view WithoutLastSpaces(std::string_view text) {
  while (!text.empty() && IsJsonSpace(text.back())) text.remove_suffix(1);
  return text;
}

std::string JsonFault(simdjson::error_code code) {
  const auto invalid = [](std::string_view why) {
    return fmt::format("is not valid JSON: {}", why);
  };
  switch (code) {
    case simdjson::DEPTH_ERROR:
      return fmt::format("is nested more than {} deep", kDeepestJson);
    case simdjson::CAPACITY:
      return fmt::format("has more than {} fields", kMostColumns);
    case simdjson::MEMALLOC:
      return "does not fit into memory";
    case simdjson::UTF8_ERROR:
      return "is not valid UTF-8";
    case simdjson::UNESCAPED_CHARS:
      return invalid("a string holds a tab, a line end or another control character");
    case simdjson::UNCLOSED_STRING:
      return invalid("a string is not closed");
    case simdjson::STRING_ERROR:
      return invalid("a backslash in a string stands for no character");
    case simdjson::NUMBER_ERROR:
      return invalid("a value is no string, number, `true`, `false` or `null`");
    case simdjson::INCOMPLETE_ARRAY_OR_OBJECT:
      return invalid("it does not end in the brace that closes it");
    case simdjson::TRAILING_CONTENT:
      return invalid("more follows the object");
    default:
      return invalid("a comma, a colon, a quote or a bracket is missing or out of place");
  }
}

}  // namespace

// simdjson checks only what it is asked for, so each value is visited.
class JsonObject::Parser {
 public:
  simdjson::error_code Parse(std::string_view json) {
    if (text_.size() < json.size() + simdjson::SIMDJSON_PADDING) {
      text_.resize(json.size() + simdjson::SIMDJSON_PADDING);
    }
    std::memcpy(text_.data(), json.data(), json.size());
    text_[json.size()] = ' ';
    fields.clear();
    compacted_ = 0;
    SIMDJSON_TRY(parser_.iterate(text_.data(), json.size(), text_.size()).get(document_));
    ondemand::object object;
    SIMDJSON_TRY(document_.get_object().get(object));
    for (auto found : object) {
      if (fields.size() == kMostColumns) return simdjson::CAPACITY;
      JsonField& field = fields.emplace_back();
      SIMDJSON_TRY(found.unescaped_key().get(field.name));
      SIMDJSON_TRY(Visit(found.value_unsafe().value(), 2, field));
      if (field.nested()) SIMDJSON_TRY(Compact(field));
    }
    return document_.current_location().error() == simdjson::OUT_OF_BOUNDS
               ? simdjson::SUCCESS
               : simdjson::TRAILING_CONTENT;
  }

  std::vector<JsonField> fields;

 private:
  // Of a nested value, `raw` gets only the start.
  simdjson::error_code Visit(ondemand::value& value, int depth, JsonField& field) {
    using Type = JsonField::Type;
    field.text = field.raw = WithoutLastSpaces(value.raw_json_token());
    const char first = field.raw.empty() ? ' ' : field.raw.front();
    if (first == '"') {
      field.type = Type::kString;
      return value.get_string().get(field.text);
    }
    if (first == '{' || first == '[') {
      field.type = first == '{' ? Type::kObject : Type::kArray;
      if (depth > kDeepestJson) return simdjson::DEPTH_ERROR;
      return first == '{' ? VisitObject(value, depth) : VisitArray(value, depth);
    }
    if (IsJsonNumber(field.raw)) {
      field.type = Type::kNumber;
    } else if (field.raw == "true" || field.raw == "false") {
      field.type = Type::kBoolean;
    } else if (field.raw != "null") {
      return simdjson::NUMBER_ERROR;
    }
    // Passing over a value would take `1:` for a key, and skip what follows it.
    const char* after = field.raw.data() + value.raw_json_token().size();
    return *after == ':' ? simdjson::TAPE_ERROR : simdjson::SUCCESS;
  }

  simdjson::error_code VisitObject(ondemand::value& value, int depth) {
    ondemand::object object;
    SIMDJSON_TRY(value.get_object().get(object));
    for (auto found : object) {
      JsonField part;
      SIMDJSON_TRY(found.unescaped_key().get(part.name));
      SIMDJSON_TRY(Visit(found.value_unsafe().value(), depth + 1, part));
    }
    return simdjson::SUCCESS;
  }

  simdjson::error_code VisitArray(ondemand::value& value, int depth) {
    ondemand::array array;
    SIMDJSON_TRY(value.get_array().get(array));
    for (auto found : array) {
      SIMDJSON_TRY(found.error());
      JsonField part;
      SIMDJSON_TRY(Visit(found.value_unsafe(), depth + 1, part));
    }
    return simdjson::SUCCESS;
  }

  // For a nested value that has just been visited.
  simdjson::error_code Compact(JsonField& field) {
    const char* end = nullptr;
    if (document_.current_location().get(end) != simdjson::SUCCESS) {
      return simdjson::INCOMPLETE_ARRAY_OR_OBJECT;
    }
    if (compact_.size() < text_.size()) compact_.resize(text_.size());
    char* const start = compact_.data() + compacted_;
    size_t size = 0;
    SIMDJSON_TRY(simdjson::minify(field.raw.data(), end - field.raw.data(), start, size));
    compacted_ += size;
    field.text = field.raw = {start, size};
    return simdjson::SUCCESS;
  }

  ondemand::parser parser_;
  ondemand::document document_;
  std::string text_;     // with the padding that simdjson reads
  std::string compact_;  // the nested values
  size_t compacted_ = 0;
};

JsonObject::JsonObject() : parser_(std::make_unique<Parser>()) {}
JsonObject::~JsonObject() = default;

absl::StatusOr<std::span<const JsonField>> JsonObject::Parse(std::string_view json) {
  const auto first = std::ranges::find_if_not(json, IsJsonSpace);
  if (first == json.end() || *first != '{') return Failed("is not an object");
  const simdjson::error_code code = parser_->Parse(json);
  if (code != simdjson::SUCCESS) return Failed(JsonFault(code));
  return std::span<const JsonField>(parser_->fields);
}

}  // namespace windlass::sources
