#include "sources/file_list.h"

#include <absl/strings/str_replace.h>
#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <span>

namespace windlass::sources {

absl::StatusOr<std::vector<std::string>> FileList::Names() const {
  const std::string escaped =
      absl::StrReplaceAll(folder_, {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}});
  glob_t found = {};
  const int code = glob((escaped + pattern_).c_str(), GLOB_NOSORT | GLOB_MARK,
                        [](const char*, int error) { return error == ENOENT ? 0 : 1; }, &found);
  std::vector<std::string> names;
  for (const std::string_view path : std::span(found.gl_pathv, found.gl_pathc)) {
    if (!path.ends_with('/')) names.emplace_back(path.substr(folder_.size()));
  }
  globfree(&found);
  if (code != 0 && code != GLOB_NOMATCH) {
    return Failed(fmt::format("cannot list the folders of {}", pattern_));
  }
  // A name such as "sales [1].csv" looks like a glob, and does not match itself.
  if (code == GLOB_NOMATCH && access((folder_ + pattern_).c_str(), F_OK) == 0) return {{pattern_}};
  std::ranges::sort(names);
  return names;
}

}  // namespace windlass::sources
