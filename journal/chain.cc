// Hashing and verifying cost about as much as reading and replaying, so a long scan checks each
// batch of events on another thread while it visits the batch before and reads the next.
#include "journal/chain.h"

#include <array>
#include <future>
#include <utility>
#include <vector>

#include "journal/format.h"

namespace windlass::journal {
namespace {

constexpr size_t kBatchBytes = size_t{256} << 10;

// Consecutive records, each aligned for FlatBuffers.
class Batch {
 public:
  void Begin(std::int64_t previous, const Digest& hash) {
    previous_ = previous;
    hash_ = hash;
    bytes_.clear();
    records_.clear();
  }
  void Add(std::string_view record) {
    records_.emplace_back(bytes_.size(), record.size());
    bytes_.append(record).append(-record.size() % alignof(std::uint64_t), '\0');
  }
  bool full() const { return bytes_.size() >= kBatchBytes; }

  // How many of its first records are sound, and what is wrong with the next.
  struct Checked {
    size_t sound = 0;
    absl::Status fault;
  };
  Checked Check() const {
    Sha256 sha;
    EventDecoder decoder;
    Digest hash = hash_;
    std::int64_t number = previous_ + 1;
    for (size_t i = 0; i < records_.size(); ++i, ++number) {
      std::string_view value = Record(i);
      sha.Add(Bytes(hash));
      if (!TakeHash(value, hash) || sha.Add(value).Finish() != hash) {
        return {i, Damaged(fmt::format("event {} does not match the chain", number))};
      }
      if (const auto event = decoder.Decode(number, value); !event.ok()) return {i, event.status()};
    }
    return {records_.size()};
  }

  absl::Status Visit(const Checked& checked, const ChainVisitor& visit) const {
    for (size_t i = 0; i < checked.sound; ++i) {
      const std::string_view record = Record(i);
      WL_TRY(visit(*flatbuffers::GetRoot<schemas::Event>(record.data() + sizeof(Digest)), record));
    }
    return checked.fault;
  }

 private:
  std::string_view Record(size_t index) const {
    return {bytes_.data() + records_[index].first, records_[index].second};
  }

  std::int64_t previous_ = 0;
  Digest hash_ = {};
  std::string bytes_;
  std::vector<std::pair<size_t, size_t>> records_;  // offset and size
};

class ChainScan {
 public:
  ChainScan(std::int64_t previous, const Digest& hash, const ChainVisitor& visit)
      : last_(previous), visit_(visit) {
    batches_[0].Begin(previous, hash);
  }

  absl::Status Run(const Store& store, std::int64_t to) {
    absl::Status visited;
    bool hole = false;
    const absl::Status scanned = ScanSpace(store, Space::kEvent, last_ + 1, to, Direction::kForward,
                                           [&](std::int64_t number, std::string_view record) {
                                             hole = number != last_ + 1;
                                             if (hole) return false;
                                             visited = Take(record);
                                             return visited.ok();
                                           });
    WL_TRY(visited);
    const Batch::Checked checked = batches_[reading_].Check();
    if (checked_.valid()) WL_TRY(batches_[1 - reading_].Visit(checked_.get(), visit_));
    WL_TRY(batches_[reading_].Visit(checked, visit_));
    WL_TRY(scanned);
    if (!hole && (to == kHighestNumber || last_ >= to)) return absl::OkStatus();
    return Damaged(fmt::format("event {} is missing", last_ + 1));
  }

 private:
  absl::Status Take(std::string_view record) {
    ++last_;
    Batch& batch = batches_[reading_];
    batch.Add(record);
    if (!batch.full()) return absl::OkStatus();
    // `deferred` serves where no thread can be had.
    std::future<Batch::Checked> earlier = std::exchange(
        checked_,
        std::async(std::launch::async | std::launch::deferred, [&batch] { return batch.Check(); }));
    reading_ = 1 - reading_;
    if (earlier.valid()) WL_TRY(batches_[reading_].Visit(earlier.get(), visit_));
    // If this hash is wrong, the scan ends with its batch.
    Digest hash = {};
    TakeHash(record, hash);
    batches_[reading_].Begin(last_, hash);
    return absl::OkStatus();
  }

  std::int64_t last_;
  const ChainVisitor& visit_;
  std::array<Batch, 2> batches_;
  size_t reading_ = 0;
  std::future<Batch::Checked> checked_;  // of the other batch, and so destroyed before it
};

}  // namespace

absl::Status ScanChain(const Store& store, std::int64_t previous, const Digest& hash,
                       std::int64_t to, const ChainVisitor& visit) {
  return ChainScan(previous, hash, visit).Run(store, to);
}

}  // namespace windlass::journal
