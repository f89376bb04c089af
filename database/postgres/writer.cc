#include <algorithm>
#include <array>
#include <charconv>

#include "base/secrets.h"
#include "database/postgres/binary_row.h"
#include "database/postgres/bulk.h"
#include "database/postgres/merge.h"
#include "database/postgres/script.h"
#include "database/postgres/types.h"
#include "database/spelling.h"
#include "database/value_text.h"

namespace windlass::database::postgres {
namespace {

// Less than a socket's buffer, so that the server works on one piece while the next is made.
constexpr size_t kCopyPiece = size_t{64} << 10;
// An upsert of up to so many rows goes as one statement, which spares it a temporary table.
constexpr std::int64_t kFewRows = 200;

void AppendCopyText(std::string& line, std::string_view text) {
  size_t done = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c != '\\' && c != '\n' && c != '\r' && c != '\t') continue;
    line.append(text.substr(done, i - done)) += '\\';
    line += c == '\n' ? 'n' : c == '\r' ? 'r' : c == '\t' ? 't' : c;
    done = i + 1;
  }
  line.append(text.substr(done));
}

void AppendCopyValue(std::string& line, const Value& value) {
  switch (value.tag) {
    case Value::Tag::kNull:
      line += "\\N";
      break;
    case Value::Tag::kInteger:
      AppendInteger(line, value.integer);
      break;
    case Value::Tag::kFloat:
      AppendFloat(line, value.real);
      break;
    case Value::Tag::kText:
      AppendCopyText(line, value.text);
      break;
    case Value::Tag::kBytes:
      AppendHex(line += "\\\\x", value.text);
      break;
  }
}

// Whether `to` takes the binary form of `from` and keeps every value.
bool TakesBinary(const Column& from, const Column& to) {
  if (from.kind == Kind::kText && to.kind == Kind::kText && to.modifier < 0) return true;
  return from.kind != Kind::kOther && from.oid == to.oid &&
         (to.modifier < 0 || to.modifier == from.modifier);
}

std::int64_t RowsOfResult(PGresult* result) {
  return ParseInteger(PQcmdTuples(result)).value_or(0);
}

bool NeedsReadingBack(const Column& column) {
  return column.form == Form::kUnknown || std::ranges::any_of(column.parts, NeedsReadingBack);
}

class CopyWriter : public RowWriter {
 public:
  CopyWriter(Client& client, const Tables& tables, const Table& table, std::vector<Column> columns,
             const std::vector<size_t>& key, std::optional<size_t> newest)
      : client_(client),
        tables_(tables),
        table_(table.sql),
        columns_(std::move(columns)),
        lists_(tables, columns_, key),
        merge_(client, tables, table, columns_, key, newest),
        // COPY takes no view, passes rules by, and refuses row-level security.
        staged_(!key.empty() || table.view || table.has_rules || table.hides_rows),
        few_(staged_ && !merge_.needs_stage()) {
    for (size_t i = 0; i < columns_.size(); ++i) {
      casts_.push_back(UnlimitedTypeName(columns_[i]));
      // Only the server can judge the other kinds, and only COPY makes it name the row.
      few_ &= columns_[i].kind != Kind::kOther && columns_[i].kind != Kind::kJson;
      if (NeedsReadingBack(columns_[i])) read_back_.push_back(i);
    }
    staged_ |= !read_back_.empty();
    binary_ = !staged_ && std::ranges::all_of(columns_, HasBinaryForm);
  }

  ~CopyWriter() override {
    if (copying_ && client_.alive()) client_.Abandon();
  }

  absl::Status Add(std::span<const Value> row) override {
    if (binary_) {
      if (added_ == 0) buffer_ = kBinaryHeader;
      if (AppendBinaryRow(buffer_, columns_, row)) {
        ++added_;
        return buffer_.size() < kCopyPiece ? absl::OkStatus() : Send();
      }
      // The rest goes as text, in a COPY of its own.
      if (added_ > 0) WL_TRY(EndCopy());
      buffer_.clear();
      binary_ = false;
      earlier_ = added_;
    }
    ++added_;
    for (const Value& value : row) {
      AppendCopyValue(buffer_, value);
      buffer_ += '\t';
    }
    if (staged_) {
      AppendInteger(buffer_, added_);
      for (const size_t place : read_back_) AppendCopyValue(buffer_ += '\t', row[place]);
    } else {
      buffer_.pop_back();
    }
    buffer_ += '\n';
    few_ &= added_ <= kFewRows && buffer_.size() < kCopyPiece;
    if (few_) return AddToValues(row);
    return buffer_.size() < kCopyPiece ? absl::OkStatus() : Send();
  }

  absl::StatusOr<std::optional<std::int64_t>> Drain(RowReader& reader,
                                                    const Progress& progress) override {
    auto* source = dynamic_cast<CopyReader*>(&reader);
    if (staged_ || source == nullptr ||
        !std::ranges::equal(source->columns(), columns_, TakesBinary)) {
      return std::nullopt;
    }
    if (source->client().settings().timezone != client_.settings().timezone &&
        std::ranges::count(columns_, Kind::kTimestamp, &Column::kind) > 0) {
      return std::nullopt;
    }
    binary_ = drained_ = true;
    std::int64_t pieces = 0;  // one for each row, and one for the end
    while (true) {
      WL_ASSIGN(const std::string_view piece, source->NextBinary());
      if (piece.empty()) break;
      ++pieces;
      buffer_ += piece;
      if (buffer_.size() < kCopyPiece) continue;
      WL_TRY(client_.watch().Check());
      WL_TRY(Send());
      progress(pieces);
    }
    added_ = pieces - 1;
    return added_;
  }

  absl::StatusOr<std::int64_t> Finish() override {
    if (added_ == 0) return 0;
    if (few_) {
      return merge_.From(fmt::format("(VALUES {}) AS v ({}, windlass_row)", values_, lists_.All()),
                         added_, refused_);
    }
    WL_TRY(EndCopy());
    if (!staged_) return copied_;
    for (const size_t place : read_back_) WL_TRY(ReadBack(place));
    WL_ASSIGN(const std::int64_t rows, merge_.From(Merge::kStage, added_, refused_));
    WL_TRY(RunScript(client_, "DROP TABLE pg_temp.windlass_stage").status());
    return rows;
  }

  std::optional<std::int64_t> inserted() const override { return merge_.inserted(); }
  std::int64_t refused_row() const override { return refused_; }

 private:
  absl::Status AddToValues(std::span<const Value> row) {
    values_ += values_.empty() ? "(" : ", (";
    for (size_t i = 0; i < row.size(); ++i) {
      std::string text;
      if (row[i].tag == Value::Tag::kText) {
        text = row[i].text;
      } else if (row[i].tag == Value::Tag::kBytes) {
        AppendHex(text = "\\x", row[i].text);
      } else {
        AppendCopyValue(text, row[i]);
      }
      WL_ASSIGN(const std::string literal, Literal(client_, text));
      // The casts have no limits, since a cast would cut what an assignment refuses.
      values_ += fmt::format("{}::{}, ", row[i].null() ? "NULL" : literal, casts_[i]);
    }
    values_ += fmt::format("{})", added_);
    return absl::OkStatus();
  }

  absl::Status EndCopy() {
    if (binary_ && !drained_) buffer_ += kBinaryTrailer;
    WL_TRY(Send());
    copying_ = false;
    WL_TRY(NoteRow(client_.EndCopy()));
    const absl::StatusOr<std::vector<Result>> results = CollectResults(client_);
    WL_TRY(NoteRow(results.status()));
    copied_ += RowsOfResult(results->front().get());
    return absl::OkStatus();
  }

  // Sends the buffer; the first call starts the COPY.
  absl::Status Send() {
    if (!copying_) {
      // With this off, NULL in an array would be a word.
      WL_TRY(RunScript(client_, "SET LOCAL array_nulls = on; " + CopyScript()).status());
    }
    const absl::Status sent = buffer_.empty() ? absl::OkStatus() : client_.PutCopyData(buffer_);
    copying_ = sent.ok();
    buffer_.clear();
    return NoteRow(sent);
  }

  std::string CopyScript() const {
    if (!staged_) {
      return fmt::format("COPY {} ({}) FROM STDIN (FORMAT {})", table_, lists_.All(),
                         binary_ ? "binary" : "text");
    }
    std::string columns;
    for (const Column& column : columns_) {
      columns += fmt::format("{} {}, ", tables_.Quote(column.name), column.type);
    }
    columns += "windlass_row bigint";
    for (const size_t place : read_back_) columns += fmt::format(", windlass_sent_{} text", place);
    return fmt::format(
        "CREATE TEMPORARY TABLE windlass_stage ({}) ON COMMIT DROP; "
        "COPY pg_temp.windlass_stage FROM STDIN",
        columns);
  }

  // Finds the row in the context that the server gives: "COPY t, line 7, column c: …".
  absl::Status NoteRow(absl::Status status) {
    const std::string_view message = ToStd(status.message());
    const size_t place = message.find(", line ", message.rfind("COPY "));
    if (place != std::string_view::npos) {
      std::from_chars(message.data() + place + 7, message.data() + message.size(), refused_);
      refused_ += earlier_;
    }
    return status;
  }

  // Only the server knows this type, so what it has made of each value is compared with the text.
  absl::Status ReadBack(size_t place) {
    const Column& column = columns_[place];
    CopyReader reader(
        client_,
        fmt::format("SELECT windlass_row, windlass_sent, windlass_kept FROM {}, LATERAL (SELECT "
                    "windlass_sent_{}, format('%s', {}) COLLATE \"C\") AS windlass_texts"
                    " (windlass_sent, windlass_kept) WHERE windlass_sent <> windlass_kept",
                    Merge::kStage, place, tables_.Quote(column.name)),
        std::vector<Column>(3));
    std::array<Value, 3> row;
    while (true) {
      WL_ASSIGN(const bool found, reader.Next(row));
      if (!found) return absl::OkStatus();
      if (SaysAllOf(row[2].text, row[1].text)) continue;
      refused_ = ParseInteger(row[0].text).value_or(0);
      return With(
          Failed(fmt::format("column `{}` ({}): `{}` would become `{}`", column.name, column.type,
                             Shorten(Redact(row[1].text), 80), Shorten(Redact(row[2].text), 80))),
          Detail::kNext,
          "give the value as the server prints it, or load it as text and convert it in SQL");
    }
  }

  Client& client_;
  const Tables& tables_;
  const std::string table_;
  const std::vector<Column> columns_;
  const ColumnLists lists_;
  Merge merge_;
  bool staged_;                    // the rows pass through a temporary table, unless they are few
  bool few_;                       // `values_` holds every row so far
  std::vector<size_t> read_back_;  // the columns whose text the stage keeps beside their values
  std::vector<std::string_view> casts_;
  std::string values_;
  std::string buffer_;
  bool binary_ = false;   // the format of `buffer_`
  bool drained_ = false;  // the source has written it, with its header and its trailer
  bool copying_ = false;
  std::int64_t added_ = 0;
  std::int64_t earlier_ = 0;  // of them, those of an earlier COPY
  std::int64_t copied_ = 0;   // as the server counts them
  std::int64_t refused_ = 0;
};

}  // namespace

std::unique_ptr<RowWriter> MakeWriter(Client& client, const Tables& tables, const Table& table,
                                      std::vector<Column> columns, const std::vector<size_t>& key,
                                      std::optional<size_t> newest) {
  return std::make_unique<CopyWriter>(client, tables, table, std::move(columns), key, newest);
}

}  // namespace windlass::database::postgres
