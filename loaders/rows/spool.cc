#include "loaders/rows/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <system_error>

namespace windlass::loaders {
namespace {

class SpooledRows : public database::RowReader {
  using Value = database::Value;
  using Kind = database::Kind;

 public:
  SpooledRows(std::string folder, std::vector<database::Column> columns)
      : folder_(std::move(folder)), columns_(std::move(columns)), seen_(columns_.size()) {}

  const std::vector<database::Column>& columns() const override { return columns_; }

  absl::Status Add(std::span<const Value> row) {
    for (size_t i = 0; i < row.size(); ++i) {
      const Value& value = row[i];
      Put(value.tag);
      if (value.null()) continue;
      seen_[i] |= Bit(value.tag);
      if (value.tag == Value::Tag::kInteger) {
        Put(value.integer);
      } else if (value.tag == Value::Tag::kFloat) {
        Put(value.real);
      } else {
        Put(value.text.size());
        block_ += value.text;
      }
    }
    return block_.size() < kBlock ? absl::OkStatus() : WriteBlock();
  }

  absl::Status Rewind() {
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i].kind == Kind::kAny) columns_[i].kind = KindSeen(seen_[i]);
    }
    if (file_ == nullptr) return absl::OkStatus();
    if (!block_.empty()) WL_TRY(WriteBlock());
    return std::fseek(file_.get(), 0, SEEK_SET) == 0 ? absl::OkStatus() : Fault();
  }

  absl::StatusOr<bool> Next(std::span<Value> row) override {
    if (position_ == block_.size()) {
      if (blocks_ == 0) return false;
      WL_TRY(ReadBlock());
    }
    for (Value& value : row) {
      value = {Take<Value::Tag>()};
      if (value.tag == Value::Tag::kInteger) {
        value.integer = Take<std::int64_t>();
      } else if (value.tag == Value::Tag::kFloat) {
        value.real = Take<double>();
      } else if (!value.null()) {
        const auto size = Take<size_t>();
        value.text = std::string_view(block_).substr(position_, size);
        position_ += size;
      }
    }
    return true;
  }

 private:
  static constexpr size_t kBlock = size_t{1} << 20;

  static unsigned Bit(Value::Tag tag) { return 1U << static_cast<unsigned>(tag); }

  static Kind KindSeen(unsigned tags) {
    if (tags == 0) return Kind::kAny;
    if (tags == Bit(Value::Tag::kInteger)) return Kind::kInteger;
    if ((tags & Bit(Value::Tag::kBytes)) != 0) return Kind::kBytes;
    return (tags & Bit(Value::Tag::kText)) != 0 ? Kind::kText : Kind::kFloat;
  }

  template <typename T>
  void Put(T value) {
    block_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  template <typename T>
  T Take() {
    T value;
    std::memcpy(&value, block_.data() + position_, sizeof value);
    position_ += sizeof value;
    return value;
  }

  absl::Status Fault() const {
    return Failed(fmt::format("cannot keep the query's rows in {}: {}", folder_,
                              std::generic_category().message(errno)));
  }

  absl::Status WriteBlock() {
    if (file_ == nullptr) {
      std::string path = folder_ + "/rows-XXXXXX";
      const int descriptor = mkostemp(path.data(), O_CLOEXEC);
      if (descriptor < 0) return Fault();
      file_.reset(fdopen(descriptor, "w+"));
      if (file_ == nullptr || unlink(path.c_str()) != 0) return Fault();
    }
    const size_t size = block_.size();
    if (std::fwrite(&size, sizeof size, 1, file_.get()) != 1 ||
        std::fwrite(block_.data(), size, 1, file_.get()) != 1) {
      return Fault();
    }
    ++blocks_;
    block_.clear();
    return absl::OkStatus();
  }

  absl::Status ReadBlock() {
    size_t size = 0;
    if (std::fread(&size, sizeof size, 1, file_.get()) != 1) return Fault();
    block_.resize(size);
    if (std::fread(block_.data(), size, 1, file_.get()) != 1) return Fault();
    --blocks_;
    position_ = 0;
    return absl::OkStatus();
  }

  std::string folder_;
  std::vector<database::Column> columns_;
  std::vector<unsigned> seen_;  // by column: a bit for each tag
  std::string block_;           // whole rows
  size_t position_ = 0;
  std::int64_t blocks_ = 0;  // in the file, and not yet read
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

}  // namespace

absl::StatusOr<std::unique_ptr<database::RowReader>> Spool(Attempt& attempt,
                                                           database::RowReader& reader) {
  auto rows = std::make_unique<SpooledRows>(attempt.plan.state, reader.columns());
  std::vector<database::Value> row(reader.columns().size());
  for (std::int64_t count = 1;; ++count) {
    WL_ASSIGN(const bool found, reader.Next(row));
    if (!found) break;
    WL_TRY(rows->Add(row));
    if (count % 1024 != 0) continue;
    WL_TRY(attempt.watch.Check());
    attempt.Progress(count);
  }
  WL_TRY(rows->Rewind());
  return rows;
}

}  // namespace windlass::loaders
