// SetAside: a new journal from what is readable of a damaged one.
#include <algorithm>
#include <array>

#include "base/time.h"
#include "journal/chain.h"
#include "journal/files.h"
#include "journal/folder.h"
#include "journal/format.h"
#include "journal/rocks.h"

namespace windlass::journal {
namespace {

// Errors of the damaged store only end the reading; errors of the new one fail the whole.
class Salvage {
 public:
  Salvage(Store& target, const Replayer* replayer) : target_(target), replayer_(replayer) {}

  // Goes on from where an earlier source ended. True if it met no damage.
  absl::StatusOr<bool> Take(const Store& source) {
    if (kept_ == 0 && !Begin(source).ok()) return false;
    const absl::Status read = ScanChain(
        source, last(), hash_, kHighestNumber,
        [&](const schemas::Event& event, std::string_view record) { return Keep(event, record); });
    if (kept_ > 0) TakeIndex(source).IgnoreError();
    WL_TRY(written_);
    return read.ok();
  }

  std::string Summary() const {
    if (kept_ == 0) return "none of its events could be kept";
    return fmt::format("its events {} to {} were kept", base_.event + 1, last());
  }

 private:
  EventNumber last() const { return base_.event + kept_; }

  absl::Status Put(std::string_view key, std::string_view value) {
    if (written_.ok()) written_ = target_.Write(std::array{Edit{key, value}});
    return written_;
  }

  absl::Status Begin(const Store& source) {
    WL_ASSIGN(base_, ReadBase(source));
    hash_ = base_.hash;
    plans_.clear();
    if (base_.event == 0) return absl::OkStatus();
    WL_TRY(ScanSpace(source, Space::kKeptPlan, 1, base_.event, Direction::kForward,
                     [this](EventNumber number, std::string_view value) -> absl::StatusOr<bool> {
                       const std::string key = Key(Space::kKeptPlan, number);
                       if (!Unseal(key, value)) return Damaged("a kept plan fails its checksum");
                       plans_.emplace_back(key, value);
                       return true;
                     }));
    return replayer_ != nullptr ? replayer_->start(base_.snapshot) : absl::OkStatus();
  }

  absl::Status Keep(const schemas::Event& event, std::string_view record) {
    WL_TRY(refused_);
    if (replayer_ != nullptr) {
      const auto closed = replayer_->apply(event);
      refused_ = closed.status();
      WL_TRY(refused_);
      if (*closed) WL_TRY(Put(Key(Space::kLoad, (*closed)->number), EncodeLoad(**closed)));
    }
    if (kept_ == 0) {
      WL_TRY(Put(kFormatKey, std::to_string(kFormatVersion)));
      for (const auto& [key, value] : plans_) WL_TRY(Put(key, value));
      if (base_.event > 0) {
        WL_TRY(Put(Key(Space::kBase, base_.event), EncodeBase(base_.hash, base_.snapshot)));
      }
    }
    ++kept_;
    if (IsMarked(event)) WL_TRY(Put(Key(Space::kMark, last()), ""));
    WL_TRY(Put(Key(Space::kEvent, last()), record));
    WL_CHECK(TakeHash(record, hash_));
    return absl::OkStatus();
  }

  // The entries that no replay has rebuilt.
  absl::Status TakeIndex(const Store& source) {
    const EventNumber limit = replayer_ != nullptr ? base_.event : last();
    return ScanSpace(source, Space::kLoad, 0, kHighestNumber, Direction::kForward,
                     [&](std::int64_t number, std::string_view value) -> absl::StatusOr<bool> {
                       const auto load = DecodeLoad(number, value);
                       if (!load.ok() || load->last_event > limit) return true;
                       WL_TRY(Put(Key(Space::kLoad, number), value));
                       return true;
                     });
  }

  Store& target_;
  const Replayer* const replayer_;
  Base base_;
  std::vector<std::pair<std::string, std::string>> plans_;
  EventNumber kept_ = 0;
  Digest hash_ = {};
  absl::Status refused_;  // by the replayer, whose state is then of no further use
  absl::Status written_;
};

absl::StatusOr<bool> TakeFrom(const std::string& path, Salvage& salvage) {
  const auto source = OpenRocksForReading(path, /*past_damage=*/true);
  if (!source.ok()) return false;
  return salvage.Take(**source);
}

absl::StatusOr<std::string> BuildSalvage(const std::string& folder, const Replayer* replayer) {
  const std::string damaged = JournalPath(folder);
  const std::string scratch = damaged + ".repair";
  WL_TRY(RemoveFolder(SalvagePath(folder)));
  WL_TRY(RemoveFolder(scratch));
  WL_ASSIGN(const auto target, OpenRocks(SalvagePath(folder), kBulk));
  Salvage salvage(*target, replayer);
  WL_ASSIGN(const bool whole, TakeFrom(damaged, salvage));
  if (!whole) {
    // One bad file can hide the sound ones, which a repair finds. It works on a copy, since it
    // destroys the evidence.
    WL_TRY(CopyReadableFiles(damaged, scratch));
    if (RepairRocks(scratch).ok()) WL_TRY(TakeFrom(scratch, salvage).status());
    WL_TRY(RemoveFolder(scratch));
  }
  WL_TRY(target->Compact());
  return salvage.Summary();
}

}  // namespace

absl::StatusOr<std::string> SetAside(const std::string& folder, const Replayer* replayer) {
  const std::string path = JournalPath(folder);
  if (!Exists(path)) return std::string("There is no journal to set aside.");
  WL_ASSIGN(const std::string summary, BuildSalvage(folder, replayer));
  std::string stamp = FormatTime(WallTime());
  std::erase(stamp, ':');
  const std::string aside = fmt::format("{}.damaged-{}", path, stamp);
  WL_TRY(Move(path, aside));
  WL_TRY(Move(SalvagePath(folder), path));
  return fmt::format("The damaged journal is now in {}; {}.", aside, summary);
}

}  // namespace windlass::journal
