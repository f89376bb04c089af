// The step `cube/name/N`.
#include <algorithm>

#include "base/words.h"
#include "cubes/aggregate.h"
#include "cubes/build.h"
#include "cubes/recount.h"
#include "cubes/steps.h"

namespace windlass::cubes {
namespace {

constexpr std::string_view kOfPartition = "windlass_part = :windlass_part";
constexpr std::string_view kOfBatch =
    "windlass_part = :windlass_part AND windlass_batch = :windlass_batch";

class PartitionProcessor {
 public:
  PartitionProcessor(loaders::Attempt& attempt, const plan::Cube& cube)
      : attempt_(attempt), cube_(cube), warehouse_(attempt) {}

  absl::StatusOr<bool> Run() {
    // Where DDL commits, a build takes the lock on another connection.
    WL_TRY(Read(/*lock=*/!warehouse_.ddl_commits()));
    warehouse_.Set("part", std::to_string(partition_.number));
    if (!warehouse_.ddl_commits()) {
      WL_TRY(Process());
    } else if (report_.next) {
      WL_TRY(warehouse_.CommitApart([this] { return BuildOnce(); }));
    } else {
      WL_TRY(LockAndProcess());
    }
    if (report_.next) WL_TRY(FinishIfLast());
    WriteNote();
    return changed_ && !report_.next;
  }

 private:
  absl::Status Process() {
    WL_ASSIGN(const std::string reason, WhyRefresh());
    changed_ = partition_.suspect || !reason.empty();
    if (reason.empty()) {
      WL_ASSIGN(const std::int64_t facts, Merge());
      description_ = facts == 0 ? "unchanged" : "merged " + Counted(facts, "new fact");
      changed_ = changed_ || facts > 0;
    } else {
      WL_TRY(Refresh());
      DescribeRefresh(reason);
    }
    const std::string& seen = build().crossed() ? report_.high : partition_.last;
    if (!changed_ && seen == partition_.seen) return absl::OkStatus();
    partition_.seen = seen;
    partition_.stale.clear();
    partition_.suspect.reset();
    return SavePartition(warehouse_, report_, partition_);
  }

  absl::Status LockAndProcess() {
    WL_TRY(Read(/*lock=*/true));
    if (!report_.next) return Process();
    return With(
        WithRemedy("another host has just begun a full build of the cube", "run `windlass run`"),
        Detail::kCode, warehouse_.fragments().changes.lock_timed_out.text());
  }

  void DescribeRefresh(const std::string& reason) {
    description_ = fmt::format("refreshed from {}: {}", Counted(partition_.facts, "fact"), reason);
  }

  // Where DDL commits, a full build's rows commit before their step does, so that the view can be
  // switched to them. A partition that is built stays untouched, since another job may be copying
  // it.
  absl::Status BuildOnce() {
    WL_TRY(Read(/*lock=*/true));
    if (!partition_.stale.empty()) return Process();
    changed_ = true;
    DescribeRefresh("an earlier attempt has built it");
    return absl::OkStatus();
  }

  const Build& build() const { return report_.newest(); }

  // Another host may be defining the cube. While the partition's row is locked, it can neither
  // mark the partition as stale nor begin a build, so the report is read second.
  absl::Status Read(bool lock) {
    const Report key{.plan = attempt_.plan.name, .step = attempt_.step.id};
    absl::StatusOr<std::vector<Partition>> found =
        ReadPartitions(warehouse_, key, attempt_.part, lock);
    // A query that has waited for a row's deletion does not see the row that replaces it.
    if (found.ok() && found->empty()) found = ReadPartitions(warehouse_, key, attempt_.part, lock);
    if (warehouse_.fragments().changes.no_such_table.In(found.status())) return NotDefined();
    WL_TRY(found.status());
    WL_ASSIGN(std::optional<Report> report, FindReport(warehouse_, attempt_.step.id, false));
    if (found->empty() || !report || (!report->live && !report->next) ||
        report->newest().definition != DigestOf(attempt_.plan, cube_)) {
      return NotDefined();
    }
    report_ = *std::move(report);
    partition_ = std::move(found->front());
    tables_ = build().Tables();
    partition_.extents.resize(tables_.size());
    return absl::OkStatus();
  }

  absl::Status NotDefined() const {
    return WithRemedy(
        fmt::format("the partitions of `{}` were defined for another version of it, or have since "
                    "been dropped",
                    attempt_.step.id),
        "run `windlass discard --yes`, then `windlass prepare`");
  }

  absl::StatusOr<std::string> WhyRefresh() {
    if (!partition_.stale.empty()) return partition_.stale;
    if (attempt_.after_interruption) return "the last attempt was interrupted";
    if (attempt_.mode != plan::Mode::kIncremental) return "the mode is not `incremental`";
    if (!build().unmergeable.empty()) return build().unmergeable;
    if (!cube_.incremental) return "`incremental` is false";
    WL_ASSIGN(const bool recounts, NeedsRecount(warehouse_, cube_, build(), partition_));
    if (!recounts && !partition_.suspect) return "";

    // After a rewrite there are fewer facts, or facts written by its transaction or a later one.
    // Transaction ids compare only while they are less than 2^31 apart.
    std::string rewritten = "0";
    const sql::CubeSql::Tracing& tracing = warehouse_.fragments().tracing;
    if (partition_.suspect && !tracing.transaction_id.empty()) {
      WL_ASSIGN(const std::string now, warehouse_.Value("SELECT " + tracing.transaction_id()));
      const std::int64_t age = ToInteger(now) - *partition_.suspect;
      if (age < 0 || age > 1 << 30 || !build().plain) return "a step may have changed old facts";
      warehouse_.Set("since", tracing.transaction_literal(*partition_.suspect & 0xffffffff));
      rewritten = tracing.count_written_since(":windlass_since");
    }
    WL_ASSIGN(const Count count,
              CountFacts(warehouse_, build(), partition_, partition_.seen, rewritten));
    if (std::ranges::any_of(count.extras, [](const std::string& rows) { return rows != "0"; })) {
      return "a step has changed old facts";
    }
    if (count.AgreesWith(partition_)) return "";
    if (count.facts == partition_.facts) return "the recount found other keys up to its last";
    return fmt::format("the recount found {} up to its last key, not {}",
                       Counted(count.facts, "fact"), partition_.facts);
  }

  absl::StatusOr<std::int64_t> Insert(size_t table, const std::string& select) {
    return warehouse_.Run(fmt::format("INSERT INTO {} {}", tables_[table], select));
  }

  // Aggregates the facts into a new batch of every table, and returns how many they were.
  absl::StatusOr<std::int64_t> AddBatch(const Strings& conditions) {
    const sql::CubeSql::Statements& statements = warehouse_.fragments().statements;
    // A view may have joins, whose plans are better left alone.
    const bool hashed = !statements.prefer_hashing.empty() && build().plain;
    if (hashed) WL_TRY(warehouse_.Do(statements.prefer_hashing()));
    WL_ASSIGN(const std::int64_t facts, InsertBatch(conditions));
    if (hashed) WL_TRY(warehouse_.Do(statements.prefer_default()));
    return facts;
  }

  absl::StatusOr<std::int64_t> InsertBatch(const Strings& conditions) {
    warehouse_.Set("batch", std::to_string(partition_.batch + 1));
    std::int64_t rows = 0;
    for (const std::string& condition : conditions) {
      WL_ASSIGN(const std::int64_t added,
                Insert(0, SelectFromFacts(warehouse_, build(), cube_, condition)));
      rows += added;
    }
    if (rows == 0) return 0;
    ++partition_.batch;
    partition_.extents[0].rows += rows;
    for (size_t table = 1; table < tables_.size(); ++table) {
      WL_ASSIGN(const std::int64_t added,
                Insert(table, SelectFolded(warehouse_, build(), table, tables_[0],
                                           ":windlass_batch", std::string(kOfBatch))));
      partition_.extents[table].rows += added;
    }
    // From the rows just stored: the facts may have changed since.
    const std::string last = build().processing_key.empty()
                                 ? "NULL"
                                 : warehouse_.fragments().keys.literal("max(windlass_last)");
    WL_ASSIGN(
        const Strings totals,
        warehouse_.Row(fmt::format("SELECT sum(windlass_facts), {}, {} FROM {} WHERE {}", last,
                                   KeySumSql(build(), "windlass_keys"), tables_[0], kOfBatch)));
    partition_.facts += ToInteger(totals[0]);
    partition_.last = totals[1];
    AddToKeySum(totals[2], partition_.key_sum);
    return ToInteger(totals[0]);
  }

  absl::Status Refresh() {
    for (size_t table = 0; table < tables_.size(); ++table) {
      if (std::exchange(partition_.extents[table], {}).rows == 0) continue;
      WL_TRY(warehouse_.Run(fmt::format("DELETE FROM {} WHERE {}", tables_[table], kOfPartition))
                 .status());
    }
    partition_.facts = 0;
    partition_.key_sum = 0;
    partition_.last.clear();
    WL_TRY(AddBatch(SelectFacts(warehouse_, build(), partition_, Facts::kUpTo, "", report_.high))
               .status());
    for (Extent& extent : partition_.extents) extent.folded = extent.rows;
    return absl::OkStatus();
  }

  absl::StatusOr<std::int64_t> Merge() {
    if (partition_.seen == report_.high) return 0;
    WL_ASSIGN(const std::int64_t facts,
              AddBatch(SelectFacts(warehouse_, build(), partition_, Facts::kBetween,
                                   partition_.seen, report_.high)));
    if (facts == 0) return 0;
    warehouse_.Set("batch", std::to_string(++partition_.batch));
    for (size_t table = 0; table < tables_.size(); ++table) {
      Extent& extent = partition_.extents[table];
      if (extent.rows > 2 * extent.folded) WL_TRY(Fold(table));
    }
    return facts;
  }

  absl::Status Fold(size_t table) {
    const std::string older = fmt::format("{} AND windlass_batch < :windlass_batch", kOfPartition);
    WL_ASSIGN(const std::int64_t rows,
              Insert(table, SelectFolded(warehouse_, build(), table, tables_[table],
                                         ":windlass_batch", older)));
    partition_.extents[table] = {rows, rows};
    return warehouse_.Run(fmt::format("DELETE FROM {} WHERE {}", tables_[table], older)).status();
  }

  // Partitions that run side by side take the report's lock in turn, so the last sees all others.
  absl::Status FinishIfLast() {
    WL_ASSIGN(report_, OpenReport(warehouse_, attempt_.step.id));
    WL_ASSIGN(
        const std::string unbuilt,
        warehouse_.Value(fmt::format("SELECT 1 FROM windlass_partitions WHERE {} AND stale <> '' "
                                     "ORDER BY part DESC LIMIT 1",
                                     kOfReport),
                         KeyOfReport(report_)));
    if (!unbuilt.empty() || !report_.next) return absl::OkStatus();
    WL_TRY(FinishBuild(warehouse_, cube_, report_));
    description_ += "; the view now shows this build";
    if (!build().design.empty()) description_ += "; " + build().design;
    return SaveReport(warehouse_, report_);
  }

  void WriteNote() {
    const std::string& zone = attempt_.plan.warehouse.timezone;
    attempt_.note.clear();
    if (partition_.keys.from) {
      attempt_.note += fmt::format("key_from={}\nkey_to={}\n",
                                   ShowKey(build().form, *partition_.keys.from, zone),
                                   ShowKey(build().form, *partition_.keys.to, zone));
    }
    if (!partition_.last.empty()) {
      attempt_.note += fmt::format("last_key={}\n", ShowLiteral(partition_.last, zone));
    }
    attempt_.note += DescriptionNote(description_);
  }

  loaders::Attempt& attempt_;
  const plan::Cube& cube_;
  Warehouse warehouse_;
  Report report_;
  Partition partition_;
  Strings tables_;
  std::string description_;
  bool changed_ = false;
};

}  // namespace

absl::StatusOr<bool> ProcessPartition(loaders::Attempt& attempt, const plan::Cube& cube) {
  return PartitionProcessor(attempt, cube).Run();
}

}  // namespace windlass::cubes
