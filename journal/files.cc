#include "journal/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

namespace windlass::journal {
namespace {

namespace fs = std::filesystem;

absl::Status SyncParent(const fs::path& child) {
  const fs::path parent = child.has_parent_path() ? child.parent_path() : ".";
  const int descriptor = open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return FileError("open", parent.native(), errno);
  const int error = fsync(descriptor) == 0 ? 0 : errno;
  close(descriptor);
  return error == 0 ? absl::OkStatus() : FileError("sync", parent.native(), error);
}

}  // namespace

absl::Status FileError(std::string_view verb, std::string_view path, int error) {
  return Failed(
      fmt::format("cannot {} {}: {}", verb, path, std::generic_category().message(error)));
}

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

absl::StatusOr<bool> IsVacant(const std::string& path) {
  if (!Exists(path)) return true;
  std::error_code error;
  const bool vacant = fs::is_directory(path, error) && fs::is_empty(path, error);
  if (error) return FileError("read", path, error.value());
  return vacant;
}

absl::Status MakeFolder(const std::string& path) {
  std::error_code error;
  if (fs::is_directory(path, error)) return absl::OkStatus();
  const fs::path folder(path);
  if (folder.has_parent_path()) WL_TRY(MakeFolder(folder.parent_path()));
  fs::create_directory(folder, error);
  if (error) return FileError("make the folder", path, error.value());
  return SyncParent(folder);
}

absl::Status Move(const std::string& from, const std::string& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) return FileError("move", from, errno);
  return SyncParent(to);
}

absl::Status RemoveFolder(const std::string& path) {
  std::error_code error;
  fs::remove_all(path, error);
  return error ? FileError("remove", path, error.value()) : absl::OkStatus();
}

absl::Status CopyReadableFiles(const std::string& from, const std::string& to) {
  WL_TRY(MakeFolder(to));
  std::error_code error;
  for (fs::directory_iterator at(from, error), end; !error && at != end; at.increment(error)) {
    if (!at->is_regular_file(error)) continue;
    fs::copy_file(at->path(), to / at->path().filename(), error);
    if (error == std::errc::io_error) error.clear();
  }
  return error ? FileError("copy", from, error.value()) : absl::OkStatus();
}

}  // namespace windlass::journal
