// A file system for RocksDB that fails where it is told to, and forgets what was not synced.
#pragma once

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>
#include <unistd.h>

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "base/status.h"

namespace windlass::journal {

// Changes to a folder reach the disk in order, as on a journalling file system. Syncs are only
// noted, which keeps sweeps quick.
class FragileDisk {
 public:
  rocksdb::Env* env() { return &env_; }

  // Counts from the next operation that changes something.
  void FailAt(int operation, bool for_good) {
    const std::lock_guard lock(mutex_);
    countdown_ = operation;
    for_good_ = for_good;
    struck_ = false;
  }
  bool struck() {
    const std::lock_guard lock(mutex_);
    return struck_;
  }
  void Stop() {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
  }

  // With the store closed: drops all that was not synced, or with `torn` half of it, and mends.
  void CutPower(bool torn) {
    const std::lock_guard lock(mutex_);
    for (const auto& [path, file] : files_) {
      const auto kept = static_cast<off_t>(file->synced + (torn ? file->unsynced / 2 : 0));
      WL_CHECK((file->listed || torn ? truncate(path.c_str(), kept) : unlink(path.c_str())) == 0);
    }
    files_.clear();
    stopped_ = false;
    countdown_ = 0;
  }

 private:
  using IOStatus = rocksdb::IOStatus;
  using IOOptions = rocksdb::IOOptions;
  using Debug = rocksdb::IODebugContext;

  struct Written {
    size_t synced = 0;
    size_t unsynced = 0;
    bool listed = false;  // its name in the folder is synced
  };

  template <typename Action>
  IOStatus Operate(const Action& action, const std::function<void()>& half = {}) {
    const std::lock_guard lock(mutex_);
    const bool strikes = !stopped_ && --countdown_ == 0;
    if (strikes) {
      struck_ = true;
      stopped_ = for_good_;
      if (half) half();
    }
    return strikes || stopped_ ? IOStatus::IOError("planted") : action();
  }
  IOStatus SyncNames() {
    for (const auto& [path, file] : files_) file->listed = true;
    return IOStatus::OK();
  }

  class File final : public rocksdb::FSWritableFileOwnerWrapper {
   public:
    File(FragileDisk& disk, std::unique_ptr<FSWritableFile> file, std::shared_ptr<Written> written)
        : FSWritableFileOwnerWrapper(std::move(file)), disk_(disk), written_(std::move(written)) {}

    IOStatus Append(const rocksdb::Slice& data, const IOOptions& options, Debug* debug) override {
      const auto write = [&](size_t size) {
        written_->unsynced += size;
        return target()->Append({data.data(), size}, options, debug);
      };
      return disk_.Operate([&] { return write(data.size()); },
                           [&] { WL_CHECK(write(data.size() / 2).ok()); });
    }
    IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                    const rocksdb::DataVerificationInfo& /*info*/, Debug* debug) override {
      return Append(data, options, debug);
    }
    IOStatus Sync(const IOOptions& /*options*/, Debug* /*debug*/) override {
      return disk_.Operate([this] {
        written_->synced += std::exchange(written_->unsynced, 0);
        return IOStatus::OK();
      });
    }
    IOStatus Fsync(const IOOptions& options, Debug* debug) override { return Sync(options, debug); }

   private:
    FragileDisk& disk_;
    const std::shared_ptr<Written> written_;
  };

  class Folder final : public rocksdb::FSDirectory {
   public:
    explicit Folder(FragileDisk& disk) : disk_(disk) {}
    IOStatus Fsync(const IOOptions& /*options*/, Debug* /*debug*/) override {
      return disk_.Operate([this] { return disk_.SyncNames(); });
    }
    IOStatus Close(const IOOptions& /*options*/, Debug* /*debug*/) override { return {}; }

   private:
    FragileDisk& disk_;
  };

  class Files final : public rocksdb::FileSystemWrapper {
   public:
    explicit Files(FragileDisk& disk) : FileSystemWrapper(FileSystem::Default()), disk_(disk) {}
    const char* Name() const override { return "FragileDisk"; }

    IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                             std::unique_ptr<rocksdb::FSWritableFile>* file,
                             Debug* debug) override {
      return disk_.Operate([&] {
        IOStatus status = target()->NewWritableFile(path, options, file, debug);
        if (!status.ok()) return status;
        const auto& written = disk_.files_[path] = std::make_shared<Written>();
        *file = std::make_unique<File>(disk_, std::move(*file), written);
        return status;
      });
    }
    IOStatus NewDirectory(const std::string& /*path*/, const IOOptions& /*options*/,
                          std::unique_ptr<rocksdb::FSDirectory>* folder,
                          Debug* /*debug*/) override {
      *folder = std::make_unique<Folder>(disk_);
      return {};
    }
    IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                        Debug* debug) override {
      return disk_.Operate([&] {
        disk_.files_.erase(to);
        if (auto moved = disk_.files_.extract(from)) disk_.files_[to] = moved.mapped();
        WL_CHECK(disk_.SyncNames().ok());
        return target()->RenameFile(from, to, options, debug);
      });
    }
    IOStatus DeleteFile(const std::string& path, const IOOptions& options, Debug* debug) override {
      return disk_.Operate([&] {
        disk_.files_.erase(path);
        return target()->DeleteFile(path, options, debug);
      });
    }

   private:
    FragileDisk& disk_;
  };

  class Env final : public rocksdb::EnvWrapper {
   public:
    explicit Env(FragileDisk& disk)
        : EnvWrapper(rocksdb::NewCompositeEnv(std::make_shared<Files>(disk))) {
      file_system_ = target()->GetFileSystem();
    }
    // RocksDB would rest for a second after each failed flush.
    void SleepForMicroseconds(int /*microseconds*/) override {}
  };

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Written>> files_;  // made since the last power cut
  int countdown_ = 0;
  bool for_good_ = false;
  bool struck_ = false;
  bool stopped_ = false;
  Env env_{*this};
};

}  // namespace windlass::journal
