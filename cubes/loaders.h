// Report preparation: the loaders of dimensions and cubes, and their upkeep.
//
// All that a cube needs to go on lives in the warehouse (see catalog.h) and changes in the steps'
// own transactions, so neither a lost journal nor an abandoned load can make a cube wrong.
#pragma once

#include <memory>
#include <string>

#include "loaders/loader.h"

namespace windlass::cubes {

absl::StatusOr<std::unique_ptr<loaders::Loader>> MakeDimensionLoader(const plan::Plan& plan,
                                                                     const plan::Step& step);
// Defines the partitions when Attempt::part is 0, and else processes that one. It runs the step's
// `clear` and checks itself, since the checks must wait until the view shows something new.
absl::StatusOr<std::unique_ptr<loaders::Loader>> MakeCubeLoader(const plan::Plan& plan,
                                                                const plan::Step& step);
absl::StatusOr<std::unique_ptr<loaders::Loader>> MakeVirtualCubeLoader(const plan::Plan& plan,
                                                                       const plan::Step& step);

// For `reset`, in the open transaction: the plan's dimensions and cubes will be built afresh, and
// other plans' cubes over its targets refreshed.
absl::Status ResetReports(const plan::Plan& plan, database::Connection& connection);

// For `forget`, in the open transaction: drops what was made for "cube/name" or "dimension/name",
// whether or not the plan still has it. Does nothing for any other step.
absl::Status ForgetReport(const plan::Plan& plan, const std::string& step,
                          database::Connection& connection);

}  // namespace windlass::cubes
