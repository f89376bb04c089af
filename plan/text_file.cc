#include "plan/text_file.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

#include "plan/limits.h"

namespace windlass::plan {
namespace {

// The length of the character that `text` begins with, or 0 for a NUL or for bad UTF-8.
size_t CharacterLength(std::string_view text) {
  const auto byte = [text](size_t i) { return static_cast<unsigned char>(text[i]); };
  const unsigned lead = byte(0);
  if (lead < 0x80) return lead == 0 ? 0 : 1;
  const size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  for (size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0) != 0x80) return 0;
  }
  return length;
}

}  // namespace

absl::StatusOr<std::string> ReadBytes(const std::string& path, size_t limit) {
  const auto os_error = [] { return BadInput(std::generic_category().message(errno)); };
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (file == nullptr) return os_error();
  std::string bytes;
  std::array<char, 16384> block;
  while (const size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    if (bytes.size() + count > limit) {
      return BadInput(fmt::format("it is larger than the limit of {} MiB", limit / kMebibyte));
    }
    bytes.append(block.data(), count);
  }
  if (std::ferror(file.get()) != 0) return os_error();
  return bytes;
}

absl::StatusOr<std::string> CleanText(std::string bytes) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::string_view in = bytes;
  size_t out = 0;
  for (size_t at = in.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0; at < in.size();) {
    if (in[at] == '\r') {
      at += in.substr(at).starts_with("\r\n") ? 2 : 1;
      bytes[out++] = '\n';
      continue;
    }
    size_t length = CharacterLength(in.substr(at));
    if (length == 0) {
      return With(BadInput("this is not UTF-8 text; save the file as UTF-8"), Detail::kPlace,
                  std::to_string(1 + std::ranges::count(in.substr(0, out), '\n')));
    }
    while (length-- > 0) bytes[out++] = in[at++];
  }
  bytes.resize(out);
  return bytes;
}

std::string AbsolutePath(const std::string& folder, std::string_view path) {
  namespace fs = std::filesystem;
  fs::path whole = fs::path(folder) / path;
  // Without a working folder the path stays relative, and opening it reports why.
  if (std::error_code error; whole.is_relative()) whole = fs::current_path(error) / whole;
  // ".." is left to the system, since it may follow a symbolic link.
  fs::path normal;
  for (const fs::path& part : whole) {
    if (!part.empty() && part != ".") normal /= part;
  }
  return normal.string();
}

}  // namespace windlass::plan
