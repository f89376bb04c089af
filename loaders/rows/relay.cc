#include "loaders/rows/relay.h"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace windlass::loaders {
namespace {

// Fewer rows are not worth a thread.
constexpr int kRowsAlone = 1000;

// Batches of rows go round between the two threads.
class Ring {
 public:
  explicit Ring(std::span<const database::Value> row) : row_(row) {}

  // On the second thread.
  void Fill(const MakeRow& make) {
    absl::Status status;
    for (bool more = true; more;) {
      Batch& batch = batches_[filled_ % batches_.size()];
      batch.values.clear();
      batch.bytes.resize(kBatchBytes);
      size_t used = 0;
      bool borrows = false;
      while (!borrows && used < kBatchBytes / 2 && batch.values.size() < kBatchValues) {
        const absl::StatusOr<bool> made = make();
        status = made.status();
        more = made.ok() && *made;
        if (!more) break;
        borrows = !Keep(batch, used);
      }
      std::unique_lock lock(mutex_);
      ++filled_;
      if (!more) end_ = status;
      ended_ = !more;
      changed_.notify_one();
      const size_t ahead = borrows ? 0 : batches_.size() - 1;
      changed_.wait(lock, [&] { return stopped_ || filled_ - emptied_ <= ahead; });
      more = more && !stopped_;
    }
  }

  absl::Status Empty(const TakeRow& take) {
    const size_t width = row_.size();
    while (true) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return ended_ || emptied_ < filled_; });
      if (emptied_ == filled_) return end_;
      lock.unlock();
      const std::span<const database::Value> values = batches_[emptied_ % batches_.size()].values;
      absl::Status status;
      for (size_t at = 0; at < values.size() && status.ok(); at += width) {
        status = take(values.subspan(at, width));
      }
      lock.lock();
      ++emptied_;
      stopped_ = !status.ok();
      changed_.notify_one();
      if (stopped_) return status;
    }
  }

 private:
  static constexpr size_t kBatchBytes = size_t{512} << 10;
  static constexpr size_t kBatchValues = 8192;

  struct Batch {
    std::vector<database::Value> values;
    std::string bytes;  // room for their texts
  };

  // False for a row too large to copy, which must then be taken before the next is made.
  bool Keep(Batch& batch, size_t& used) const {
    bool copied = true;
    for (const database::Value& value : row_) {
      database::Value& kept = batch.values.emplace_back(value);
      if (value.text.empty()) continue;
      copied = copied && value.text.size() <= kBatchBytes - used;
      if (!copied) continue;
      kept.text = {batch.bytes.data() + used, value.text.size()};
      std::copy(value.text.begin(), value.text.end(), batch.bytes.data() + used);
      used += value.text.size();
    }
    return copied;
  }

  const std::span<const database::Value> row_;
  std::array<Batch, 4> batches_;
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t filled_ = 0;
  size_t emptied_ = 0;
  bool ended_ = false;
  bool stopped_ = false;
  absl::Status end_;
};

}  // namespace

absl::Status Relay(std::span<const database::Value> row, const MakeRow& make, const TakeRow& take,
                   bool apart) {
  for (std::int64_t count = 0; !apart || count < kRowsAlone; ++count) {
    WL_ASSIGN(const bool made, make());
    if (!made) return absl::OkStatus();
    WL_TRY(take(row));
  }
  Ring ring(row);
  const std::jthread filler([&] { ring.Fill(make); });
  return ring.Empty(take);
}

}  // namespace windlass::loaders
