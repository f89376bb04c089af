#include <algorithm>
#include <cstring>

#include "database/odbc/bulk.h"
#include "database/value_text.h"

namespace windlass::database::odbc {
namespace {

constexpr size_t kBatchRows = 1000;
// Of a batch's arrays, in which every value of a column is as wide as its widest.
constexpr size_t kBatchBytes = size_t{1} << 20;
constexpr const char* kDropStage = "DROP TEMPORARY TABLE IF EXISTS windlass_stage";

// Sends rows as arrays of parameters. Every value goes as text or bytes, which loses no digit.
class ArrayWriter : public RowWriter {
 public:
  // `merge` runs at the end, where `insert` fills a stage.
  ArrayWriter(Link& link, Handle insert, const std::vector<Column>& columns,
              std::vector<std::string> merge)
      : link_(link), merge_(std::move(merge)), insert_(std::move(insert)) {
    for (const Column& column : columns) {
      arrays_.push_back({.binary = column.kind == Kind::kBytes || column.form == Form::kBitField});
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
    for (const std::string& sql : merge_) {
      // The server refuses an INSERT that leaves a needed column out, even of no rows.
      if (sql.starts_with("INSERT")) {
        WL_ASSIGN(const Rows left, link_.Query("SELECT 1 FROM windlass_stage LIMIT 1"));
        if (left.values.empty()) continue;
      }
      WL_TRY(link_.Run(sql).status());
    }
    // The server counts an updated row twice, and one that stays the same not at all.
    return sent_;
  }

  std::int64_t refused_row() const override { return refused_; }

 private:
  struct Array {
    bool binary = false;
    size_t width = 1;
    std::string packed;  // the values, end to end
    std::vector<SQLLEN> lengths;
    std::string spaced;  // the values, each `width` wide

    void Add(const Value& value) {
      const size_t before = packed.size();
      if (value.tag == Value::Tag::kInteger) {
        AppendInteger(packed, value.integer);
      } else if (value.tag == Value::Tag::kFloat) {
        AppendFloat(packed, value.real);
      } else if (!value.null()) {
        packed += value.text;
      }
      lengths.push_back(value.null() ? SQL_NULL_DATA : static_cast<SQLLEN>(packed.size() - before));
      width = std::max(width, packed.size() - before + 1);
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
      WL_TRY(
          link_.Checked(SQLBindParameter(insert, ++number, SQL_PARAM_INPUT,
                                         array.binary ? SQL_C_BINARY : SQL_C_CHAR,
                                         array.binary ? SQL_VARBINARY : SQL_VARCHAR, array.width, 0,
                                         &array.spaced[first * array.width],
                                         static_cast<SQLLEN>(array.width), &array.lengths[first]),
                        insert));
    }
    WL_TRY(link_.Watched(insert, [&]() -> SQLRETURN {
      const SQLRETURN code = SQLExecute(insert);
      // A driver that sends the rows one by one reports success if only some of them fail.
      const bool failed = std::ranges::any_of(statuses_, [](SQLUSMALLINT status) {
        return status != SQL_PARAM_SUCCESS && status != SQL_PARAM_SUCCESS_WITH_INFO;
      });
      if (failed) sent_singly_ = SQL_SUCCEEDED(code);
      return failed ? SQLRETURN{SQL_ERROR} : code;
    }));
    return count > 1 ? link_.HiddenError() : absl::OkStatus();
  }

  // A refused array leaves nothing, and does not say which row it was, so each is tried alone.
  void FindRefusedRow(const absl::Status& error) {
    const std::string code = DetailOf(error, Detail::kCode);
    if (sent_singly_ ||
        !(code.starts_with("22") || code.starts_with("23") || code.starts_with("01")))
      return;
    for (size_t i = 0; i < rows_; ++i) {
      const absl::Status status = Send(i, 1);
      if (status.ok()) continue;
      if (NativeCode(status) == NativeCode(error))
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
  std::vector<std::string> merge_;
  std::vector<Array> arrays_;
  std::vector<SQLUSMALLINT> statuses_;
  size_t rows_ = 0;
  std::int64_t sent_ = 0;
  std::int64_t refused_ = 0;
  bool sent_singly_ = false;
  Handle insert_;  // last, so that it is freed before what is bound to it
};

// A unique key on long text is a hash, which cannot find rows for a join; a prefix can.
std::string StageLookup(const Tables& tables, const std::vector<Column>& columns,
                        const std::vector<size_t>& key) {
  for (const size_t place : key) {
    const Column& column = columns[place];
    if (column.type.ends_with("text") || column.type.ends_with("blob") || column.length > 255) {
      return fmt::format(", KEY ({}({}))", tables.Quote(column.name),
                         column.type.starts_with("tiny") ? 63 : 191);
    }
  }
  return "";
}

}  // namespace

absl::StatusOr<std::unique_ptr<RowWriter>> MakeWriter(Link& link, const Tables& tables,
                                                      const Table& table,
                                                      const std::vector<Column>& columns,
                                                      const std::vector<size_t>& key) {
  const ColumnLists lists(tables, columns, key);
  std::string into = table.sql;
  std::vector<std::string> merge;
  // ON DUPLICATE KEY would update a row that shares any unique key, not just the step's.
  if (!key.empty() && (table.unique_keys.size() != 1 || !table.UpsertsByInsert(columns, key))) {
    into = "windlass_stage";
    WL_TRY(link.Run(kDropStage).status());
    WL_TRY(
        link.Run(fmt::format(
                     "CREATE TEMPORARY TABLE {} (windlass_row bigint AUTO_INCREMENT PRIMARY KEY, "
                     "UNIQUE ({}){}) ENGINE = InnoDB AS SELECT {} FROM {} LIMIT 0",
                     into, lists.Key(), StageLookup(tables, columns, key), lists.All(), table.sql))
            .status());
    const std::string joined = fmt::format("{} AS t JOIN {} ON {}", table.sql, into,
                                           lists.Key("t.{0} = windlass_stage.{0}", " AND "));
    if (!lists.only_key()) {
      merge.push_back(
          fmt::format("UPDATE {} SET {}", joined, lists.Rest("t.{0} = windlass_stage.{0}")));
    }
    merge.push_back(fmt::format("DELETE {} FROM {}", into, joined));
    merge.push_back(fmt::format("INSERT INTO {0} ({1}) SELECT {1} FROM {2} ORDER BY windlass_row",
                                table.sql, lists.All(), into));
    merge.emplace_back(kDropStage);
  }
  std::string sql =
      fmt::format("INSERT INTO {} ({}) VALUES ({})", into, lists.All(), lists.All("?"));
  if (!key.empty()) {
    sql += " ON DUPLICATE KEY UPDATE " +
           (lists.only_key() ? lists.Key("{0} = {0}") : lists.Rest("{0} = VALUES({0})"));
  }
  WL_ASSIGN(Handle insert, link.Prepare(sql));
  return std::make_unique<ArrayWriter>(link, std::move(insert), columns, std::move(merge));
}

}  // namespace windlass::database::odbc
