#include "database/postgres/pool_settings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

namespace windlass::database::postgres {
namespace {

// The note is JSON, in a setting of its own.
constexpr std::string_view kNote = "nullif(current_setting('windlass.settings', true), '')::jsonb";
constexpr std::string_view kSessionSettings =
    "SELECT name FROM pg_catalog.pg_settings WHERE source = 'session' AND name !~ '^transaction_'";

Order Noting(const std::set<std::string>& names, std::string_view more, std::string_view kept) {
  return {
      RawRequest(fmt::format("SELECT set_config('windlass.settings', (jsonb_object_agg(name, "
                             "current_setting(name, true)) || {})::text, false) IS NULL "
                             "FROM (SELECT unnest(string_to_array($1, ' ')) {}) AS names (name)",
                             kept, more),
                 {absl::StrJoin(names, " ")})};
}

// A setting that was not noted had its default, which NULL gives it again.
Order Restoring(std::string_view names) {
  return {RawRequest(fmt::format(
      "SELECT count(set_config(name, note ->> name, false)) FROM (SELECT {}) AS noted (note), "
      "LATERAL ({}) AS names (name) WHERE note IS NOT NULL "
      "AND current_setting(name, true) IS DISTINCT FROM note ->> name",
      kNote, names))};
}

}  // namespace

bool PoolSettings::Notice(std::string_view sql) {
  // Not by tokens, since the statement may stand in the text of a DO block.
  const std::string text = absl::AsciiStrToLower(ToAbsl(sql));
  const auto in_name = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '$' || (c & 0x80) != 0;
  };
  const size_t known = names_.size();
  bool name_follows = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (!in_name(text[at])) continue;
    const size_t first = at;
    while (at < text.size() && in_name(text[at])) ++at;
    const std::string_view word = std::string_view(text).substr(first, at - first);
    if (name_follows && word.find('.') != std::string_view::npos) names_.emplace(word);
    name_follows = word == "set" || word == "reset" || word.ends_with("set_config") ||
                   (name_follows && word == "session");
  }
  return names_.size() > known;
}

Order PoolSettings::NoteAll() const {
  return Noting(names_, fmt::format("UNION {}", kSessionSettings), "'{}'");
}

Order PoolSettings::NoteMore() const {
  return Noting(names_, "", fmt::format("coalesce({}, '{{}}')", kNote));
}

std::vector<Order> PoolSettings::Restoration() {
  // Who we are decides what else may be set.
  return {Restoring("VALUES ('session_authorization')"),
          Restoring("VALUES ('role')"),
          Restoring(fmt::format("{} UNION SELECT jsonb_object_keys(note)", kSessionSettings)),
          {RawRequest("SELECT set_config('windlass.settings', '', false)")}};
}

}  // namespace windlass::database::postgres
