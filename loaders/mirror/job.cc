#include "loaders/mirror/job.h"

#include <future>

#include "base/log.h"
#include "loaders/mirror/apply.h"
#include "loaders/mirror/compare.h"
#include "loaders/mirror/shape.h"

namespace windlass::loaders::mirror {
namespace {

using State = Record::State;

// Begins the shape of a table whose DDL may have committed.
constexpr std::string_view kChanging = "changing ";

absl::StatusOr<bool> HasRows(const Ends& ends, const database::Table& table) {
  WL_ASSIGN(
      const database::Rows rows,
      ends.attempt.warehouse.Query(fmt::format("SELECT 1 FROM {} LIMIT 1", table.sql), {}, 1));
  return !rows.values.empty();
}

absl::Status NameTaken(const Chosen& table, const std::string& by) {
  return With(
      BadInput(fmt::format("`{}` would become `{}`, which {}", table.origin, table.label, by)),
      Detail::kNext, "give the mirror another `into`, or name the table in `exclude`");
}

absl::Status CheckOwner(const Ends& ends, const Job& job, const Record* known) {
  const Attempt& attempt = ends.attempt;
  if (known != nullptr && !known->step.empty() && known->state != State::kLeft &&
      (known->plan != attempt.plan.name || known->step != attempt.step.id)) {
    return NameTaken(*job.table,
                     fmt::format("belongs to `{}` of the plan `{}`", known->step, known->plan));
  }
  if (!job.made) return absl::OkStatus();
  bool foreign = known == nullptr || job.made->view;
  if (!foreign && known->state == State::kClaimed) {
    WL_ASSIGN(foreign, HasRows(ends, *job.made));
  } else if (!foreign && !known->shape.starts_with(kChanging)) {
    // Somebody may have dropped the mirror's table, and made one of their own with its name. That
    // is likelier once the mirror has let it go.
    const Likeness likeness = LikenessOf(known->shape, *job.made);
    const bool let_go = known->step.empty() || known->state == State::kLeft;
    foreign = likeness.found < (let_go ? likeness.columns : 1);
  }
  return foreign ? NameTaken(*job.table, "exists, and was not made by a mirror") : absl::OkStatus();
}

// For a table that exists, and that has been filled.
absl::Status Choose(const Ends& ends, bool logged, Job& job) {
  const Chosen& table = *job.table;
  Record& record = job.record;
  const bool kept = record.state == State::kKept;
  job.reshape = record.shape != ShapeOf(ends, table, *job.made);
  if (job.reshape || record.state == State::kLeft ||
      ends.attempt.mode != plan::Mode::kIncremental) {
    record.ranges.clear();
  }
  if (kept && ends.attempt.position.empty()) {
    job.kind = Job::Kind::kRecopy;
  } else if (kept && job.reshape) {
    job.repair = "its columns or its key have changed";
  } else if (kept && logged && table.coverage.kind == database::Coverage::Kind::kWhole &&
             ends.attempt.mode == plan::Mode::kIncremental) {
    job.kind = Job::Kind::kStream;
    WL_ASSIGN(const bool has_rows, HasRows(ends, *job.made));
    if (record.rows > 0 && !has_rows) job.Repair("it was emptied outside windlass");
    if (record.signature != table.coverage.signature) {
      job.Repair("its definition, its partitions or its place in the publication have changed");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Tally> CopyAfresh(const Ends& ends, Job& job, const Mirrored& mirrored) {
  Tally tally;
  if (job.kind == Job::Kind::kRecopy) {
    WL_ASSIGN(tally.deleted, mirrored.Empty());
  }
  WL_ASSIGN(job.record.rows, mirrored.Copy());
  tally.read = tally.inserted = job.record.rows;
  // The source hashes its rows while the warehouse builds the key's index.
  auto hashed = std::async(std::launch::async, [&] {
    std::optional<Ranges> none;
    return job.hashes ? HashRanges(ends, *job.table, none) : none;
  });
  if (job.kind == Job::Kind::kMake) WL_TRY(ends.home->FinishTable(job.table->layout));
  WL_ASSIGN(const std::optional<Ranges> ranges, hashed.get());
  job.record.ranges = ranges ? ranges->Text() : "";
  return tally;
}

absl::StatusOr<Tally> Compare(const Ends& ends, Job& job, const Mirrored& mirrored) {
  if (job.reshaped) WL_TRY(mirrored.FillOwnColumns());
  std::optional<Ranges> ranges = Ranges::Parse(job.record.ranges);
  WL_ASSIGN(const Compared compared, Equalize(ends, *job.table, mirrored, ranges));
  const std::int64_t rows_before = compared.rows - compared.tally.inserted + compared.tally.deleted;
  if (job.record.state == State::kKept && rows_before != job.record.rows && job.repair.empty()) {
    job.repair = "rows were added or deleted outside windlass";
    log::Warning("{}: in `{}`, {}; it is repaired", ends.attempt.step.id, job.table->label,
                 job.repair);
  }
  job.record.ranges = ranges ? ranges->Text() : "";
  job.record.rows = compared.rows;
  return compared.tally;
}

absl::StatusOr<Tally> Stream(const Ends& ends, Job& job, const Mirrored& mirrored,
                             sources::ChangeLog& log) {
  WL_ASSIGN(const Tally tally, ApplyChanges(ends, *job.table, mirrored, log, job.place));
  job.record.ranges.clear();
  job.record.rows += tally.inserted - tally.deleted;
  return tally;
}

}  // namespace

void Job::Repair(const std::string& cause) {
  if (kind != Kind::kStream) return;
  kind = Kind::kCompare;
  repair = cause;
}

absl::StatusOr<std::vector<Job>> Assess(const Ends& ends, const Catalog& catalog,
                                        const Selection& selection, bool logged) {
  std::vector<Job> jobs;
  jobs.reserve(selection.tables.size());
  for (const Chosen& table : selection.tables) {
    Job& job = jobs.emplace_back(Job{&table});
    WL_ASSIGN(job.made, FindMirrored(ends, table));
    const auto found = catalog.find(table.layout.sql);
    const Record* known = found == catalog.end() ? nullptr : &found->second;
    WL_TRY(CheckOwner(ends, job, known));
    if (known != nullptr) job.record = *known;
    job.record.target = table.layout.sql;
    job.record.plan = ends.attempt.plan.name;
    job.record.step = ends.attempt.step.id;
    job.record.origin = table.origin;
    if (job.made && job.record.state != State::kClaimed) {
      WL_TRY(Choose(ends, logged, job));
      continue;
    }
    job.kind = Job::Kind::kMake;
    if (job.record.state == State::kKept) job.repair = "it was missing from the warehouse";
  }
  return jobs;
}

absl::Status CommitApart(database::Connection& warehouse,
                         const std::function<absl::Status()>& work) {
  // A later commit makes this one durable. One that is lost only repeats its work.
  absl::Status status = warehouse.Begin(database::Durability::kLater);
  if (status.ok()) status = work();
  if (status.ok()) status = warehouse.Commit();
  if (!status.ok()) warehouse.Rollback();
  return status;
}

absl::Status DefineTable(const Ends& ends, Job& job) {
  database::Connection& warehouse = ends.attempt.warehouse;
  const bool commits = warehouse.dialect().abilities().ddl_commits;
  if (job.kind != Job::Kind::kMake && !job.reshape) return absl::OkStatus();
  // If the rest is rolled back, the record must still tell what such DDL has done.
  if (commits) {
    Record record = job.record;
    record.state = job.kind == Job::Kind::kMake ? State::kClaimed : record.state;
    record.shape.insert(0, kChanging);
    WL_TRY(CommitApart(warehouse, [&] { return SaveRecord(warehouse, record); }));
  }
  if (job.kind == Job::Kind::kMake) {
    if (job.made) WL_TRY(warehouse.tables().Define("DROP TABLE " + job.made->sql));
    WL_ASSIGN(job.made, MakeMirrored(ends, *job.table));
    return absl::OkStatus();
  }
  WL_ASSIGN(job.made, FollowSchema(ends, *job.table, *std::move(job.made), job.record.shape));
  job.reshape = false;
  job.reshaped = true;
  return absl::OkStatus();
}

absl::Status FillTable(const Ends& ends, Job& job, sources::ChangeLog* log) {
  const Chosen& table = *job.table;
  Attempt& attempt = ends.attempt;
  const Job::Kind kind = job.kind;
  if (kind == Job::Kind::kDone || (kind == Job::Kind::kStream && log->size(job.place) == 0)) {
    return absl::OkStatus();
  }
  attempt.progress_of = table.label;
  attempt.progress_total =
      kind == Job::Kind::kStream ? log->size(job.place) : table.source.estimate;
  const Mirrored mirrored(ends, table, *job.made);
  WL_ASSIGN(const Tally tally, kind == Job::Kind::kStream    ? Stream(ends, job, mirrored, *log)
                               : kind == Job::Kind::kCompare ? Compare(ends, job, mirrored)
                                                             : CopyAfresh(ends, job, mirrored));
  if (kind == Job::Kind::kMake) {
    WL_ASSIGN(job.made, FindMirrored(ends, table));  // with its key
  }
  job.record.shape = ShapeOf(ends, table, *job.made);
  const std::int64_t rows = tally.inserted + tally.updated + tally.deleted;
  if (rows > 0 || job.reshaped || kind == Job::Kind::kMake) {
    job.record.version = std::max(job.record.version + 1, WallTime());
  }
  if (rows > 0 && job.repair.empty() && kind == Job::Kind::kCompare &&
      attempt.mode != plan::Mode::kIncremental) {
    job.repair = "a refresh found that it differed";
  }
  job.kind = Job::Kind::kDone;
  const char* verb = kind == Job::Kind::kStream    ? "apply the log of"
                     : kind == Job::Kind::kCompare ? "compare"
                                                   : "copy";
  return attempt.Ran({.sql = fmt::format("-- {} {} into {}", verb, table.origin, table.label),
                      .rows = rows,
                      .rows_read = tally.read,
                      .note = job.repair.empty() ? "" : "repair: " + job.repair,
                      .inserted = tally.inserted,
                      .updated = tally.updated,
                      .deleted = tally.deleted});
}

}  // namespace windlass::loaders::mirror
