// The names of SQLite's result codes, which its library does not give.
#pragma once

#include <string_view>

namespace windlass::database::sqlite {

// Such as "SQLITE_CONSTRAINT_CHECK". An extended code that is not known gets its primary code's.
std::string_view CodeName(int extended_code);

}  // namespace windlass::database::sqlite
