#include "audit/status.h"

#include <absl/strings/str_split.h>

#include "replay/view.h"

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
  }
  return object;
}

template <typename Predicate>
std::vector<ReportObject> ObjectsWhere(const Reader& reader, const Filter& filter,
                                       const Predicate& wanted) {
  std::vector<ReportObject> objects;
  for (const replay::StepView& view : replay::Describe(reader.state())) {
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

Status ReadStatus(const Reader& reader, const Filter& filter) {
  const replay::State& state = reader.state();
  Status status{.load = state.load,
                .last_run = state.last_run,
                .holder = reader.holder(),
                .reset_asked = state.Of(replay::kResetId).receipt.exists(),
                .followed = state.followed};
  for (const replay::StepView& view : replay::Describe(state)) {
    if (!filter.TakesStep(view.id) || !filter.TakesState(replay::Name(view.status))) continue;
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
    if (view.planned->every_run) step.instant = InstantOf(view.state->receipt);
    if (view.attempts > 0 || view.status == StepStatus::InDoubt) {
      step.sequence = view.state->sequence;
      if (view.status != StepStatus::Completed) step.failure = view.state->failure;
      if (view.status == StepStatus::Queued) step.retry_at = UnlessZero(view.state->retry_at);
    }
    status.steps.push_back(std::move(step));
  }
  return status;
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
