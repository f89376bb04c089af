// Gives the engine the code of dimensions and cubes.
#include "cubes/effects.h"
#include "cubes/loaders.h"
#include "loaders/action.h"

namespace windlass::loaders {

template <>
ActionCode CodeOf<plan::Dimension>() {
  return {.make = [](const plan::Plan& plan, const plan::Step& step,
                     const Functions&) { return cubes::MakeDimensionLoader(plan, step); },
          .effects = cubes::AddReportEffects};
}

// Dimensions and virtual cubes share the cubes' catalog, so `reset` and `forget` cover all three.
template <>
ActionCode CodeOf<std::shared_ptr<const plan::Cube>>() {
  return {.make = [](const plan::Plan& plan, const plan::Step& step,
                     const Functions&) { return cubes::MakeCubeLoader(plan, step); },
          .runs_whole_step = true,
          .reset = cubes::ResetReports,
          .forget = cubes::ForgetReport,
          .effects = cubes::AddReportEffects};
}

template <>
ActionCode CodeOf<plan::VirtualCube>() {
  return {.make = [](const plan::Plan& plan, const plan::Step& step,
                     const Functions&) { return cubes::MakeVirtualCubeLoader(plan, step); },
          .effects = cubes::AddReportEffects};
}

}  // namespace windlass::loaders
