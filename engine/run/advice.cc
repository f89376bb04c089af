#include "engine/run/advice.h"

#include <algorithm>

#include "base/hint.h"
#include "base/log.h"
#include "engine/messages.h"
#include "loaders/flow.h"
#include "replay/graph.h"

namespace windlass::engine {
namespace {

bool WarnOfStagingAhead(const plan::Plan& plan, const replay::State& state) {
  const Time begin = state.load->window_begin;
  for (const plan::Step& reader : plan.steps) {
    if (!reader.enabled || !reader.has_watermark() ||
        state.Of(reader.id).receipt.watermark.value_or(reader.start) > begin) {
      continue;
    }
    for (const plan::Step* step : loaders::StagingOf(plan, reader)) {
      const Receipt& staged = state.Of(step->id).receipt;
      if (staged.window.begin <= begin) continue;
      log::Warning(
          "`{0}` will load from {2}, but the staging table of `{1}` now holds {3}. Give `{0}` a "
          "`clear`, and run `{4}` afterwards",
          reader.id, step->id, FormatTime(begin), FormatWindow(staged.window),
          Hint({"restate", step->id, reader.id, "--from", FormatTime(begin)}));
      return true;
    }
  }
  return false;
}

}  // namespace

bool WarnOfLoadingBehind(const plan::Plan& plan, const replay::State& state) {
  const replay::Load& load = *state.load;
  const auto ahead = [&load](const replay::StepState& step) {
    return step.receipt.watermark > load.window_begin;
  };
  if (!replay::HasNewWindow(load) || std::ranges::none_of(state.steps, ahead)) return false;
  const bool warned = WarnOfStagingAhead(plan, state);
  const replay::Graph graph(state);
  const std::vector<replay::Node>& nodes = graph.nodes();
  std::vector<int> seeds;
  std::vector<std::string> behind;
  for (int i = 0; i < std::ssize(nodes); ++i) {
    if (graph.PlannedOf(nodes[i]).enabled && !graph.WindowOf(state, nodes[i]).empty()) {
      seeds.push_back(i);
      behind.push_back(nodes[i].id);
    }
  }
  const std::vector<bool> waits = graph.Dependants(std::move(seeds));
  std::vector<std::string> passed;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (waits[i] && ahead(state.Of(nodes[i].id))) passed.push_back(nodes[i].id);
  }
  if (passed.empty()) return warned;
  log::Warning(
      "{} will load from {}, behind the watermarks of steps that wait for it: {}. If they read "
      "those rows, run `{}` afterwards",
      Names(behind), FormatTime(load.window_begin), Names(passed),
      Hint({"restate", passed.size() == 1 ? passed.front() : "STEP", "--from",
            FormatTime(load.window_begin)}));
  return true;
}

void WarnOfChangedSetup(const replay::State& state) {
  for (const replay::Planned& planned : state.outline->steps) {
    if (planned.kind != replay::StepKind::Setup || !planned.enabled || planned.rerun) continue;
    const Receipt& receipt = state.Of(planned.id).receipt;
    if (receipt.commits > 0 && receipt.digest != planned.digest) {
      log::Warning(
          "`{}` has changed since it ran, and will not run again; put the change in a new setup "
          "step, or say `rerun = \"on_change\"`",
          planned.id);
    }
  }
}

}  // namespace windlass::engine
