#include "engine/operator/forgotten.h"

#include <algorithm>
#include <map>

#include "base/log.h"
#include "engine/operator/operator.h"

namespace windlass::engine {
namespace {

// The tables that the reset empties, each with the earliest time that is loaded into it again.
std::map<std::string, Time> ReloadedFrom(const Invocation& invocation, const replay::Reset& reset) {
  std::map<std::string, Time> tables;
  for (const int index : reset.steps) {
    const plan::Step& step = invocation.context().plan.steps[index];
    for (const std::string& table : invocation.state().EffectsOf(step.id).With(use::kTarget)) {
      Time& from = tables.try_emplace(table, step.start).first->second;
      from = std::min(from, step.start);
    }
  }
  return tables;
}

}  // namespace

std::optional<EffectsRecord> RecordOfForgotten(Invocation& invocation, const std::string& id) {
  const Receipt& receipt = invocation.state().Of(id).receipt;
  const auto found = invocation.effects().unplanned().find(id);
  // A model, whose receipt has a digest, takes its table with it.
  if (found == invocation.effects().unplanned().end() || !receipt.watermark ||
      !receipt.digest.empty() || found->second.identities.empty()) {
    return std::nullopt;
  }
  EffectsRecord record = found->second;
  record.forgotten = true;
  record.digest = FormatTime(*receipt.watermark);
  record.reset_counter = 0;
  return record;
}

absl::Status GuardForgottenRows(Invocation& invocation, const replay::Reset& reset, bool force) {
  const std::map<std::string, Time> reloaded = ReloadedFrom(invocation, reset);
  WarehouseQuestions questions(invocation);
  for (const auto& [id, record] : invocation.effects().unplanned()) {
    if (!record.forgotten) continue;
    for (const auto& [table, identity] : record.identities) {
      const auto from = reloaded.find(table);
      if (from == reloaded.end() || !questions.warehouse().holds_rows(table)) continue;
      WL_TRY(questions.status());
      const std::string loss = fmt::format(
          "the reset empties `{}`, which the forgotten step `{}` has loaded rows into", table, id);
      if (force || from->second <= invocation.context().plan.start) {
        log::Warning("{}; they come back only if another step loads them", loss);
        continue;
      }
      return BadInput(Diagnostic{
          .headline = loss,
          .cause = "the steps of the reset load it only from " + FormatTime(from->second),
          .safe = "nothing was emptied",
          .next = "`restate` those steps instead, or give one an earlier `start`;\nor, "
                  "if the older rows may go, add `--force`"}
                          .Text());
    }
  }
  return questions.status();
}

absl::Status DropForgottenRows(Invocation& invocation, const replay::Reset& reset) {
  const std::map<std::string, Time> emptied = ReloadedFrom(invocation, reset);
  for (const auto& [id, stored] : invocation.effects().unplanned()) {
    if (!stored.forgotten) continue;
    EffectsRecord record = stored;
    if (std::erase_if(record.seen.tables, [&emptied](const auto& table) {
          return emptied.contains(table.first);
        }) == 0) {
      continue;
    }
    const StepRecord row(id, &record);
    WL_TRY(WriteEffectsRecords(invocation.warehouse(), invocation.context().plan.name, {&row, 1}));
  }
  return absl::OkStatus();
}

}  // namespace windlass::engine
