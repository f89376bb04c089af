#include "database/duckdb/library.h"

#include <absl/strings/ascii.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <nlohmann/json.hpp>

#include "base/secrets.h"

namespace windlass::database::duckdb {
namespace {

const Library* loaded_library = nullptr;

// Beside the program in a build, and in lib/windlass once installed; else the system's own.
std::string LibraryPath() {
  const char* named = std::getenv("WINDLASS_DUCKDB");
  if (named != nullptr && *named != '\0') return named;
  std::error_code error;
  const auto folder = std::filesystem::read_symlink("/proc/self/exe", error).parent_path();
  for (const char* place : {"libduckdb.so", "../lib/windlass/libduckdb.so"}) {
    if (!folder.empty() && std::filesystem::exists(folder / place, error)) return folder / place;
  }
  return "libduckdb.so";
}

absl::Status NoLibrary(const std::string& why) {
  return With(Failed("DuckDB and Parquet need the library libduckdb, version 1.5: " + why),
              Detail::kNext,
              "install windlass's Debian package, which has it; or run `tools/get-duckdb` in "
              "windlass's source folder; or set WINDLASS_DUCKDB to the path of a libduckdb.so");
}

}  // namespace

Library::Symbol Library::Find(const char* name) {
  void* address = dlsym(handle, name);
  if (address == nullptr) missing = name;
  return {address};
}

absl::Status LoadLibrary() {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (loaded_library != nullptr) return absl::OkStatus();
  const std::string path = LibraryPath();
  void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) return NoLibrary(dlerror());
  std::unique_ptr<const Library> library(new Library{.handle = handle});
  if (!library->missing.empty()) {
    return NoLibrary(fmt::format("{} has no `{}`", path, library->missing));
  }
  loaded_library = library.release();
  return absl::OkStatus();
}

const Library& Api() { return *loaded_library; }

std::string TakeString(char* text) {
  std::string copy = text == nullptr ? "" : text;
  Api().free(text);
  return copy;
}

// A session reports most errors as JSON, and the others as "Catalog Error: …".
absl::Status ErrorOf(const char* message) {
  std::string words = message == nullptr ? "DuckDB gave no reason" : message;
  std::string kind = "unknown";
  std::string position;
  constexpr std::string_view kAfterKind = " Error: ";
  const size_t brace = std::min(words.find("{\"exception_"), words.size());
  const auto fields = nlohmann::json::parse(words.substr(brace), nullptr, false);
  if (fields.is_object()) {
    kind = fields.value("exception_type", kind);
    words = fields.value("exception_message", words);
    position = fields.value("position", "");
  } else if (const size_t end = words.find(kAfterKind); end < 30) {
    kind = words.substr(0, end);
    words.erase(0, end + kAfterKind.size());
  }
  std::ranges::replace(kind, ' ', '_');
  const std::string code = "DUCKDB_" + absl::AsciiStrToUpper(kind);
  const bool memory = code == "DUCKDB_OUT_OF_MEMORY";
  // The rest advises settings that a plan does not have.
  if (memory) words.resize(std::min(words.find("\n\n"), words.size()));
  absl::StripTrailingAsciiWhitespace(&words);
  absl::Status error = With(Failed(Redact(words)), Detail::kCode, code);
  if (memory) {
    error =
        With(error, Detail::kNext,
             "give DuckDB more memory, as with WINDLASS_DUCKDB_MEMORY=8GiB, or lower `max_window`");
  }
  return position.empty() ? error : With(error, Detail::kOffset, position);
}

}  // namespace windlass::database::duckdb
