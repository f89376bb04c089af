#include "loaders/files/file_run.h"

#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "base/hint.h"
#include "base/log.h"
#include "base/secrets.h"
#include "database/value_text.h"
#include "loaders/files/one_file.h"
#include "sources/loaded_files.h"
#include "sql/dialect.h"

namespace windlass::loaders {
namespace {

using sources::File;
using sources::FileRecord;
using sources::LoadedFiles;

// White space, in any common encoding.
constexpr std::string_view kBlanks(" \t\r\n\0\xEF\xBB\xBF\xFF\xFE", 10);

absl::StatusOr<bool> IsBlank(const File& file) {
  WL_ASSIGN(const auto again, file.Again());
  std::string start;
  WL_TRY(again->Read(start).status());
  return start.size() < 1024 && start.find_first_not_of(kBlanks) == std::string::npos &&
         (start.empty() || start.find_first_not_of('\0') != std::string::npos);
}

// Whether anything but white space follows the file's first `size` bytes.
absl::StatusOr<bool> GoesOnAfter(const File& file, std::int64_t size) {
  WL_ASSIGN(const auto again, file.Again());
  for (std::string piece;; piece.clear()) {
    const std::int64_t skipped = std::max<std::int64_t>(size - again->size(), 0);
    WL_TRY(again->Read(piece).status());
    if (piece.empty()) return false;
    if (piece.find_first_not_of(kBlanks, skipped) != std::string::npos) return true;
  }
}

// The receipt's note counts the step's records, so that the next attempt notices lost ones.
constexpr std::string_view kCountNote = "files=";

std::int64_t RecordsNoted(std::string_view note) {
  if (note == "files") return 1;  // earlier versions noted only that there were some
  if (!note.starts_with(kCountNote)) return 0;
  return database::ParseInteger(note.substr(kCountNote.size())).value_or(0);
}

class FileRun {
 public:
  FileRun(Attempt& attempt, const plan::Files& files, const sources::FileList& list,
          const sources::Format& format, const Loader* clear)
      : attempt_(attempt),
        files_(files),
        into_(files.into),
        list_(list),
        format_(format),
        clear_(clear),
        writer_(attempt, files.into, format) {}

  absl::Status Run() {
    const bool by_file = !into_.file_column.empty() && into_.write != plan::Write::kReplace;
    if (attempt_.restating && into_.key.empty() && !by_file) {
      if (clear_ != nullptr) {
        return With(
            Failed("files belong to no window, so only a step with `key` or `file_column` can load "
                   "them again"),
            Detail::kNext, "give the step a `key`, or load all anew with `windlass reset`");
      }
      // The step is filling a gap. The files that it skipped are those that are not loaded yet.
      attempt_.restating = false;
    }
    WL_TRY(ReadRecords());
    WL_TRY(NoticeLostRecords());
    earlier_sizes_ = loaded_.sizes();
    WL_ASSIGN(names_, list_.Names(loaded_));
    writer_.known_columns = loaded_.columns();
    if (names_.empty() && loaded_.empty()) {
      const std::string none = fmt::format("no file matches {}", files_.pattern);
      if (list_.literal()) {
        return With(Failed(none), Detail::kNext,
                    fmt::format("put the file there, or correct `{}`", files_.format));
      }
      log::Warning("{}: {}", attempt_.step.id, none);
    }
    if (attempt_.restating) WL_TRY(OrderAsTheyCame());
    if (by_file) WL_TRY(ReleaseChanged());
    for (size_t i = 0; i < names_.size(); ++i) WL_TRY(Take(i));
    if (lost_ > 0) {
      writer_.Warn(fmt::format(
          "`windlass_files` has lost {} of this step's rows; a file that it no longer knows will "
          "load again if it comes back",
          lost_));
    }
    if (taken_.empty() && !attempt_.appender.empty()) WL_TRY(EmptyForReaders());
    if (taken_.size() > 1 && into_.write == plan::Write::kReplace) {
      log::Warning(
          "{}: {} new files together replace the rows of `{}` ({}); if each is a whole snapshot, "
          "hand them over one at a time",
          attempt_.step.id, taken_.size(), into_.table, Shorten(absl::StrJoin(taken_, ", "), 200));
    }
    if (!taken_.empty()) WL_TRY(loaded_.RecordColumns(writer_.known_columns, attempt_.load));
    if (!loaded_.empty()) attempt_.note = fmt::format("{}{}", kCountNote, loaded_.count());
    return writer_.Finish();
  }

 private:
  absl::Status NoticeLostRecords() {
    const std::int64_t lost = RecordsNoted(attempt_.last_note) - loaded_.count();
    if (lost <= 0) return absl::OkStatus();
    if (!loaded_.empty()) {
      lost_ = lost;  // which does no harm as long as every file is known
    } else if (into_.write == plan::Write::kAppend || !attempt_.appender.empty()) {
      return LostRecords("them");
    } else {
      writer_.Warn(
          "`windlass_files` no longer says which files this step has loaded, so they all load "
          "again, in the order of their names");
    }
    return absl::OkStatus();
  }

  absl::Status LostRecords(std::string_view what) const {
    return With(
        Failed(fmt::format("`windlass_files` no longer has all the files that this step has "
                           "loaded, so it could load {} into `{}` again",
                           what, into_.table)),
        Detail::kNext,
        fmt::format("restore that table, or load all files anew with `{}`{}",
                    Hint({"reset", attempt_.step.id, "--yes"}),
                    lost_ == 0 ? ""
                               : ";\nif the lost rows were of files that are gone, move the new "
                                 "files away for one run"));
  }

  absl::Status ReadRecords() {
    WL_ASSIGN(loaded_, LoadedFiles::Read(attempt_.warehouse, attempt_.plan.name, attempt_.step.id));
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& name) const {
    WL_ASSIGN(std::unique_ptr<File> file, File::Open(list_.PathOf(name), name));
    file->SetWatch(attempt_.watch);
    return file;
  }

  // A file that is hashed before it is loaded must not have changed in between.
  absl::StatusOr<FileRecord> Hashed(const std::string& name) {
    if (const auto found = hashed_.find(name); found != hashed_.end()) return found->second;
    WL_ASSIGN(const auto file, Open(name));
    const std::string stamp = file->Stamp();
    WL_TRY(file->SkipRest());
    WL_TRY(file->Unchanged());
    return hashed_[name] = FileRecord{name, format_.Identity(*file), file->size(), stamp};
  }

  absl::Status Clear() {
    if (clear_ == nullptr || std::exchange(cleared_, true)) return absl::OkStatus();
    return clear_->Run(attempt_);
  }

  // A later step has already taken the last files' rows, and would take them again.
  absl::Status EmptyForReaders() {
    if (!attempt_.surely_appends && clear_ != nullptr) {
      log::Warning(
          "{}: no file is new, and `clear` runs so that `{}` does not add the same rows again; if "
          "`{}` should keep its rows, say `write = \"replace\"` instead",
          attempt_.step.id, attempt_.appender, into_.table);
    }
    WL_TRY(Clear());
    if (into_.write != plan::Write::kReplace || !attempt_.surely_appends) return absl::OkStatus();
    WL_ASSIGN(const auto table, attempt_.warehouse.tables().Describe(into_.table));
    return table ? EmptyTarget(attempt_, Target{*table}) : absl::OkStatus();
  }

  // For `restate`: known content in the order in which it was loaded, and then what is new.
  absl::Status OrderAsTheyCame() {
    std::map<LoadedFiles::Arrival, std::string> known;
    std::vector<std::string> fresh;
    std::set<std::string> present;  // hashes
    for (const std::string& name : names_) {
      WL_ASSIGN(const FileRecord file, Hashed(name));
      if (!present.insert(file.hash).second) {
        fresh.push_back(name);  // a copy, which is only recorded
      } else if (loaded_.HasHash(file.hash) && !loaded_.IsSuperseded(file)) {
        known.emplace(loaded_.ArrivalOf(file.hash), name);
        again_.insert(name);
      } else {
        fresh.push_back(name);
        if (loaded_.HasHash(file.hash)) again_.insert(name);
      }
    }
    std::int64_t last_load = 0;
    for (const auto& [name, hash] : loaded_.newest()) {
      last_load = std::max(last_load, loaded_.ArrivalOf(hash).first);
      if (present.contains(hash) || hashed_.contains(name) || known.empty()) continue;
      if (into_.write == plan::Write::kUpsert && into_.newest_by.empty() && clear_ == nullptr &&
          known.begin()->first < loaded_.ArrivalOf(hash)) {
        return With(Failed(fmt::format("{} is gone, and {} came before it, so loading that again "
                                       "could put older rows over newer ones",
                                       name, known.begin()->second)),
                    Detail::kNext,
                    "put the file back, move the earlier ones away, or give the step `newest_by`");
      }
    }
    const bool all_known = known.size() == present.size();
    names_.clear();
    for (const auto& [arrival, name] : known) {
      const bool replaced =
          into_.write == plan::Write::kReplace && (arrival.first < last_load || !all_known);
      if (replaced) again_.erase(name);
      names_.push_back(name);
    }
    names_.insert(names_.end(), fresh.begin(), fresh.end());
    return absl::OkStatus();
  }

  // Deletes the rows and the rejects of some content, under each name that it has had.
  absl::Status DeleteRowsOf(const std::string& hash) {
    WL_TRY(Clear());
    database::Connection& warehouse = attempt_.warehouse;
    const std::vector<std::string> names = loaded_.NamesOf(hash);
    for (const std::string& name : names) WL_TRY(DeleteRejects(warehouse, into_, name));
    if (into_.file_column.empty() || names.empty()) return absl::OkStatus();
    WL_ASSIGN(const std::optional<database::Table> table, FindTable(attempt_, into_));
    if (!table) return absl::OkStatus();
    const database::Column* column = table->Find(into_.file_column);
    const std::string quoted = column == nullptr ? "NULL" : warehouse.tables().Quote(column->name);
    const std::string sql = fmt::format("DELETE FROM {} WHERE {} = :file", table->sql, quoted);
    std::int64_t deleted = 0;
    for (size_t i = 0; column != nullptr && i < names.size(); ++i) {
      const absl::StatusOr<std::int64_t> rows = warehouse.Execute(sql, {{"file", names[i]}});
      if (!rows.ok()) return With(rows.status(), Detail::kSql, sql);
      WL_TRY(attempt_.Ran({.sql = sql, .place = names[i], .rows = *rows}));
      deleted += *rows;
    }
    if (deleted > 0 || !into_.key.empty()) return absl::OkStatus();
    WL_ASSIGN(const database::Rows unnamed,
              warehouse.Query(fmt::format("SELECT 1 FROM {} WHERE {} IS NULL {}", table->sql,
                                          quoted, warehouse.dialect().FirstRowOnly()),
                              {}, 1));
    if (unnamed.values.empty()) return absl::OkStatus();
    const std::string add =
        column != nullptr
            ? ""
            : AddFileColumnAdvice(warehouse.tables(), *table, into_.file_column) + "\nthen ";
    return With(Failed(fmt::format("the rows that {} gave before cannot be found: `{}` has rows "
                                   "with no file in `{}`",
                                   names.front(), into_.table, into_.file_column)),
                Detail::kNext,
                fmt::format("{}fill that column, or load all files anew with `{}`", add,
                            Hint({"reset", attempt_.step.id, "--yes"})));
  }

  // With `file_column`: takes out the old content of each name that has new. A file that still has
  // that content, as after a rename, then counts as new, and goes first.
  absl::Status ReleaseChanged() {
    std::set<std::string> changed;
    std::set<std::string> hashes;
    for (const std::string& name : names_) {
      if (!loaded_.HasName(name)) continue;
      WL_ASSIGN(const auto file, Open(name));
      if (loaded_.HasStamp(name, file->Stamp())) continue;
      WL_ASSIGN(const bool blank, IsBlank(*file));
      if (blank) continue;
      WL_ASSIGN(const FileRecord now, Hashed(name));
      if (now.hash == loaded_.newest().at(name)) continue;
      changed.insert(name);
      hashes.insert(loaded_.newest().at(name));
    }
    std::set<std::string> renamed;
    for (const std::string& hash : hashes) {
      WL_TRY(DeleteRowsOf(hash));
      for (const std::string& name : loaded_.NamesOf(hash)) {
        WL_TRY(loaded_.Forget(name));
        again_.erase(name);
      }
    }
    for (size_t i = 0; !hashes.empty() && i < names_.size(); ++i) {
      if (changed.contains(names_[i]) || loaded_.HasName(names_[i])) continue;
      WL_ASSIGN(const FileRecord now, Hashed(names_[i]));
      if (hashes.contains(now.hash)) renamed.insert(names_[i]);
    }
    if (attempt_.restating) return absl::OkStatus();
    std::stable_partition(names_.begin(), names_.end(),
                          [&renamed](const std::string& name) { return renamed.contains(name); });
    return absl::OkStatus();
  }

  // Of the file's first `size` bytes. False if they cannot be read.
  bool IsWithoutRows(const File& file, const database::Table* table, std::int64_t size) const {
    const auto again = file.Again(size);
    if (!again.ok()) return false;
    const auto rows = format_.Open(**again, table);
    if (!rows.ok() || *rows == nullptr) return false;
    std::vector<database::Value> row((*rows)->columns().size());
    return !(*rows)->Next(row).value_or(true);
  }

  // The file has the content of a loaded one. It may be that one renamed, or news that happens to
  // read the same.
  void TellOfTwin(const File& content, const FileRecord& file) {
    const LoadedFiles::Arrival& first = loaded_.ArrivalOf(file.hash);
    const auto unpacked = [](const std::string& name) {
      return std::string(absl::StripSuffix(name, ".gz"));
    };
    const auto is_later = [&](const auto& known) {
      return first < loaded_.ArrivalOf(known.second);
    };
    const bool doubtful =
        unpacked(first.second) != unpacked(file.name) &&
        (into_.write == plan::Write::kAppend && clear_ == nullptr
             ? std::ranges::count(names_, first.second) > 0
             : into_.newest_by.empty() && std::ranges::any_of(loaded_.newest(), is_later));
    const bool empties = into_.write == plan::Write::kReplace || clear_ != nullptr;
    if (!doubtful || (!empties && IsWithoutRows(content, nullptr, file.size))) {
      return log::Info("{}: {} has the content of a loaded file", attempt_.step.id, file.name);
    }
    writer_.Warn(Redact(fmt::format(
        "{} is not loaded, since {} had the same content; if its rows are news, make it differ, as "
        "by an empty line at its end",
        file.name, first.second)));
  }

  // Whether the file's content has been loaded. If so, it is recorded under this name too.
  absl::StatusOr<bool> IsKnown(const File& file) {
    const std::string& name = file.name();
    if (loaded_.HasStamp(name, file.Stamp())) return true;
    // Hash the file first only if it could be a known one. Otherwise it is hashed as it loads.
    if (file.compressed() ? loaded_.empty() : !loaded_.sizes().contains(file.size_on_disk()))
      return false;
    WL_ASSIGN(const FileRecord record, Hashed(name));
    if (!loaded_.HasHash(record.hash)) return false;
    if (loaded_.IsSuperseded(record)) {
      log::Warning(
          "{}: {} has gone back to content that was loaded before, so the table keeps its "
          "later rows; to load it again, add an empty line to it",
          attempt_.step.id, name);
    } else if (!loaded_.HasName(name) || loaded_.newest().at(name) != record.hash) {
      TellOfTwin(file, record);
    }
    WL_TRY(loaded_.Record(record, attempt_.load));
    return true;
  }

  absl::Status RefuseNewContent(const std::string& name) const {
    if (!loaded_.HasName(name) || again_.contains(name)) return absl::OkStatus();
    if (into_.write == plan::Write::kReplace && names_.size() > 1) {
      return With(Failed(fmt::format("{} was loaded before with other content, and replacing the "
                                     "table by it would drop the rows of the other files",
                                     name)),
                  Detail::kNext,
                  "give the step a `key` or a `file_column` in place of `write = \"replace\"`");
    }
    if (into_.write != plan::Write::kAppend) return absl::OkStatus();
    return With(
        Failed(fmt::format(
            "{} was loaded before with other content, so appending it could load rows twice",
            name)),
        Detail::kNext,
        "give the step a `key` or a `file_column`, so that its rows replace the old ones; if all "
        "of its rows are new, give the file a new name");
  }

  // Whether a name that was loaded with this content still has it.
  absl::StatusOr<bool> IsStillThere(const std::string& hash) {
    for (const std::string& name : loaded_.NamesOf(hash)) {
      if (std::ranges::count(names_, name) == 0) continue;
      WL_ASSIGN(const FileRecord now, Hashed(name));
      if (now.hash == hash) return true;
    }
    return false;
  }

  // Whether the table has only this attempt's rows, as it does where another step empties it.
  absl::StatusOr<bool> HasNoOlderRows(const database::Table& table) {
    WL_ASSIGN(const database::Rows count,
              attempt_.warehouse.Query("SELECT count(*) FROM " + table.sql, {}, 1));
    return FormatScalar(count.values.at(0).at(0)) == std::to_string(written_);
  }

  // A file that begins with all of a loaded one may be that one, grown and renamed. `file` has been
  // read to its end.
  absl::Status RefuseGrown(File& file) {
    for (const auto& [size, hash] : std::views::reverse(file.content_hash().beginnings())) {
      if (!loaded_.HasHash(hash)) continue;
      // An empty line at the end is how people say that the same rows are news.
      WL_ASSIGN(const bool grown, GoesOnAfter(file, size));
      if (!grown) return absl::OkStatus();
      WL_ASSIGN(const std::optional<database::Table> table, FindTable(attempt_, into_));
      if (IsWithoutRows(file, table ? &*table : nullptr, size)) return absl::OkStatus();
      WL_ASSIGN(const bool alone, table ? HasNoOlderRows(*table) : false);
      if (alone) return absl::OkStatus();
      const std::string& old = loaded_.ArrivalOf(hash).second;
      const std::string cause = fmt::format("{} begins with all that {} had", file.name(), old);
      WL_ASSIGN(const bool both, IsStillThere(hash));
      if (both) {
        writer_.Warn(Redact(cause + ", so those rows are now loaded twice"));
        return absl::OkStatus();
      }
      return With(Failed(cause + ", so appending it could load rows twice"), Detail::kNext,
                  fmt::format("if it is that file, {};\nif all of its rows are new, put an empty "
                              "line before its first row",
                              into_.file_column.empty()
                                  ? "take the loaded rows out of it, or give the step a `key`"
                                  : "give it its old name for one run"));
    }
    return absl::OkStatus();
  }

  // The files after the one at `place` that may be new.
  FileWriter::Following After(size_t place) const {
    return [this, next = place + 1]() mutable -> absl::StatusOr<std::unique_ptr<File>> {
      while (next < names_.size()) {
        WL_ASSIGN(std::unique_ptr<File> file, Open(names_[next++]));
        if (!loaded_.HasStamp(file->name(), file->Stamp())) return file;
      }
      return nullptr;
    };
  }

  // Loads the file at `place`, unless its content was loaded before.
  absl::Status Take(size_t place) {
    WL_TRY(attempt_.watch.Check());
    const std::string& name = names_[place];
    WL_ASSIGN(const auto file, Open(name));
    const std::string stamp = file->Stamp();
    const bool again = again_.contains(name);
    WL_ASSIGN(const bool known, again ? false : IsKnown(*file));
    if (known) return absl::OkStatus();
    WL_ASSIGN(const bool blank, IsBlank(*file));
    const bool replace = into_.write == plan::Write::kReplace && taken_.empty();
    absl::StatusOr<std::optional<RowCounts>> counts = std::optional<RowCounts>();
    if (!blank) {
      if (lost_ > 0 && !again) return LostRecords(name);
      WL_TRY(RefuseNewContent(name));
      if (!again && into_.write == plan::Write::kAppend && clear_ == nullptr) {
        file->content_hash().NoteBeginnings(earlier_sizes_);
      }
      WL_TRY(Clear());
      if (again) WL_TRY(DeleteRowsOf(hashed_.at(name).hash));
      counts = writer_.Load(*file, replace, After(place));
    }
    WL_TRY(file->Unchanged());  // if it changed, that is the likelier cause of any error
    WL_TRY(counts.status());
    if (!counts->has_value()) {
      log::Warning("{}: {} is empty, and waits for its content", attempt_.step.id, name);
      return absl::OkStatus();
    }
    const FileRecord record{name, format_.Identity(*file), file->size(), stamp};
    if (hashed_.contains(name) && hashed_[name].hash != record.hash) return file->Changed();
    written_ += (*counts)->written;
    WL_TRY(RefuseGrown(*file));
    if (replace && list_.literal()) {
      // The earlier content has left the table, so it is new if it comes back.
      WL_TRY(sources::ForgetFiles(attempt_.warehouse, attempt_.plan.name, attempt_.step.id));
      WL_TRY(ReadRecords());
    }
    WL_TRY(loaded_.Record(record, attempt_.load));
    taken_.push_back(name);
    return attempt_.Ran({.sql = fmt::format("-- a {} file into {}", format_.name(), into_.table),
                         .place = name,
                         .rows = (*counts)->written,
                         .rows_read = (*counts)->read,
                         .note = fmt::format("{} sha256:{}", name, file->Hash()),
                         .inserted = (*counts)->inserted,
                         .updated = (*counts)->updated});
  }

  Attempt& attempt_;
  const plan::Files& files_;
  const plan::Destination& into_;
  const sources::FileList& list_;
  const sources::Format& format_;
  const Loader* clear_;
  FileWriter writer_;

  std::vector<std::string> names_;  // in the order in which they are taken
  LoadedFiles loaded_;
  std::int64_t lost_ = 0;                     // records that the last commit had, and that are gone
  std::set<std::int64_t> earlier_sizes_;      // of the files that earlier loads took
  std::map<std::string, FileRecord> hashed_;  // by name
  std::set<std::string> again_;               // known files that a restate loads
  std::vector<std::string> taken_;
  std::int64_t written_ = 0;  // rows
  bool cleared_ = false;
};

}  // namespace

absl::Status RunFiles(Attempt& attempt, const plan::Files& files, const sources::FileList& list,
                      const sources::Format& format, const Loader* clear) {
  return FileRun(attempt, files, list, format, clear).Run();
}

}  // namespace windlass::loaders
