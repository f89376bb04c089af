#include "replay/next.h"

#include <algorithm>

#include "plan/service.h"
#include "replay/cast.h"
#include "replay/window.h"

namespace windlass::replay {
namespace {

schemas::LoadEndedT End(const Load& load, LoadStatus status, std::string note = {}) {
  schemas::LoadEndedT event;
  event.load = load.number;
  event.state = status;
  event.closed = status == LoadStatus::Completed || status == LoadStatus::Discarded;
  event.note = std::move(note);
  return event;
}

// Whether a step that the load was opened for has yet to load its window.
bool AnyWindowDue(const State& state, const Graph& graph) {
  const Load& load = *state.load;
  return std::ranges::any_of(graph.nodes(), [&](const Node& node) {
    const Planned& planned = graph.PlannedOf(node);
    if (planned.kind != StepKind::Windowed) return false;
    return graph.IsDue(state, node) || (node.left_out && !LeavesOut(load, node.id) &&
                                        WatermarkOf(planned, state.Of(node.id)) < load.window_end);
  });
}

const StagingRecords& StagingRecordsOf(const Moment& moment) {
  static const StagingRecords none;
  return moment.staging != nullptr ? *moment.staging : none;
}

schemas::LoadEndedT GiveWay(const Load& load) {
  return End(load, LoadStatus::Discarded,
             "the steps stand at other windows, so new loads take over; no time is skipped");
}

// Starts the node that was picked, or what its staging tables need first. Absent if that has
// failed in this load, or a reader has whose window it would overwrite.
std::optional<Decision> StartOrStage(const State& state, const Moment& moment, Agenda& agenda,
                                     int picked) {
  const Load& load = *state.load;
  const Node& node = agenda.graph().nodes()[picked];
  if (agenda.graph().PlannedOf(node).kind != StepKind::Windowed) return decision::Start{picked};
  const auto alone = [&agenda](Decision decision) {
    return agenda.running() > 0 ? Decision(decision::Wait{}) : std::move(decision);
  };
  if (agenda.mistake()) return alone(decision::Refuse{*agenda.mistake()});
  const Staged staged(agenda.staging(), state, StagingRecordsOf(moment));
  const Staged::Obstacle obstacle = staged.Before(picked, agenda.graph().WindowOf(state, node));
  // A resumed load has a window that was chosen for another plan. New loads serve readers first.
  const bool can_give_way = load.recoveries > 0 && HasNewWindow(load);
  if (can_give_way && !load.steps.empty() && !staged.CanServeFirst(picked, load.window_end)) {
    return alone(GiveWay(load));
  }
  if (const auto* refusal = std::get_if<Refusal>(&obstacle)) {
    if (can_give_way && staged.Unread(picked)) return alone(GiveWay(load));
    return alone(decision::Refuse{*refusal});
  }
  const auto* restage = std::get_if<Restage>(&obstacle);
  const std::optional<Refusal> overwrite =
      restage == nullptr ? staged.Overwrites(picked)
                         : staged.Overwrites(restage->step, agenda.graph().WindowOf(state, node));
  if (overwrite && agenda.IsPassedOver(state, agenda.staging().Find(overwrite->steps.front()))) {
    return std::nullopt;
  }
  if (overwrite && can_give_way) return alone(GiveWay(load));
  if (overwrite && !staged.CanStageAgain(*overwrite)) return alone(decision::Refuse{*overwrite});
  if (restage == nullptr) return decision::Start{picked};

  if (agenda.running() > 0) return decision::Wait{};
  const Planned& planned = state.outline->steps[restage->step];
  const StepState& step = state.Of(planned.id);
  const bool here = step.load == load.number;
  if (step.proposed || IsInDoubt(planned, step) ||
      (here && step.status != StepStatus::Queued && step.status != StepStatus::Completed)) {
    return std::nullopt;
  }
  if (here && step.ended <= moment.now && moment.now < step.retry_at) {
    return decision::Wait{step.retry_at};
  }
  agenda.Restage(restage->step);
  return decision::Start{restage->step, *restage};
}

Decision Continue(const plan::Plan& plan, const State& state, const Moment& moment,
                  Agenda& agenda) {
  const Load& load = *state.load;
  agenda.Follow(plan, state, moment.now);
  const bool unsettled = state.unsettled || !moment.settled;
  if (moment.stopping || unsettled) {
    if (agenda.running() > 0) return decision::Wait{};
    if (!moment.stopping) return decision::Settle{};
    if (unsettled || !agenda.all_done()) return End(load, LoadStatus::Interrupted);
  }
  if (state.overtaken && agenda.running() == 0 && AnyWindowDue(state, agenda.graph())) {
    return GiveWay(load);
  }
  if (agenda.running() >= plan.jobs || agenda.restaging()) return decision::Wait{};
  while (const auto node = agenda.Pick()) {
    if (auto decision = StartOrStage(state, moment, agenda, *node)) return *std::move(decision);
    agenda.Drop(state);
  }
  if (agenda.running() > 0 || agenda.next_retry()) {
    return decision::Wait{agenda.next_retry().value_or(kNever)};
  }
  const bool completed = agenda.all_done() && agenda.failed().empty();
  schemas::LoadEndedT end = End(load, completed ? LoadStatus::Completed : LoadStatus::Failed);
  if (load.kind == LoadKind::Restate || agenda.all_done()) end.closed = true;
  return end;
}

// The lowest of some times, and the next higher one.
struct Levels {
  Time lowest = kNever;
  Time next = kNever;

  void Add(Time time) {
    if (time == lowest) return;
    next = std::min(next, std::max(time, lowest));
    lowest = std::min(lowest, time);
  }
};

schemas::LoadOpenedT Open(const State& state, const Goal& goal, LoadKind kind, Window window) {
  schemas::LoadOpenedT event;
  event.load = state.highest_load + 1;
  event.kind = kind;
  event.mode = goal.mode;
  event.window_begin = window.begin;
  event.window_end = window.end;
  return event;
}

Decision OpenRestate(const plan::Plan& plan, const State& state, const Goal& goal) {
  Levels levels;
  for (const std::string& id : goal.steps) {
    // A step whose watermark has fallen meanwhile (another host's reset) is left to regular loads.
    const StepState& step = state.Of(id);
    if (step.receipt.watermark >= goal.range.end) levels.Add(RestatedUpTo(step, goal.range.begin));
  }
  if (levels.lowest >= goal.range.end) return decision::Done{};
  Time end = LoadEnd(plan, levels.lowest, levels.next, goal.range.end);
  if (end == levels.lowest) end = goal.range.end;
  schemas::LoadOpenedT event = Open(state, goal, LoadKind::Restate, {levels.lowest, end});
  event.steps = goal.steps;
  event.restate_begin = goal.range.begin;
  event.restate_end = goal.range.end;
  return event;
}

// A reader gets the window that its staging table holds for it, whole and before that is
// overwritten. So `opened` may end later, though not past `latest_end`, or it may become a load of
// such readers alone.
void ServeReaders(const plan::Plan& plan, const State& state, const Moment& moment, Time latest_end,
                  schemas::LoadOpenedT& opened) {
  const Staging staging(plan, state);
  const Staged staged(staging, state, StagingRecordsOf(moment));
  for (const int step : staging.order()) {
    const std::optional<Window> unread = staged.Unread(step);
    if (unread && unread->begin == opened.window_begin && unread->end <= latest_end) {
      opened.window_end = latest_end = unread->end;
    }
  }
  if (auto readers = staged.ReadersToServeFirst({opened.window_begin, opened.window_end})) {
    opened.window_begin = readers->window.begin;
    opened.window_end = readers->window.end;
    opened.steps = std::move(readers->steps);
  }
}

// Whether a load that ends at `end` leaves its steps behind another.
bool IsCatchingUp(const State& state, Time end) {
  return std::ranges::any_of(state.outline->steps, [&](const Planned& planned) {
    return planned.enabled && state.Of(planned.id).receipt.watermark >= end;
  });
}

Decision OpenPartialLoad(const plan::Plan& plan, const State& state, const Goal& goal,
                         const Moment& moment) {
  schemas::LoadOpenedT opened = Open(state, goal, LoadKind::Regular, {});
  if (!Casting(plan, state, goal, StagingRecordsOf(moment)).Choose(opened)) return decision::Done{};
  const bool behind =
      opened.window_begin < opened.window_end && IsCatchingUp(state, opened.window_end);
  if (behind && goal.caught_up_some && opened.window_begin < goal.first_target &&
      moment.now >= goal.renew_at) {
    return decision::FindTarget{};
  }
  if (goal.recovered) opened.kind = LoadKind::CatchUp;
  return opened;
}

Decision OpenLoad(const plan::Plan& plan, const State& state, const Goal& goal,
                  const Moment& moment) {
  Levels levels;
  Time lowest_timeless = kNever;
  bool has_reports = false;
  for (const Planned& planned : state.outline->steps) {
    if (!planned.enabled) continue;
    if (planned.timeless) {
      lowest_timeless = std::min(lowest_timeless, WatermarkOf(planned, state.Of(planned.id)));
    } else if (planned.kind == StepKind::Windowed) {
      levels.Add(WatermarkOf(planned, state.Of(planned.id)));
    }
    has_reports = has_reports || planned.timeless || IsReport(planned.kind);
  }
  const bool has_watermarks = levels.lowest != kNever;
  const Time begin = has_watermarks              ? levels.lowest
                     : lowest_timeless != kNever ? lowest_timeless
                     : state.load                ? state.load->window_end
                                                 : plan.start;
  if (goal.kind == Goal::Kind::kPrepare) {
    if (goal.opened) return decision::Done{};
    return Open(state, goal, LoadKind::Prepare, {begin, begin});
  }
  if (!goal.target) return decision::FindTarget{};
  if (StepsGoApart(plan, state, goal)) return OpenPartialLoad(plan, state, goal, moment);

  Time end = begin;
  Time pending_end = kNever;
  if (has_watermarks) {
    end = LoadEnd(plan, begin, levels.next, *goal.target);
    // Work that was cut short keeps its window, and so its WINDLASS_KEY, even without its journal.
    for (const Planned& planned : state.outline->steps) {
      const StepState& step = state.Of(planned.id);
      if (planned.enabled && step.receipt.pending && !step.receipt.window.empty() &&
          step.receipt.window.end > WatermarkOf(planned, step)) {
        pending_end = std::min(pending_end, step.receipt.window.end);
        if (step.receipt.window.begin == begin) end = levels.next;
      }
    }
    end = std::min(end, pending_end);
  } else if (has_reports) {
    end = std::max(begin, *goal.target);
  }
  if (end == begin) {
    if (goal.opened) return decision::Done{};
    const Graph graph(state);
    const auto outdated = [&](const Node& node) { return graph.IsOutdated(state, node); };
    if (!(has_reports && goal.mode != schemas::Mode::Incremental) &&
        std::ranges::none_of(graph.nodes(), outdated)) {
      return decision::Done{};
    }
  }
  schemas::LoadOpenedT opened =
      Open(state, goal, goal.recovered ? LoadKind::CatchUp : LoadKind::Regular, {begin, end});
  if (has_watermarks && begin < end) {
    ServeReaders(plan, state, moment, std::min(levels.next, pending_end), opened);
  }
  return opened;
}

}  // namespace

Decision Next(const plan::Plan& plan, const State& state, const Goal& goal, const Moment& moment,
              Agenda& agenda) {
  const Load* load = state.unfinished();
  if (load != nullptr && load->state == LoadStatus::Running) {
    return Continue(plan, state, moment, agenda);
  }
  if (moment.stopping) return decision::Done{};
  if (!moment.settled) return decision::Settle{};
  if (load != nullptr && load->kind == LoadKind::Restate) {
    schemas::LoadEndedT end = End(*load, load->state, load->note);
    end.closed = true;
    return end;
  }
  if (state.Of(kResetId).receipt.exists()) return decision::Reset{};

  const bool held = load != nullptr && plan.manual_resume && !load->released;
  if (held && load->state != LoadStatus::Failed)
    return End(*load, LoadStatus::Failed, "interrupted");
  decision::AskOperator ask;
  for (int step = 0; step < std::ssize(state.outline->steps); ++step) {
    const Planned& planned = state.outline->steps[step];
    if (goal.Selects(step) && IsInDoubt(planned, state.Of(planned.id)))
      ask.in_doubt.push_back(planned.id);
  }
  const bool isolates = plan.isolate && goal.kind == Goal::Kind::kLoad;
  if (held || (!ask.in_doubt.empty() && !isolates)) return ask;

  // A followed plan may have been reset or restored since the load was opened.
  const bool follows = load != nullptr && !plan.follows.empty() && load->kind != LoadKind::Prepare;
  if (follows && goal.kind == Goal::Kind::kLoad && !goal.target) return decision::FindTarget{};
  if (load != nullptr &&
      (!goal.selected.empty() || load->unchecked || (follows && goal.target < load->window_end))) {
    schemas::LoadEndedT end = End(*load, load->state, "later loads take over; no time is skipped");
    end.closed = true;
    return end;
  }
  if (load != nullptr) {
    schemas::LoadResumedT event;
    event.load = load->number;
    event.requeue = !plan.manual_resume;
    return event;
  }
  return goal.kind == Goal::Kind::kRestate ? OpenRestate(plan, state, goal)
                                           : OpenLoad(plan, state, goal, moment);
}

void NoteTarget(const plan::Plan& plan, Time target, Time now, bool renewable, Goal& goal) {
  if (!goal.target) goal.first_target = target;
  goal.target = target;
  goal.caught_up_some = false;
  if (!plan.isolate || !renewable) return;
  const plan::Service* service = plan.service.get();
  if (service != nullptr && service->cron) {
    goal.renew_at = service->cron->Next(now, plan.timezone);
  } else {
    goal.renew_at = now + (service != nullptr ? service->every : std::nullopt).value_or(kMinute);
  }
}

void NoteOpened(const State& state, Goal& goal) {
  const Load& load = *state.load;
  goal.opened = true;
  if (!HasNewWindow(load)) {
    goal.idled = true;
  } else if (load.partial && load.window_begin < goal.first_target &&
             IsCatchingUp(state, load.window_end)) {
    goal.caught_up_some = true;
  }
}

void NoteEnded(const State& state, const Agenda& agenda, Goal& goal) {
  if (state.load->state != LoadStatus::Failed || !state.load->closed) return;
  for (const int node : agenda.failed()) goal.given_up.insert(agenda.graph().nodes()[node].id);
  // A step that staged a window again for its reader was not due itself.
  for (const StepState& step : state.steps) {
    if (step.load == state.load->number && step.status == StepStatus::Failed)
      goal.given_up.insert(step.id);
  }
}

bool IsRetryable(const plan::Retry& policy, std::string_view code) {
  constexpr size_t kClassLength = 2;
  constexpr size_t kStateLength = 5;
  return std::ranges::any_of(policy.errors, [code](const std::string& listed) {
    if (listed.starts_with("SQLITE_") && code.starts_with(listed + "_")) return true;
    return code == listed || (listed.size() == kClassLength && code.size() == kStateLength &&
                              code.starts_with(listed));
  });
}

}  // namespace windlass::replay
