// How the pages spell values.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/time.h"

namespace windlass::audit::html {

std::string Count(std::int64_t count);                           // "12,345"
std::string Counted(std::int64_t count, std::string_view noun);  // "1 step", "2 steps"
std::string Moment(Time time);                                   // "2005-05-25 10:00:00"
std::string Span(Window window);       // "2005-05-25 10:00:00 → 11:00:00"
std::string Age(Duration duration);    // "5s", "3h", "12d"
std::string Ago(Time time, Time now);  // "2005-05-25 10:00:00 (3h ago)"
// `part` of `whole` as a CSS percentage, from 0 to 100.
std::string Share(std::int64_t part, std::int64_t whole);
// For the value of a URL's parameter.
std::string Encoded(std::string_view text);
// Without the backquotes that mark names.
std::string Unquoted(std::string text);
// "in_doubt" gives "in doubt".
std::string StateName(std::string_view state);

}  // namespace windlass::audit::html
