#include "sources/file_list.h"

#include <absl/strings/str_replace.h>
#include <glob.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <map>
#include <set>
#include <span>

namespace windlass::sources {
namespace {

std::string WithoutWildcards(const std::string& path) {
  return absl::StrReplaceAll(path, {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}});
}

// A folder's path ends in a slash. False if a folder cannot be listed.
bool AddGlob(const std::string& pattern, std::set<std::string>& paths) {
  glob_t found = {};
  const int code = glob(
      pattern.c_str(), GLOB_NOSORT | GLOB_MARK,
      [](const char*, int error) { return error == ENOENT ? 0 : 1; }, &found);
  for (const char* path : std::span(found.gl_pathv, found.gl_pathc)) paths.emplace(path);
  globfree(&found);
  return code == 0 || code == GLOB_NOMATCH;
}

// The same with `**`, which stands for any folders. As in a shell, it skips hidden ones, and goes
// no deeper than a link.
bool AddMatches(const std::string& pattern, std::set<std::string>& paths) {
  const size_t stars = (pattern + "/").find("/**/");
  if (stars == std::string::npos) return AddGlob(pattern, paths);
  const std::string rest = stars + 3 == pattern.size() ? "*" : pattern.substr(stars + 4);
  std::set<std::string> folders;
  if (!AddGlob(pattern.substr(0, stars + 1), folders)) return false;
  const std::set<std::string> tops = folders;
  // What is added sorts after the folder at hand, so the loop comes to it.
  for (const std::string& folder : folders) {
    if (!folder.ends_with('/')) continue;
    std::error_code error;
    const bool stops = !tops.contains(folder) &&
                       std::filesystem::is_symlink(folder.substr(0, folder.size() - 1), error);
    if (!stops && !AddGlob(WithoutWildcards(folder) + "*/", folders)) return false;
    if (!AddMatches(WithoutWildcards(folder) + rest, paths)) return false;
  }
  return true;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> FileList::Names() const {
  const std::string start = pattern_.starts_with('/') ? "" : folder_;
  std::set<std::string> paths;
  if (!AddMatches(WithoutWildcards(start) + pattern_, paths)) {
    return Failed(fmt::format("cannot list the folders of {}", pattern_));
  }
  // A name such as "sales [1].csv" looks like a glob, and does not match itself.
  if (paths.empty() && access(PathOf(pattern_).c_str(), F_OK) == 0) return {{pattern_}};
  std::vector<std::string> names;
  for (const std::string& path : paths) {
    if (!path.ends_with('/')) names.push_back(path.substr(start.size()));
  }
  return names;
}

absl::StatusOr<std::vector<std::string>> FileList::Names(const LoadedFiles& loaded) const {
  WL_ASSIGN(std::vector<std::string> names, Names());
  const auto plain = [this](const std::string& name) {
    return std::filesystem::path(PathOf(name)).lexically_normal().native();
  };
  std::map<std::string, std::string> spellings;
  for (std::string& name : names) {
    if (loaded.HasName(name)) continue;
    if (spellings.empty()) {
      for (const auto& [known, hash] : loaded.newest()) spellings.emplace(plain(known), known);
    }
    if (const auto old = spellings.find(plain(name)); old != spellings.end()) name = old->second;
  }
  return names;
}

}  // namespace windlass::sources
