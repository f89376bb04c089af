// The one table of a plan's keys. The reader checks plans by it, and the JSON Schema and the
// tables of docs/plan.md are written from it. Each action adds its own keys; see action_kind.h.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace windlass::plan {

// A set of the kinds of table that a plan has.
using Places = std::uint32_t;
namespace in {
inline constexpr Places kTop = 1 << 0;
inline constexpr Places kWarehouse = 1 << 1;
inline constexpr Places kSource = 1 << 2;
inline constexpr Places kProject = 1 << 3;
inline constexpr Places kRetry = 1 << 4;
inline constexpr Places kSchedule = 1 << 5;
inline constexpr Places kServe = 1 << 6;
inline constexpr Places kAlert = 1 << 7;
inline constexpr Places kSetup = 1 << 8;
inline constexpr Places kConfiguration = 1 << 9;
inline constexpr Places kMetadata = 1 << 10;
inline constexpr Places kFact = 1 << 11;
inline constexpr Places kProcedure = 1 << 12;
inline constexpr Places kDimension = 1 << 13;
inline constexpr Places kCube = 1 << 14;
inline constexpr Places kMirror = 1 << 15;
inline constexpr Places kModel = 1 << 16;
inline constexpr Places kEnvironment = 1 << 17;

inline constexpr Places kDatabase = kWarehouse | kSource;
inline constexpr Places kWindowed = kConfiguration | kMetadata | kFact | kProcedure;
inline constexpr Places kActing = kSetup | kWindowed;
inline constexpr Places kStep = kActing | kDimension | kCube | kMirror;
inline constexpr Places kRuled = kActing | kDimension | kModel;
}  // namespace in

enum class Type : std::uint8_t {
  kBool,
  kInteger,  // from `least` to `most`
  kPercent,
  kName,
  kText,       // not blank
  kTexts,      // one or a list
  kAnyTexts,   // one or a list, blank ones too
  kCharacter,  // one ASCII character
  kChoice,     // one of `choices`
  kChoices,    // one or a list of `choices`
  kDuration,   // `least` microseconds or longer
  kTime,
  kZone,
  kVars,
  kTextByName,
  kTextsByName,
  kValuesByName,  // each one or a list of strings, numbers or booleans
  kKeySize,       // a positive integer or duration
  kRanges,        // a list of pairs
  kTable,         // of the place `holds`
  kTables,        // a list of them
  kTablesByName,  // a table of them
};

struct Key {
  std::string_view name;
  Places places = 0;
  Type type = Type::kText;
  std::string_view meaning;
  std::string_view example;   // as TOML
  std::string_view fallback;  // the default as TOML, where it is a plain value
  // Words separated by spaces. The key needs one of `with` beside it, and none of `without`.
  std::string_view with;
  std::string_view without;
  std::string_view choices;
  std::int64_t least = 0;
  std::int64_t most = 0;
  Places holds = 0;
  bool required = false;
};

std::span<const Key> Keys();

// Null if there is no such key in that place.
const Key* FindKey(Places place, std::string_view name);

// The keys of which a table in `place` has exactly one, as words; empty for most places.
std::string OneOf(Places place);

// As a plan writes it: "[warehouse]", "[[fact]]".
std::string_view PlaceName(Places place);

std::vector<std::string_view> Words(std::string_view words);

}  // namespace windlass::plan
