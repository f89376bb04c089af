// Finds the files of [[model]] entries.
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "plan/limits.h"
#include "plan/models.h"
#include "plan/text_file.h"

namespace windlass::plan {
namespace {

namespace fs = std::filesystem;

bool HasWildcard(const fs::path& part) {
  return part.native().find_first_of("*?[") != std::string::npos;
}

// Adds the files below `folder` that the rest of a pattern matches. As in a shell, a wildcard skips
// hidden names, and `**` does not follow links. A file's name may have any letter case.
void MatchFiles(const fs::path& folder, std::span<const fs::path> parts,
                std::vector<fs::path>& files, std::error_code& error) {
  const bool any_depth = parts.front() == "**";
  if (any_depth && parts.size() > 1) MatchFiles(folder, parts.subspan(1), files, error);
  if (error) return;
  const int flags = FNM_PERIOD | (parts.size() == 1 ? FNM_CASEFOLD : 0);
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (fnmatch(parts.front().c_str(), entry->path().filename().c_str(), flags) != 0) continue;
    // A broken link counts as a file, so that reading it reports it.
    if (std::error_code broken; !entry->is_directory(broken)) {
      if (parts.size() == 1) files.push_back(entry->path());
    } else if (any_depth ? !entry->is_symlink(broken) : parts.size() > 1) {
      MatchFiles(entry->path(), parts.subspan(any_depth ? 0 : 1), files, error);
    }
    if (error || files.size() > kMaxSteps) return;
  }
}

// Absolute and sorted. A pattern may match nothing, so that the last model can be removed, unless
// SQL files that it misses suggest a typing mistake.
std::vector<fs::path> ModelFiles(const Value& pattern, Reading& reading) {
  const fs::path written(pattern.text());
  const auto wild = std::ranges::find_if(written, HasWildcard);
  fs::path fixed = ".";
  for (auto part = written.begin(); part != wild; ++part) fixed /= *part;
  fixed = AbsolutePath(reading.plan.folder, fixed.native());
  if (wild == written.end()) return {fixed};

  std::vector<fs::path> files;
  std::vector<fs::path> missed;
  std::error_code error;
  MatchFiles(fixed, std::vector(wild, written.end()), files, error);
  if (files.empty()) MatchFiles(fixed, std::vector<fs::path>{"**", "*.sql"}, missed, error);
  if (error) {
    reading.mistakes.Add(pattern.line, "cannot list the files of `{}`: {}", pattern.text(),
                         error.message());
  } else if (!missed.empty()) {
    reading.mistakes.Add(pattern.line, "`{}` matches no file, not even {}", pattern.text(),
                         missed.front().lexically_relative(reading.plan.folder).native());
  }
  std::ranges::sort(files);
  return files;
}

void MergeKeys(const Value& entry, Value& merged) {
  merged.line = entry.line;
  for (const Value& member : entry.items) {
    std::erase_if(merged.items, [&member](const Value& old) { return old.key == member.key; });
    merged.items.push_back(member);
  }
}

}  // namespace

std::span<const Value> ExpandModels(std::span<const Value> entries, Reading& reading) {
  std::vector<Value>& tables = reading.made.emplace_back();
  std::map<fs::path, size_t> places;
  for (const Value& entry : entries) {
    const Value* pattern = entry.Find("file");
    if (pattern == nullptr || pattern->kind != Value::Kind::kString) {
      tables.push_back(entry);  // reading it reports the mistake
      continue;
    }
    for (const fs::path& file : ModelFiles(*pattern, reading)) {
      if (!reading.Spend(entry.items.size() * sizeof(Value), entry.line)) return {};
      const auto [place, added] = places.emplace(file, tables.size());
      Value& merged = added ? tables.emplace_back() : tables[place->second];
      MergeKeys(entry, merged);
      std::ranges::find(merged.items, "file", &Value::key)->scalar =
          (pattern->text().starts_with('/') ? file : file.lexically_relative(reading.plan.folder))
              .native();
    }
  }
  return tables;
}

}  // namespace windlass::plan
