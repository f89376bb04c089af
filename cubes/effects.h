// What dimensions and cubes read and write.
#pragma once

#include "loaders/action.h"

namespace windlass::cubes {

// As loaders::ActionCode::effects.
absl::Status AddReportEffects(const plan::Plan& plan, const plan::Step& step,
                              database::Connection* warehouse, sql::EffectsFinder& finder);

}  // namespace windlass::cubes
