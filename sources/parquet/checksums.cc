#include "sources/parquet/checksums.h"

#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

#include "database/value_text.h"
#include "sources/parquet/schema.h"

namespace windlass::sources::parquet {
namespace {

struct PageHeader {
  std::int64_t size = -1;  // of what follows it
  std::optional<std::uint32_t> crc;
};

// Reads the pages of one column in one row group. Their headers are in Thrift's compact encoding.
class PageReader {
 public:
  PageReader(const File& file, std::int64_t begin, std::int64_t end)
      : file_(file), next_(begin), end_(end) {}

  bool sound() const { return sound_; }
  std::int64_t offset() const { return next_ - std::ssize(rest_); }
  bool ended() const { return offset() >= end_; }

  PageHeader TakeHeader() {
    PageHeader header;
    TakeStruct(0, header);
    sound_ = sound_ && header.size >= 0;
    return header;
  }

  // Returns their CRC-32.
  std::uint32_t TakeBytes(std::int64_t count) {
    uLong crc = 0;
    while (count > 0 && Fill()) {
      const std::string_view piece = rest_.substr(0, count);
      crc = crc32_z(crc, reinterpret_cast<const Bytef*>(piece.data()), piece.size());
      rest_.remove_prefix(piece.size());
      count -= std::ssize(piece);
    }
    return static_cast<std::uint32_t>(crc);
  }

 private:
  enum Type : std::uint8_t {
    kTrue = 1,
    kFalse,
    kByte,
    kShort,
    kInt,
    kLong,
    kDouble,
    kBinary,
    kStruct = 12
  };

  bool Fill() {
    if (!sound_ || !rest_.empty()) return sound_;
    buffer_.resize(std::clamp<std::int64_t>(end_ - next_, 0, 1 << 16));
    const ssize_t size = pread(file_.descriptor(), buffer_.data(), buffer_.size(), next_);
    sound_ = size > 0;
    if (sound_) rest_ = {buffer_.data(), static_cast<size_t>(size)};
    next_ += std::ssize(rest_);
    return sound_;
  }

  std::uint8_t TakeByte() {
    if (!Fill()) return 0;
    const auto byte = static_cast<std::uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    return byte;
  }

  std::uint64_t TakeUnsigned() {
    std::uint64_t number = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const std::uint64_t byte = TakeByte();
      number |= (byte & 0x7f) << shift;
      if (byte < 0x80) break;
    }
    return number;
  }

  std::int64_t TakeSigned() {
    const std::uint64_t zigzag = TakeUnsigned();
    return static_cast<std::int64_t>((zigzag >> 1) ^ (0 - (zigzag & 1)));
  }

  // A field begins with its type, and with its number as the difference from the one before.
  void TakeStruct(int depth, PageHeader& header) {
    constexpr int kDeepest = 8;
    std::uint64_t field = 0;
    for (std::uint8_t mark = TakeByte(); mark != 0; mark = TakeByte()) {
      field = mark >> 4 == 0 ? TakeUnsigned() >> 1 : field + (mark >> 4);
      const int type = mark & 0x0f;
      if (type >= kShort && type <= kLong) {
        const std::int64_t number = TakeSigned();
        if (depth == 0 && field == 3) header.size = number;
        if (depth == 0 && field == 4) header.crc = static_cast<std::uint32_t>(number);
      } else if (type == kByte || type == kDouble) {
        TakeBytes(type == kByte ? 1 : 8);
      } else if (type == kBinary) {
        TakeBytes(static_cast<std::int64_t>(TakeUnsigned()));
      } else if (type == kStruct && depth < kDeepest) {
        TakeStruct(depth + 1, header);
      } else if (type != kTrue && type != kFalse) {
        sound_ = false;
      }
    }
  }

  const File& file_;
  std::int64_t next_;
  std::int64_t end_;
  std::string buffer_;
  std::string_view rest_;
  bool sound_ = true;
};

// Finds two files that were joined. libduckdb would read the first one's pages by the last one's
// footer.
absl::StatusOr<std::string> FindJoint(database::Connection& engine, const File& file) {
  WL_ASSIGN(const database::Rows last,
            engine.Query("SELECT max(least(nullif(dictionary_page_offset, 0), data_page_offset) + "
                         "total_compressed_size) FROM parquet_metadata(:path)",
                         {{"path", PathOfDescriptor(file.descriptor())}}, 1));
  constexpr std::string_view kJoint = "PAR1PAR1";
  constexpr std::int64_t kPiece = 1 << 16;
  std::string bytes;
  for (std::int64_t at = database::ParseInteger(FormatScalar(last.values.at(0).at(0))).value_or(0);
       at >= 0 && at < file.size_on_disk(); at += kPiece) {
    WL_TRY(file.watch().Check());
    bytes.resize(kPiece + kJoint.size());
    bytes.resize(std::max<ssize_t>(pread(file.descriptor(), bytes.data(), bytes.size(), at), 0));
    // A real joint follows a footer's size, whose last byte is 0. A value with this text does not.
    for (size_t found = 0; (found = bytes.find(kJoint, found + 1)) != std::string::npos;) {
      if (bytes[found - 1] != '\0') continue;
      return fmt::format("another Parquet file begins in it, at byte {}", at + found + 4);
    }
  }
  return "";
}

absl::StatusOr<std::string> FindDamagedPage(database::Connection& engine, const File& file) {
  // A writer gives checksums to all pages or to none, and the first follows the mark "PAR1".
  if (!PageReader(file, 4, file.size_on_disk()).TakeHeader().crc) return "";
  WL_ASSIGN(const database::Rows chunks,
            engine.Query("SELECT least(nullif(dictionary_page_offset, 0), data_page_offset), "
                         "total_compressed_size, path_in_schema FROM parquet_metadata(:path) "
                         "WHERE num_values > 0",
                         {{"path", PathOfDescriptor(file.descriptor())}},
                         database::Connection::kAllRows));
  for (const std::vector<Scalar>& chunk : chunks.values) {
    const auto bytes = [&](size_t place) {
      return std::clamp<std::int64_t>(
          database::ParseInteger(FormatScalar(chunk[place])).value_or(0), 0, file.size_on_disk());
    };
    for (PageReader pages(file, bytes(0), bytes(0) + bytes(1)); !pages.ended();) {
      WL_TRY(file.watch().Check());
      const std::int64_t offset = pages.offset();
      const PageHeader header = pages.TakeHeader();
      const std::uint32_t crc = pages.TakeBytes(header.size);
      if (pages.sound() && header.crc.value_or(crc) == crc) continue;
      return fmt::format("the page of column `{}` at byte {} does not match its checksum",
                         FormatScalar(chunk[2]), offset);
    }
  }
  return "";
}

}  // namespace

absl::StatusOr<std::string> FindDamage(database::Connection& engine, const File& file) {
  WL_ASSIGN(std::string joint, FindJoint(engine, file));
  if (!joint.empty()) return joint;
  return FindDamagedPage(engine, file);
}

}  // namespace windlass::sources::parquet
