#include "loaders/mirror/reading.h"

#include <algorithm>

#include "base/log.h"
#include "loaders/mirror/mirrored.h"
#include "loaders/mirror/packer.h"

namespace windlass::loaders::mirror {
namespace {

using database::Change;
using database::Coverage;
using database::Standing;

absl::Status Look(const Ends& ends, const Catalog& catalog, database::ChangeStream* stream,
                  Reading& reading) {
  reading.jobs.clear();
  WL_ASSIGN(reading.selection, Select(ends, catalog, stream));
  WL_ASSIGN(reading.jobs, Assess(ends, catalog, reading.selection, stream != nullptr));
  return absl::OkStatus();
}

absl::Status HoldTables(const Ends& ends, const Reading& reading, bool streamed_too) {
  std::vector<const database::SourceTable*> tables;
  for (const Job& job : reading.jobs) {
    if (streamed_too || job.kind != Job::Kind::kStream) tables.push_back(&job.table->source);
  }
  if (tables.empty()) return absl::OkStatus();
  WL_ASSIGN(const bool held, ends.source->Hold(tables));
  return held ? absl::OkStatus() : SourceChanged();
}

// Packs the changes of the kStream jobs into the reading's log.
class Collector {
 public:
  Collector(const Ends& ends, Reading& reading) : attempt_(ends.attempt) {
    for (Job& job : reading.jobs) {
      if (job.kind != Job::Kind::kStream) continue;
      job.place = jobs_.size();
      jobs_.push_back(&job);
      followed.push_back(job.table->Follow());
      key_widths.push_back(job.table->key_width);
      packers_.emplace_back(ends, job.table->columns, ends.source_store,
                            mirrored_.emplace_back(ends, *job.table, *job.made).columns());
    }
    reading.log = std::make_unique<sources::ChangeLog>(attempt_.plan.state, jobs_.size());
    log_ = reading.log.get();
    attempt_.progress_of = "the source's log";
    attempt_.progress_total = 0;
  }

  std::vector<database::Followed> followed;
  std::vector<size_t> key_widths;

  absl::Status Take(const Change& change) {
    Job& job = *jobs_[change.table];
    if (++count_ % 1024 == 0) attempt_.Progress(count_);
    if (change.kind == Change::Kind::kUnclear) {
      job.Repair("it has changed in a way that the log does not spell out");
    }
    if (job.kind != Job::Kind::kStream) return absl::OkStatus();
    Packer& packer = packers_[change.table];
    const size_t key_width = key_widths[change.table];
    before_.clear();
    after_.clear();
    const bool keyed = key_width > 0 && !change.before.empty();
    // The source may no longer have a value that does not fit, so it need not stop the mirror.
    if (!packer.Pack(keyed ? change.before.first(key_width) : change.before, {}, before_) ||
        !packer.Pack(change.after, change.omitted, after_)) {
      job.Repair("the log has a value that the warehouse cannot hold");
      return absl::OkStatus();
    }
    return log_->Add(change.table, change.kind, before_, after_);
  }

 private:
  Attempt& attempt_;
  std::vector<Job*> jobs_;
  std::deque<Mirrored> mirrored_;
  std::vector<Packer> packers_;
  sources::ChangeLog* log_ = nullptr;
  std::string before_;
  std::string after_;
  std::int64_t count_ = 0;
};

class LogReader {
 public:
  LogReader(Ends& ends, const Catalog& catalog, database::ChangeStream& stream,
            const std::string& from, Reading& reading, bool& restarted)
      : ends_(ends),
        catalog_(catalog),
        stream_(stream),
        from_(from),
        reading_(reading),
        restarted_(restarted),
        restart_(from.empty()) {}

  absl::Status Read() {
    WL_TRY(stream_.CheckServer(restart_));
    if (restart_) {
      cause_ = "the mirror has no position in the source's log";
    } else {
      WL_ASSIGN(const Standing standing, stream_.Inspect(from_));
      WL_TRY(Heed(standing));
    }
    if (!restart_) {
      const absl::StatusOr<bool> enough = StreamAlone();
      if (!IsSourceChanged(enough.status()) && (!enough.ok() || *enough)) return enough.status();
    }
    return UntilSteady([this] { return WithSnapshot(); });
  }

 private:
  absl::Status Heed(const Standing& standing) {
    if (standing.kind == Standing::Kind::kForeign) {
      return With(NeedsOperator(standing.why), Detail::kNext,
                  "correct the source's `url`; or, to make the mirror equal to this source, run "
                  "`windlass reconcile --yes`");
    }
    if (standing.kind == Standing::Kind::kSound) return absl::OkStatus();
    log::Warning("{}: {}; repairing every table by comparing it", ends_.attempt.step.id,
                 standing.why);
    restart_ = true;
    cause_ = standing.why;
    return absl::OkStatus();
  }

  // Whether a table must be read as it was at the stream's end.
  bool NeedsSnapshot() const {
    return std::ranges::any_of(reading_.jobs, [](const Job& job) {
      return job.kind != Job::Kind::kStream && job.table->coverage.kind != Coverage::Kind::kNone;
    });
  }

  absl::Status Mark() {
    reading_.instant = WallTime();
    WL_ASSIGN(reading_.position, stream_.Mark());
    return absl::OkStatus();
  }

  absl::Status Collect() {
    Collector collector(ends_, reading_);
    WL_ASSIGN(const Standing standing,
              stream_.Read(from_, reading_.position, collector.followed, collector.key_widths,
                           [&collector](const Change& change) { return collector.Take(change); }));
    return Heed(standing);
  }

  // The usual case, which waits for no transaction in the source. Returns false if it is not
  // enough.
  absl::StatusOr<bool> StreamAlone() {
    WL_TRY(Look(ends_, catalog_, &stream_, reading_));
    if (NeedsSnapshot()) return false;
    WL_TRY(stream_.Publish(Publishable(reading_.selection)));
    WL_TRY(Mark());
    WL_TRY(Collect());
    if (restart_ || NeedsSnapshot()) return false;
    WL_TRY(ends_.source->Begin(""));
    WL_TRY(CheckDefinitions());
    WL_TRY(HoldTables(ends_, reading_, false));
    return true;
  }

  // DDL that came after the first look may lie within the stream.
  absl::Status CheckDefinitions() const {
    WL_ASSIGN(std::vector<database::SourceTable> listed, ends_.source->List());
    const std::vector<Chosen>& tables = reading_.selection.tables;
    const auto same = [](const database::SourceTable& now, const Chosen& before) {
      return now.sql == before.source.sql && now.parts == before.source.parts;
    };
    if (!std::ranges::equal(Filter(ends_, catalog_, std::move(listed)), tables, same)) {
      return SourceChanged();
    }
    std::vector<database::Followed> followed;
    std::ranges::transform(tables, std::back_inserter(followed), &Chosen::Follow);
    WL_ASSIGN(const std::vector<Coverage> coverage, stream_.Survey(followed));
    const auto signature = [](const Chosen& table) { return table.coverage.signature; };
    const bool steady = std::ranges::equal(coverage, tables, {}, &Coverage::signature, signature);
    return steady ? absl::OkStatus() : SourceChanged();
  }

  absl::StatusOr<std::string> MakeSnapshot() {
    const std::vector<database::Followed> tables = Publishable(reading_.selection);
    if (!restart_) {
      WL_TRY(stream_.Publish(tables));
      WL_ASSIGN(const std::optional<std::string> snapshot, stream_.Snapshot());
      if (snapshot) return *snapshot;
      WL_TRY(Heed({Standing::Kind::kBroken, "the source has no second slot free for a snapshot"}));
    }
    WL_TRY(stream_.CheckServer(true));
    WL_TRY(stream_.CheckTables(tables));
    restarted_ = true;
    return stream_.Restart(tables);
  }

  absl::Status WithSnapshot() {
    ends_.EndSnapshot();
    WL_TRY(Look(ends_, catalog_, &stream_, reading_));
    const absl::StatusOr<std::string> snapshot = MakeSnapshot();
    const std::string code = DetailOf(snapshot.status(), Detail::kCode);
    if (code == "42P01" || code == "42704") return SourceChanged();  // a table has just gone
    WL_TRY(snapshot.status());
    WL_TRY(ends_.source->Begin(*snapshot));
    WL_TRY(Mark());
    WL_TRY(Look(ends_, catalog_, &stream_, reading_));
    if (restart_) {
      for (Job& job : reading_.jobs) {
        job.Repair(cause_);
        if (job.kind == Job::Kind::kCompare && job.record.state == Record::State::kKept)
          job.repair = cause_;
      }
    } else {
      WL_TRY(HoldTables(ends_, reading_, false));
      WL_TRY(Collect());
      if (restart_) return SourceChanged();
    }
    return HoldTables(ends_, reading_, false);
  }

  Ends& ends_;
  const Catalog& catalog_;
  database::ChangeStream& stream_;
  const std::string& from_;
  Reading& reading_;
  bool& restarted_;
  bool restart_;       // the stream cannot go on from its position
  std::string cause_;  // of that
};

}  // namespace

std::vector<database::Followed> Publishable(const Selection& selection) {
  std::vector<database::Followed> tables;
  for (const Chosen& table : selection.tables) {
    if (table.coverage.kind == Coverage::Kind::kWhole) tables.push_back(table.Follow());
  }
  return tables;
}

absl::Status ReadSnapshot(Ends& ends, const Catalog& catalog, database::ChangeStream* stream,
                          Reading& reading) {
  return UntilSteady([&] {
    reading.instant = WallTime();
    WL_TRY(ends.source->Begin(""));
    WL_TRY(Look(ends, catalog, stream, reading));
    return HoldTables(ends, reading, true);
  });
}

absl::Status ReadLog(Ends& ends, const Catalog& catalog, database::ChangeStream& stream,
                     const std::string& from, Reading& reading, bool& restarted) {
  absl::Status status = LogReader(ends, catalog, stream, from, reading, restarted).Read();
  stream.Disconnect();
  return status;
}

}  // namespace windlass::loaders::mirror
