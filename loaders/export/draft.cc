#include "loaders/export/draft.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>
#include <system_error>

#include "base/sha256.h"

namespace windlass::loaders::exports {
namespace {

namespace fs = std::filesystem;

// These two leave the cause in `errno`.
bool SyncFolder(const fs::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return false;
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  return fsync(descriptor) == 0;
}

bool MakeFolders(const fs::path& folder) {
  if (access(folder.c_str(), F_OK) == 0) return true;
  return errno == ENOENT && MakeFolders(folder.parent_path()) &&
         (mkdir(folder.c_str(), 0777) == 0 || errno == EEXIST) && SyncFolder(folder.parent_path());
}

// A draft that stays is only litter.
void RemoveDrafts(const fs::path& folder, const std::string& prefix) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (entry->path().filename().string().starts_with(prefix)) unlink(entry->path().c_str());
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Draft>> Draft::Begin(const std::string& final_path, std::string name,
                                                    bool sweep) {
  const fs::path folder = fs::path(final_path).parent_path();
  const std::string prefix = fmt::format(
      ".windlass-{}-", HexSha256(fs::path(final_path).filename().string()).substr(0, 16));
  if (sweep) RemoveDrafts(folder, prefix);
  // Each attempt has a name of its own, since one that has lost its connection may still write.
  auto draft =
      std::make_unique<Draft>(folder / fmt::format("{}{:08x}.tmp", prefix, std::random_device()()),
                              final_path, std::move(name));
  if (!MakeFolders(folder)) return draft->Fault();
  const int descriptor = open(draft->path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0 || close(descriptor) != 0) return draft->Fault();
  return draft;
}

Draft::~Draft() {
  if (!path_.empty()) unlink(path_.c_str());
}

absl::Status Draft::Fault() const {
  return With(
      Failed(fmt::format("cannot write {}: {}", name_, std::generic_category().message(errno))),
      Detail::kNext, "see to its folder, or correct `export`; then run `windlass run`");
}

absl::StatusOr<std::string> Draft::Seal(const Watch& watch) const {
  const int descriptor = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return Fault();
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  if (fsync(descriptor) != 0) return Fault();
  Sha256 hash;
  std::string piece(size_t{1} << 18, '\0');
  while (true) {
    WL_TRY(watch.Check());
    const ssize_t size = read(descriptor, piece.data(), piece.size());
    if (size < 0) return Fault();
    if (size == 0) return Hex(hash.Finish());
    hash.Add({piece.data(), static_cast<size_t>(size)});
  }
}

absl::Status Draft::Publish() {
  if (std::rename(path_.c_str(), final_path_.c_str()) != 0) return Fault();
  path_.clear();
  return SyncFolder(fs::path(final_path_).parent_path()) ? absl::OkStatus() : Fault();
}

}  // namespace windlass::loaders::exports
