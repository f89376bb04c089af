#pragma once

#include <string_view>

namespace windlass {

// The release, such as "0.1.0".
std::string_view Version();

}  // namespace windlass
