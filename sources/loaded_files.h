// The warehouse table `windlass_files`: which files each step has loaded. It changes in the step's
// transaction, so it agrees with the data whatever becomes of the journal.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "database/connection.h"

namespace windlass::sources {

struct FileRecord {
  std::string name;  // relative to the plan
  std::string hash;  // SHA-256 of the content, uncompressed
  std::int64_t size = 0;
  // Changes whenever the file does, so that one with a known stamp need not be read. May be empty.
  std::string stamp;
};

class LoadedFiles {
 public:
  // The connection outlives the result.
  static absl::StatusOr<LoadedFiles> Read(database::Connection& warehouse, const std::string& plan,
                                          const std::string& step);

  bool empty() const { return arrivals_.empty(); }
  // One for each name and content.
  std::int64_t count() const { return std::ssize(names_); }
  const std::set<std::int64_t>& sizes() const { return sizes_; }
  bool HasHash(const std::string& hash) const { return arrivals_.contains(hash); }
  bool HasName(const std::string& name) const { return by_name_.contains(name); }
  // Whether the name had this content once, and has had another since.
  bool IsSuperseded(const FileRecord& file) const;
  bool HasStamp(const std::string& name, const std::string& stamp) const;

  // By name, the hash of the last new content that it had.
  const std::map<std::string, std::string>& newest() const { return newest_; }
  // The names whose newest content has this hash.
  std::vector<std::string> NamesOf(const std::string& hash) const;

  // The load in which some content first came, and under which name. Files load in this order.
  using Arrival = std::pair<std::int64_t, std::string>;
  const Arrival& ArrivalOf(const std::string& hash) const { return arrivals_.at(hash); }

  // Records a file that was loaded, or that has the content of one that was.
  absl::Status Record(const FileRecord& file, std::int64_t load);
  // Forgets all content that the name has had.
  absl::Status Forget(const std::string& name);

  // The table's columns that the last file had, as far as that was recorded.
  const std::vector<std::string>& columns() const { return columns_; }
  absl::Status RecordColumns(const std::vector<std::string>& columns, std::int64_t load);

 private:
  void Remember(const FileRecord& file, std::int64_t load);
  absl::Status Store(const FileRecord& file, std::int64_t load, bool exists);

  database::Connection* warehouse_ = nullptr;
  Bindings owner_;
  bool installed_ = false;
  std::map<std::string, Arrival> arrivals_;        // by hash
  std::multimap<std::string, std::string> names_;  // by hash
  std::set<std::int64_t> sizes_;
  std::map<std::string, std::map<std::string, std::string>> by_name_;  // to stamps by hash
  std::map<std::string, std::string> newest_;
  std::vector<std::string> columns_;
  bool has_columns_row_ = false;
};

// In the open transaction.
absl::Status ForgetFiles(database::Connection& warehouse, const std::string& plan,
                         const std::string& step);
// Likewise. It replaces what `to` has left behind, as by losing its receipt.
absl::Status RenameFiles(database::Connection& warehouse, const std::string& plan,
                         const std::string& from, const std::string& to);

}  // namespace windlass::sources
