#include "loaders/export/name.h"

#include <absl/time/time.h>

#include <filesystem>

namespace windlass::loaders::exports {

Bindings BindWindow(const plan::Step& step, Bindings bindings, Window window) {
  bindings["window_begin"] = Instant{window.begin - step.lookback};
  bindings["window_end"] = Instant{window.end};
  bindings["first_window"] = window.begin == step.start;
  return bindings;
}

absl::StatusOr<std::string> NameOfFile(const plan::Plan& plan, const plan::Step& step,
                                       const Bindings& bindings) {
  absl::TimeZone zone;
  WL_CHECK(absl::LoadTimeZone(plan.timezone, &zone));
  std::string name;
  for (const plan::Export::Piece& piece : ExportOf(step).pieces) {
    if (piece.name.empty()) {
      name += piece.text;
      continue;
    }
    const auto found = bindings.find(piece.name);
    if (found == bindings.end() || found->second == Scalar()) {
      return BadInput(fmt::format(
          "the `export` of step `{}` has {{{}}}, which is not `window_begin`, `window_end`, a var, "
          "or `project` in a step that runs for each project",
          step.id, piece.name));
    }
    if (const auto* instant = std::get_if<Instant>(&found->second)) {
      const absl::Time time = absl::FromUnixMicros(instant->time);
      name += piece.text.empty() ? absl::FormatTime("%Y%m%dT%H%M%E*SZ", time, absl::UTCTimeZone())
                                 : absl::FormatTime(piece.text, time, zone);
    } else if (piece.text.empty()) {
      name += FormatScalar(found->second);
    } else {
      return BadInput(
          fmt::format("the `export` of step `{}` gives {{{}}} a format, and only a time has one",
                      step.id, piece.name));
    }
  }
  return name;
}

std::string PathOfFile(const plan::Plan& plan, const std::string& name) {
  return (std::filesystem::path(plan.folder) / name).lexically_normal();
}

}  // namespace windlass::loaders::exports
