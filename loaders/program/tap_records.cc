#include "loaders/program/tap_records.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/secrets.h"
#include "base/sha256.h"
#include "database/value_text.h"
#include "loaders/own_table.h"
#include "loaders/program/arguments.h"
#include "loaders/program/output.h"
#include "loaders/upkeep.h"
#include "sql/effects/finder.h"

namespace windlass::loaders::programs {
namespace {

constexpr std::string_view kStreams = "windlass_streams";
constexpr std::string_view kStates = "windlass_states";
constexpr std::string_view kHashed = "sha256:";
constexpr size_t kLongestPosition = 16384;

bool IsTap(const plan::Step& step) {
  return step.traits().runs_program && ProgramOf(step).singer();
}

absl::StatusOr<std::vector<StreamRecord>> StreamsOf(const plan::Plan& plan, const plan::Step& step,
                                                    database::Connection& warehouse) {
  WL_ASSIGN(std::vector<StreamRecord> records, ReadStreams(warehouse));
  std::erase_if(records, [&](const StreamRecord& record) {
    return record.plan != plan.name ||
           (record.step != step.id && std::ranges::count(step.was, record.step) == 0);
  });
  return records;
}

}  // namespace

absl::StatusOr<std::vector<StreamRecord>> ReadStreams(database::Connection& warehouse) {
  const OwnTable table(warehouse, kStreams, "", "");
  std::vector<StreamRecord> records;
  WL_ASSIGN(const bool exists, table.Exists());
  if (!exists) return records;
  WL_ASSIGN(const database::Rows rows,
            table.Query("SELECT target, plan, step, stream, home, version FROM {} ORDER BY 1"));
  for (const std::vector<Scalar>& row : rows.values) {
    const auto text = [&row](size_t column) { return FormatScalar(row[column]); };
    records.push_back(
        {text(0), text(1), text(2), text(3), text(4), database::ParseInteger(text(5))});
  }
  return records;
}

absl::Status SaveStream(database::Connection& warehouse, const StreamRecord& record) {
  const OwnTable table(warehouse, kStreams, record.plan, record.step);
  WL_TRY(table.Execute("DELETE FROM {} WHERE target = :target", {{"target", record.target}}));
  return table.Execute(
      "INSERT INTO {} (target, plan, step, stream, home, version) "
      "VALUES (:target, :plan, :step, :stream, :home, :version)",
      {{"target", record.target},
       {"stream", record.stream},
       {"home", record.into},
       {"version", record.version ? std::to_string(*record.version) : ""}});
}

absl::StatusOr<std::optional<std::string>> ReadState(Attempt& attempt) {
  std::string state = attempt.position;
  if (state.starts_with(kHashed)) {
    const OwnTable table(attempt.warehouse, kStates, attempt.plan.name, attempt.step.id);
    WL_ASSIGN(const database::Rows rows,
              table.Query("SELECT state FROM {} WHERE plan = :plan AND step = :step"));
    state = rows.values.empty() ? "" : FormatScalar(rows.values[0][0]);
    if (attempt.position.substr(kHashed.size()) != HexSha256(state)) {
      return With(
          Failed("the tap's state in `windlass_states` is not the one that its receipt had"),
          Detail::kNext,
          "run `windlass run`, since another host may just have loaded; if the row was "
          "changed or deleted, `reset` the step");
    }
  } else if (state == "null" || !nlohmann::json::accept(state)) {
    // There is none, or the step had another action before.
    return std::optional<std::string>();
  }
  RegisterSecretSettings(state);
  return std::optional(std::move(state));
}

absl::Status SaveState(Attempt& attempt, const std::string& state) {
  const OwnTable table(attempt.warehouse, kStates, attempt.plan.name, attempt.step.id);
  const bool apart =
      state.size() > kLongestPosition || RegisterSecretSettings(state) || Redact(state) != state;
  if (apart || attempt.position.starts_with(kHashed)) WL_TRY(table.Forget());
  attempt.position = apart ? fmt::format("{}{}", kHashed, HexSha256(state)) : state;
  if (!apart) return absl::OkStatus();
  return table.Execute("INSERT INTO {} (plan, step, state) VALUES (:plan, :step, :state)",
                       {{"state", state}});
}

absl::Status ResetTaps(const plan::Plan& plan, database::Connection& warehouse) {
  std::vector<std::string> tables;
  for (const plan::Step& step : plan.steps) {
    if (!IsTap(step) || !step.has_watermark()) continue;
    WL_TRY(OwnTable(warehouse, kStates, plan.name, step.id).Forget());
    WL_ASSIGN(std::vector<StreamRecord> records, StreamsOf(plan, step, warehouse));
    for (StreamRecord& record : records) {
      WL_ASSIGN(const auto table, warehouse.tables().Describe(record.target));
      if (table) tables.push_back(table->sql);
      record.version.reset();
      WL_TRY(SaveStream(warehouse, record));
    }
    if (records.empty()) continue;
    WL_TRY(OwnTable(warehouse, kStreams, plan.name, step.id)
               .Execute("DELETE FROM {} WHERE plan = :plan AND step = :step AND home <> :home",
                        {{"home", ProgramOf(step).output.into.table}}));
  }
  return EmptyTables(tables, warehouse);
}

absl::Status ForgetTap(const plan::Plan& plan, const std::string& step,
                       database::Connection& warehouse) {
  WL_TRY(OwnTable(warehouse, kStates, plan.name, step).Forget());
  return OwnTable(warehouse, kStreams, plan.name, step).Forget();
}

absl::Status RenameTap(const plan::Plan& plan, const std::string& from, const std::string& to,
                       database::Connection& warehouse) {
  WL_TRY(OwnTable(warehouse, kStates, plan.name, from).Rename(to));
  return OwnTable(warehouse, kStreams, plan.name, from).Rename(to);
}

absl::Status AddTapEffects(const plan::Plan& plan, const plan::Step& step,
                           database::Connection* warehouse, sql::EffectsFinder& finder) {
  if (warehouse == nullptr || !IsTap(step)) return absl::OkStatus();
  WL_ASSIGN(const std::vector<StreamRecord> records, StreamsOf(plan, step, *warehouse));
  for (const StreamRecord& record : records) {
    finder.AddTable(record.target, use::kUpsert | use::kDelete | use::kTarget);
  }
  return absl::OkStatus();
}

}  // namespace windlass::loaders::programs
