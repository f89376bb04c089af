#include "engine/verify/verify.h"

#include <algorithm>
#include <functional>

#include "base/words.h"
#include "engine/effects/receipt_guard.h"
#include "engine/effects/table_guard.h"
#include "engine/messages.h"
#include "engine/refusals.h"
#include "engine/world.h"
#include "replay/apply.h"
#include "replay/record.h"
#include "replay/replacing.h"
#include "replay/restate.h"
#include "replay/settle.h"

namespace windlass::engine {
namespace {

using Observations = std::vector<Observation>;
using Rating = Observation::Result;
using JournalOpener = std::function<absl::StatusOr<std::unique_ptr<journal::Journal>>()>;

bool HasFault(const Observations& observations) {
  return std::ranges::count(observations, Rating::kFault, &Observation::result) > 0;
}

// The journal is read before the receipts, so a load that runs meanwhile only puts them ahead.
class WarehouseCheck {
 public:
  WarehouseCheck(const Context& context, const journal::Journal& journal, Inspection& found)
      : context_(context), journal_(journal), found_(found), state_(found.state) {}

  absl::Status Run() {
    const plan::Plan& plan = context_.plan;
    if (!state_.binding.plan.empty() && state_.binding.plan != plan.name) {
      Add("receipts", Rating::kFault,
          fmt::format("the journal belongs to the plan `{}`, not `{}`; see `--state`",
                      state_.binding.plan, plan.name));
      return absl::OkStatus();
    }
    auto receipts = ReadReceipts();
    if (!receipts.ok()) return Unreachable(plan.warehouse, receipts.status());
    if (!state_.binding.warehouse.empty() && state_.binding.warehouse != receipts->warehouse) {
      Add("receipts", Rating::kFault, "the journal belongs to another warehouse");
      return absl::OkStatus();
    }
    WL_ASSIGN(backup_, journal_.IsBackup());
    const auto head = receipts->heads.find(state_.binding.journal);
    const bool has_head = head != receipts->heads.end();
    outrun_backup_ = backup_ && has_head && head->second.event > journal_.last();
    const replay::StagingRecords records = replay::TakeStagingRecords(receipts->by_step);
    WL_TRY(CheckReceipts(receipts->by_step));
    CheckStaging(receipts->by_step, records);
    if (has_catalog_ && !backup_ && !HasFault(found_.observations)) WL_TRY(CheckTables());
    if (has_head) {
      WL_TRY(CheckHead(head->second));
    } else if (found_.anchor_due != 0) {
      Add("anchor", Rating::kFault,
          "the journal has completed loads, but the warehouse holds no head of its chain");
    } else {
      Add("anchor", Rating::kNote, "the warehouse holds no head of this journal yet");
    }
    if (const size_t others = receipts->heads.size() - (has_head ? 1 : 0); others > 0) {
      Add("anchor", Rating::kNote,
          fmt::format("other journals that have loaded this plan: {} (another host's, or lost)",
                      others));
    }
    return absl::OkStatus();
  }

 private:
  void Add(std::string check, Rating rating, std::string detail) {
    found_.observations.push_back({std::move(check), rating, std::move(detail)});
  }

  absl::StatusOr<database::Receipts> ReadReceipts() {
    const plan::Plan& plan = context_.plan;
    WL_ASSIGN(const auto warehouse,
              context_.world.Connect(
                  loaders::SettingsOf(plan, plan.warehouse, database::Role::kInspector),
                  Watch{&context_.world.stop}));
    has_catalog_ = warehouse->witness() != nullptr;
    return warehouse->receipts().Read(/*lock=*/false);
  }

  absl::Status CheckReceipts(const replay::ReceiptsByStep& receipts) {
    if (state_.amendment) {
      schemas::AmendmentEndedT ended;
      ended.applied = replay::WasApplied(*state_.amendment, receipts);
      flatbuffers::FlatBufferBuilder builder;
      const auto bytes = replay::Encode(builder, state_.event + 1, state_.time, ended);
      WL_TRY(replay::Apply(state_, *schemas::GetEvent(bytes.data())));
    }
    const size_t before = found_.observations.size();
    std::vector<std::string> ahead;
    std::vector<std::string> lost;
    for (const replay::Finding& finding : replay::Settle(context_.plan, state_, receipts, true)) {
      if (finding.verdict == schemas::Verdict::Adopted) ahead.push_back(finding.step);
      if (finding.verdict == schemas::Verdict::Lost) lost.push_back(finding.step);
      if (finding.verdict != schemas::Verdict::Rewound) continue;
      Add("receipts", outrun_backup_ ? Rating::kNote : Rating::kFault,
          fmt::format("`{}` is behind: the journal has its receipt {}, the warehouse {}",
                      finding.step, Position(state_.Of(finding.step).receipt),
                      finding.found.exists() ? Position(finding.found) : "has none"));
    }
    for (const auto& [step, theirs] : receipts) {
      const Receipt& ours = state_.Of(step).receipt;
      if (theirs.SameMove(ours) && (theirs.watermark != ours.watermark ||
                                    theirs.gaps != ours.gaps || theirs.pending != ours.pending)) {
        Add("receipts", Rating::kFault,
            fmt::format("the receipt of `{}` is not the one that the journal wrote", step));
      }
    }
    if (!ahead.empty()) {
      Add("receipts", Rating::kNote,
          fmt::format("ahead of the journal, which is old or still at work: {}", Names(ahead)));
    }
    if (!lost.empty()) {
      Add("receipts", Rating::kNote,
          fmt::format("lost within the unfinished load, for the next run to settle: {}",
                      Names(lost)));
    }
    if (found_.observations.size() == before) {
      Add("receipts", Rating::kOk, fmt::format("{} agree with the journal", receipts.size()));
    }
    return absl::OkStatus();
  }

  void CheckStaging(const replay::ReceiptsByStep& receipts, const replay::StagingRecords& records) {
    const plan::Plan& plan = context_.plan;
    const size_t before = found_.observations.size();
    for (const auto& [id, record] : records) {
      // A record commits with its step's receipt, or with the pending one before that.
      const auto own = receipts.find(record.note);
      if (own == receipts.end() || record.commits <= own->second.commits + 1) continue;
      Add("staging", Rating::kFault,
          fmt::format("the record `{}` is ahead of the receipt of `{}`", id, record.note));
    }
    // The rest goes by the effects in the journal, which are those of the plan that it has.
    const auto agrees = [&](const auto& entry) {
      return entry.second.SameMove(state_.Of(entry.first).receipt);
    };
    if (replay::Pack(plan).digest == state_.outline->digest &&
        std::ranges::all_of(receipts, agrees)) {
      const replay::Staging staging(plan, state_);
      for (const replay::Refusal& error : staging.ReviewPlan().errors) {
        Add("staging", Rating::kFault, FirstLine(Warned(plan, state_, error)));
      }
      for (const replay::Refusal& stale : replay::Staged(staging, state_, records).StaleReads()) {
        Add("staging", Rating::kNote, FirstLine(Warned(plan, state_, stale)));
      }
      // While a command holds the lock, its restate may still be under way.
      for (const replay::Refusal& half : replay::HalfRestated(plan, state_)) {
        Add("restate", state_.command.empty() ? Rating::kFault : Rating::kNote,
            FirstLine(Warned(plan, state_, half)));
      }
      for (const replay::Refusal& apart : replay::RestatedApart(plan, state_)) {
        Add("restate", Rating::kNote, FirstLine(Warned(plan, state_, apart)));
      }
    }
    if (found_.observations.size() == before && !records.empty()) {
      Add("staging", Rating::kOk,
          fmt::format("{} records of staging tables agree with the receipts", records.size()));
    }
  }

  // Asks what the next run would ask, in a preview.
  absl::Status CheckTables() {
    absl::Status refusal;
    bool asked = false;
    WL_TRY(Invocation::With(context_, "verify", true, [&](Invocation& invocation) {
      const absl::Status settled = invocation.Settle({.retries = 0});
      // What stops the settling is for the check of the receipts to say.
      if (!settled.ok()) return ExitCode(settled) == 3 ? absl::OkStatus() : settled;
      WL_TRY(invocation.FollowRenames(false));
      if (invocation.state().Of(replay::kResetId).receipt.exists()) return absl::OkStatus();
      refusal = GuardReceipts(invocation);
      asked = !IsSetupDue(invocation.state());
      if (refusal.ok() && asked) refusal = GuardTables(invocation, {});
      return absl::OkStatus();
    }));
    if (ExitCode(refusal) == 3) {
      // A command that is still at work may be about to make the table.
      Add("tables", state_.command.empty() ? Rating::kFault : Rating::kNote,
          FirstLine(MessageOf(refusal)));
    } else if (!refusal.ok()) {
      return Unreachable(context_.plan.warehouse, refusal);
    } else if (asked) {
      Add("tables", Rating::kOk, "every step that has loaded still has its receipt and its tables");
    }
    return absl::OkStatus();
  }

  absl::Status CheckHead(const database::ChainHead& head) {
    // A head is in the journal before it is in the warehouse, but maybe not in what was inspected.
    std::unique_ptr<journal::Journal> newer;
    if (head.event > journal_.last()) {
      WL_ASSIGN(newer, context_.world.ReadJournal(context_.plan.state));
      WL_TRY(newer->Read(std::max(journal_.last() + 1, newer->first()), newer->last(),
                         [](const schemas::Event&) { return absl::OkStatus(); }));
    }
    const journal::Journal& journal = newer ? *newer : journal_;
    // An operator who reconciled has accepted that events were lost.
    const Rating mismatch = found_.reconciled ? Rating::kNote : Rating::kFault;
    if (head.event > journal.last()) {
      Add("anchor", backup_ ? Rating::kNote : mismatch,
          fmt::format("the warehouse has seen event {}, and the journal ends at {}: {}", head.event,
                      journal.last(),
                      backup_ ? "it is a backup" : "it was cut short, or is an old copy"));
    } else if (head.event < found_.anchor_due) {
      Add("anchor", Rating::kFault,
          fmt::format("the warehouse's head, at event {}, is older than the last completed load",
                      head.event));
    } else if (head.event < journal.first() - 1) {
      Add("anchor", Rating::kNote, fmt::format("the head's event, {}, was pruned", head.event));
    } else {
      WL_ASSIGN(const Digest hash, journal.HashAt(head.event));
      if (Hex(hash) == head.hash) {
        Add("anchor", Rating::kOk,
            fmt::format("the warehouse vouches for the chain up to event {}", head.event));
      } else {
        Add("anchor", mismatch,
            fmt::format("the chain at event {} is not the one that the warehouse saw: the journal "
                        "was rewritten, or has gone on from an old copy",
                        head.event));
      }
    }
    return absl::OkStatus();
  }

  const Context& context_;
  const journal::Journal& journal_;
  Inspection& found_;
  replay::State& state_;
  bool has_catalog_ = false;
  bool backup_ = false;
  bool outrun_backup_ = false;
};

absl::StatusOr<Observations> VerifyOnce(const journal::Journal& journal, const Context* context) {
  WL_ASSIGN(Inspection found, InspectJournal(journal));
  if (context != nullptr && found.replayed) {
    const absl::Status checked = WarehouseCheck(*context, journal, found).Run();
    if (!checked.ok() && !absl::IsDataLoss(checked) && !HasFault(found.observations))
      return checked;
    if (!checked.ok()) {
      found.observations.push_back({"receipts",
                                    absl::IsDataLoss(checked) ? Rating::kFault : Rating::kNote,
                                    MessageOf(checked)});
    }
  }
  return std::move(found.observations);
}

// An operator's command that runs meanwhile, such as `prune` or `forget`, can look like a fault.
absl::StatusOr<Observations> VerifyUndisturbed(const JournalOpener& open, const Context* context) {
  constexpr int kTries = 5;
  auto journal = open();
  for (int tried = 0; tried < kTries; ++tried) {
    if (absl::IsDataLoss(journal.status())) {
      return Observations{{"chain", Rating::kFault, MessageOf(journal.status())}};
    }
    WL_TRY(journal.status());
    WL_ASSIGN(Observations observations, VerifyOnce(**journal, context));
    if (!HasFault(observations)) return observations;
    const journal::EventNumber first = (*journal)->first();
    const journal::EventNumber last = (*journal)->last();
    journal = open();
    if (!journal.ok()) return observations;
    bool disturbed = (*journal)->first() != first;
    const absl::Status read = (*journal)->ReadMarks(
        last + 1, (*journal)->last(), journal::Direction::kForward, [&](journal::EventNumber) {
          disturbed = true;
          return false;
        });
    if (!read.ok() || !disturbed) return observations;
  }
  return Failed("operators' commands kept changing the journal; verify it again, or a backup");
}

}  // namespace

absl::StatusOr<std::vector<Observation>> Verify(const Context& context) {
  return VerifyUndisturbed([&] { return context.world.ReadJournal(context.plan.state); }, &context);
}

absl::StatusOr<std::vector<Observation>> VerifyFolder(const std::string& folder) {
  return VerifyUndisturbed([&] { return journal::OpenForReading(folder); }, nullptr);
}

}  // namespace windlass::engine
