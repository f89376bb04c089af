// The files that a path or a glob matches.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "sources/loaded_files.h"

namespace windlass::sources {

class FileList {
 public:
  // A relative `pattern` starts from `folder`.
  FileList(const std::string& folder, std::string pattern)
      : pattern_(std::move(pattern)), folder_(folder + "/") {}

  // The files that match now, spelt as the pattern spells them. They are sorted by their bytes,
  // whatever the locale.
  absl::StatusOr<std::vector<std::string>> Names() const;
  // The same, but a file that was loaded under another spelling of its path keeps that one.
  absl::StatusOr<std::vector<std::string>> Names(const LoadedFiles& loaded) const;

  std::string PathOf(const std::string& name) const {
    return name.starts_with('/') ? name : folder_ + name;
  }

  // Whether the pattern is one file's name, with no wildcard.
  bool literal() const { return pattern_.find_first_of("*?[") == std::string::npos; }

 private:
  std::string pattern_;
  std::string folder_;  // with its slash
};

}  // namespace windlass::sources
