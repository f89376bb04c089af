#include "audit/status.h"

#include <absl/strings/str_split.h>

#include <algorithm>

#include "audit/html/words.h"
#include "replay/identity.h"

namespace windlass::audit {
namespace {

using replay::StepStatus;

std::optional<Time> UnlessZero(Time time) { return time == 0 ? std::nullopt : std::optional(time); }

// A receipt's note is lines of `name=value`.
std::string NoteField(const Receipt& receipt, std::string_view name) {
  for (const absl::string_view piece : absl::StrSplit(receipt.note, '\n')) {
    const std::string_view line = ToStd(piece);
    if (line.starts_with(name) && line.substr(name.size()).starts_with('=')) {
      return std::string(line.substr(name.size() + 1));
    }
  }
  return {};
}

ReportObject ObjectOf(const replay::StepView& view) {
  const replay::StepState& step = *view.state;
  const std::string& id = view.planned->id;
  const bool open = step.status == StepStatus::Running || step.cut_short || step.proposed;
  ReportObject object{.id = view.id,
                      .name = id.substr(id.find('/') + 1),
                      .state = view.status,
                      .last_successful = UnlessZero(step.last_successful),
                      .last_processed = UnlessZero(step.ended != 0 ? step.ended : step.started),
                      .last_description = NoteField(step.receipt, "description"),
                      .partition = view.part,
                      .key_from = NoteField(step.receipt, "key_from"),
                      .key_to = NoteField(step.receipt, "key_to"),
                      .last_key = NoteField(step.receipt, "last_key"),
                      .processing_state = open ? 1 : 0,
                      .built = step.receipt.commits > 0 && !step.receipt.note.empty()};
  if (step.failure || open || step.status == StepStatus::Interrupted) {
    object.last_status = 1;
    object.last_description = step.failure ? step.failure->cause : replay::Name(step.status);
  } else if (step.receipt.commits > 0) {
    object.last_status = 0;
    // The cube's own step found no change in this partition, so the load did not run it.
    if (view.part != 0 && step.status == StepStatus::Completed && step.load > step.receipt.load &&
        step.attempts == 0) {
      object.last_description = "unchanged";
    }
  }
  return object;
}

// In a load that takes all its steps to the front, none is behind for not having run yet.
void ExcuseTurns(const replay::State& state, const std::vector<replay::StepView>& views,
                 std::vector<replay::Standing>& standings) {
  const replay::Load* load = state.unfinished();
  if (load == nullptr || std::ranges::any_of(views, [load](const replay::StepView& view) {
        return view.planned->enabled && view.state->receipt.watermark > load->window_end;
      })) {
    return;
  }
  for (size_t i = 0; i < views.size(); ++i) {
    if (standings[i].why == replay::Lag::kCatchingUp && views[i].watermark >= load->window_begin &&
        views[i].state->failing_since == 0) {
      standings[i] = {.reachable = standings[i].reachable};
    }
  }
}

template <typename Predicate>
std::vector<ReportObject> ObjectsWhere(const Reader& reader, const Filter& filter,
                                       const Predicate& wanted) {
  std::vector<ReportObject> objects;
  for (const replay::StepView& view : DescribeWithCubes(reader.state())) {
    if (wanted(view) && filter.TakesStep(view.id) && filter.TakesState(replay::Name(view.status))) {
      objects.push_back(ObjectOf(view));
    }
  }
  return objects;
}

}  // namespace

std::optional<Time> InstantOf(const Receipt& receipt) {
  return ParseTime(NoteField(receipt, "instant"));
}

bool MayStandApart(const replay::State& state) {
  return state.outline->isolate || (state.load && state.load->partial);
}

Status ReadStatus(const Reader& reader, std::optional<Time> up_to) {
  const replay::State& state = reader.state();
  Status status{.load = state.load,
                .last_run = state.last_run,
                .holder = reader.holder(),
                .reset_asked = state.Of(replay::kResetId).receipt.exists(),
                .apart = MayStandApart(state),
                .isolate = state.outline->isolate,
                .followed = state.followed};
  std::vector<replay::Standing> standings = replay::Standings(state, up_to);
  const std::vector<replay::StepView> views = replay::Describe(state, &standings);
  ExcuseTurns(state, views, standings);
  for (const replay::StepView& view : views) {
    StepStanding step{.id = view.id,
                      .state = view.status,
                      .watermark = view.watermark,
                      .attempts = view.attempts,
                      .last_successful = UnlessZero(view.state->last_successful),
                      .started = view.state->started,
                      .retries = view.attempts > 0 ? view.state->retries : 0,
                      .most_retries = view.planned->retries,
                      .gaps = std::ssize(view.state->receipt.gaps),
                      .warning = view.state->warning};
    step.unloaded = view.watermark && !view.state->receipt.watermark;
    step.standing = std::move(standings[&view - views.data()]);
    if (view.status != StepStatus::Completed && view.status != StepStatus::Disabled) {
      step.failing_since = view.state->failing_since;
    }
    if (view.planned->every_run) step.instant = InstantOf(view.state->receipt);
    if (view.attempts > 0 || view.status == StepStatus::InDoubt || step.failing_since != 0) {
      step.sequence = view.state->sequence;
      if (view.status != StepStatus::Completed) step.failure = view.state->failure;
      if (view.status == StepStatus::Queued) step.retry_at = UnlessZero(view.state->retry_at);
    }
    status.steps.push_back(std::move(step));
  }
  for (const replay::StepState& step : state.steps) {
    const std::string_view planned = replay::Identify(*state.outline, step.id).planned_id;
    if (step.id != replay::kResetId && replay::FindPlanned(*state.outline, planned) == nullptr)
      status.former_ids.push_back(step.id);
  }
  return status;
}

std::vector<replay::StepView> DescribeWithCubes(const replay::State& state) {
  std::vector<replay::StepView> views = replay::Describe(state);
  for (const replay::StepView& view : views) {
    if (view.part == 0) continue;
    // The planned steps come first, in the outline's order. Only virtual cubes follow the
    // partitions.
    StepStatus& cube = views[view.planned - state.outline->steps.data()].status;
    if (cube == StepStatus::Completed || view.status == StepStatus::Failed) cube = view.status;
  }
  return views;
}

std::string DescribeStanding(const StepStanding& step) {
  const replay::Standing& standing = step.standing;
  std::string words = replay::Explain(standing);
  if (!standing.behind || standing.since == 0) return words;
  return fmt::format("{}; behind since {}", words, html::Moment(standing.since));
}

std::string ListBehind(const Status& status) {
  constexpr std::int64_t kMostListed = 20;
  std::string lines;
  std::int64_t count = 0;
  for (const StepStanding& step : status.steps) {
    if (!step.standing.behind || ++count > kMostListed) continue;
    lines += fmt::format("`{}` {}\n", step.id, DescribeStanding(step));
  }
  if (count > kMostListed) lines += fmt::format("and {} more\n", count - kMostListed);
  return lines;
}

std::vector<ReportObject> ReadDimensions(const Reader& reader, const Filter& filter) {
  return ObjectsWhere(reader, filter, [](const replay::StepView& view) {
    return view.planned->kind == replay::StepKind::Dimension;
  });
}

std::vector<ReportObject> ReadCubes(const Reader& reader) {
  return ObjectsWhere(reader, {}, [](const replay::StepView& view) {
    return view.part == 0 && (view.planned->kind == replay::StepKind::Cube ||
                              view.planned->kind == replay::StepKind::VirtualCube);
  });
}

std::vector<ReportObject> ReadPartitions(const Reader& reader, const Filter& filter) {
  return ObjectsWhere(reader, filter, [](const replay::StepView& view) { return view.part != 0; });
}

}  // namespace windlass::audit
