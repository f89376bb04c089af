#include "database/duckdb/json.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/status.h"
#include "database/value_text.h"

namespace windlass::database::duckdb {

void AppendJsonString(std::string& json, std::string_view text) {
  json += '"';
  for (const char c : text) {
    if (c == '"' || c == '\\') json += '\\';
    if (static_cast<unsigned char>(c) >= 0x20) {
      json += c;
    } else if (const size_t place = std::string_view("\n\r\t").find(c); place < 3) {
      (json += '\\') += "nrt"[place];
    } else {
      json += fmt::format("\\u{:04x}", static_cast<int>(c));
    }
  }
  json += '"';
}

void AppendAsJson(std::string& json, const Column& column, const Value& value, bool as_key) {
  std::string spelt;
  bool quoted = column.kind > Kind::kFloat && column.kind != Kind::kJson;
  if (value.null()) {
    spelt = "null";
    quoted = false;
  } else if (column.kind == Kind::kBoolean) {
    spelt = value.integer != 0 ? "true" : "false";
  } else if (value.tag == Value::Tag::kInteger) {
    AppendInteger(spelt, value.integer);
  } else if (value.tag == Value::Tag::kFloat) {
    AppendFloat(spelt, value.real);
    quoted = !std::isfinite(value.real);
  } else if (value.tag == Value::Tag::kBytes) {
    AppendHex(spelt = "\\x", value.text);
  }
  const std::string_view text = value.tag == Value::Tag::kText ? value.text : spelt;
  if (quoted || as_key) return AppendJsonString(json, text);
  json += text;
}

std::vector<std::string_view> SplitJson(std::string_view json) {
  std::vector<std::string_view> parts;
  size_t start = 1;
  int depth = 0;
  bool quoted = false;
  for (size_t at = 1; at < json.size(); ++at) {
    const char c = json[at];
    if (quoted || c == '"') {
      if (c == '\\') ++at;
      if (c == '"') quoted = !quoted;
    } else if (at + 1 == json.size() || (depth == 0 && (c == ',' || c == ':'))) {
      const auto part = absl::StripAsciiWhitespace(ToAbsl(json.substr(start, at - start)));
      if (!part.empty()) parts.push_back(ToStd(part));
      start = at + 1;
    } else {
      depth += c == '[' || c == '{' ? 1 : c == ']' || c == '}' ? -1 : 0;
    }
  }
  return parts;
}

std::string TextOfJson(std::string_view json) {
  if (json.find('\\') == std::string_view::npos)
    return std::string(json.substr(1, json.size() - 2));
  return nlohmann::json::parse(json).get<std::string>();
}

Value ValueOfJson(const Column& column, std::string_view json, bool is_key, std::string& buffer) {
  if (json == "null") return {};
  if (json[0] != '"' || (column.kind == Kind::kJson && !is_key)) return Value::Text(json);
  buffer = TextOfJson(json);
  std::string bytes;
  if (column.kind != Kind::kBytes || !buffer.starts_with("\\x") ||
      !AppendUnhexed(bytes, std::string_view(buffer).substr(2))) {
    return Value::Text(buffer);
  }
  buffer = std::move(bytes);
  return Value::Bytes(buffer);
}

}  // namespace windlass::database::duckdb
