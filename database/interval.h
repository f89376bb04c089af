// What PostgreSQL would cut from an interval.
#pragma once

#include <cstdint>
#include <string_view>

namespace windlass::database {

// Why an interval with this type modifier might not keep all of `text`, as Fitter::why puts it.
// Empty if it keeps all, or if the server will refuse the text.
std::string_view IntervalMisfit(std::string_view text, std::int32_t modifier);

}  // namespace windlass::database
