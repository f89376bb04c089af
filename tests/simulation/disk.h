// A host's state folder, in memory.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "journal/store.h"

namespace windlass::simulation {

// Keeps every write, so that going back is one operation: a power cut, a torn write (which RocksDB
// drops whole), an old copy put back and a lost folder differ only in how far they go.
class Disk {
 public:
  void Write(std::span<const journal::Edit> edits);
  void Sync() { synced_ = writes_.size(); }
  absl::Status Scan(std::string_view begin, std::string_view end, journal::Direction direction,
                    const journal::Store::Visitor& visit) const;

  size_t size() const { return writes_.size(); }
  size_t synced() const { return synced_; }
  // Forgets all writes but the first `count`.
  void Keep(size_t count);

  // From now on, a scan that reaches what this write stored fails.
  void Damage(size_t write) { damaged_ = write; }
  std::optional<size_t> damaged() const { return damaged_; }

  // Whether a synced write holds the bytes of `token`.
  bool HoldsSynced(std::int64_t token) const;

  // A store that only reads, and meets no fault but damage.
  std::unique_ptr<journal::Store> View() const;

 private:
  struct Edit {
    std::string key;
    std::optional<std::string> value;
    std::string end;
  };
  struct Entry {
    std::string_view value;
    size_t write = 0;
  };
  void Index(size_t write);

  std::deque<std::vector<Edit>> writes_;
  std::map<std::string_view, Entry> entries_;  // points into writes_
  size_t synced_ = 0;
  std::optional<size_t> damaged_;
};

}  // namespace windlass::simulation
