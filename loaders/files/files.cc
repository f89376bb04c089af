// The actions that load files, such as `csv`: decides which files are new, and records them.
#include "base/log.h"
#include "loaders/action.h"
#include "loaders/files/one_file.h"
#include "loaders/rows/target.h"
#include "sources/file_list.h"
#include "sources/loaded_files.h"

namespace windlass::loaders {
namespace {

using sources::File;
using sources::FileRecord;
using sources::ForgetFiles;
using sources::LoadedFiles;

class FilesLoader : public Loader {
 public:
  FilesLoader(const plan::Plan& plan, const plan::Files& files,
              std::unique_ptr<sources::Format> format)
      : files_(files), list_(plan.folder, files.pattern), format_(std::move(format)) {}

  absl::Status Run(Attempt& attempt) const override {
    if (attempt.restating && files_.into.key.empty()) {
      if (!attempt.step.clear.empty()) {
        return With(
            Failed("files belong to no window, so only a step with `key` can load them again"),
            Detail::kNext, "give the step a `key`, or load all anew with `windlass reset`");
      }
      // The step is filling a gap. The files that it skipped are those that are not loaded yet.
      attempt.restating = false;
    }
    WL_ASSIGN(const std::vector<std::string> names, list_.Names());
    WL_ASSIGN(LoadedFiles loaded,
              LoadedFiles::Read(attempt.warehouse, attempt.plan.name, attempt.step.id));
    if (names.empty() && loaded.empty()) {
      if (list_.literal()) {
        return With(Failed(NoMatch()), Detail::kNext,
                    fmt::format("put the file there, or correct `{}`", files_.format));
      }
      log::Warning("{}: {}", attempt.step.id, NoMatch());
    }
    bool replace = files_.into.write == plan::Write::kReplace;
    for (const std::string& name : names) {
      WL_TRY(attempt.watch.Check());
      WL_ASSIGN(const bool taken, Take(attempt, name, names.size() == 1, replace, loaded));
      replace &= !taken;
    }
    return absl::OkStatus();
  }

  absl::Status Check(Attempt& attempt, std::vector<std::string>& warnings) const override {
    WL_ASSIGN(const std::vector<std::string> names, list_.Names());
    if (names.empty()) {
      warnings.push_back(NoMatch());
      return CheckTarget(attempt, files_.into, {}, "", warnings);
    }
    WL_ASSIGN(const auto file, Open(names.back()));
    return CheckFile(attempt, files_.into, *format_, *file, warnings);
  }

  std::vector<Sequence> Sequences() const override { return {}; }

 private:
  std::string NoMatch() const { return fmt::format("no file matches {}", files_.pattern); }

  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& name) const {
    return File::Open(list_.PathOf(name), name);
  }

  absl::StatusOr<FileRecord> Hashed(Attempt& attempt, const std::string& name) const {
    WL_ASSIGN(const auto file, Open(name));
    const std::string stamp = file->Stamp();
    WL_TRY(SkipRest(attempt, *file));
    WL_TRY(file->Unchanged());
    return FileRecord{name, file->Hash(), file->size(), stamp};
  }

  // Loads the file unless its content was loaded before. Returns whether it did. `alone`: no other
  // file matches.
  absl::StatusOr<bool> Take(Attempt& attempt, const std::string& name, bool alone, bool replace,
                            LoadedFiles& loaded) const {
    WL_ASSIGN(const auto file, Open(name));
    const std::string stamp = file->Stamp();
    if (!attempt.restating && loaded.HasStamp(name, stamp)) return false;

    // Hash the file first only if it could be a known one. Otherwise it is hashed as it loads.
    std::optional<FileRecord> before;
    if (!attempt.restating &&
        (file->compressed() ? !loaded.empty() : loaded.HasSize(file->size_on_disk()))) {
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
    if (loaded.HasName(name) && files_.into.write == plan::Write::kReplace && !alone) {
      return With(Failed(fmt::format("{} was loaded before with other content, and replacing the "
                                     "table by it would drop the rows of the other files",
                                     name)),
                  Detail::kNext, "give the step a `key` in place of `write = \"replace\"`");
    }
    if (loaded.HasName(name) && files_.into.write == plan::Write::kAppend) {
      return With(
          Failed(fmt::format("{} was loaded before with other content, so appending it could "
                             "load rows twice",
                             name)),
          Detail::kNext,
          "give the step a `key`, so that its rows replace the old ones; if all of its rows "
          "are new, give the file a new name");
    }

    const absl::StatusOr<std::optional<RowCounts>> counts =
        LoadFile(attempt, files_.into, *format_, list_.PathOf(name), *file, replace);
    WL_TRY(file->Unchanged());  // if it changed, that is the likelier cause of any error
    WL_TRY(counts.status());
    if (!counts->has_value()) {
      log::Warning("{}: {} is empty, and waits for its header", attempt.step.id, name);
      return false;
    }
    const FileRecord record{name, file->Hash(), file->size(), stamp};
    if (before && before->hash != record.hash) return file->Changed();
    if (replace && list_.literal()) {
      // The earlier content has left the table, so it is new if it comes back.
      WL_TRY(ForgetFiles(attempt.warehouse, attempt.plan.name, attempt.step.id));
      WL_ASSIGN(loaded, LoadedFiles::Read(attempt.warehouse, attempt.plan.name, attempt.step.id));
    }
    WL_TRY(loaded.Record(record, attempt.load));
    WL_TRY(
        attempt.Ran({.sql = fmt::format("-- a {} file into {}", format_->name(), files_.into.table),
                     .place = name,
                     .rows = (*counts)->written,
                     .rows_read = (*counts)->read,
                     .note = fmt::format("{} sha256:{}", name, record.hash),
                     .inserted = (*counts)->inserted,
                     .updated = (*counts)->updated}));
    return true;
  }

  const plan::Files& files_;
  const sources::FileList list_;
  const std::unique_ptr<sources::Format> format_;
};

absl::StatusOr<std::unique_ptr<Loader>> MakeFilesLoader(const plan::Plan& plan,
                                                        const plan::Step& step,
                                                        const Functions& /*functions*/) {
  const auto& files = std::get<plan::Files>(step.action);
  auto format = sources::MakeFormat(
      files.format, {.keys = files.options,
                     .ignore_new_columns = files.into.new_columns == plan::NewColumns::kIgnore});
  absl::Status valid = format.status();
  if (step.project > 0 && files.into.write == plan::Write::kAppend && step.clear.empty()) {
    valid.Update(BadInput(fmt::format(
        "step `{}` would append each file once for each project; make it a `configuration` step, "
        "or a `fact` step without `each_project`",
        step.id)));
  }
  valid.Update(sql::ParseTableName(files.into.table).status());
  WL_TRY(With(valid, Detail::kPlace, fmt::format("{}:{}", plan.file, step.line)));
  return std::make_unique<FilesLoader>(plan, files, *std::move(format));
}

absl::Status ResetFiles(const plan::Plan& plan, database::Connection& warehouse) {
  for (const plan::Step& step : plan.steps) {
    if (step.into() != nullptr) WL_TRY(ForgetFiles(warehouse, plan.name, step.id));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> CountFilesAsLoaded(const plan::Plan& plan, const plan::Step& step,
                                               const ByHand& by_hand,
                                               database::Connection& warehouse) {
  const auto& files = std::get<plan::Files>(step.action);
  // With a key, the next load can take the files again without harm.
  if (files.into.write == plan::Write::kUpsert) return "";
  const sources::FileList list(plan.folder, files.pattern);
  WL_ASSIGN(const std::vector<std::string> names, list.Names());
  WL_ASSIGN(LoadedFiles loaded, LoadedFiles::Read(warehouse, plan.name, step.id));
  std::string lines;
  for (const std::string& name : names) {
    WL_ASSIGN(const auto file, File::Open(list.PathOf(name), name));
    const std::string stamp = file->Stamp();
    if (loaded.HasStamp(name, stamp)) continue;
    for (bool more = true; more;) {
      WL_ASSIGN(more, file->SkipSome());
    }
    WL_TRY(file->Unchanged());
    const FileRecord record{name, file->Hash(), file->size(), stamp};
    if (loaded.HasHash(record.hash) || record.size == 0) continue;
    if (file->changed_at() > by_hand.since && !by_hand.force) {
      return BadInput(Diagnostic{
          .headline = fmt::format("`{}` may or may not have been loaded by hand", name),
          .cause = fmt::format("it has come or changed since `{}` was last tried", step.id),
          .safe = "nothing was changed",
          .next = "if its rows are in the table, add `--force`;\nif not, move it away, run the "
                  "command again, and move it back"}
                          .Text());
    }
    WL_TRY(loaded.Record(record, by_hand.load));
    lines += fmt::format("{} counts as loaded, and no run will load it.\n", name);
  }
  return lines;
}

absl::Status ForgetFilesOf(const plan::Plan& plan, const std::string& step,
                           database::Connection& warehouse) {
  return ForgetFiles(warehouse, plan.name, step);
}

absl::Status PassFilesOn(const plan::Plan& plan, const std::string& from, const std::string& to,
                         database::Connection& warehouse) {
  return sources::RenameFiles(warehouse, plan.name, from, to);
}

}  // namespace

template <>
ActionCode CodeOf<plan::Files>() {
  return {.make = MakeFilesLoader,
          .complete = CountFilesAsLoaded,
          .reset = ResetFiles,
          .forget = ForgetFilesOf,
          .rename = PassFilesOn};
}

}  // namespace windlass::loaders
