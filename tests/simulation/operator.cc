#include "tests/simulation/operator.h"

#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/verify/verify.h"
#include "replay/view.h"
#include "tests/simulation/process.h"
#include "tests/simulation/promises.h"
#include "tests/simulation/trace.h"

namespace windlass::simulation {
namespace {

using engine::Context;

const Receipt& ReceiptOfDraft(const Universe& universe, int draft) {
  const Contents& contents = universe.warehouse.contents();
  for (const auto& [step, receipt] : contents.receipts.by_step) {
    // A renamed command that only ever failed leaves a receipt that stands for nothing.
    if (DraftOf(step) == draft && (receipt.commits > 0 || receipt.watermark)) return receipt;
  }
  return contents.ReceiptOf("");
}

bool HasUnacknowledgedEffect(Universe& universe, int index) {
  const Draft& draft = universe.author.drafts()[index];
  if (draft.work != Work::kCommand || draft.idempotent) return false;
  const Receipt& receipt = ReceiptOfDraft(universe, index);
  return std::ranges::any_of(universe.ExecutionsOf(index), [&](const Execution* execution) {
    if (!execution->effective) return false;
    if (!draft.windowed()) return receipt.commits == 0;
    return execution->window.end > receipt.watermark.value_or(draft.start) ||
           std::ranges::any_of(receipt.gaps, [execution](Window gap) {
             return gap.begin < execution->window.end && execution->window.begin < gap.end;
           });
  });
}

// The operator's word for one draft, or with -1 for all. It holds only for what has had no effect.
void Excuse(Universe& universe, int draft) {
  for (Execution& execution : universe.executions) {
    if ((draft < 0 || draft == execution.draft) && !execution.effective) execution.harmless = true;
  }
}

bool HasUnfinishedRestate(const Universe& universe) {
  return std::ranges::any_of(
      universe.warehouse.contents().receipts.by_step, [&](const auto& entry) {
        const int draft = DraftOf(entry.first);
        return draft >= 0 && universe.author.drafts()[draft].work == Work::kUpsert &&
               !entry.second.restated.empty();
      });
}

void CheckRestated(Universe& universe, int draft, Window range) {
  const auto overlaps = [range](Window span) {
    return span.begin < range.end && range.begin < span.end;
  };
  const auto old = [&](const Span& span) {
    // A command has no rows to replace those that were loaded by hand. It must have run over them.
    const auto ran_over = [&span](const Execution* execution) {
      return execution->effective && execution->window.begin < span.window.end &&
             span.window.begin < execution->window.end;
    };
    return overlaps(span.window) && span.origin != Origin::kRestated &&
           std::ranges::none_of(universe.ExecutionsOf(draft), ran_over);
  };
  if (std::ranges::any_of(ReceiptOfDraft(universe, draft).gaps, overlaps) ||
      std::ranges::any_of(universe.warehouse.contents().TableOf(draft).rows, old)) {
    Violation(fmt::format("`restate` ended well, and left part of {} of s{}", Show(range), draft));
  }
  const Table& table = universe.warehouse.contents().TableOf(draft);
  if (table.version < table.newest_version) {
    Violation(fmt::format("`restate` left an older version of a row of s{}", draft));
  }
}

void CheckDownstream(Universe& universe, int restated, Window range) {
  for (const plan::Step& step : universe.author.plan()->steps) {
    const int index = DraftOf(step.id);
    const Draft& draft = universe.author.drafts()[index];
    if (!step.enabled || !draft.windowed() ||
        (draft.source != restated && std::ranges::count(draft.after, restated) == 0))
      continue;
    if (WatermarkOf(universe, index) <= range.begin || step.start >= range.end) continue;
    ++counts["steps restated downstream"];
    CheckRestated(universe, index, range);
  }
}

}  // namespace

absl::Status Operator::Give(Errand errand, const Command& command) {
  errand.plan = universe_.author.plan();
  errand.drafts = universe_.author.drafts();
  errand.upheavals = universe_.upheavals;
  errand.restores = universe_.restores;
  errand.crashes = universe_.crashes;
  Process process(universe_, std::move(errand), calm_ ? 0 : dice_.Among({0, 12, 25, 50, 100}));
  const Errand& given = *process.errand();
  WL_TRACE("{}$ windlass {}   # at {}", process.name(), given.command,
           universe_.Clock(*given.host) / kSecond);
  absl::Status status = command({*given.plan, process, {"operator", process.name(), "why"}});
  given.last_load = given.host->marks.back();
  if (process.dead()) return Failed("killed");
  WL_TRACE("{}: exit {} {}", process.name(), ExitCode(status), MessageOf(status));
  if (!status.ok()) return status;

  ++counts[given.command];
  if (given.command == "run" && !process.met_fault() && !universe_.Disturbed(given) &&
      given.crashes == universe_.crashes) {
    if (!given.selects) CheckReports(universe_);
    if (const auto state = ReadState(*given.host)) CheckAgreement(universe_, *state);
  }
  return status;
}

absl::Status Operator::Run(Host& host, const engine::RunOptions& options) {
  return RunAs({.command = options.prepare ? "prepare" : "run",
                .host = &host,
                .until = options.until.value_or(kNever)},
               options);
}

absl::Status Operator::RunSome(Host& host) {
  const auto plan = universe_.author.plan();
  Errand errand{.command = "run", .host = &host, .selects = true};
  for (const plan::Step& step : plan->steps) errand.unselected.insert(DraftOf(step.id));
  engine::RunOptions options;
  for (const plan::Step& step : plan->steps) {
    if (!step.enabled || !dice_.OneIn(3)) continue;
    const bool upstream = dice_.OneIn(5);
    const bool downstream = dice_.OneIn(5);
    options.select.push_back(
        fmt::format("{}{}{}", upstream ? "+" : "", step.id, downstream ? "+" : ""));
    for (const plan::Step& other : plan->steps) {
      // A cube is defined before the dimensions that it needs.
      const bool reports = universe_.author.drafts()[DraftOf(other.id)].report();
      if (&other == &step || (upstream && (&other < &step || reports)) ||
          (downstream && (&other > &step || reports))) {
        errand.unselected.erase(DraftOf(other.id));
      }
    }
  }
  if (options.select.empty()) return Run(host);
  ++counts["runs of some steps"];
  WL_TRACE("  # --select {}", fmt::join(options.select, " "));
  return RunAs(std::move(errand), options);
}

absl::Status Operator::RunAs(Errand errand, const engine::RunOptions& options) {
  absl::Status status = Give(std::move(errand),
                             [&](const Context& context) { return engine::Run(context, options); });
  // The plan was edited after a reset was asked for, and the operator must decide anew.
  if (absl::StrContains(status.message(), "windlass forget reset"))
    return NeedsOperator(MessageOf(status));
  if (ExitCode(status) == 2 && !options.until) Violation("a sound plan was refused");
  return status;
}

void Operator::Answer(Host& host, const absl::Status& outcome) {
  const auto names = [&outcome](const char* text) {
    return absl::StrContains(outcome.message(), text);
  };
  if (ExitCode(outcome) == 1 && !calm_ && dice_.OneIn(2)) DealWithLoad(host);
  if (ExitCode(outcome) != 3) return;
  if (names("windlass forget reset")) {
    Give({.command = "forget", .host = &host}, [](const Context& context) {
      return engine::Forget(context, "reset").status();
    }).IgnoreError();
  } else if (names("which stages its windows")) {
    ++counts["readers refused without their staging step"];
    universe_.scheduler.Drain();
    if (!universe_.author.EnableStaging()) Violation("a false alarm: " + MessageOf(outcome));
  } else if (names("windlass reset")) {
    ResetStaging(host, outcome);
  } else if (names("windlass requeue")) {
    DealWithLoad(host);
  } else if (names("windlass forget")) {
    MendNames(host);
  } else if (universe_.restores == 0 && !host.disk.damaged()) {
    Violation("a false alarm: " + MessageOf(outcome));
  } else if (names("--state") && (!names("windlass reconcile") || dice_.OneIn(2))) {
    WL_TRACE("{}$ # takes a new state folder", host.name);
    host.disk.Keep(0);
  } else if (names("windlass reconcile")) {
    Reconcile(host);
  } else {
    Violation("an exit 3 names no command: " + MessageOf(outcome));
  }
}

void Operator::Reconcile(Host& host) {
  if (dice_.OneIn(4)) {
    const size_t writes = host.disk.size();
    Give({.command = "reconcile (preview)", .host = &host}, [](const Context& context) {
      return engine::Reconcile(context, false, false).status();
    }).IgnoreError();
    if (host.disk.size() > writes) Violation("a preview wrote to the journal");
  }
  NameTargetsIfAsked(Give({.command = "reconcile", .host = &host}, [](const Context& context) {
    return engine::Reconcile(context, true, false).status();
  }));
}

void Operator::NameTargetsIfAsked(const absl::Status& outcome) {
  if (!absl::StrContains(outcome.message(), "`targets = []`")) return;
  ++counts["commands refused for unknown effects"];
  universe_.scheduler.Drain();
  if (!universe_.author.NameTargets()) Violation("a false alarm: " + MessageOf(outcome));
}

// Only a staging step without `clear` is a reason for this refusal.
void Operator::ResetStaging(Host& host, const absl::Status& outcome) {
  ++counts["windows that could not be staged again"];
  const auto cannot = [](const Draft& draft) {
    return draft.work == Work::kStage && !draft.clears;
  };
  if (std::ranges::none_of(universe_.author.drafts(), cannot)) {
    Violation("a false alarm: " + MessageOf(outcome));
  }
  universe_.scheduler.Drain();
  universe_.author.NameTargets();
  universe_.reset_asked = true;
  Give({.command = "reset", .host = &host}, [](const Context& context) {
    return engine::Reset(context, true).status();
  }).IgnoreError();
}

void Operator::MendNames(Host& host) {
  if (universe_.author.AddWas()) return;
  std::vector<std::string> removed;
  for (const auto& [step, receipt] : universe_.warehouse.contents().receipts.by_step) {
    const int draft = DraftOf(step);
    if (draft < 0) continue;
    // Once a step has a receipt under its new name, its former one is of no use.
    bool outdated = false;
    for (std::string id = step; id.size() < universe_.author.IdOf(draft).size() && !outdated;) {
      const auto newer = universe_.warehouse.contents().ReceiptOf(id += 'x');
      outdated = newer.commits > 0 || newer.pending;
    }
    if (outdated || universe_.author.drafts()[draft].removed) removed.push_back(step);
  }
  for (const std::string& step : removed) {
    Give({.command = "forget", .host = &host}, [&](const Context& context) {
      return engine::Forget(context, step).status();
    }).IgnoreError();
  }
}

bool Operator::AcknowledgeEffects(Host& host) {
  const auto plan = universe_.author.plan();
  for (const plan::Step& step : plan->steps) {
    const int draft = DraftOf(step.id);
    if (!step.enabled) continue;
    if (HasUnacknowledgedEffect(universe_, draft)) {
      Give({.command = "complete", .host = &host}, [&](const Context& context) {
        return engine::Complete(context, step.id).status();
      }).IgnoreError();
      if (HasUnacknowledgedEffect(universe_, draft)) return false;
    }
  }
  return true;
}

void Operator::DealWithLoad(Host& host) {
  const std::int64_t restores = universe_.restores;
  if (!AcknowledgeEffects(host) || restores != universe_.restores) return;
  const auto state = ReadState(host);
  if (!state) return;
  std::vector<replay::StepView> troubled = replay::Describe(*state);
  std::erase_if(troubled, [](const replay::StepView& view) {
    using replay::StepStatus;
    return view.status != StepStatus::Failed && view.status != StepStatus::Interrupted &&
           view.status != StepStatus::InDoubt;
  });
  // Nobody answers a doubt that another host has since settled, which a restore could bring back.
  const auto outdated = [&](const replay::StepView& view) {
    return view.status == replay::StepStatus::InDoubt &&
           !universe_.warehouse.contents().ReceiptOf(view.id).pending;
  };
  if (!calm_ && std::ranges::any_of(troubled, outdated)) return;
  const auto failing = [](const replay::StepView& view) { return view.state->failing_since != 0; };
  const bool open = state->unfinished() != nullptr || std::ranges::any_of(troubled, failing);
  const int choice = calm_ ? 0 : dice_.Below(5);

  if (choice == 4 && open) {
    const bool confirmed = !dice_.OneIn(5);
    if (confirmed) Excuse(universe_, -1);
    Give({.command = confirmed ? "discard" : "discard (preview)", .host = &host},
         [=](const Context& context) { return engine::Discard(context, confirmed).status(); })
        .IgnoreError();
  } else if (choice == 3 && open && !troubled.empty()) {
    const replay::StepView& view = dice_.Pick(troubled);
    Give({.command = "complete",
          .host = &host,
          .by_hand = DraftOf(view.id),
          .by_hand_part = view.part},
         [&](const Context& context) { return engine::Complete(context, view.id, true).status(); })
        .IgnoreError();
  } else {
    std::vector<std::string> steps;
    if (choice == 2 && !troubled.empty()) steps.push_back(dice_.Pick(troubled).id);
    Excuse(universe_, steps.empty() ? -1 : DraftOf(steps[0]));
    Give({.command = "requeue", .host = &host}, [&](const Context& context) {
      return engine::Requeue(context, steps).status();
    }).IgnoreError();
  }
}

void Operator::Restate(Host& host) {
  const auto plan = universe_.author.plan();
  for (const plan::Step& step : plan->steps) {
    const int index = DraftOf(step.id);
    const Draft draft = universe_.author.drafts()[index];
    const Receipt& receipt = universe_.warehouse.contents().ReceiptOf(step.id);
    if (!step.enabled || !receipt.watermark) continue;
    Window range;
    if (!receipt.gaps.empty()) {
      range = dice_.Pick(receipt.gaps);
    } else if (draft.clears || draft.work == Work::kUpsert || draft.idempotent) {
      range = {dice_.OneIn(2) ? step.start : dice_.Between(step.start, *receipt.watermark - 1),
               *receipt.watermark};
      if (dice_.OneIn(3)) range.end = dice_.Between(range.begin + 1, range.end);
    } else {
      continue;
    }
    engine::RestateOptions options{
        {step.id}, range.begin, range.end, dice_.OneIn(4), dice_.OneIn(2)};
    if (draft.work == Work::kUnstage && !options.downstream) {
      options.steps.push_back(universe_.author.IdOf(draft.source));
    }
    const std::int64_t restores = universe_.restores;
    const absl::Status status =
        Give({.command = "restate", .host = &host}, [&](const Context& context) {
          WL_TRACE("  # {} {}{}", step.id, Show(range), options.restart ? " --restart" : "");
          return engine::Restate(context, options).status();
        });
    if (status.ok() && restores == universe_.restores) {
      CheckRestated(universe_, index, range);
      if (options.downstream) CheckDownstream(universe_, index, range);
    }
    if (dice_.OneIn(2)) return;
  }
}

void Operator::Verify(Host& host) {
  if (host.disk.damaged()) return;
  const std::int64_t restores = universe_.restores;
  Give({.command = "verify", .host = &host}, [&](const Context& context) -> absl::Status {
    WL_ASSIGN(const auto observations, engine::Verify(context));
    for (const auto& [check, result, detail] : observations) {
      if (check == "anchor" && (host.old_journal || restores > 0)) continue;
      if (check == "restate" && HasUnfinishedRestate(universe_)) continue;
      if (result == engine::Observation::Result::kFault && restores == universe_.restores)
        Violation(fmt::format("a false alarm of `verify`, on {}: {}", check, detail));
    }
    return absl::OkStatus();
  }).IgnoreError();
}

void Operator::Reset(Host& host) {
  const bool confirmed = !dice_.OneIn(5);
  universe_.reset_asked |= confirmed;
  engine::ResetOptions options;
  const auto plan = universe_.author.plan();
  if (dice_.OneIn(2)) options.steps.push_back(dice_.Pick(plan->steps).id);
  NameTargetsIfAsked(Give(
      {.command = confirmed ? "reset" : "reset (preview)", .host = &host},
      [&](const Context& context) { return engine::Reset(context, confirmed, options).status(); }));
}

}  // namespace windlass::simulation
