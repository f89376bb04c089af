// A file while it is written: hidden beside its final name, which it gets only when it is whole.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "base/status.h"
#include "base/watch.h"

namespace windlass::loaders::exports {

class Draft {
 public:
  // Makes an empty file, and its folders. With `sweep`, first removes the drafts of killed
  // attempts. `name` is for messages.
  static absl::StatusOr<std::unique_ptr<Draft>> Begin(const std::string& final_path,
                                                      std::string name, bool sweep);

  Draft(std::string path, std::string final_path, std::string name)
      : path_(std::move(path)), final_path_(std::move(final_path)), name_(std::move(name)) {}
  // Removes the file, unless it was published.
  ~Draft();
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  // Where to write.
  const std::string& path() const { return path_; }
  // The error that `errno` stands for.
  absl::Status Fault() const;

  // Puts what was written on disk, and returns its SHA-256 in hex.
  absl::StatusOr<std::string> Seal(const Watch& watch) const;
  // After Seal: gives it its name, in place of any file there. On OK that survives a power cut.
  absl::Status Publish();

 private:
  std::string path_;  // empty once published
  std::string final_path_;
  std::string name_;
};

}  // namespace windlass::loaders::exports
