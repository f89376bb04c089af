#include "base/version.h"

namespace windlass {

std::string_view Version() { return WINDLASS_VERSION; }

}  // namespace windlass
