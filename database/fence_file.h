// The fences of a warehouse that is a file. Each is a lock on one byte of a file beside it, which
// ends with its process.
#pragma once

#include <string>

#include "database/connection.h"

namespace windlass::database {

class FenceFile {
 public:
  FenceFile(const Settings& settings, const std::string& warehouse_path)
      : settings_(settings), path_(warehouse_path + "-fence") {}
  ~FenceFile();
  FenceFile(const FenceFile&) = delete;
  FenceFile& operator=(const FenceFile&) = delete;

  // As ReceiptStore::Fence and Unfence.
  absl::Status Take(const std::string& step, const Watch& watch);
  absl::Status Release(const std::string& step);

 private:
  absl::StatusOr<bool> Lock(const std::string& step, short type);

  const Settings& settings_;
  const std::string path_;
  int file_ = -1;
};

}  // namespace windlass::database
