#include "cubes/effects.h"

#include "sql/effects/finder.h"

namespace windlass::cubes {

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

}  // namespace windlass::cubes
