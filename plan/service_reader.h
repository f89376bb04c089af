// Reads `[schedule]`, `[serve]` and `[[alerts]]`.
#pragma once

#include "plan/section.h"
#include "plan/service.h"

namespace windlass::plan {

Service ReadService(Section& top, Reading& reading);

}  // namespace windlass::plan
