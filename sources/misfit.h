// The words for a value that its column cannot hold.
#pragma once

#include <string>
#include <string_view>

#include "database/column.h"

namespace windlass::sources {

// A value for a message: shortened, with no secret and no control character.
std::string ShowValue(const database::Value& value);

// Such as "column `n` (integer): `1.5` is not a whole number"; `why` follows the value.
std::string DescribeMisfit(const database::Column& column, const database::Value& value,
                           std::string_view why);

}  // namespace windlass::sources
