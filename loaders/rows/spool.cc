#include "loaders/rows/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <system_error>
#include <utility>

#include "base/log.h"
#include "database/kind_survey.h"
#include "loaders/rows/sink.h"

namespace windlass::loaders {
namespace {

class SpooledRows final : public RowSpool {
  using Value = database::Value;

 public:
  SpooledRows(std::string folder, std::vector<database::Column> columns,
              std::vector<database::KindSurvey> surveys)
      : folder_(std::move(folder)), columns_(std::move(columns)), surveys_(std::move(surveys)) {}

  const std::vector<database::Column>& columns() const override { return columns_; }

  absl::Status Add(std::span<const Value> row) override {
    for (size_t i = 0; i < row.size(); ++i) {
      const Value& value = row[i];
      Put(value.tag);
      if (value.null()) continue;
      if (!surveys_.empty()) surveys_[i].See(value);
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

  void TakeSurveyedKinds(const std::string& step) {
    for (size_t i = 0; i < surveys_.size(); ++i) {
      database::Column& column = columns_[i];
      const database::Kind declared = std::exchange(column.kind, surveys_[i].kind());
      if (declared == database::Kind::kAny || declared == column.kind) continue;
      log::Warning(
          "{}: the query's column `{}` has values that are not of its type, {}, so a new "
          "column for it gets a type that holds them",
          step, column.name, column.type);
    }
  }

  absl::Status Rewind() override {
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
    return Failed(
        fmt::format("cannot keep rows in {}: {}", folder_, std::generic_category().message(errno)));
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
  std::vector<database::KindSurvey> surveys_;  // by column, or none
  std::string block_;                          // whole rows
  size_t position_ = 0;
  std::int64_t blocks_ = 0;  // in the file, and not yet read
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

}  // namespace

std::unique_ptr<RowSpool> MakeRowSpool(const Attempt& attempt,
                                       std::vector<database::Column> columns) {
  return std::make_unique<SpooledRows>(attempt.plan.state, std::move(columns),
                                       std::vector<database::KindSurvey>());
}

absl::StatusOr<std::unique_ptr<database::RowReader>> Spool(Attempt& attempt,
                                                           database::RowReader& reader,
                                                           const database::Store* surveyed) {
  std::vector<database::KindSurvey> surveys;
  if (surveyed != nullptr) {
    const database::Store warehouse = StoreOf(attempt.plan.warehouse, attempt.warehouse);
    surveys.reserve(reader.columns().size());
    for (const database::Column& column : reader.columns()) {
      surveys.emplace_back(column, *surveyed, warehouse);
    }
  }
  auto rows =
      std::make_unique<SpooledRows>(attempt.plan.state, reader.columns(), std::move(surveys));
  std::vector<database::Value> row(reader.columns().size());
  for (std::int64_t count = 1;; ++count) {
    WL_ASSIGN(const bool found, reader.Next(row));
    if (!found) break;
    WL_TRY(rows->Add(row));
    if (count % 1024 != 0) continue;
    WL_TRY(attempt.watch.Check());
    attempt.Progress(count);
  }
  rows->TakeSurveyedKinds(attempt.step.id);
  WL_TRY(rows->Rewind());
  return rows;
}

}  // namespace windlass::loaders
