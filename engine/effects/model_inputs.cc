#include "engine/effects/model_inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string_view>

namespace windlass::engine {
namespace {

constexpr Uses kChangesRows = use::kAdds | use::kRewrites | use::kPart;

// The steps that a table's rows come from, as far as they matter to a model that reads it.
struct Feeders {
  const plan::Step* later = nullptr;     // one that runs after the models
  const plan::Step* furthest = nullptr;  // the one with the longest `lookback`

  void Add(const Feeders& other) {
    if (later == nullptr) later = other.later;
    if (other.furthest == nullptr) return;
    if (furthest == nullptr || other.furthest->lookback > furthest->lookback) {
      furthest = other.furthest;
    }
  }
};

}  // namespace

std::vector<std::string> MissedInputs(const plan::Plan& plan, const replay::State& state) {
  std::map<std::string_view, Feeders> feeders;
  const auto feed = [&](const plan::Step& step, const Feeders& from) {
    for (const auto& [name, uses] : state.EffectsOf(step.id).tables) {
      if ((uses & (kChangesRows | use::kCreate)) != 0) feeders[name].Add(from);
    }
  };
  for (const plan::Step& step : plan.steps) {
    if (!step.enabled || step.phase == plan::Phase::kModel) continue;
    feed(step, {step.phase > plan::Phase::kModel ? &step : nullptr, &step});
  }
  std::vector<std::string> warnings;
  for (const plan::Step& step : plan.steps) {
    if (!step.enabled || step.phase != plan::Phase::kModel) continue;
    Feeders read;
    bool stores = false;
    for (const auto& [name, uses] : state.EffectsOf(step.id).tables) {
      stores = stores || (uses & use::kAdds) != 0;
      if ((uses & use::kRead) != 0) read.Add(feeders[name]);
    }
    if (stores && read.later != nullptr) {
      warnings.push_back(fmt::format(
          "`{}` reads what `{}` writes, and that step runs after the models, so its rows are one "
          "load behind; make the model a view, or have it read what that step reads",
          step.id, read.later->id));
    }
    if (stores) read.later = nullptr;
    if (!step.traits().timeless) {
      if (read.furthest != nullptr && read.furthest->lookback > step.lookback) {
        warnings.push_back(fmt::format(
            "`{}` does not look back as far as `{}`, whose rows it reads, so it can miss those "
            "that come late; give it `lookback = \"{}\"`",
            step.id, read.furthest->id, FormatDuration(read.furthest->lookback)));
      }
      read.furthest = &step;
    }
    // A history dates a late row by the load that saw it.
    if (step.traits().irreplaceable) read.furthest = nullptr;
    feed(step, read);
  }
  return warnings;
}

bool HasOtherWriters(const plan::Plan& plan, const replay::State& state, const plan::Step& model) {
  const Effects& own = state.EffectsOf(model.id);
  const auto is_used = [&own](const auto& table) {
    return (table.second & kChangesRows) != 0 && (own.Of(table.first) & ~use::kCheck) != 0;
  };
  return std::ranges::any_of(plan.steps, [&](const plan::Step& step) {
    if (!step.enabled || step.phase == plan::Phase::kModel || step.phase == plan::Phase::kMirror) {
      return false;
    }
    // A setup step counts only in the load in which it ran.
    if (step.phase == plan::Phase::kSetup &&
        state.Of(step.id).completed_event < state.load->first_event) {
      return false;
    }
    const Effects& effects = state.EffectsOf(step.id);
    return effects.writes_unknown || std::ranges::any_of(effects.tables, is_used);
  });
}

}  // namespace windlass::engine
