#include "engine/operator/prune.h"

#include "engine/messages.h"
#include "engine/recorder.h"
#include "replay/snapshot.h"

namespace windlass::engine {
namespace {

// The last event to drop, or first() - 1.
absl::StatusOr<journal::EventNumber> FindPruningBase(const journal::Journal& journal,
                                                     const replay::State& state, Time before) {
  const journal::EventNumber limit = (state.load ? state.load->first_event : state.event) - 1;
  journal::EventNumber base = journal.first() - 1;
  std::int64_t newest_load = 0;
  const absl::Status read = journal.Read(base + 1, limit, [&](const schemas::Event& event) {
    if (event.time() >= before) return absl::CancelledError();
    base = event.number();
    if (const auto* opened = event.body_as_LoadOpened()) newest_load = opened->load();
    return absl::OkStatus();
  });
  if (!absl::IsCancelled(read)) WL_TRY(read);
  WL_TRY(journal.ReadLoads(newest_load, newest_load, journal::Direction::kForward,
                           [&base](const replay::Load& load) {
                             if (load.last_event > base) base = load.first_event - 1;
                             return false;
                           }));
  return base;
}

// Amendments do not nest, and only the receipts can tell the fate of one that moves any.
absl::Status CloseOpenAmendment(Recorder& recorder) {
  const auto& amendment = recorder.state().amendment;
  if (!amendment) return absl::OkStatus();
  if (!amendment->changes.empty()) {
    return Failed(Diagnostic{.headline = "an operator's command was cut short, and is not settled",
                             .safe = "nothing was pruned",
                             .next = "run `windlass run`, then prune again"}
                      .Text());
  }
  schemas::AmendmentEndedT ended;
  ended.applied = true;
  return recorder.Record(ended);
}

absl::Status DropUpTo(const Context& context, Recorder& recorder, const replay::State& base,
                      const std::string& note) {
  WL_TRY(recorder.Start());
  WL_TRY(CloseOpenAmendment(recorder));
  WL_TRY(recorder.Record(replay::Pack(replay::Amendment{.action = schemas::Action::Prune,
                                                        .user = context.actor.user,
                                                        .host = context.actor.host,
                                                        .reason = context.actor.reason,
                                                        .note = note})));
  WL_TRY(recorder.Sync());
  WL_TRY(recorder.journal().Prune(base.event, replay::EncodeSnapshot(base), base.plan_event));
  schemas::AmendmentEndedT ended;
  ended.applied = true;
  return recorder.Record(ended);
}

}  // namespace

absl::StatusOr<std::string> Prune(const Context& context, Time before) {
  WL_ASSIGN(const auto recorder, Recorder::Open(context, "prune"));
  const journal::Journal& journal = recorder->journal();
  const auto base = [&]() -> absl::StatusOr<std::optional<replay::State>> {
    WL_ASSIGN(const auto event, FindPruningBase(journal, recorder->state(), before));
    if (event < journal.first()) return std::optional<replay::State>();
    return replay::Restore(journal, event);
  }();
  if (absl::IsDataLoss(base.status())) return DamagedJournal(context.plan, base.status());
  WL_TRY(base.status());
  if (!*base) return fmt::format("Nothing to prune before {}.\n", FormatTime(before));

  const std::string note = fmt::format("events {} to {}, from before {}", journal.first(),
                                       (*base)->event, FormatTime(before));
  WL_TRY(recorder->Finish(DropUpTo(context, *recorder, **base, note)));
  return fmt::format("Pruned {}.\n", note);
}

}  // namespace windlass::engine
