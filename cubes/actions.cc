// Gives the engine the code of dimensions and cubes.
#include "cubes/loaders.h"
#include "loaders/action.h"
#include "sql/effects/finder.h"

namespace windlass::loaders {
namespace {

absl::Status AddReportEffects(const plan::Plan& /*plan*/, const plan::Step& step,
                              database::Connection* /*warehouse*/, sql::EffectsFinder& finder) {
  if (const auto* dimension = std::get_if<plan::Dimension>(&step.action)) {
    finder.AddScript(dimension->query);
  } else if (const auto* cube = std::get_if<std::shared_ptr<const plan::Cube>>(&step.action)) {
    finder.AddTable((*cube)->fact, use::kRead);
    for (const plan::Measure& measure : (*cube)->measures) {
      finder.AddScript("SELECT " + measure.argument);
    }
    for (const plan::CubeDimension& joined : (*cube)->dimensions) {
      finder.AddTable(joined.name, use::kRead);
    }
  } else {
    for (const std::string& member : std::get<plan::VirtualCube>(step.action).cubes) {
      finder.AddTable(member, use::kRead);
    }
  }
  finder.AddTable(step.name, use::kCreate | (step.phase == plan::Phase::kCube ? use::kView : 0));
  return absl::OkStatus();
}

}  // namespace

template <>
ActionCode CodeOf<plan::Dimension>() {
  return {.make = [](const plan::Plan& plan, const plan::Step& step,
                     const Functions&) { return cubes::MakeDimensionLoader(plan, step); },
          .effects = AddReportEffects};
}

// Dimensions and virtual cubes share the cubes' catalog, so `reset` and `forget` cover all three.
template <>
ActionCode CodeOf<std::shared_ptr<const plan::Cube>>() {
  return {.make = [](const plan::Plan& plan, const plan::Step& step,
                     const Functions&) { return cubes::MakeCubeLoader(plan, step); },
          .runs_whole_step = true,
          .reset = cubes::ResetReports,
          .forget = cubes::ForgetReport,
          .effects = AddReportEffects};
}

template <>
ActionCode CodeOf<plan::VirtualCube>() {
  return {.make = [](const plan::Plan& plan, const plan::Step& step,
                     const Functions&) { return cubes::MakeVirtualCubeLoader(plan, step); },
          .effects = AddReportEffects};
}

}  // namespace windlass::loaders
