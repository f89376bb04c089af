#include "sources/change_log.h"

#include <optional>

#include "sources/packed_row.h"

namespace windlass::sources {
namespace {

using ChangeKind = database::Change::Kind;

struct LoggedChange {
  ChangeKind kind;
  std::string_view before;
  std::string_view after;
};

LoggedChange ReadChange(std::string_view record, size_t before_width) {
  const auto kind = static_cast<ChangeKind>(record[0]);
  record.remove_prefix(1);
  const bool has_before = kind == ChangeKind::kUpdate || kind == ChangeKind::kDelete;
  const std::string_view before = FirstValues(record, has_before ? before_width : 0);
  return {kind, before, record.substr(before.size())};
}

class Merger {
 public:
  explicit Merger(size_t key_width) : key_width_(key_width) {}

  const MergedRows& rows() const { return rows_; }
  size_t bytes() const { return bytes_; }

  void Add(const LoggedChange& change) {
    MergedRow next;
    next.row = change.after;
    MergedRow* old = nullptr;
    if (change.kind != ChangeKind::kInsert) {
      old = &Find(change.before, true);
      old->exists = false;
      if (HasOmitted(change.after)) Inherit(change, *old, next);
    }
    if (change.kind == ChangeKind::kDelete) return;
    const std::string_view key = FirstValues(change.after, key_width_);
    MergedRow& merged = old != nullptr && key == change.before ? *old : Find(key, false);
    bytes_ += next.row.size() + next.omitted_from.size();
    bytes_ -= merged.row.size() + merged.omitted_from.size();
    next.existed = merged.existed;
    next.exists = true;
    merged = std::move(next);
  }

 private:
  // `existed` is used only if the batch has had no change to this key yet.
  MergedRow& Find(std::string_view key, bool existed) {
    constexpr size_t kOverhead = 200;
    const auto found = rows_.lower_bound(key);
    if (found != rows_.end() && found->first == key) return found->second;
    bytes_ += kOverhead + key.size();
    return rows_.emplace_hint(found, key, MergedRow{.existed = existed})->second;
  }

  static void Inherit(const LoggedChange& change, const MergedRow& old, MergedRow& next) {
    if (old.row.empty()) {
      next.omitted_from = change.before;
      return;
    }
    next.row.clear();
    FillOmitted(next.row, change.after, old.row);
    if (HasOmitted(next.row)) next.omitted_from = old.omitted_from;
  }

  size_t key_width_;
  MergedRows rows_;
  size_t bytes_ = 0;
};

}  // namespace

absl::Status ChangeLog::Add(size_t table, ChangeKind kind, std::string_view before,
                            std::string_view after) {
  record_.assign(1, static_cast<char>(kind)).append(before).append(after);
  return tapes_[table].Add(record_);
}

absl::Status ChangeLog::Merge(size_t table, size_t key_width,
                              const std::function<absl::Status(const MergedRows&)>& apply,
                              const std::function<absl::Status()>& truncate,
                              size_t batch_bytes) const {
  Merger merger(key_width);
  const auto end_batch = [&] {
    absl::Status applied = merger.rows().empty() ? absl::OkStatus() : apply(merger.rows());
    merger = Merger(key_width);
    return applied;
  };
  WL_TRY(tapes_[table].Each([&](std::string_view record) {
    const LoggedChange change = ReadChange(record, key_width);
    if (change.kind == ChangeKind::kTruncate) {
      WL_TRY(end_batch());
      return truncate();
    }
    merger.Add(change);
    return merger.bytes() < batch_bytes ? absl::OkStatus() : end_batch();
  }));
  return end_batch();
}

absl::StatusOr<bool> ChangeLog::Net(size_t table, size_t width, const Watch& watch, Tape& added,
                                    Sorter& removed) {
  std::optional<Sorter> came(std::in_place, file_);
  std::optional<Sorter> went(std::in_place, file_);
  bool truncated = false;
  WL_TRY(tapes_[table].Each([&](std::string_view record) {
    const LoggedChange change = ReadChange(record, width);
    if (change.kind == ChangeKind::kTruncate) {
      truncated = true;
      came.emplace(file_);
      went.emplace(file_);
    }
    if (!change.before.empty()) WL_TRY(went->Add(change.before));
    return change.after.empty() ? absl::OkStatus() : came->Add(change.after);
  }));
  WL_TRY(came->Sort());
  WL_TRY(went->Sort());
  WL_TRY(PairRows(*came, *went, width, watch, [&](std::string_view in, std::string_view out) {
    if (out.empty()) return added.Add(in);
    return in.empty() ? removed.Add(out) : absl::OkStatus();
  }));
  return truncated;
}

}  // namespace windlass::sources
