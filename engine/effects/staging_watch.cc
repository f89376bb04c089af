#include "engine/effects/staging_watch.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "loaders/upkeep.h"

namespace windlass::engine {
namespace {

using MovesById = std::map<std::string, std::map<std::string, std::string>>;

absl::StatusOr<MovesById> ReadOthersMoves(database::Connection& warehouse,
                                          const std::string& plan) {
  // Unlike `<>`, this skips the plan's own receipts by their index.
  WL_ASSIGN(const database::Rows rows,
            warehouse.Query(fmt::format("SELECT step, plan, token FROM {} WHERE (plan < :plan OR "
                                        "plan > :plan) AND step LIKE 'staged/%'",
                                        warehouse.receipts().Qualified("windlass_receipts")),
                            {{"plan", plan}}, database::Connection::kAllRows));
  MovesById moves;
  for (const std::vector<Scalar>& row : rows.values) {
    moves[FormatScalar(row[0])][FormatScalar(row[1])] = FormatScalar(row[2]);
  }
  return moves;
}

absl::StatusOr<bool> IsFilled(database::Connection& warehouse, const std::string& table) {
  absl::StatusOr<bool> holds = loaders::HoldsRows(table, warehouse);
  if (absl::IsNotFound(holds.status())) return false;
  return holds;
}

}  // namespace

absl::Status StagingWatch::Start(database::Connection& warehouse, const std::string& plan) {
  WL_ASSIGN(others_, ReadOthersMoves(warehouse, plan));
  return absl::OkStatus();
}

void StagingWatch::Follow(const replay::Staging& staging) {
  parts_.clear();
  for (const int reader : staging.order()) {
    for (const replay::Stage& source : staging.RoleOf(reader).sources) {
      if (source.guessed) continue;
      const std::string& table = staging.tables()[source.table].name;
      std::vector<std::string>& reads = parts_[reader].reads;
      if (std::ranges::count(reads, table) == 0) reads.push_back(table);
      const plan::Step& stager = staging.plan().steps[source.step];
      if (!stager.atomic() || staging.RestagesAlone(source)) continue;
      parts_[source.step].fills[replay::RecordId(table, source.empties() ? "" : stager.id)] = table;
    }
  }
}

absl::Status StagingWatch::Doubt(database::Connection& warehouse, const plan::Plan& plan,
                                 const replay::State& state,
                                 replay::StagingRecords& records) const {
  if (records.empty()) return absl::OkStatus();
  for (auto& [id, record] : records) {
    if (others_.contains(id)) record.commits = 0;
  }
  const replay::Staging staging(plan, state);
  for (const auto& [id, table] : replay::Staged(staging, state, records).Awaited()) {
    const absl::StatusOr<bool> filled = IsFilled(warehouse, table);
    if (!filled.ok() && (!warehouse.alive() || absl::IsCancelled(filled.status()))) {
      return filled.status();
    }
    // If the user may not read the table, the reader will say so.
    const auto record = records.find(id);
    if (!filled.value_or(true) && record != records.end()) record->second.commits = 0;
  }
  return absl::OkStatus();
}

absl::Status StagingWatch::AfterWork(int step, loaders::Attempt& attempt) const {
  const auto part = parts_.find(step);
  if (part == parts_.end()) return absl::OkStatus();
  for (const auto& [id, table] : part->second.fills) {
    WL_ASSIGN(const bool filled, IsFilled(attempt.warehouse, table));
    if (!filled) continue;
    WL_TRY(attempt.warehouse.receipts().Annotate(
        id, {.parts = replay::kHeldRows, .note = attempt.step.id}));
  }
  if (part->second.reads.empty()) return absl::OkStatus();
  // Another plan's record commits with its rows. So if the step has seen those, this sees that.
  WL_ASSIGN(MovesById now, ReadOthersMoves(attempt.warehouse, attempt.plan.name));
  for (const std::string& table : part->second.reads) {
    const std::string id = replay::RecordId(table);
    const auto before = others_.find(id);
    for (const auto& move : now[id]) {
      if (before != others_.end() && std::ranges::count(before->second, move) > 0) continue;
      return With(Failed(fmt::format("the plan `{}` has filled the staging table `{}` during this "
                                     "run, so the step may have found other rows than its own",
                                     move.first, table)),
                  Detail::kNext,
                  "give each plan a staging table of its own, or run them in turn; the next "
                  "`windlass run` stages the window again");
    }
  }
  return absl::OkStatus();
}

}  // namespace windlass::engine
