#include "loaders/mirror/position.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "base/sha256.h"

namespace windlass::loaders::mirror {

std::string LogPlace::Text() const { return fmt::format("log {} {} {}", slot, position, source); }

std::optional<LogPlace> LogPlace::Parse(const std::string& text) {
  const std::vector<std::string> parts = absl::StrSplit(text, absl::MaxSplits(' ', 3));
  if (parts.size() != 4 || parts[0] != "log") return std::nullopt;
  // The name goes into SQL as it is.
  const auto plain = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  if (!std::ranges::all_of(parts[1], plain)) return std::nullopt;
  return LogPlace{parts[1], parts[2], parts[3]};
}

// It stays short of PostgreSQL's 63 bytes, with room for the suffix of a temporary slot.
std::string SlotName(const std::string& warehouse_id, const std::string& plan,
                     const std::string& step) {
  std::string readable = (plan.substr(0, 12) + "_" + step.substr(step.find('/') + 1, 12));
  for (char& c : readable) c = absl::ascii_isalnum(c) ? absl::ascii_tolower(c) : '_';
  return fmt::format("windlass_{}_{}", readable,
                     HexSha256(fmt::format("{}\n{}\n{}", warehouse_id, plan, step)).substr(0, 16));
}

std::unique_ptr<database::ChangeStream> OpenStream(const plan::Plan& plan,
                                                   const std::string& source,
                                                   database::Connection& connection,
                                                   const std::string& slot, const Watch& watch) {
  return database::ChangeStreamOf(
      connection, SettingsOf(plan, plan.sources.at(source), database::Role::kSource), slot, watch);
}

}  // namespace windlass::loaders::mirror
