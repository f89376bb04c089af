#include "database/mysql/native/inserter.h"

#include <algorithm>
#include <bit>
#include <future>

#include "database/mysql/native/statement.h"
#include "database/mysql/writer.h"
#include "database/value_text.h"

namespace windlass::database::mysql {
namespace {

constexpr size_t kBatchValues = 8000;
constexpr size_t kMostBatchBytes = size_t{1} << 20;
constexpr size_t kValueOverhead = 12;  // in a packet: its type, and its length or its number

// Rows that own their values.
struct Batch {
  struct Cell {
    enum_field_types type = MYSQL_TYPE_NULL;
    bool is_unsigned = false;
    std::uint64_t number = 0;  // the bits of an integer or a double, or a place in `bytes`
    size_t length = 0;

    bool text() const { return type == MYSQL_TYPE_STRING || type == MYSQL_TYPE_BLOB; }
  };
  std::vector<Cell> cells;
  std::string bytes;
  size_t rows = 0;

  size_t packet_size() const { return bytes.size() + cells.size() * kValueOverhead; }

  void Add(const Value& value, const Column& column) {
    Cell& cell = cells.emplace_back();
    if (value.tag == Value::Tag::kInteger) {
      cell = {MYSQL_TYPE_LONGLONG, false, static_cast<std::uint64_t>(value.integer)};
    } else if (value.tag == Value::Tag::kFloat) {
      cell = {MYSQL_TYPE_DOUBLE, false, std::bit_cast<std::uint64_t>(value.real)};
    } else if (value.tag == Value::Tag::kBytes && column.form == Form::kBitField) {
      // MySQL would read these bytes as digits.
      cell = {MYSQL_TYPE_LONGLONG, true, NumberOfBytes(value.text)};
    } else if (!value.null()) {
      cell = {value.tag == Value::Tag::kBytes ? MYSQL_TYPE_BLOB : MYSQL_TYPE_STRING, false,
              bytes.size(), value.text.size()};
      bytes += value.text;
    }
  }
};

// One column of a batch, as MariaDB takes it in bulk.
struct CellArray {
  std::vector<std::uint64_t> numbers;
  std::vector<char*> texts;
  std::vector<unsigned long> lengths;
  std::vector<char> indicators;

  // Points `parameter` at the column's values. False if they are not all of one type.
  bool Bind(Batch& batch, size_t column, MYSQL_BIND& parameter) {
    numbers.resize(batch.rows);
    texts.resize(batch.rows);
    lengths.resize(batch.rows);
    indicators.assign(batch.rows, STMT_INDICATOR_NULL);
    const size_t width = batch.cells.size() / batch.rows;
    const Batch::Cell* model = nullptr;
    for (size_t i = 0; i < batch.rows; ++i) {
      const Batch::Cell& cell = batch.cells[i * width + column];
      if (cell.type == MYSQL_TYPE_NULL) continue;
      if (model == nullptr) model = &cell;
      if (cell.type != model->type || cell.is_unsigned != model->is_unsigned) return false;
      indicators[i] = STMT_INDICATOR_NONE;
      numbers[i] = cell.number;
      texts[i] = cell.text() ? &batch.bytes[cell.number] : nullptr;
      lengths[i] = cell.length;
    }
    parameter = {};
    parameter.buffer_type = model == nullptr ? MYSQL_TYPE_LONGLONG : model->type;
    parameter.is_unsigned = static_cast<my_bool>(model != nullptr && model->is_unsigned);
    parameter.buffer = numbers.data();
    if (model != nullptr && model->text()) {
      parameter.buffer = static_cast<void*>(texts.data());
      parameter.length = lengths.data();
    }
    parameter.u.indicator = indicators.data();
    return true;
  }
};

bool TakesArrays(const Client& client) {
  unsigned long abilities = 0;
  mariadb_get_infov(client.handle(), MARIADB_CONNECTION_EXTENDED_SERVER_CAPABILITIES, &abilities);
  return client.server().mariadb && (abilities & (MARIADB_CLIENT_STMT_BULK_OPERATIONS >> 32)) != 0;
}

// Sends rows as the parameters of a prepared INSERT: in arrays where the server takes those, and
// else as one statement of many rows. LOAD DATA LOCAL would turn errors into warnings. While the
// server takes one batch, the caller fills the next.
class BatchInserter final : public RowWriter {
 public:
  BatchInserter(Client& client, Insertion insertion)
      : client_(client),
        insertion_(std::move(insertion)),
        most_rows_(std::max<size_t>(kBatchValues / insertion_.columns.size(), 1)),
        most_bytes_(std::min(kMostBatchBytes, static_cast<size_t>(client.server().packet) / 2)),
        arrays_(TakesArrays(client) ? insertion_.columns.size() : 0) {}

  absl::Status Add(std::span<const Value> row) override {
    size_t size = 0;
    for (const Value& value : row) size += value.text.size() + kValueOverhead;
    if (filling_.rows == most_rows_ || filling_.packet_size() + size > most_bytes_) {
      WL_TRY(Await());
      sending_ = std::async(std::launch::async, [this] { return SendAll(); });
    }
    for (size_t i = 0; i < row.size(); ++i) filling_.Add(row[i], insertion_.columns[i]);
    ++filling_.rows;
    return absl::OkStatus();
  }

  absl::StatusOr<std::int64_t> Finish() override {
    WL_TRY(Await());
    WL_TRY(SendAll());
    statement_.reset();
    return sent_;
  }

  std::int64_t refused_row() const override { return sending_.valid() ? 0 : refused_; }

 private:
  // Waits for the batch that is on its way, and puts the one that was filled in its place.
  absl::Status Await() {
    if (sending_.valid()) WL_TRY(sending_.get());
    std::swap(filling_, full_);
    filling_.cells.clear();
    filling_.bytes.clear();
    filling_.rows = 0;
    return absl::OkStatus();
  }

  absl::Status SendAll() {
    if (full_.rows == 0) return absl::OkStatus();
    absl::Status status = client_.RefuseLargePacket(full_.packet_size());
    if (status.ok()) status = arrays_.empty() ? Send(0, full_.rows) : SendArrays();
    if (status.ok()) {
      sent_ += static_cast<std::int64_t>(full_.rows);
    } else if (full_.rows == 1) {
      if (absl::IsUnknown(status)) refused_ = sent_ + 1;
    } else if (BlamesRow(status)) {
      for (size_t i = 0; i < full_.rows; ++i) {
        absl::Status alone = Send(i, 1);
        if (alone.ok()) continue;
        if (BlamesRow(alone)) refused_ = sent_ + static_cast<std::int64_t>(i) + 1;
        return alone;
      }
    }
    return status;
  }

  absl::Status Prepare(size_t rows) {
    if (statement_ != nullptr && rows == statement_rows_) return absl::OkStatus();
    std::string row = "(?";
    for (size_t i = 1; i < insertion_.columns.size(); ++i) row += ",?";
    std::string sql = insertion_.head;
    for (size_t i = 0; i < rows; ++i) sql.append(i == 0 ? "" : ",").append(row).append(")");
    statement_.reset();
    WL_ASSIGN(statement_, Statement::Prepare(client_, sql + insertion_.tail));
    statement_rows_ = rows;
    return absl::OkStatus();
  }

  absl::Status SendArrays() {
    std::vector<MYSQL_BIND> parameters(arrays_.size());
    for (size_t i = 0; i < arrays_.size(); ++i) {
      if (!arrays_[i].Bind(full_, i, parameters[i])) return Send(0, full_.rows);
    }
    WL_TRY(Prepare(1));
    return statement_->Execute(parameters, static_cast<unsigned>(full_.rows));
  }

  absl::Status Send(size_t first, size_t rows) {
    WL_TRY(Prepare(rows));
    const size_t width = insertion_.columns.size();
    parameters_.resize(rows * width);
    for (size_t i = 0; i < parameters_.size(); ++i) {
      Batch::Cell& cell = full_.cells[first * width + i];
      parameters_[i].buffer_type = cell.type;
      parameters_[i].is_unsigned = static_cast<my_bool>(cell.is_unsigned);
      parameters_[i].buffer =
          cell.text() ? static_cast<void*>(&full_.bytes[cell.number]) : &cell.number;
      parameters_[i].buffer_length = cell.length;
    }
    return statement_->Execute(parameters_);
  }

  Client& client_;
  const Insertion insertion_;
  const size_t most_rows_;
  const size_t most_bytes_;
  Batch filling_;

  // While `sending_` is valid, only its thread uses these, and the client.
  Batch full_;
  std::vector<CellArray> arrays_;
  std::unique_ptr<Statement> statement_;
  size_t statement_rows_ = 0;
  std::vector<MYSQL_BIND> parameters_;
  std::int64_t sent_ = 0;
  std::int64_t refused_ = 0;

  std::future<absl::Status> sending_;  // last, so that its destructor waits before the rest go
};

}  // namespace

std::unique_ptr<RowWriter> MakeInserter(Client& client, Insertion insertion) {
  return std::make_unique<BatchInserter>(client, std::move(insertion));
}

}  // namespace windlass::database::mysql
