#include "sources/tape.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <system_error>

namespace windlass::sources {

TapeFile::~TapeFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::Status TapeFile::Fault() const {
  return Failed(fmt::format("cannot keep rows aside in {}: {}", folder_,
                            std::generic_category().message(errno)));
}

absl::StatusOr<TapeFile::Block> TapeFile::Write(std::string_view bytes) {
  if (descriptor_ < 0) {
    // A command that changes nothing does not make the state folder.
    if (access(folder_.c_str(), W_OK) != 0) folder_ = P_tmpdir;
    std::string path = folder_ + "/rows-XXXXXX";
    descriptor_ = mkostemp(path.data(), O_CLOEXEC);
    if (descriptor_ < 0 || unlink(path.c_str()) != 0) return Fault();
  }
  const Block block{size_, bytes.size()};
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), size_);
    if (written < 0) return Fault();
    bytes.remove_prefix(written);
    size_ += written;
  }
  return block;
}

absl::Status TapeFile::Read(Block block, std::string& bytes) const {
  bytes.resize(block.size);
  for (size_t done = 0; done < block.size;) {
    const ssize_t count = pread(descriptor_, bytes.data() + done, block.size - done,
                                block.offset + static_cast<std::int64_t>(done));
    if (count <= 0) return Fault();
    done += count;
  }
  return absl::OkStatus();
}

absl::Status Tape::Add(std::string_view record) {
  constexpr size_t kBlockBytes = size_t{32} << 10;
  const size_t size = record.size();
  last_.append(reinterpret_cast<const char*>(&size), sizeof size).append(record);
  ++size_;
  if (last_.size() < kBlockBytes) return absl::OkStatus();
  WL_ASSIGN(blocks_.emplace_back(), file_->Write(last_));
  last_.clear();
  if (last_.capacity() > 4 * kBlockBytes) last_.shrink_to_fit();
  return absl::OkStatus();
}

absl::StatusOr<bool> Tape::Cursor::Next(std::string_view& record) {
  if (rest_.empty() && blocks_read_ < tape_->blocks_.size()) {
    WL_TRY(tape_->file_->Read(tape_->blocks_[blocks_read_++], block_));
    rest_ = block_;
  } else if (rest_.empty() && blocks_read_++ == tape_->blocks_.size()) {
    rest_ = tape_->last_;
  }
  if (rest_.empty()) return false;
  size_t size = 0;
  std::memcpy(&size, rest_.data(), sizeof size);
  record = rest_.substr(sizeof size, size);
  rest_.remove_prefix(sizeof size + size);
  return true;
}

absl::Status Tape::Each(const TakeRecord& take) const {
  Cursor cursor(*this);
  for (std::string_view record;;) {
    WL_ASSIGN(const bool found, cursor.Next(record));
    if (!found) return absl::OkStatus();
    WL_TRY(take(record));
  }
}

}  // namespace windlass::sources
