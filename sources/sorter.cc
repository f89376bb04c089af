#include "sources/sorter.h"

#include <algorithm>
#include <utility>

#include "sources/packed_row.h"

namespace windlass::sources {

absl::Status Sorter::Add(std::string_view record) {
  // So many runs of one level are merged into one, which bounds the memory of the last merge.
  constexpr size_t kMostRuns = 128;
  constexpr size_t kOverhead = sizeof(size_t) + sizeof(std::string_view);
  ++size_;
  bytes_ += record;
  ends_.push_back(bytes_.size());
  if (bytes_.size() + ends_.size() * kOverhead < memory_) return absl::OkStatus();
  WL_TRY(EndRun());
  while (runs_.size() >= kMostRuns && levels_[runs_.size() - kMostRuns] == levels_.back()) {
    const size_t first = runs_.size() - kMostRuns;
    WL_TRY(StartMerging(first));
    Tape merged(*file_);
    for (std::string_view next;;) {
      WL_ASSIGN(const bool found, Next(next));
      if (!found) break;
      WL_TRY(merged.Add(next));
    }
    runs_.erase(runs_.begin() + static_cast<std::ptrdiff_t>(first), runs_.end());
    runs_.push_back(std::move(merged));
    levels_.resize(first + 1);
    ++levels_.back();
  }
  return absl::OkStatus();
}

absl::Status Sorter::EndRun() {
  std::vector<std::string_view> records;
  records.reserve(ends_.size());
  size_t begin = 0;
  for (const size_t end : ends_) {
    records.emplace_back(bytes_.data() + begin, end - begin);
    begin = end;
  }
  if (!std::ranges::is_sorted(records)) std::ranges::sort(records);
  Tape& run = runs_.emplace_back(*file_);
  levels_.push_back(0);
  for (const std::string_view record : records) WL_TRY(run.Add(record));
  bytes_.clear();
  ends_.clear();
  return absl::OkStatus();
}

absl::Status Sorter::StartMerging(size_t first_run) {
  cursors_.clear();
  for (size_t i = first_run; i < runs_.size(); ++i) {
    Head head{{}, &cursors_.emplace_back(runs_[i])};
    WL_ASSIGN(const bool found, head.cursor->Next(head.record));
    if (found) heads_.push_back(head);
  }
  std::make_heap(heads_.begin(), heads_.end());
  return absl::OkStatus();
}

absl::Status Sorter::Sort() {
  WL_TRY(EndRun());
  bytes_.shrink_to_fit();
  ends_.shrink_to_fit();
  return StartMerging(0);
}

absl::StatusOr<bool> Sorter::Next(std::string_view& record) {
  if (taken_ != nullptr) {
    Head head{{}, std::exchange(taken_, nullptr)};
    WL_ASSIGN(const bool found, head.cursor->Next(head.record));
    if (found) {
      heads_.push_back(head);
      std::push_heap(heads_.begin(), heads_.end());
    }
  }
  if (heads_.empty()) return false;
  std::pop_heap(heads_.begin(), heads_.end());
  record = heads_.back().record;
  taken_ = heads_.back().cursor;
  heads_.pop_back();
  return true;
}

absl::Status PairRows(Sorter& left, Sorter& right, size_t width, const Watch& watch,
                      const Meet& meet) {
  std::string_view a;
  std::string_view b;
  WL_ASSIGN(bool has_a, left.Next(a));
  WL_ASSIGN(bool has_b, right.Next(b));
  for (std::int64_t count = 0; has_a || has_b; ++count) {
    if (count % 4096 == 0) WL_TRY(watch.Check());
    int order = has_a ? -1 : 1;
    if (has_a && has_b) order = FirstValues(a, width).compare(FirstValues(b, width));
    WL_TRY(meet(order <= 0 ? a : std::string_view(), order >= 0 ? b : std::string_view()));
    if (order <= 0) {
      WL_ASSIGN(has_a, left.Next(a));
    }
    if (order >= 0) {
      WL_ASSIGN(has_b, right.Next(b));
    }
  }
  return absl::OkStatus();
}

}  // namespace windlass::sources
