#include <algorithm>
#include <cstring>

#include "database/mysql/writer.h"
#include "database/odbc/link.h"
#include "database/value_text.h"

namespace windlass::database::odbc {
namespace {

constexpr size_t kBatchRows = 1000;
// Of a batch's arrays, in which every value of a column is as wide as its widest.
constexpr size_t kBatchBytes = size_t{1} << 20;

bool IsRefusal(SQLUSMALLINT status) {
  return status != SQL_PARAM_SUCCESS && status != SQL_PARAM_SUCCESS_WITH_INFO;
}

// Sends rows as arrays of parameters. Numbers go as text, which loses no digit. The exception is a
// BIT, whose bytes MySQL may take for text, and convert to another character set.
class ArrayWriter : public RowWriter {
 public:
  ArrayWriter(Link& link, Handle insert, const std::vector<Column>& columns)
      : link_(link), insert_(std::move(insert)) {
    for (const Column& column : columns) {
      Array& array = arrays_.emplace_back();
      if (column.form == Form::kBitField) {
        array.c_type = SQL_C_UBIGINT;
        array.type = SQL_BIGINT;
      } else if (column.kind == Kind::kBytes) {
        array.c_type = SQL_C_BINARY;
        array.type = SQL_VARBINARY;
      }
    }
  }

  absl::Status Add(std::span<const Value> row) override {
    size_t width = 0;
    for (size_t i = 0; i < row.size(); ++i)
      width += std::max({arrays_[i].width, row[i].text.size(), size_t{8}});
    if (rows_ == kBatchRows || (rows_ + 1) * width > kBatchBytes) WL_TRY(Flush());
    for (size_t i = 0; i < row.size(); ++i) arrays_[i].Add(row[i]);
    ++rows_;
    return absl::OkStatus();
  }

  absl::StatusOr<std::int64_t> Finish() override {
    WL_TRY(Flush());
    insert_.reset();
    return sent_;
  }

  std::int64_t refused_row() const override { return refused_; }

 private:
  struct Array {
    SQLSMALLINT c_type = SQL_C_CHAR;
    SQLSMALLINT type = SQL_VARCHAR;
    size_t width = 1;
    std::string packed;  // the values, end to end
    std::vector<SQLLEN> lengths;
    std::string spaced;  // the values, each `width` wide

    void Add(const Value& value) {
      const size_t before = packed.size();
      const bool bits = c_type == SQL_C_UBIGINT;
      if (bits && !value.null()) {
        const std::uint64_t number = NumberOfBytes(value.text);
        packed.append(reinterpret_cast<const char*>(&number), sizeof number);
      } else if (value.tag == Value::Tag::kInteger) {
        AppendInteger(packed, value.integer);
      } else if (value.tag == Value::Tag::kFloat) {
        AppendFloat(packed, value.real);
      } else if (!value.null()) {
        packed += value.text;
      }
      lengths.push_back(value.null() ? SQL_NULL_DATA : static_cast<SQLLEN>(packed.size() - before));
      width = bits ? sizeof(std::uint64_t) : std::max(width, packed.size() - before + 1);
    }

    void Space() {
      spaced.assign(width * lengths.size(), '\0');
      size_t from = 0;
      for (size_t i = 0; i < lengths.size(); ++i) {
        if (lengths[i] <= 0) continue;
        std::memcpy(&spaced[i * width], &packed[from], lengths[i]);
        from += lengths[i];
      }
    }
  };

  absl::Status Send(size_t first, size_t count) {
    SQLHSTMT insert = insert_.get();
    statuses_.assign(count, SQL_PARAM_SUCCESS);
    WL_TRY(link_.Checked(SQLSetStmtAttr(insert, SQL_ATTR_PARAMSET_SIZE, NumberAttribute(count), 0),
                         insert));
    WL_TRY(link_.Checked(SQLSetStmtAttr(insert, SQL_ATTR_PARAM_STATUS_PTR, statuses_.data(), 0),
                         insert));
    SQLUSMALLINT number = 0;
    for (Array& array : arrays_) {
      WL_TRY(link_.Checked(
          SQLBindParameter(insert, ++number, SQL_PARAM_INPUT, array.c_type, array.type, array.width,
                           0, &array.spaced[first * array.width], static_cast<SQLLEN>(array.width),
                           &array.lengths[first]),
          insert));
    }
    WL_TRY(link_.Watched(insert, [&]() -> SQLRETURN {
      const SQLRETURN code = SQLExecute(insert);
      // A driver that sends the rows one by one reports success if only some of them fail.
      const bool failed = std::ranges::any_of(statuses_, IsRefusal);
      if (failed) sent_singly_ = SQL_SUCCEEDED(code);
      return failed ? SQLRETURN{SQL_ERROR} : code;
    }));
    return count > 1 && link_.server().mariadb ? link_.HiddenError() : absl::OkStatus();
  }

  // A refused array leaves nothing, and does not say which row it was, so each is tried alone.
  void FindRefusedRow(const absl::Status& error) {
    if (!mysql::BlamesRow(error)) return;
    if (sent_singly_) {
      const auto failed = std::ranges::find_if(statuses_, IsRefusal);
      if (failed != statuses_.end()) refused_ = sent_ + (failed - statuses_.begin()) + 1;
      return;
    }
    for (size_t i = 0; i < rows_; ++i) {
      const absl::Status status = Send(i, 1);
      if (status.ok()) continue;
      if (mysql::NumberOf(status) == mysql::NumberOf(error))
        refused_ = sent_ + static_cast<std::int64_t>(i) + 1;
      return;
    }
  }

  absl::Status Flush() {
    if (rows_ == 0) return absl::OkStatus();
    for (Array& array : arrays_) array.Space();
    if (absl::Status status = Send(0, rows_); !status.ok()) {
      FindRefusedRow(status);
      return status;
    }
    sent_ += static_cast<std::int64_t>(std::exchange(rows_, 0));
    for (Array& array : arrays_) {
      array.packed.clear();
      array.lengths.clear();
      array.width = 1;
    }
    return absl::OkStatus();
  }

  Link& link_;
  std::vector<Array> arrays_;
  std::vector<SQLUSMALLINT> statuses_;
  size_t rows_ = 0;
  std::int64_t sent_ = 0;
  std::int64_t refused_ = 0;
  bool sent_singly_ = false;
  Handle insert_;  // last, so that it is freed before what is bound to it
};

}  // namespace

absl::StatusOr<std::unique_ptr<RowWriter>> Link::Insert(mysql::Insertion insertion) {
  std::string row = "(?";
  for (size_t i = 1; i < insertion.columns.size(); ++i) row += ", ?";
  WL_ASSIGN(Handle insert, Prepare(fmt::format("{}{}){}", insertion.head, row, insertion.tail)));
  return std::make_unique<ArrayWriter>(*this, std::move(insert), insertion.columns);
}

}  // namespace windlass::database::odbc
