#include "sources/singer/messages.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "database/value_text.h"
#include "sources/json/items.h"

namespace windlass::sources::singer {
namespace {

using FieldType = JsonField::Type;

// A field that is missing reads as null.
JsonField MemberOf(std::span<const JsonField> message, std::string_view name) {
  const auto found = std::ranges::find(message, name, &JsonField::name);
  return found == message.end() ? JsonField() : *found;
}

absl::StatusOr<std::optional<std::int64_t>> VersionOf(std::span<const JsonField> message) {
  const JsonField field = MemberOf(message, "version");
  if (field.type == FieldType::kNull) return std::optional<std::int64_t>();
  const std::optional<std::int64_t> version = database::ParseInteger(field.text);
  if (!version) return Failed("the message's `version` is not a whole number");
  return version;
}

absl::StatusOr<std::vector<std::string>> KeyOf(std::span<const JsonField> message) {
  const JsonField field = MemberOf(message, "key_properties");
  std::vector<std::string> key;
  if (field.type == FieldType::kNull) return key;
  // A string, to this loop, is a list of one.
  for (const auto& name : nlohmann::json::parse(field.raw, nullptr, /*allow_exceptions=*/false)) {
    if (!name.is_string()) return Failed("`key_properties` is not a list of strings");
    if (std::ranges::count(key, name.get<std::string>()) == 0) key.push_back(name);
  }
  return key;
}

absl::Status AboutPart(std::string_view part, const absl::Status& status) {
  return status.ok() ? status : Reworded(status, fmt::format("the {} {}", part, MessageOf(status)));
}

}  // namespace

absl::Status Messages::Read(File& file) {
  JsonItems items(file, "UTF-8", "");
  JsonObject parser;
  while (true) {
    WL_ASSIGN(const std::string_view text, items.Next());
    if (text.empty()) return absl::OkStatus();
    const absl::StatusOr<std::span<const JsonField>> message = parser.Parse(text);
    const absl::Status taken =
        message.ok() ? Take(*message, items.line()) : AboutPart("message", message.status());
    if (!taken.ok()) {
      return file.ErrorAt(items.line(), MessageOf(taken),
                          "a tap prints only Singer messages, and all else to its standard error; "
                          "correct it, or the step's `format`");
    }
  }
}

absl::StatusOr<Stream*> Messages::StreamOf(std::span<const JsonField> message) {
  const JsonField name = MemberOf(message, "stream");
  if (name.type != FieldType::kString || name.text.empty() ||
      name.text.find('\0') != std::string_view::npos) {
    return Failed("the message names no `stream`");
  }
  if (const auto found = by_name_.find(name.text); found != by_name_.end()) return found->second;
  if (streams_.size() == kMostStreams) {
    return Failed(fmt::format("the tap has more than {} streams", kMostStreams));
  }
  Stream& stream = streams_.emplace_back(std::string(name.text), tapes_);
  return by_name_[stream.name] = &stream;
}

absl::Status Messages::Take(std::span<const JsonField> message, std::int64_t line) {
  const JsonField named = MemberOf(message, "type");
  if (named.type != FieldType::kString) return Failed("the message has no `type`");
  const std::string type = absl::AsciiStrToUpper(ToAbsl(named.text));
  if (type == "STATE") {
    const JsonField value = MemberOf(message, "value");
    if (value.raw.empty()) return Failed("the STATE has no `value`");
    // Singer's own targets pass over a null, and so keep the state that they have.
    if (value.type == FieldType::kNull) return absl::OkStatus();
    state_ = value.raw;
    for (Stream& stream : streams_) stream.state_follows = true;
    return absl::OkStatus();
  }
  // Any other type is permitted and means nothing, but these stand for rows.
  if (type == "BATCH" || type == "DELETED_RECORD") {
    return Failed(fmt::format("windlass does not read {} messages", type));
  }
  if (type != "RECORD" && type != "SCHEMA" && type != "ACTIVATE_VERSION") return absl::OkStatus();

  WL_ASSIGN(Stream* const stream, StreamOf(message));
  if (type == "SCHEMA") {
    WL_ASSIGN(stream->key, KeyOf(message));
    stream->bookmarked =
        MemberOf(message, "bookmark_properties").raw.find('"') != std::string::npos;
    return AboutPart("schema", stream->AddSchema(MemberOf(message, "schema").raw));
  }
  WL_ASSIGN(const std::optional<std::int64_t> version, VersionOf(message));
  if (type == "RECORD") {
    const JsonField record = MemberOf(message, "record");
    if (record.type != FieldType::kObject) return Failed("the `record` is not an object");
    return AboutPart("record", stream->AddRecord(record.raw, version, line, records_));
  }
  if (!version) return Failed("the ACTIVATE_VERSION has no `version`");
  stream->activated = std::max(stream->activated, version);
  return absl::OkStatus();
}

}  // namespace windlass::sources::singer
