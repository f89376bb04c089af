#include "tests/simulation/disk.h"

#include <algorithm>
#include <cstring>

namespace windlass::simulation {
namespace {

class DiskView final : public journal::Store {
 public:
  explicit DiskView(const Disk& disk) : disk_(disk) {}

  absl::Status Write(std::span<const journal::Edit> /*edits*/) override { return Refusal(); }
  absl::Status Sync() override { return Refusal(); }
  absl::Status Compact() override { return Refusal(); }
  absl::Status Scan(std::string_view begin, std::string_view end, journal::Direction direction,
                    const Visitor& visit) const override {
    return disk_.Scan(begin, end, direction, visit);
  }

 private:
  static absl::Status Refusal() { return Failed("the store is read-only"); }

  const Disk& disk_;
};

}  // namespace

void Disk::Write(std::span<const journal::Edit> edits) {
  std::vector<Edit>& kept = writes_.emplace_back();
  kept.reserve(edits.size());
  for (const journal::Edit& edit : edits) {
    kept.push_back(
        {std::string(edit.key), std::optional<std::string>(edit.value), std::string(edit.end)});
  }
  Index(writes_.size() - 1);
}

void Disk::Index(size_t write) {
  for (const Edit& edit : writes_[write]) {
    if (edit.value) {
      entries_.insert_or_assign(edit.key, Entry{*edit.value, write});
    } else if (edit.key < edit.end) {
      entries_.erase(entries_.lower_bound(edit.key), entries_.lower_bound(edit.end));
    }
  }
}

absl::Status Disk::Scan(std::string_view begin, std::string_view end, journal::Direction direction,
                        const journal::Store::Visitor& visit) const {
  if (end <= begin) return absl::OkStatus();
  auto low = entries_.lower_bound(begin);
  auto high = entries_.lower_bound(end);
  while (low != high) {
    const auto& [key, entry] = direction == journal::Direction::kForward ? *low++ : *--high;
    if (entry.write == damaged_) return absl::DataLossError("block checksum mismatch");
    if (!visit(key, entry.value)) break;
  }
  return absl::OkStatus();
}

void Disk::Keep(size_t count) {
  if (count >= writes_.size()) return;
  entries_.clear();
  writes_.resize(count);
  for (size_t write = 0; write < count; ++write) Index(write);
  synced_ = std::min(synced_, count);
  if (damaged_ >= count) damaged_.reset();
}

bool Disk::HoldsSynced(std::int64_t token) const {
  for (size_t write = synced_; write-- > 0;) {
    for (const Edit& edit : writes_[write]) {
      if (edit.value && memmem(edit.value->data(), edit.value->size(), &token, sizeof token)) {
        return true;
      }
    }
  }
  return false;
}

std::unique_ptr<journal::Store> Disk::View() const { return std::make_unique<DiskView>(*this); }

}  // namespace windlass::simulation
