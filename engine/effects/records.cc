#include "engine/effects/records.h"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <optional>

#include "sql/cube_sql.h"

namespace windlass::engine {
namespace {

std::string EffectsTable(database::Connection& warehouse) {
  return warehouse.receipts().Qualified("windlass_effects");
}

// Fields with tabs between: four for the step, then three for each table. See docs/format.md.
std::string EncodeEffects(const EffectsRecord& record) {
  const int flags = (record.watched ? 1 : 0) | (record.loaded ? 2 : 0) |
                    (record.seen.binds_window ? 4 : 0) | (record.seen.writes_unknown ? 8 : 0) |
                    (record.begun ? 16 : 0) | (record.forgotten ? 32 : 0);
  std::string text = fmt::format("1\t{}\t{}\t{}", record.digest, flags, record.reset_counter);
  for (const auto& [name, uses] : record.seen.tables) {
    const auto identity = record.identities.find(name);
    text += fmt::format("\t{}\t{}\t{}", absl::Utf8SafeCEscape(name), uses,
                        identity == record.identities.end() ? "" : identity->second);
  }
  return text;
}

std::optional<EffectsRecord> DecodeEffects(const std::string& text) {
  const std::vector<absl::string_view> fields = absl::StrSplit(text, '\t');
  EffectsRecord record;
  unsigned flags = 0;
  if (fields.size() % 3 != 1 || fields.size() < 4 || fields[0] != "1" ||
      !absl::SimpleAtoi(fields[2], &flags) || !absl::SimpleAtoi(fields[3], &record.reset_counter)) {
    return std::nullopt;
  }
  record.digest = std::string(fields[1]);
  record.watched = (flags & 1U) != 0;
  record.loaded = (flags & 2U) != 0;
  record.seen.binds_window = (flags & 4U) != 0;
  record.seen.writes_unknown = (flags & 8U) != 0;
  record.begun = (flags & 16U) != 0;
  record.forgotten = (flags & 32U) != 0;
  for (size_t i = 4; i < fields.size(); i += 3) {
    std::string name;
    Uses uses = 0;
    if (!absl::CUnescape(fields[i], &name) || !absl::SimpleAtoi(fields[i + 1], &uses)) {
      return std::nullopt;
    }
    if ((uses & use::kFilled) != 0) record.identities[name] = std::string(fields[i + 2]);
    record.seen.tables[std::move(name)] = uses;
  }
  return record;
}

// One statement, since a second host may be writing the same records.
std::string UpsertOfEffects(database::Connection& warehouse, std::string_view rows) {
  const sql::CubeSql::Statements& fragments = warehouse.dialect().cubes()->statements;
  return fmt::format("INSERT INTO {} (plan, step, record) VALUES {}{}", EffectsTable(warehouse),
                     rows, fragments.on_conflict("plan, step", fragments.take_new("record")));
}

// The row begins with `step` and `record`.
absl::StatusOr<EffectsRecord> RecordInRow(const std::vector<Scalar>& row) {
  if (std::optional<EffectsRecord> record = DecodeEffects(FormatScalar(row[1]))) {
    return *std::move(record);
  }
  return With(Failed(fmt::format("the row of `{}` in `windlass_effects` is damaged, or from a "
                                 "newer windlass",
                                 FormatScalar(row[0]))),
              Detail::kNext, "upgrade windlass; or delete the row, and it is learnt again");
}

}  // namespace

absl::StatusOr<std::map<std::string, EffectsRecord>> ReadEffectsRecords(
    database::Connection& warehouse, const std::string& plan) {
  WL_ASSIGN(const database::Rows rows,
            warehouse.Query(fmt::format("SELECT step, record FROM {} WHERE plan = :plan",
                                        EffectsTable(warehouse)),
                            {{"plan", plan}}, database::Connection::kAllRows));
  std::map<std::string, EffectsRecord> records;
  for (const std::vector<Scalar>& row : rows.values) {
    WL_ASSIGN(records[FormatScalar(row[0])], RecordInRow(row));
  }
  return records;
}

absl::StatusOr<std::map<std::string, std::map<std::string, EffectsRecord>>>
ReadOthersEffectsRecords(database::Connection& warehouse, const std::string& table,
                         const std::string& plan) {
  WL_ASSIGN(
      const database::Rows rows,
      warehouse.Query(fmt::format("SELECT step, record, plan FROM {} WHERE plan <> :plan", table),
                      {{"plan", plan}}, database::Connection::kAllRows));
  std::map<std::string, std::map<std::string, EffectsRecord>> records;
  for (const std::vector<Scalar>& row : rows.values) {
    WL_ASSIGN(records[FormatScalar(row[2])][FormatScalar(row[0])], RecordInRow(row));
  }
  return records;
}

absl::Status WriteEffectsRecords(database::Connection& warehouse, const std::string& plan,
                                 std::span<const StepRecord> records) {
  constexpr size_t kRowsAtOnce = 200;
  for (size_t first = 0; first < records.size(); first += kRowsAtOnce) {
    Bindings values = {{"plan", plan}};
    std::string rows;
    for (size_t i = first; i < std::min(first + kRowsAtOnce, records.size()); ++i) {
      values[fmt::format("s{}", i)] = records[i].first;
      values[fmt::format("r{}", i)] = EncodeEffects(*records[i].second);
      const char* comma = i == first ? "" : ", ";
      rows += fmt::format("{0}(:plan, :s{1}, :r{1})", comma, i);
    }
    WL_TRY(warehouse.Execute(UpsertOfEffects(warehouse, rows), values).status());
  }
  return absl::OkStatus();
}

std::string EffectsRecordSql(database::Connection& warehouse, const std::string& plan,
                             const StepRecord& record, Bindings& bindings) {
  const auto bind = [&bindings](std::string name, const std::string& value) {
    while (!bindings.emplace(name, value).second) name += '_';
    return name;
  };
  return UpsertOfEffects(
      warehouse, fmt::format("(:{}, :{}, :{})", bind("plan", plan), bind("step", record.first),
                             bind("record", EncodeEffects(*record.second))));
}

absl::Status ForgetEffectsRecord(database::Connection& warehouse, const std::string& plan,
                                 const std::string& step) {
  if (warehouse.witness() == nullptr) return absl::OkStatus();
  return warehouse
      .Execute(fmt::format("DELETE FROM {} WHERE plan = :plan AND step = :step",
                           EffectsTable(warehouse)),
               {{"plan", plan}, {"step", step}})
      .status();
}

absl::Status RenameEffectsRecord(database::Connection& warehouse, const std::string& plan,
                                 const std::string& from, const std::string& to) {
  if (warehouse.witness() == nullptr) return absl::OkStatus();
  WL_TRY(ForgetEffectsRecord(warehouse, plan, to));
  return warehouse
      .Execute(fmt::format("UPDATE {} SET step = :next WHERE plan = :plan AND step = :step",
                           EffectsTable(warehouse)),
               {{"plan", plan}, {"step", from}, {"next", to}})
      .status();
}

}  // namespace windlass::engine
