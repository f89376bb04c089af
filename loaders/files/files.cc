// The actions that load files, such as `csv`, and what the operator's commands do to their records.
#include <absl/strings/str_join.h>

#include <set>
#include <utility>

#include "base/secrets.h"
#include "loaders/action.h"
#include "loaders/files/file_run.h"
#include "loaders/files/one_file.h"
#include "loaders/rows/target.h"
#include "loaders/sql/sql.h"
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
              std::unique_ptr<sources::Format> format, std::unique_ptr<Loader> clear)
      : files_(files),
        list_(plan.folder, files.pattern),
        format_(std::move(format)),
        clear_(std::move(clear)) {}

  absl::Status Run(Attempt& attempt) const override {
    return RunFiles(attempt, files_, list_, *format_, clear_.get());
  }

  absl::Status Check(Attempt& attempt, std::vector<std::string>& warnings) const override {
    if (clear_ != nullptr) WL_TRY(clear_->Check(attempt, warnings));
    WL_ASSIGN(const std::vector<std::string> names, list_.Names());
    if (names.empty()) {
      warnings.push_back(fmt::format("no file matches {}", files_.pattern));
      return CheckTarget(attempt, files_.into, {}, "", warnings);
    }
    WL_ASSIGN(const auto file, File::Open(list_.PathOf(names.back()), names.back()));
    return CheckFile(attempt, files_.into, *format_, *file, warnings);
  }

  std::vector<Sequence> Sequences() const override {
    return clear_ == nullptr ? std::vector<Sequence>() : clear_->Sequences();
  }

 private:
  const plan::Files& files_;
  const sources::FileList list_;
  const std::unique_ptr<sources::Format> format_;
  const std::unique_ptr<Loader> clear_;
};

absl::StatusOr<std::unique_ptr<Loader>> MakeFilesLoader(const plan::Plan& plan,
                                                        const plan::Step& step,
                                                        const Functions& /*functions*/) {
  const auto& files = std::get<plan::Files>(step.action);
  auto format = FormatFor(files);
  absl::Status valid = format.status();
  if (step.project > 0 && files.into.write == plan::Write::kAppend && step.clear.empty()) {
    valid.Update(BadInput(fmt::format(
        "step `{}` would append each file once for each project; make it a `configuration` step, "
        "or a `fact` step without `each_project`",
        step.id)));
  }
  WL_TRY(With(valid, Detail::kPlace, fmt::format("{}:{}", plan.file, step.line)));
  // The loader runs `clear` itself, since only it knows whether a file is new.
  WL_ASSIGN(std::vector<Sequence> sql, SplitScripts(plan, step, plan.warehouse, step.clear));
  std::unique_ptr<Loader> clear;
  if (!sql.empty()) clear = MakeClearLoader(step, std::move(sql));
  plan::Step rest = step;
  rest.clear.clear();
  return WithClearAndChecks(
      plan, rest, std::make_unique<FilesLoader>(plan, files, *std::move(format), std::move(clear)));
}

absl::Status ResetFiles(const plan::Plan& plan, database::Connection& warehouse) {
  for (const plan::Step& step : plan.steps) {
    if (step.into() == nullptr) continue;
    if (!step.into()->bad_rows.empty()) {
      WL_ASSIGN(const LoadedFiles loaded, LoadedFiles::Read(warehouse, plan.name, step.id));
      for (const auto& [name, hash] : loaded.newest()) {
        WL_TRY(DeleteRejects(warehouse, *step.into(), name));
      }
    }
    WL_TRY(ForgetFiles(warehouse, plan.name, step.id));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> WarnOfReload(const plan::Plan& plan, const plan::Step& step,
                                         database::Connection& warehouse) {
  const auto& files = std::get<plan::Files>(step.action);
  WL_ASSIGN(const LoadedFiles loaded, LoadedFiles::Read(warehouse, plan.name, step.id));
  WL_ASSIGN(const auto names, sources::FileList(plan.folder, files.pattern).Names(loaded));
  std::set<std::string> seen;  // hashes
  std::vector<LoadedFiles::Arrival> arrivals;
  for (const std::string& name : names) {
    if (!loaded.HasName(name) || !seen.insert(loaded.newest().at(name)).second) continue;
    arrivals.push_back(loaded.ArrivalOf(loaded.newest().at(name)));
  }
  std::vector<std::string> gone;
  for (const auto& [name, hash] : loaded.newest()) {
    if (seen.insert(hash).second) gone.push_back(name);
  }
  const plan::Destination& into = files.into;
  std::vector<std::string> losses;
  if (!gone.empty() && (into.write != plan::Write::kReplace || names.empty())) {
    losses.push_back("loses the rows of the files that are gone, unless you put them back: " +
                     Shorten(absl::StrJoin(gone, ", "), 300));
  }
  if (into.write == plan::Write::kUpsert && into.newest_by.empty() &&
      !std::ranges::is_sorted(arrivals)) {
    losses.emplace_back(
        "loads its files in the order of their names, which is not that in which they came, so "
        "older rows may win; `restate` keeps the order");
  }
  return losses.empty() ? "" : fmt::format("`{}` {}", step.id, absl::StrJoin(losses, "; and it "));
}

absl::StatusOr<std::string> CountFilesAsLoaded(const plan::Plan& plan, const plan::Step& step,
                                               const ByHand& by_hand,
                                               database::Connection& warehouse) {
  const auto& files = std::get<plan::Files>(step.action);
  // With a key, the next load can take the files again without harm.
  if (files.into.write == plan::Write::kUpsert) return "";
  const sources::FileList list(plan.folder, files.pattern);
  WL_ASSIGN(const auto format, FormatFor(files));
  WL_ASSIGN(LoadedFiles loaded, LoadedFiles::Read(warehouse, plan.name, step.id));
  WL_ASSIGN(const std::vector<std::string> names, list.Names(loaded));
  std::string lines;
  for (const std::string& name : names) {
    WL_ASSIGN(const auto file, File::Open(list.PathOf(name), name));
    const std::string stamp = file->Stamp();
    if (loaded.HasStamp(name, stamp)) continue;
    WL_TRY(file->SkipRest());
    WL_TRY(file->Unchanged());
    const FileRecord record{name, format->Identity(*file), file->size(), stamp};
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
          .runs_whole_step = true,
          .complete = CountFilesAsLoaded,
          .lost_by_reset = WarnOfReload,
          .reset = ResetFiles,
          .forget = ForgetFilesOf,
          .rename = PassFilesOn};
}

}  // namespace windlass::loaders
