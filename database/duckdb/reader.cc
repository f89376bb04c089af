#include "database/duckdb/reader.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/secrets.h"
#include "database/duckdb/types.h"
#include "database/duckdb/vector.h"
#include "database/errors.h"

namespace windlass::database::duckdb {
namespace {

bool IsUnreadable(const Column& column) {
  return column.form == Form::kUnknown || std::ranges::any_of(column.parts, IsUnreadable);
}

class ChunkReader final : public RowReader {
 public:
  ChunkReader(Session& session, Prepared prepared)
      : session_(session), prepared_(std::move(prepared)) {
    StatementHandle statement = prepared_.statement.get();
    for (size_t i = 0; i < Api().prepared_statement_column_count(statement); ++i) {
      const OwnedType type(Api().prepared_statement_column_logical_type(statement, i));
      columns_.push_back(type == nullptr ? Column{.form = Form::kUnknown}
                                         : ColumnOfType(type.get()));
      columns_.back().name = TakeString(Api().prepared_statement_column_name(statement, i));
    }
    buffers_.resize(columns_.size());
  }
  ~ChunkReader() override {
    chunk_.reset();
    Api().destroy_result(&result_);
  }

  const std::vector<Column>& columns() const override { return columns_; }

  absl::StatusOr<bool> Next(std::span<Value> row) override {
    while (row_ == rows_) {
      WL_TRY(NextChunk());
      if (chunk_ == nullptr) return false;
    }
    for (size_t i = 0; i < row.size(); ++i) row[i] = vectors_[i].At(row_, buffers_[i]);
    ++row_;
    return true;
  }

 private:
  absl::Status Start() {
    const auto unreadable = std::ranges::find_if(columns_, IsUnreadable);
    if (unreadable != columns_.end()) {
      return With(
          Failed(Redact(fmt::format("column `{}` is of {}, which windlass cannot read exactly",
                                    unreadable->name, unreadable->type))),
          Detail::kNext, "cast it in the query, as to JSON or VARCHAR");
    }
    WL_TRY(session_.Start(prepared_, result_));
    bool same = Api().column_count(&result_) == columns_.size();
    for (size_t i = 0; same && i < columns_.size(); ++i) {
      const OwnedType type(Api().column_logical_type(&result_, i));
      same = ColumnOfType(type.get()).type == columns_[i].type;
    }
    return same ? absl::OkStatus() : ColumnsChanged();
  }

  absl::Status NextChunk() {
    if (!started_) WL_TRY(Start());
    if (std::exchange(started_, true) && chunk_ == nullptr) return absl::OkStatus();
    WL_ASSIGN(chunk_, session_.Fetch(result_));
    if (chunk_ == nullptr) return absl::OkStatus();
    row_ = 0;
    rows_ = Api().data_chunk_get_size(chunk_.get());
    vectors_.clear();
    for (size_t i = 0; i < columns_.size(); ++i) {
      vectors_.emplace_back(columns_[i], Api().data_chunk_get_vector(chunk_.get(), i));
    }
    return absl::OkStatus();
  }

  Session& session_;
  Prepared prepared_;
  std::vector<Column> columns_;
  bool started_ = false;
  RawResult result_;
  OwnedChunk chunk_;
  std::vector<Vector> vectors_;
  std::vector<std::string> buffers_;
  size_t row_ = 0;
  size_t rows_ = 0;
};

}  // namespace

std::unique_ptr<RowReader> MakeReader(Session& session, Prepared prepared) {
  return std::make_unique<ChunkReader>(session, std::move(prepared));
}

}  // namespace windlass::database::duckdb
