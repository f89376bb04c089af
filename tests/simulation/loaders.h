// The loaders of simulated steps.
#pragma once

#include <memory>

#include "loaders/loader.h"
#include "tests/simulation/process.h"

namespace windlass::simulation {

std::unique_ptr<loaders::Loader> MakeSimulatedLoader(Process& process, int draft);

}  // namespace windlass::simulation
