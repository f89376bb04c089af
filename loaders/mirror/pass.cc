#include "loaders/mirror/pass.h"

#include <algorithm>
#include <set>

#include "base/hint.h"
#include "base/log.h"
#include "loaders/mirror/position.h"

namespace windlass::loaders::mirror {

Pass::~Pass() {
  ends_->EndSnapshot();
  if (!restarted_ || finished_) return;
  const Watch watch{.deadline = SteadyTime() + 5 * kSecond};
  ends_->source->connection().SetWatch(watch);
  if (const auto dropped = stream_->Drop(watch); !dropped.ok()) {
    const std::string& step = ends_->attempt.step.id;
    log::Warning(
        "{}: the slot `{}` may still be in the source; the next run replaces it, and `{}` "
        "drops it",
        step, slot_, Hint({"forget", step, "--yes"}));
  }
}

bool Pass::Owns(const Record& record) const {
  return record.plan == ends_->attempt.plan.name && record.step == ends_->attempt.step.id;
}

absl::Status Pass::Prepare() {
  Attempt& attempt = ends_->attempt;
  database::ReceiptStore& receipts = attempt.warehouse.receipts();
  // Two hosts must not make the slot and the tables at once. Later, the receipt keeps them apart.
  const bool fenced = attempt.position.empty();
  if (fenced) WL_TRY(receipts.Fence(attempt.step.id));
  absl::Status status = [&] {
    WL_ASSIGN(database::Receipts found, receipts.Read(false));
    overtaken_ = found.by_step[attempt.step.id].position != attempt.position;
    if (overtaken_) return absl::OkStatus();  // the move of the receipt will tell the engine
    WL_ASSIGN(catalog_, ReadCatalog(attempt.warehouse));
    WL_TRY(Read(SlotName(found.warehouse, attempt.plan.name, attempt.step.id)));
    return DefineAndCopy();
  }();
  if (fenced && attempt.warehouse.alive()) {
    attempt.warehouse.SetWatch({.deadline = SteadyTime() + attempt.plan.warehouse.network_timeout});
    status.Update(receipts.Unfence(attempt.step.id));
    attempt.warehouse.SetWatch(attempt.watch);
  }
  return status;
}

// After a change of `method`, or a rename, nobody would read the old slot.
absl::Status Pass::DropOldSlot(const std::string& slot) {
  Attempt& attempt = ends_->attempt;
  const plan::Mirror& mirror = ends_->mirror;
  const std::optional<LogPlace> old = LogPlace::Parse(attempt.position);
  const bool unused =
      old ? !mirror.log || old->slot != slot : !mirror.log && attempt.position.empty();
  if (!unused) return absl::OkStatus();
  const std::string& source =
      old && attempt.plan.sources.contains(old->source) ? old->source : mirror.source;
  WL_ASSIGN(database::Connection* const connection, attempt.Source(source));
  const auto stream =
      OpenStream(attempt.plan, source, *connection, old ? old->slot : slot, attempt.watch);
  return stream == nullptr ? absl::OkStatus() : stream->Drop(attempt.watch).status();
}

absl::Status Pass::Read(const std::string& slot) {
  Attempt& attempt = ends_->attempt;
  WL_TRY(DropOldSlot(slot));
  if (ends_->mirror.log) {
    slot_ = slot;
    stream_ = ends_->OpenLog(slot);
    const std::optional<LogPlace> old = LogPlace::Parse(attempt.position);
    const std::string from = old && old->slot == slot ? old->position : "";
    WL_TRY(ReadLog(*ends_, catalog_, *stream_, from, reading_, restarted_));
  } else {
    WL_TRY(ReadSnapshot(*ends_, catalog_, nullptr, reading_));
  }
  for (const std::string& warning : reading_.selection.warnings) log::Warning("{}", warning);
  for (Job& job : reading_.jobs) {
    if (job.kind == Job::Kind::kRecopy) job.record.forgotten_at = 0;
    if (job.record.forgotten_at != 0)
      ends_->stamp = std::max(ends_->stamp, job.record.forgotten_at);
  }
  return absl::OkStatus();
}

absl::Status Pass::DefineAndCopy() {
  database::Connection& warehouse = ends_->attempt.warehouse;
  const bool ddl_commits = warehouse.dialect().abilities().ddl_commits;
  const auto is_kept = [this](const auto& entry) {
    return Owns(entry.second) && entry.second.state == Record::State::kKept;
  };
  const bool first_copy =
      ends_->attempt.position.empty() && std::ranges::none_of(catalog_, is_kept);
  for (Job& job : reading_.jobs) {
    // Hashes only serve a later comparison. A table that the log carries has one only if the first
    // copy is killed during a later table.
    job.hashes = stream_ == nullptr ||
                 job.table->coverage.kind != database::Coverage::Kind::kWhole ||
                 (first_copy && &job != &reading_.jobs.back());
    if (ddl_commits) WL_TRY(DefineTable(*ends_, job));
    if (!first_copy || job.kind != Job::Kind::kMake) continue;
    WL_TRY(CommitApart(warehouse, [&] {
      if (!ddl_commits) WL_TRY(DefineTable(*ends_, job));
      WL_TRY(FillTable(*ends_, job, nullptr));
      job.record.state = Record::State::kCopied;
      return SaveRecord(warehouse, job.record);
    }));
  }
  return absl::OkStatus();
}

absl::Status Pass::RetireOthers() {
  std::set<std::string> targets;
  for (const Job& job : reading_.jobs) targets.insert(job.record.target);
  for (auto& [target, record] : catalog_) {
    if (!Owns(record) || targets.contains(target) || record.state == Record::State::kLeft) continue;
    log::Warning("{}: `{}` is no longer mirrored; {} stays in the warehouse as it was",
                 ends_->attempt.step.id, record.origin, target);
    record.state = Record::State::kLeft;
    WL_TRY(SaveRecord(ends_->attempt.warehouse, record));
  }
  return absl::OkStatus();
}

absl::Status Pass::Finish() {
  Attempt& attempt = ends_->attempt;
  if (overtaken_) return Failed("another host has moved the mirror's position");
  for (Job& job : reading_.jobs) {
    if (!attempt.warehouse.dialect().abilities().ddl_commits) WL_TRY(DefineTable(*ends_, job));
    if (!job.repair.empty() && !restarted_) {
      log::Info("{}: repairing `{}`: {}", attempt.step.id, job.table->label, job.repair);
    }
    WL_TRY(FillTable(*ends_, job, reading_.log.get()));
    job.record.state = Record::State::kKept;
    job.record.signature = job.table->coverage.signature;
    const auto known = catalog_.find(job.record.target);
    if (known == catalog_.end() || known->second != job.record) {
      WL_TRY(SaveRecord(attempt.warehouse, job.record));
    }
  }
  WL_TRY(RetireOthers());
  ends_->EndSnapshot();

  attempt.note = "instant=" + FormatTime(reading_.instant);
  attempt.position = "compare " + FormatTime(reading_.instant);
  if (stream_ != nullptr) {
    attempt.position = LogPlace{slot_, reading_.position, ends_->mirror.source}.Text();
    attempt.on_durable = [stream = stream_, done = reading_.position, stop = attempt.watch.stop] {
      return stream->Acknowledge(done, Watch::Patient(*stop));
    };
  }
  finished_ = true;
  return absl::OkStatus();
}

}  // namespace windlass::loaders::mirror
