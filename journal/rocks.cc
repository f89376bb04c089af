#include "journal/rocks.h"

#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/env.h>
#include <rocksdb/table.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <vector>

#include "base/time.h"

namespace windlass::journal {
namespace {

using Names = std::vector<std::string>;

// How long a reader tries for a moment at which the writer removes no file.
constexpr Duration kReaderPatience = 30 * kSecond;

// With its own log file RocksDB aborts on a full disk, and leaves a file behind for each run.
class SilentLogger final : public rocksdb::Logger {
 public:
  SilentLogger() : Logger(rocksdb::InfoLogLevel::NUM_INFO_LOG_LEVELS) {}
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
  void Logv(rocksdb::InfoLogLevel /*level*/, const char* /*format*/,
            va_list /*arguments*/) override {}
};

absl::Status FromRocks(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  const bool damage = status.IsCorruption() || status.IsNotFound() || status.IsPathNotFound() ||
                      status.IsNotSupported() || status.IsInvalidArgument();
  return damage ? absl::DataLossError(status.ToString()) : Failed(status.ToString());
}

rocksdb::Options Tuned(rocksdb::Env* env) {
  rocksdb::Options options;
  if (env != nullptr) options.env = env;
  options.info_log = std::make_shared<SilentLogger>();
  options.db_host_id.clear();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  // The default mode silently drops all that follows a damaged record.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  options.max_bgerror_resume_count = 0;
  options.allow_fallocate = false;
  options.allow_concurrent_memtable_write = false;
  options.arena_block_size = size_t{64} << 10;
  options.max_write_buffer_number = 4;

  // New keys lie side by side, so a compaction rewrites one or two files whatever the history.
  options.num_levels = 2;
  options.level0_file_num_compaction_trigger = 4;
  options.target_file_size_base = size_t{4} << 20;
  options.compression = rocksdb::kLZ4Compression;
  options.max_manifest_file_size = size_t{256} << 10;
  options.ttl = 0;

  // Old files are opened only when they are read.
  options.max_open_files = 42;
  options.table_cache_numshardbits = 0;
  options.max_file_opening_threads = 1;
  options.skip_stats_update_on_db_open = true;
  options.skip_checking_sst_file_sizes_on_db_open = true;

  rocksdb::BlockBasedTableOptions table;
  table.block_size = size_t{16} << 10;
  table.block_cache = rocksdb::NewLRUCache(size_t{512} << 10, 0);
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

// Sorted; none if the folder is missing.
absl::StatusOr<Names> FileNames(rocksdb::Env& env, const std::string& path) {
  Names names;
  const rocksdb::Status status = env.GetChildren(path, &names);
  if (status.IsNotFound()) {
    // RocksDB says the same of a folder that it may not read.
    if (errno == EACCES) return Failed(fmt::format("cannot read {}: permission denied", path));
    return Names();
  }
  WL_TRY(FromRocks(status));
  std::sort(names.begin(), names.end());
  return names;
}

// Without CURRENT, RocksDB would start afresh and delete the files that hold the events.
absl::StatusOr<bool> HoldsStore(const Names& names) {
  if (std::binary_search(names.begin(), names.end(), "CURRENT")) return true;
  for (const std::string& name : names) {
    if (name.ends_with(".sst") || name.ends_with(".log")) {
      return absl::DataLossError("its file CURRENT is missing");
    }
  }
  return false;
}

// `visited` gets the last key seen, if the scan fails after one.
absl::Status ScanRocks(rocksdb::DB& db, std::string_view begin, std::string_view end,
                       Direction direction, const Store::Visitor& visit, std::string& visited) {
  const rocksdb::Slice lower(begin);
  const rocksdb::Slice upper(end);
  rocksdb::ReadOptions options;
  options.iterate_lower_bound = &lower;
  options.iterate_upper_bound = &upper;
  const std::unique_ptr<rocksdb::Iterator> at(db.NewIterator(options));
  const bool forward = direction == Direction::kForward;
  for (forward ? at->Seek(lower) : at->SeekToLast(); at->Valid();
       forward ? at->Next() : at->Prev()) {
    const std::string_view key = at->key().ToStringView();
    if (!visit(key, at->value().ToStringView())) return absl::OkStatus();
    visited.assign(key);
  }
  return FromRocks(at->status());
}

class RocksWriter final : public Store {
 public:
  RocksWriter(std::unique_ptr<rocksdb::DB> db, size_t log_bytes)
      : db_(std::move(db)), log_bytes_(log_bytes) {}

  // All that was promised is in the log already, so an error here loses nothing.
  ~RocksWriter() override {
    // Closing cancels a compaction, and over many short runs none would ever end.
    db_->PauseBackgroundWork().PermitUncheckedError();
    db_->ContinueBackgroundWork().PermitUncheckedError();
    // In a table file, a cut-off tail is seen as damage; in the log it would pass for a crash.
    if (logged_ > 0) db_->Flush(rocksdb::FlushOptions()).PermitUncheckedError();
    db_->Close().PermitUncheckedError();
  }

  absl::Status Write(std::span<const Edit> edits) override {
    if (logged_ >= log_bytes_) WL_TRY(StartNewLog());
    batch_.Clear();
    for (const Edit& edit : edits) {
      const bool one_key = edit.end.size() == edit.key.size() + 1 &&
                           edit.end.starts_with(edit.key) && edit.end.back() == '\0';
      WL_TRY(FromRocks(edit.value ? batch_.Put(edit.key, *edit.value)
                       : one_key  ? batch_.Delete(edit.key)
                                  : batch_.DeleteRange(edit.key, edit.end)));
    }
    logged_ += batch_.GetDataSize();
    return FromRocks(db_->Write(rocksdb::WriteOptions(), &batch_));
  }

  absl::Status Sync() override { return FromRocks(db_->SyncWAL()); }

  absl::Status Scan(std::string_view begin, std::string_view end, Direction direction,
                    const Visitor& visit) const override {
    std::string visited;
    return ScanRocks(*db_, begin, end, direction, visit, visited);
  }

  absl::Status Compact() override {
    WL_TRY(StartNewLog());
    return FromRocks(db_->CompactRange(rocksdb::CompactRangeOptions(), nullptr, nullptr));
  }

 private:
  absl::Status StartNewLog() {
    // A power cut must not keep the new log and lose the end of the old one.
    WL_TRY(Sync());
    rocksdb::FlushOptions flush;
    flush.wait = false;
    flush.allow_write_stall = true;
    logged_ = 0;
    return FromRocks(db_->Flush(flush));
  }

  const std::unique_ptr<rocksdb::DB> db_;
  const size_t log_bytes_;
  size_t logged_ = 0;
  rocksdb::WriteBatch batch_;
};

class RocksReader final : public Store {
 public:
  RocksReader(std::string path, bool past_damage)
      : path_(std::move(path)), options_(Tuned(nullptr)) {
    if (past_damage) {
      options_.wal_recovery_mode = rocksdb::WALRecoveryMode::kPointInTimeRecovery;
      options_.paranoid_checks = false;
    }
  }

  // A writer that removes a log meanwhile leaves a hole in what was read, and one that removes any
  // other file fails the attempt. Neither is damage, so only an undisturbed attempt counts.
  absl::Status Reopen() const {
    const Time deadline = SteadyTime() + kReaderPatience;
    while (SteadyTime() < deadline) {
      WL_ASSIGN(names_, FileNames(*options_.env, path_));
      absl::Status status = OpenOnce();
      WL_ASSIGN(const Names after, FileNames(*options_.env, path_));
      const bool logs_stayed = std::all_of(names_.begin(), names_.end(), [&](const auto& name) {
        return !name.ends_with(".log") || std::binary_search(after.begin(), after.end(), name);
      });
      const bool had_log = std::any_of(names_.begin(), names_.end(),
                                       [](const auto& name) { return name.ends_with(".log"); });
      if (after == names_ || (status.ok() && had_log && logs_stayed)) return status;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return Failed("the journal changes too quickly to be read; try again");
  }

  absl::Status Scan(std::string_view begin, std::string_view end, Direction direction,
                    const Visitor& visit) const override {
    std::string lower(begin);
    std::string upper(end);
    // A visitor may scan too, and so reopen the store under this scan.
    while (const std::shared_ptr<rocksdb::DB> db = db_) {
      const Names names = names_;
      std::string visited;
      absl::Status status = ScanRocks(*db, lower, upper, direction, visit, visited);
      if (status.ok()) return status;
      // Files are opened late, and a compaction may have replaced this one.
      WL_ASSIGN(const Names now, FileNames(*options_.env, path_));
      if (std::includes(now.begin(), now.end(), names.begin(), names.end())) return status;
      WL_TRY(Reopen());
      if (visited.empty()) continue;
      if (direction == Direction::kForward) {
        lower = visited + '\0';
      } else {
        upper = visited;
      }
    }
    return absl::OkStatus();
  }

  absl::Status Write(std::span<const Edit> /*edits*/) override { return Refuse(); }
  absl::Status Sync() override { return Refuse(); }
  absl::Status Compact() override { return Refuse(); }

 private:
  static absl::Status Refuse() { return Failed("the journal was opened for reading"); }

  absl::Status OpenOnce() const {
    WL_ASSIGN(const bool exists, HoldsStore(names_));
    rocksdb::DB* db = nullptr;
    if (exists) WL_TRY(FromRocks(rocksdb::DB::OpenForReadOnly(options_, path_, &db)));
    db_.reset(db);
    return absl::OkStatus();
  }

  const std::string path_;
  rocksdb::Options options_;
  mutable std::shared_ptr<rocksdb::DB> db_;  // null if there is no store
  mutable Names names_;                      // its files when it was opened
};

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> OpenRocks(const std::string& path,
                                                 const RocksOptions& options) {
  rocksdb::Options tuned = Tuned(options.env);
  WL_ASSIGN(const Names names, FileNames(*tuned.env, path));
  WL_ASSIGN(const bool exists, HoldsStore(names));
  tuned.create_if_missing = !exists;
  rocksdb::DB* db = nullptr;
  WL_TRY(FromRocks(rocksdb::DB::Open(tuned, path, &db)));
  return std::make_unique<RocksWriter>(std::unique_ptr<rocksdb::DB>(db), options.log_bytes);
}

absl::StatusOr<std::unique_ptr<Store>> OpenRocksForReading(const std::string& path,
                                                           bool past_damage) {
  auto reader = std::make_unique<RocksReader>(path, past_damage);
  WL_TRY(reader->Reopen());
  return reader;
}

absl::Status RepairRocks(const std::string& path) {
  return FromRocks(rocksdb::RepairDB(path, Tuned(nullptr)));
}

}  // namespace windlass::journal
