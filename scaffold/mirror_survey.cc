#include "scaffold/mirror_survey.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <map>

#include "database/mirror/change_stream.h"

namespace windlass::scaffold {
namespace {

bool LooksSecret(const std::string& column) {
  std::string name = "_" + absl::AsciiStrToLower(column) + "_";
  std::ranges::replace_if(
      name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  constexpr auto kSigns = std::to_array<std::string_view>(
      {"password", "passwd", "passphrase", "secret", "token", "credential", "apikey", "api_key",
       "private_key", "access_key", "card_number", "_pwd_", "_salt_", "_ssn_", "_cvv_", "_pin_",
       "_otp_"});
  return std::ranges::any_of(
      kSigns, [&name](std::string_view sign) { return name.find(sign) != std::string::npos; });
}

}  // namespace

absl::StatusOr<MirrorSurvey> SurveyForMirror(database::Connection& source) {
  const std::unique_ptr<database::MirrorSource> mirrored = database::MirrorSourceOf(source);
  WL_ASSIGN(const std::vector<database::SourceTable> tables, mirrored->List());
  MirrorSurvey survey{.has_log = database::HasChangeStream(source.dialect())};
  const bool one_schema = std::ranges::all_of(
      tables, [&tables](const auto& table) { return table.schema == tables.front().schema; });
  std::map<std::string, std::string> taken;
  for (const database::SourceTable& table : tables) {
    if (table.view) continue;
    const std::string name =
        one_schema && !survey.has_log ? table.name : table.schema + "." + table.name;
    if (!table.obstacle.empty() || !table.unreadable.empty()) {
      survey.left_out.emplace_back(
          name, "it needs " + (table.obstacle.empty() ? table.grant : table.obstacle));
      continue;
    }
    const auto [first, added] = taken.emplace(absl::AsciiStrToLower(table.name), name);
    if (!added) {
      survey.left_out.emplace_back(
          name, fmt::format("it has the name of {}; give it a mirror with another `into`",
                            first->second));
      continue;
    }
    WL_ASSIGN(const std::optional<database::Table> described, mirrored->Describe(table));
    if (!described) continue;
    ++survey.tables;
    for (const database::Column& column : described->columns) {
      if (LooksSecret(column.name)) survey.secrets.push_back(name + "." + column.name);
    }
  }
  return survey;
}

}  // namespace windlass::scaffold
