#include "database/mysql/writer.h"

#include <absl/strings/str_join.h>

#include <algorithm>

namespace windlass::database::mysql {
namespace {

constexpr const char* kDropStages =
    "DROP TEMPORARY TABLE IF EXISTS windlass_stage, windlass_stage_keys";

// Fills a stage, and merges that into the table at the end.
class StagedWriter final : public RowWriter {
 public:
  // `merge` leaves only new rows in the stage, which `insert` then adds.
  StagedWriter(Transport& transport, std::unique_ptr<RowWriter> stage,
               std::vector<std::string> merge, std::string insert)
      : transport_(transport),
        stage_(std::move(stage)),
        merge_(std::move(merge)),
        insert_(std::move(insert)) {}

  absl::Status Add(std::span<const Value> row) override { return stage_->Add(row); }

  absl::StatusOr<std::int64_t> Finish() override {
    WL_ASSIGN(const std::int64_t sent, stage_->Finish());
    for (const std::string& sql : merge_) WL_TRY(transport_.Run(sql).status());
    // The server refuses an INSERT that leaves a needed column out, even of no rows.
    WL_ASSIGN(const Rows left, transport_.Query("SELECT 1 FROM windlass_stage LIMIT 1"));
    if (!left.values.empty()) WL_TRY(transport_.Run(insert_).status());
    WL_TRY(transport_.Run(kDropStages).status());
    // The server counts an updated row twice, and one that stays the same not at all.
    return sent;
  }

  std::int64_t refused_row() const override { return stage_->refused_row(); }

 private:
  Transport& transport_;
  std::unique_ptr<RowWriter> stage_;
  std::vector<std::string> merge_;
  std::string insert_;
};

// In a TIMESTAMP column that is NOT NULL, MariaDB takes a NULL for the present time, in any mode.
// So does MySQL without `explicit_defaults_for_timestamp`.
class NullGuard final : public RowWriter {
 public:
  NullGuard(std::unique_ptr<RowWriter> writer, const std::vector<Column>& columns)
      : writer_(std::move(writer)) {
    for (size_t i = 0; i < columns.size(); ++i) {
      if (columns[i].nullable || !columns[i].type.starts_with("timestamp")) continue;
      guarded_.emplace_back(i, columns[i].name);
    }
  }

  absl::Status Add(std::span<const Value> row) override {
    ++added_;
    for (const auto& [place, name] : guarded_) {
      if (!row[place].null()) continue;
      refused_ = added_;
      return With(Failed(fmt::format("column `{}` is a TIMESTAMP that is NOT NULL, so the server "
                                     "would put the present time in the place of this NULL",
                                     name)),
                  Detail::kNext, "let the column take NULL, or give the row a time");
    }
    return writer_->Add(row);
  }

  absl::StatusOr<std::int64_t> Finish() override { return writer_->Finish(); }

  std::int64_t refused_row() const override {
    return refused_ != 0 ? refused_ : writer_->refused_row();
  }

 private:
  std::unique_ptr<RowWriter> writer_;
  std::vector<std::pair<size_t, std::string>> guarded_;  // places and names
  std::int64_t added_ = 0;
  std::int64_t refused_ = 0;
};

// An index on the starts of the key's columns, or nothing if an index can hold the whole key.
std::string PrefixIndex(const Tables& tables, const std::vector<Column>& columns,
                        const std::vector<size_t>& key) {
  // InnoDB indexes 3,072 bytes, and a character may have four.
  const std::int64_t share = 760 / std::ssize(key);
  std::vector<std::string> parts;
  bool cut = false;
  for (const size_t place : key) {
    const Column& column = columns[place];
    parts.push_back(tables.Quote(column.name));
    const bool unbounded = column.type.ends_with("text") || column.type.ends_with("blob");
    if (!unbounded && column.length <= share) continue;
    parts.back() += fmt::format("({})", std::min<std::int64_t>(share, 63));
    cut = true;
  }
  return cut ? fmt::format("KEY ({})", absl::StrJoin(parts, ", ")) : "";
}

}  // namespace

absl::StatusOr<std::unique_ptr<RowWriter>> MakeWriter(Transport& transport, const Tables& tables,
                                                      const Table& table,
                                                      const std::vector<Column>& columns,
                                                      const std::vector<size_t>& key,
                                                      std::optional<size_t> newest) {
  const ColumnLists lists(tables, columns, key);
  const std::string version = newest ? tables.Quote(columns[*newest].name) : "";
  const auto inserter = [&](const std::string& into,
                            bool upsert) -> absl::StatusOr<std::unique_ptr<RowWriter>> {
    Insertion insertion{
        fmt::format("INSERT INTO {} ({}) VALUES ", into, lists.All()),
        !upsert ? ""
                : " ON DUPLICATE KEY UPDATE " +
                      (lists.only_key() ? lists.Key("{0} = {0}") : lists.Rest("{0} = VALUES({0})")),
        columns};
    WL_ASSIGN(std::unique_ptr<RowWriter> writer, transport.Insert(std::move(insertion)));
    return std::make_unique<NullGuard>(std::move(writer), columns);
  };
  // ON DUPLICATE KEY would update a row that shares any unique key, not just the step's.
  if (key.empty() ||
      (!newest && table.unique_keys.size() == 1 && table.UpsertsByInsert(columns, key))) {
    return inserter(table.sql, !key.empty());
  }

  // A unique key leaves the last of equal keys in the stage. MariaDB keeps one on long values as a
  // hash, which cannot find rows for a join, as a prefix can. MySQL has no such key.
  const std::string prefix = PrefixIndex(tables, columns, key);
  const bool unique = !newest && (prefix.empty() || transport.server().mariadb);
  const std::string index = prefix.empty() ? fmt::format("KEY ({})", lists.Key()) : prefix;
  WL_TRY(transport.Run(kDropStages).status());
  WL_TRY(transport
             .Run(fmt::format(
                 "CREATE TEMPORARY TABLE windlass_stage (windlass_row bigint AUTO_INCREMENT "
                 "PRIMARY KEY{}{}{}) ENGINE = InnoDB AS SELECT {} FROM {} LIMIT 0",
                 unique ? fmt::format(", UNIQUE ({})", lists.Key()) : "",
                 prefix.empty() && unique ? "" : ", ", unique ? prefix : index, lists.All(),
                 table.sql))
             .status());
  const std::string same_key = lists.Key("t.{0} = windlass_stage.{0}", " AND ");
  std::vector<std::string> merge;
  if (!unique) {
    std::string beats = "t.windlass_row > windlass_stage.windlass_row";
    if (newest) {
      beats = fmt::format("{0} AND ({1} OR NOT (t.{2} <=> windlass_stage.{2}))",
                          IsNoOlder("t." + version, "windlass_stage." + version), beats, version);
    }
    // One statement cannot name a temporary table twice.
    merge = {fmt::format("CREATE TEMPORARY TABLE windlass_stage_keys (PRIMARY KEY (windlass_row), "
                         "{}) ENGINE = InnoDB AS SELECT windlass_row, {}{} FROM windlass_stage",
                         index, lists.Key(), newest ? ", " + version : ""),
             fmt::format("DELETE FROM windlass_stage WHERE EXISTS (SELECT 1 FROM "
                         "windlass_stage_keys AS t WHERE {} AND {})",
                         same_key, beats)};
  }
  const std::string joined = fmt::format("{} AS t JOIN windlass_stage ON {}", table.sql, same_key);
  if (!lists.only_key()) {
    merge.push_back(fmt::format(
        "UPDATE {} SET {}{}", joined, lists.Rest("t.{0} = windlass_stage.{0}"),
        newest ? " WHERE " + IsNoOlder("windlass_stage." + version, "t." + version) : ""));
  }
  merge.push_back("DELETE windlass_stage FROM " + joined);
  WL_ASSIGN(std::unique_ptr<RowWriter> stage, inserter("windlass_stage", unique));
  return std::make_unique<StagedWriter>(
      transport, std::move(stage), std::move(merge),
      fmt::format("INSERT INTO {0} ({1}) SELECT {1} FROM windlass_stage ORDER BY windlass_row",
                  table.sql, lists.All()));
}

bool BlamesRow(const absl::Status& error) {
  const std::string code = DetailOf(error, Detail::kCode);
  // MySQL gives no SQLSTATE of their own to a failed CHECK, a value of the wrong type, and a
  // character that the column lacks.
  return code.starts_with("22") || code.starts_with("23") || code.starts_with("01") ||
         NumberOf(error) == 3819 || NumberOf(error) == 1366 || NumberOf(error) == 3988;
}

}  // namespace windlass::database::mysql
