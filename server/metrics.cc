#include "server/metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>

#include "base/version.h"
#include "replay/identity.h"
#include "replay/record.h"
#include "replay/view.h"

namespace windlass::server {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;
using prometheus::MetricType;

double Seconds(Duration duration) { return static_cast<double>(duration) / kSecond; }

// A partition counts under its cube, since a series for each would pile up without end.
std::string PlannedStep(const replay::Outline& outline, const std::string& id) {
  return std::string(replay::Identify(outline, id).planned_id);
}

class Families {
 public:
  // A name that ends in "_total" is a counter's, and any other a gauge's.
  template <typename Number>
  void Add(std::string_view name, const char* help, Number value, const Labels& labels = {}) {
    auto& metric =
        New(name, help, name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge, labels);
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
  }

  prometheus::ClientMetric& New(std::string_view name, const char* help, MetricType type,
                                const Labels& labels) {
    const auto [place, added] = places_.emplace(name, families_.size());
    if (added) families_.push_back({fmt::format("windlass_{}", name), help, type});
    prometheus::ClientMetric& metric = families_[place->second].metric.emplace_back();
    metric.label = labels;
    return metric;
  }

  std::string Text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  std::map<std::string_view, size_t> places_;
  std::vector<prometheus::MetricFamily> families_;
};

void AddBehind(Families& out, const audit::Evidence& evidence, const replay::Outline& outline,
               Time now) {
  for (const audit::StepStanding& step : evidence.status.steps) {
    if (step.state == replay::StepStatus::Disabled || PlannedStep(outline, step.id) != step.id)
      continue;
    const Labels labels = {{"step", step.id}};
    const replay::Standing& standing = step.standing;
    out.Add("step_behind", "Whether the step is behind the others.", standing.behind, labels);
    if (step.watermark && evidence.stale_after) {
      out.Add("step_stale", "Whether the step's data is stale.",
              audit::IsStale(step, evidence, now), labels);
    }
    if (!standing.behind || standing.since == 0) continue;
    out.Add("step_behind_since_timestamp_seconds", "Since when the step is behind, and why.",
            Seconds(standing.since),
            {{"cause", standing.cause},
             labels.front(),
             {"why", std::string(replay::Name(standing.why))}});
  }
}

void AddService(Families& out, const audit::Reader& reader, const Situation& situation, Time now) {
  const replay::State& state = reader.state();
  out.Add("info", "The plan and the release.", 1,
          {{"plan", situation.plan->name}, {"version", std::string(Version())}});
  const auto evidence = audit::Gather(reader, situation, now, /*streaks=*/false);
  out.Add("healthy", "Whether /healthz answers 200.",
          evidence.ok() && audit::Assess(*evidence, now).well());
  if (evidence.ok()) AddBehind(out, *evidence, *state.outline, now);
  out.Add("plan_valid", "Whether the plan on disk is the one in force.",
          situation.plan_error.empty());
  out.Add("running", "Whether a run or an operator's command holds the lock.",
          reader.holder().has_value());
  if (state.last_run) {
    out.Add("last_run_exit_code", "How the last run ended.", state.last_run->exit_code);
    out.Add("last_run_timestamp_seconds", "When the last run ended.",
            Seconds(state.last_run->ended));
  }
  if (situation.next_run != kNever) {
    out.Add("next_run_timestamp_seconds", "When the next run is due.",
            Seconds(std::max(situation.next_run, now)));
  }
  for (const auto& [step, bytes] : situation.retained_log_bytes) {
    out.Add("mirror_retained_log_bytes", "The log that the source keeps for the mirror.", bytes,
            {{"step", step}});
  }
  out.Add("load_number", "The number of the newest load.", state.highest_load);
  out.Add("alerts_waiting", "Alerts that their targets have not yet taken.",
          situation.alerts_waiting);
}

void AddStanding(Families& out, const replay::StepView& step, Time now) {
  const Labels labels = {{"step", step.id}};
  out.Add("step_state", "The step's state in the newest load.", 1,
          {{"state", std::string(replay::Name(step.status))}, labels.front()});
  if (step.watermark && step.planned->enabled) {
    out.Add("step_watermark_age_seconds", "How old the step's data is.",
            Seconds(now - *step.watermark), labels);
    out.Add("step_watermark_timestamp_seconds", "The time up to which the step has loaded.",
            Seconds(*step.watermark), labels);
  }
  if (const std::optional<Time> instant = audit::InstantOf(step.state->receipt)) {
    out.Add("mirror_instant_timestamp_seconds", "When the source was as the mirror is.",
            Seconds(*instant), labels);
  }
  if (step.state->ended != 0) {
    out.Add("step_last_duration_seconds", "How long the step's newest attempt took.",
            Seconds(step.state->ended - step.state->started), labels);
  }
}

}  // namespace

absl::Status Metrics::Follow(const audit::Reader& reader) {
  const journal::EventNumber last = reader.state().event;
  // Someone else may have pruned the journal, or replaced it by a shorter one.
  seen_ = std::min(std::max(seen_.value_or(last), reader.journal().first() - 1), last);
  return reader.journal().Read(*seen_ + 1, last, [&](const schemas::Event& event) {
    Count(event, *reader.state().outline);
    seen_ = event.number();
    return absl::OkStatus();
  });
}

void Metrics::Count(const schemas::Event& event, const replay::Outline& outline) {
  if (const auto* started = event.body_as_AttemptStarted()) {
    underway_[std::string(replay::Text(started->step()))] = {.started = event.time()};
  } else if (const auto* sequence = event.body_as_SequenceRan()) {
    const auto attempt = underway_.find(std::string(replay::Text(sequence->step())));
    if (attempt != underway_.end()) attempt->second.rows += replay::RowCounts::Of(*sequence);
  } else if (const auto* ended = event.body_as_AttemptEnded()) {
    CountEnd(*ended, event.time(), outline);
  } else if (const auto* load = event.body_as_LoadEnded()) {
    ++loads_[load->state()];
  } else if (event.body_type() == schemas::Body::LoadResumed) {
    ++recoveries_;
  } else if (event.body_type() == schemas::Body::RunStarted) {
    underway_.clear();
  }
}

void Metrics::CountEnd(const schemas::AttemptEnded& ended, Time time,
                       const replay::Outline& outline) {
  using replay::StepStatus;
  const std::string id(replay::Text(ended.step()));
  Totals& totals = totals_[PlannedStep(outline, id)];
  const StepStatus state = ended.state();
  if (state != StepStatus::Completed && state != StepStatus::Interrupted) ++totals.failures;
  if (state == StepStatus::Queued) ++totals.retries;
  if (const auto attempt = underway_.extract(id)) {
    ++totals.attempts;
    totals.duration += std::max<Duration>(time - attempt.mapped().started, 0);
    if (state == StepStatus::Completed) totals.rows += attempt.mapped().rows.total().value_or(0);
  }
}

std::string Metrics::Text(const audit::Reader& reader, const Situation& situation, Time now) const {
  using replay::LoadStatus;
  Families out;
  AddService(out, reader, situation, now);
  for (const LoadStatus state :
       {LoadStatus::Completed, LoadStatus::Failed, LoadStatus::Interrupted}) {
    out.Add("loads_total", "How often a load has ended so.",
            loads_.contains(state) ? loads_.at(state) : 0,
            {{"state", std::string(replay::Name(state))}});
  }
  out.Add("recoveries_total", "How often an unfinished load was resumed.", recoveries_);

  for (const replay::StepView& step : audit::DescribeWithCubes(reader.state())) {
    if (step.part != 0) continue;
    AddStanding(out, step, now);
    const Labels labels = {{"step", step.id}};
    const Totals totals = totals_.contains(step.id) ? totals_.at(step.id) : Totals();
    auto& summary =
        out.New("step_duration_seconds", "How long attempts took.", MetricType::Summary, labels)
            .summary;
    summary.sample_count = totals.attempts;
    summary.sample_sum = Seconds(totals.duration);
    out.Add("step_rows_total", "Rows of committed attempts.", totals.rows, labels);
    out.Add("step_failures_total", "Attempts that failed.", totals.failures, labels);
    out.Add("step_retries_total", "Failed attempts that were retried.", totals.retries, labels);
  }
  return out.Text();
}

}  // namespace windlass::server
