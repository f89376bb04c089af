// Whether a value says the same after a database has spelt it anew.
#pragma once

#include <string_view>

namespace windlass::database {

// Whether each word and number of `sent` is in `kept`, at least as often. Their order, their letter
// case and the marks between them may differ, and so may the spelling of a number.
bool SaysAllOf(std::string_view kept, std::string_view sent);

// Whether each number in `json` is an integer of 64 bits, or one that a double keeps.
bool JsonFitsDoubles(std::string_view json);

// Whether an object in `json` has two equal keys, however they are escaped.
bool JsonRepeatsKey(std::string_view json);

}  // namespace windlass::database
