// Puts into words whether the data is fresh, why not, and what to do.
#pragma once

#include "audit/html/pages.h"
#include "audit/reader.h"
#include "server/situation.h"

namespace windlass::server {

audit::html::Verdict VerdictOn(const audit::Reader& reader, const Situation& situation, Time now);

}  // namespace windlass::server
