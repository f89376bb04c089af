// What a statement of MariaDB or MySQL does, as far as its first words tell.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace windlass::database::odbc {

enum class Effect : std::uint8_t {
  kPlain,
  kSession,     // leaves a setting in the connection
  kTemporary,   // makes or drops a temporary table
  kMakesTable,  // commits, but only makes an empty table, or a view
  kMakesIndex,  // commits, and waits for whoever has used the table
  kCommits,     // any other statement that commits the open transaction
};

Effect EffectOf(std::string_view sql);

// The first table that an INSERT, REPLACE, UPDATE or DELETE names, as written; else empty.
std::string TableWrittenBy(std::string_view sql);

}  // namespace windlass::database::odbc
