#include "database/duckdb/instance.h"

#include <absl/strings/match.h>
#include <absl/time/clock.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>
#include <random>
#include <utility>

#include "base/secrets.h"

namespace windlass::database::duckdb {
namespace {

// Files are opened and closed under the mutex: closing one ends all the process's locks on it.
struct Registry {
  std::mutex mutex;
  std::map<std::string, Instance> by_path;
};

Registry& OpenFiles() {
  static auto* const registry = new Registry;
  return *registry;
}

std::string RandomSuffix() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

// An empty `path` is a database in memory.
absl::StatusOr<DatabaseHandle> OpenDatabase(const std::string& path, bool writable) {
  const Library& api = Api();
  const char* memory = std::getenv("WINDLASS_DUCKDB_MEMORY");
  std::map<std::string, std::string> options = {
      {"access_mode", writable ? "READ_WRITE" : "READ_ONLY"},
      {"autoinstall_known_extensions", "false"},
      // A path may lead to other content the next time.
      {"enable_external_file_cache", "false"},
      {"memory_limit", memory == nullptr || *memory == '\0' ? "2GiB" : memory}};
  // A warehouse spills beside its file. windlass may have no right to write in a source's folder.
  if (path.empty() || !writable) {
    std::error_code error;
    options["temp_directory"] =
        std::filesystem::temp_directory_path(error) / ("windlass-duckdb-" + RandomSuffix());
  } else {
    options["temp_directory"] = path + ".tmp";  // its default would have the prefix below
  }
  ConfigHandle raw = nullptr;
  WL_CHECK(api.create_config(&raw) == 0);
  const Owned<ConfigHandle, &Library::destroy_config> config(raw);
  for (const auto& [name, value] : options) {
    if (api.set_config(raw, name.c_str(), value.c_str()) != 0) {
      return Failed(fmt::format("libduckdb refuses the setting {} = {}", name, value));
    }
  }
  // Without the prefix, DuckDB would take `x.csv` for a view in memory, and keep nothing.
  const std::string name = path.empty() ? ":memory:" : "duckdb:" + path;
  DatabaseHandle handle = nullptr;
  char* message = nullptr;
  if (api.open_ext(name.c_str(), &handle, raw, &message) == 0) return handle;
  return ErrorOf(TakeString(message).c_str());
}

// A kill while DuckDB writes a file's first blocks would leave a file that it can never open. So
// the file is made under another name.
absl::Status MakeFile(const std::string& path) {
  const std::string aside = fmt::format("{}.new-{}", path, RandomSuffix());
  WL_ASSIGN(DatabaseHandle handle, OpenDatabase(aside, true));
  Api().close(&handle);
  std::error_code error;
  std::filesystem::create_hard_link(aside, path, error);
  unlink(aside.c_str());
  if (!error || error == std::errc::file_exists) return absl::OkStatus();
  return Failed(fmt::format("cannot make {}: {}", Redact(path), error.message()));
}

absl::StatusOr<std::shared_ptr<Instance>> OpenInMemory() {
  WL_ASSIGN(DatabaseHandle handle, OpenDatabase("", true));
  return std::shared_ptr<Instance>(new Instance{handle, true}, [](Instance* instance) {
    Api().close(&instance->handle);
    delete instance;
  });
}

absl::StatusOr<std::shared_ptr<Instance>> TryToOpen(const std::string& path,
                                                    const Settings& settings) {
  const bool writer = settings.role == Role::kWarehouse;
  Registry& files = OpenFiles();
  const std::lock_guard lock(files.mutex);
  if (!files.by_path.contains(path)) {
    if (access(path.c_str(), F_OK) != 0 && errno == ENOENT) {
      if (settings.role == Role::kInspector) return OpenInMemory();
      if (writer) WL_TRY(MakeFile(path));
    }
    const absl::StatusOr<DatabaseHandle> handle = OpenDatabase(path, writer);
    if (absl::StrContains(handle.status().message(), "Could not set lock on file")) {
      const std::string words = MessageOf(handle.status());
      return Busy(words.substr(0, std::min(words.find(". However"), words.find(". See also"))));
    }
    WL_TRY(handle.status());
    files.by_path[path].handle = *handle;
    files.by_path[path].writable = writer;
  }
  Instance& instance = files.by_path[path];
  if (writer && !instance.writable) return Busy("this windlass is reading the file");
  ++instance.users;
  return std::shared_ptr<Instance>(&instance, [path, &files](Instance* used) {
    const std::lock_guard closing(files.mutex);
    if (--used->users > 0) return;
    Api().close(&used->handle);
    files.by_path.erase(path);
  });
}

}  // namespace

std::string PathOf(const Settings& settings) {
  if (settings.url == kInMemory) return "";
  const std::string path = settings.url.substr(settings.url.find(':') + 1);
  std::error_code error;
  const std::string real = std::filesystem::weakly_canonical(path, error);
  return error ? path : real;
}

absl::StatusOr<std::shared_ptr<Instance>> OpenInstance(const Settings& settings,
                                                       const Watch& watch) {
  WL_TRY(LoadLibrary());
  if (settings.url == kInMemory) return OpenInMemory();
  const std::string path = PathOf(settings);
  const Time deadline = SteadyTime() + settings.lock_timeout;
  while (true) {
    absl::StatusOr<std::shared_ptr<Instance>> instance = TryToOpen(path, settings);
    if (instance.status().code() != Busy("").code()) return instance;
    WL_TRY(watch.Check());
    if (SteadyTime() >= deadline) {
      const absl::Status busy = Busy(
          fmt::format("another program has had the file of `{}` open for {}: {}", settings.name,
                      FormatDuration(settings.lock_timeout), MessageOf(instance.status())));
      return With(With(busy, Detail::kCode, "DUCKDB_BUSY"), Detail::kNext,
                  "close the file in that program, or raise `lock_timeout`");
    }
    absl::SleepFor(absl::Microseconds(Watch::kInterval));
  }
}

}  // namespace windlass::database::duckdb
