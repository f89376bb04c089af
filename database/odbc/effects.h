// What a statement of MariaDB or MySQL does, as far as its first words tell.
#pragma once

#include <string>
#include <string_view>

namespace windlass::database::odbc {

// The first table that an INSERT, REPLACE, UPDATE or DELETE names, as written; else empty.
std::string TableWrittenBy(std::string_view sql);

}  // namespace windlass::database::odbc
