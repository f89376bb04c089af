#include "loaders/csv.h"

#include <absl/strings/str_replace.h>
#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/log.h"
#include "loaders/csv_file.h"
#include "loaders/csv_table.h"
#include "loaders/loaded_files.h"
#include "loaders/target.h"

namespace windlass::loaders {
namespace {

// Empty for a file so fresh that the file system's clock might not tell a further change.
std::string StampOf(const struct stat& file) {
  if (file.st_ctim.tv_sec * kSecond > WallTime() - 3 * kSecond) return "";
  return fmt::format("{} {} {}.{:09} {}.{:09}", file.st_ino, file.st_size, file.st_mtim.tv_sec,
                     file.st_mtim.tv_nsec, file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
}

class CsvLoader : public Loader {
 public:
  CsvLoader(const plan::Plan& plan, const plan::Csv& csv)
      : csv_(csv), folder_(csv.pattern.starts_with('/') ? "" : plan.folder + "/") {}

  absl::Status Run(Attempt& attempt) const override {
    if (attempt.restating && csv_.into.key.empty()) {
      if (!attempt.step.clear.empty()) {
        return With(
            Failed("files belong to no window, so only a step with `key` can load them again"),
            Detail::kNext, "give the step a `key`, or load all anew with `windlass reset`");
      }
      // A gap's files are simply those not yet loaded.
      attempt.restating = false;
    }
    WL_ASSIGN(const std::vector<std::string> names, Matches());
    WL_ASSIGN(LoadedFiles loaded,
              LoadedFiles::Read(attempt.warehouse, attempt.plan.name, attempt.step.id));
    if (names.empty() && loaded.empty()) {
      if (Literal()) {
        return With(Failed(NoMatch()), Detail::kNext, "put the file there, or correct `csv`");
      }
      log::Warning("{}: {}", attempt.step.id, NoMatch());
    }
    bool replace = csv_.into.write == plan::Write::kReplace;
    for (const std::string& name : names) {
      WL_TRY(attempt.watch.Check());
      WL_ASSIGN(const bool taken, Take(attempt, name, names.size() == 1, replace, loaded));
      replace &= !taken;
    }
    return absl::OkStatus();
  }

  absl::Status Check(Attempt& attempt, std::vector<std::string>& warnings) const override {
    WL_ASSIGN(const std::vector<std::string> names, Matches());
    if (names.empty()) {
      warnings.push_back(NoMatch());
      return CheckTarget(attempt, csv_.into, {}, "", warnings);
    }
    WL_ASSIGN(const auto file, Open(names.back()));
    return CheckCsvFile(attempt, csv_, *file, warnings);
  }

  std::vector<Sequence> Sequences() const override { return {}; }

 private:
  bool Literal() const { return csv_.pattern.find_first_of("*?[") == std::string::npos; }
  std::string NoMatch() const { return fmt::format("no file matches {}", csv_.pattern); }

  absl::StatusOr<std::unique_ptr<CsvFile>> Open(const std::string& name) const {
    return CsvFile::Open(folder_ + name, name, csv_.encoding);
  }

  // In the order of their bytes, whatever the locale.
  absl::StatusOr<std::vector<std::string>> Matches() const {
    const std::string escaped =
        absl::StrReplaceAll(folder_, {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}});
    glob_t found = {};
    const int code = glob((escaped + csv_.pattern).c_str(), GLOB_NOSORT | GLOB_MARK,
                          [](const char*, int error) { return error == ENOENT ? 0 : 1; }, &found);
    std::vector<std::string> names;
    for (const std::string_view path : std::span(found.gl_pathv, found.gl_pathc)) {
      if (!path.ends_with('/')) names.emplace_back(path.substr(folder_.size()));
    }
    globfree(&found);
    if (code != 0 && code != GLOB_NOMATCH) {
      return Failed(fmt::format("cannot list the folders of {}", csv_.pattern));
    }
    // A name such as "sales [1].csv".
    if (code == GLOB_NOMATCH && access((folder_ + csv_.pattern).c_str(), F_OK) == 0)
      return {{csv_.pattern}};
    std::ranges::sort(names);
    return names;
  }

  absl::StatusOr<FileRecord> Hashed(Attempt& attempt, const std::string& name) const {
    WL_ASSIGN(const auto file, Open(name));
    const std::string stamp = StampOf(file->opened_as());
    for (bool more = true; more;) {
      WL_TRY(attempt.watch.Check());
      WL_ASSIGN(more, file->SkipSome());
    }
    WL_TRY(file->Unchanged());
    return FileRecord{name, file->Hash(), file->size(), stamp};
  }

  // Loads the file unless its content was loaded before. Returns whether it did. `alone`: no other
  // file matches.
  absl::StatusOr<bool> Take(Attempt& attempt, const std::string& name, bool alone, bool replace,
                            LoadedFiles& loaded) const {
    WL_ASSIGN(const auto file, Open(name));
    const std::string stamp = StampOf(file->opened_as());
    if (!attempt.restating && loaded.HasStamp(name, stamp)) return false;

    // Content of a new size is new, and is hashed as it loads.
    std::optional<FileRecord> before;
    if (!attempt.restating &&
        (file->compressed() ? !loaded.empty() : loaded.HasSize(file->opened_as().st_size))) {
      WL_ASSIGN(before, Hashed(attempt, name));
      if (loaded.HasHash(before->hash)) {
        if (!loaded.HasName(name))
          log::Info("{}: {} has the content of a loaded file", attempt.step.id, name);
        if (loaded.IsSuperseded(*before)) {
          log::Warning(
              "{}: {} has gone back to content that was loaded before, so the table keeps its "
              "later rows; to load it again, add an empty line to it",
              attempt.step.id, name);
        }
        WL_TRY(loaded.Record(*before, attempt.load));
        return false;
      }
    }
    if (loaded.HasName(name) && csv_.into.write == plan::Write::kReplace && !alone) {
      return With(Failed(fmt::format("{} was loaded before with other content, and replacing the "
                                     "table by it would drop the rows of the other files",
                                     name)),
                  Detail::kNext, "give the step a `key` in place of `write = \"replace\"`");
    }
    if (loaded.HasName(name) && csv_.into.write == plan::Write::kAppend) {
      return With(
          Failed(fmt::format("{} was loaded before with other content, so appending it could "
                             "load rows twice",
                             name)),
          Detail::kNext,
          "give the step a `key`, so that its rows replace the old ones; if all of its rows "
          "are new, give the file a new name");
    }

    const absl::StatusOr<std::optional<CsvCounts>> counts =
        LoadCsvFile(attempt, csv_, folder_ + name, *file, replace);
    WL_TRY(file->Unchanged());  // the likelier cause of any error
    WL_TRY(counts.status());
    if (!counts->has_value()) {
      log::Warning("{}: {} is empty, and waits for its header", attempt.step.id, name);
      return false;
    }
    const FileRecord record{name, file->Hash(), file->size(), stamp};
    if (before && before->hash != record.hash) return file->Changed();
    if (replace && Literal()) {
      // The earlier content has left the table, so it is new if it comes back.
      WL_TRY(ForgetFiles(attempt.warehouse, attempt.plan.name, attempt.step.id));
      WL_ASSIGN(loaded, LoadedFiles::Read(attempt.warehouse, attempt.plan.name, attempt.step.id));
    }
    WL_TRY(loaded.Record(record, attempt.load));
    WL_TRY(attempt.Ran({.sql = fmt::format("-- a CSV file into {}", csv_.into.table),
                        .place = name,
                        .rows = (*counts)->written,
                        .rows_read = (*counts)->read,
                        .note = fmt::format("{} sha256:{}", name, record.hash)}));
    return true;
  }

  const plan::Csv& csv_;
  const std::string folder_;  // what goes before a name to make it a path
};

}  // namespace

absl::StatusOr<std::unique_ptr<Loader>> MakeCsvLoader(const plan::Plan& plan,
                                                      const plan::Step& step) {
  const auto& csv = std::get<plan::Csv>(step.action);
  absl::Status valid = CheckEncoding(csv.encoding);
  if (step.project > 0 && csv.into.write == plan::Write::kAppend && step.clear.empty()) {
    valid.Update(BadInput(fmt::format(
        "step `{}` would append each file once for each project; make it a `configuration` step, "
        "or a `fact` step without `each_project`",
        step.id)));
  }
  valid.Update(sql::ParseTableName(csv.into.table).status());
  WL_TRY(With(valid, Detail::kPlace, fmt::format("{}:{}", plan.file, step.line)));
  return std::make_unique<CsvLoader>(plan, csv);
}

}  // namespace windlass::loaders
