// The warehouse table `windlass_files`: which files each step has loaded. It changes in the step's
// transaction, so it agrees with the data whatever becomes of the journal.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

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

  bool empty() const { return hashes_.empty(); }
  bool HasHash(const std::string& hash) const { return hashes_.contains(hash); }
  bool HasSize(std::int64_t size) const { return sizes_.contains(size); }
  bool HasName(const std::string& name) const { return by_name_.contains(name); }
  // Whether the name had this content once, and has had another since.
  bool IsSuperseded(const FileRecord& file) const;
  bool HasStamp(const std::string& name, const std::string& stamp) const;

  // Records a file that was loaded, or that has the content of one that was.
  absl::Status Record(const FileRecord& file, std::int64_t load);

 private:
  void Remember(const FileRecord& file);

  database::Connection* warehouse_ = nullptr;
  Bindings owner_;
  bool installed_ = false;
  std::set<std::string> hashes_;
  std::set<std::int64_t> sizes_;
  std::map<std::string, std::map<std::string, std::string>> by_name_;  // to stamps by hash
  std::map<std::string, std::string> newest_;  // to each name's last new hash
};

// In the open transaction. An empty `step` stands for all of the plan's.
absl::Status ForgetFiles(database::Connection& warehouse, const std::string& plan,
                         const std::string& step);
absl::Status RenameFiles(database::Connection& warehouse, const std::string& plan,
                         const std::string& from, const std::string& to);

}  // namespace windlass::sources
