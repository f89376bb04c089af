#include "engine/run/advice.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>

#include "base/hint.h"
#include "base/log.h"
#include "engine/effects/order_advice.h"
#include "engine/effects/overlaps.h"
#include "engine/messages.h"
#include "engine/refusals.h"
#include "replay/clears.h"
#include "replay/dependencies.h"
#include "replay/graph.h"
#include "replay/inputs.h"
#include "replay/record.h"
#include "replay/replacing.h"
#include "replay/restate.h"

namespace windlass::engine {
namespace {

// A new `timezone` changes what the watermarks mean for the times that have no zone.
absl::Status WarnOfChangedZones(const plan::Plan& plan, const replay::State& state,
                                const journal::Journal& journal) {
  if (!state.load || state.load->plan_event == state.plan_event) return absl::OkStatus();
  std::map<std::string, std::string> before;
  WL_TRY(journal.ReadPlan(state.load->plan_event, [&before](const schemas::Event& event) {
    const auto* settings = event.body_as_PlanRecorded()->settings();
    if (settings == nullptr) return absl::OkStatus();
    for (const auto* setting : *settings)
      before.emplace(replay::Text(setting->name()), replay::Text(setting->value()));
    return absl::OkStatus();
  }));
  const auto compare = [&](const plan::Database& database, const std::string& source) {
    const auto old = before.find(source.empty() ? "warehouse.timezone"
                                                : fmt::format("sources.{}.timezone", source));
    if (old == before.end() || old->second == database.timezone) return;
    std::vector<std::string> ids;
    for (const plan::Step& step : plan.steps) {
      if (state.Of(step.id).receipt.watermark && state.EffectsOf(step.id).binds_window &&
          step.traits().source == source) {
        ids.push_back(step.id);
      }
    }
    if (ids.empty()) return;
    log::Warning(
        "{}",
        Diagnostic{
            .headline = fmt::format("the `timezone` of `{}` has changed from {} to {}, so {} can "
                                    "load some hours twice, or skip them",
                                    database.name, old->second, database.timezone, Names(ids)),
            .cause = "in a column without a time zone, the watermark now stands at another hour",
            .next = fmt::format("if their windows go by such a column, run `{}`",
                                HintWithSteps("reset", ids, true))}
            .Text());
  };
  compare(plan.warehouse, "");
  for (const auto& [name, source] : plan.sources) compare(source, name);
  return absl::OkStatus();
}

}  // namespace

absl::Status RefuseBadStaging(const plan::Plan& plan, const replay::State& state) {
  constexpr size_t kMostShown = 10;
  std::vector<std::string> messages;
  const replay::Staging staging(plan, state);
  for (const std::vector<replay::Refusal>& errors :
       {staging.ReviewPlan().errors, replay::ReviewClears(staging, state).errors}) {
    for (const replay::Refusal& error : errors) {
      if (messages.size() < kMostShown) messages.push_back(MessageOf(Refused(plan, state, error)));
    }
  }
  return messages.empty() ? absl::OkStatus() : BadInput(absl::StrJoin(messages, "\nerror: "));
}

std::vector<std::string> StagingWarnings(const plan::Plan& plan, const replay::State& state,
                                         const replay::StagingRecords& records) {
  const replay::Staging staging(plan, state);
  std::vector<std::string> warnings = UnawaitedInputs(staging, state);
  std::ranges::move(OverlappingCopies(plan, state), std::back_inserter(warnings));
  for (const std::vector<replay::Refusal>& found :
       {staging.ReviewPlan().warnings, replay::Staged(staging, state, records).StaleReads(),
        replay::ReviewClears(staging, state).warnings, replay::HalfRestated(plan, state),
        replay::RestatedApart(plan, state)}) {
    for (const replay::Refusal& warning : found) warnings.push_back(Warned(plan, state, warning));
  }
  return warnings;
}

void WarnOfMissingInputs(const plan::Plan& plan, const replay::State& state,
                         std::set<std::string>& warned) {
  if (!replay::HasNewWindow(*state.load)) return;
  for (const replay::Refusal& warning : replay::MissingInputs(plan, state)) {
    if (warned.insert(warning.step).second) log::Warning("{}", Warned(plan, state, warning));
  }
  for (const auto find : {PassedInputs, PassedUpserts, LateSnapshots}) {
    for (const auto& [step, warning] : find(plan, state)) {
      if (warned.insert(step).second) log::Warning("{}", warning);
    }
  }
}

void LogRestaging(const plan::Plan& plan, const replay::Restage& restage,
                  std::set<int>& readers_logged) {
  if (!readers_logged.insert(restage.reader).second) return;
  const std::string& reader = plan.steps[restage.reader].id;
  const std::string& step = plan.steps[restage.step].id;
  log::Info(
      "`{}` does not find its window in the staging table, so `{}` stages that again, as in `{}`",
      reader, step, Hint({"restate", step, reader, "--from", FormatTime(restage.window.begin)}));
}

bool WarnOfLoadingBehind(const replay::State& state) {
  const replay::Load& load = *state.load;
  const auto ahead = [&load](const replay::StepState& step) {
    return step.receipt.watermark > load.window_begin;
  };
  if (!replay::HasNewWindow(load) || std::ranges::none_of(state.steps, ahead)) return false;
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
  std::vector<bool> waits(nodes.size());
  if (load.partial) {
    for (const int seed : seeds) waits[seed] = true;
    waits = replay::Dependencies(state, graph, {.changes_in_order = false})
                .WithDownstream(std::move(waits));
    for (const int seed : seeds) waits[seed] = false;
  } else {
    waits = graph.Dependants(std::move(seeds));
  }
  std::vector<std::string> passed;
  for (size_t i = 0; i < nodes.size(); ++i) {
    // A timeless step runs again by itself.
    if (graph.PlannedOf(nodes[i]).timeless) continue;
    if (waits[i] && ahead(state.Of(nodes[i].id))) passed.push_back(nodes[i].id);
  }
  if (passed.empty()) return false;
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

absl::Status ReviewPlan(Invocation& invocation) {
  const plan::Plan& plan = invocation.context().plan;
  const replay::State& state = invocation.state();
  const absl::Status compared = WarnOfChangedZones(plan, state, invocation.recorder().journal());
  if (absl::IsDataLoss(compared)) return DamagedJournal(plan, compared);
  WL_TRY(compared);
  WarnOfChangedSetup(state);
  for (const std::string& warning : StagingWarnings(plan, state, invocation.staging())) {
    log::Warning("{}", warning);
  }
  return RefuseBadStaging(plan, state);
}

}  // namespace windlass::engine
