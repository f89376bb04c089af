#include "sources/singer/stream.h"

#include <algorithm>
#include <cstring>

#include "base/secrets.h"
#include "base/take.h"
#include "sources/json/column.h"
#include "sources/limits.h"

namespace windlass::sources::singer {
namespace {

using database::Column;
using database::Kind;
using database::Value;

// On the tape, it precedes the record's JSON.
struct RecordHead {
  std::int64_t line = 0;
  std::int64_t versioned = 0;
  std::int64_t version = 0;
};

RecordHead TakeHead(std::string_view& record) {
  RecordHead head;
  std::memcpy(&head, record.data(), sizeof head);
  record.remove_prefix(sizeof head);
  return head;
}

// A property may turn from a number into a string, and `007` must not then be loaded as 7.
bool WouldRespell(Kind kind, std::string_view text) {
  if (text.empty()) return false;
  if (kind == Kind::kBoolean) return text != "true" && text != "false";
  const bool numbers = kind == Kind::kInteger || kind == Kind::kDecimal || kind == Kind::kFloat;
  return numbers && !IsJsonNumber(text) && text != "NaN" && !text.ends_with("Infinity");
}

class RecordReader final : public database::RowReader {
 public:
  RecordReader(std::string_view stream, const Tape& records, std::vector<Column> columns,
               const database::Table& table, const File& file)
      : stream_(stream), cursor_(records), columns_(std::move(columns)), file_(file) {
    readers_.reserve(columns_.size());
    for (Column& column : columns_) {
      const Column* own = table.Find(column.name);
      readers_.emplace_back(kinds_.emplace_back(own == nullptr ? column.kind : own->kind));
      column = {.name = column.name, .kind = Kind::kText};
      places_.emplace(column.name, readers_.size() - 1);
    }
  }

  const std::vector<Column>& columns() const override { return columns_; }

  absl::StatusOr<bool> Next(std::span<Value> row) override {
    std::string_view record;
    WL_ASSIGN(const bool found, cursor_.Next(record));
    if (!found) return false;
    const RecordHead head = TakeHead(record);
    WL_ASSIGN(const std::span<const JsonField> fields, parser_.Parse(record));
    std::ranges::fill(row, Value());
    size_t place = 0;
    for (const JsonField& field : fields) {
      if (field.type == JsonField::Type::kNull) continue;
      if (place == row.size() || columns_[place].name != field.name) {
        place = places_.at(field.name);
      }
      if (!row[place].null()) {
        return file_.ErrorAt(head.line, fmt::format("the record has `{}` twice", field.name),
                             "correct the tap");
      }
      if (field.type == JsonField::Type::kString && WouldRespell(kinds_[place], field.text)) {
        return file_.ErrorAt(
            head.line,
            fmt::format("stream `{}`: `{}` is the string `{}`, which its column would not keep",
                        stream_, field.name, Shorten(Redact(field.text), 60)),
            "make the column one of text, or correct the tap");
      }
      if (JsonColumn& reader = readers_[place]; !reader.Read(field, row[place])) {
        return file_.ErrorAt(head.line, fmt::format("`{}` {}", field.name, reader.why()),
                             "correct the tap, or make the column one of text");
      }
      ++place;
    }
    if (head.versioned != 0) row[places_.at(kVersionColumn)] = Value::Integer(head.version);
    return true;
  }

 private:
  std::string_view stream_;
  Tape::Cursor cursor_;
  std::vector<Column> columns_;
  const File& file_;
  std::map<std::string_view, size_t> places_;
  std::vector<Kind> kinds_;  // of the table's columns
  std::vector<JsonColumn> readers_;
  JsonObject parser_;
};

}  // namespace

absl::StatusOr<Property*> Stream::Find(std::string_view property) {
  // Records nearly always have their properties in one order.
  if (next_ < properties_.size() && properties_[next_].name() == property) {
    return &properties_[next_++];
  }
  auto found = places_.find(property);
  if (found == places_.end()) {
    if (properties_.size() == kMostColumns) {
      return Failed(fmt::format("gives the stream `{}` more than {} columns", name, kMostColumns));
    }
    if (property == kVersionColumn) {
      return Failed(fmt::format("has `{}`, which is the column for its `version`", property));
    }
    found = places_.emplace(property, properties_.size()).first;
    properties_.emplace_back(found->first);
  }
  next_ = found->second + 1;
  return &properties_[found->second];
}

absl::Status Stream::AddSchema(std::string_view schema) {
  WL_ASSIGN(const std::vector<Property> declared, Property::AllOf(schema));
  has_schema_ = has_schema_ || !declared.empty();
  for (const Property& one : declared) {
    WL_ASSIGN(Property* const property, Find(one.name()));
    property->Add(one);
  }
  return absl::OkStatus();
}

absl::Status Stream::AddRecord(std::string_view record, std::optional<std::int64_t> version,
                               std::int64_t line, JsonObject& parser) {
  WL_ASSIGN(const std::span<const JsonField> fields, parser.Parse(record));
  next_ = 0;
  for (const JsonField& field : fields) {
    WL_ASSIGN(Property* const property, Find(field.name));
    property->See(field);
  }
  state_follows = false;
  (version ? versioned_ : unversioned_) = true;
  const RecordHead head{line, version ? 1 : 0, version.value_or(0)};
  packed_.assign(reinterpret_cast<const char*>(&head), sizeof head).append(record);
  return records_.Add(packed_);
}

std::vector<Column> Stream::Columns(const database::Tables& tables,
                                    const database::Table* table) const {
  const bool any_decimal = tables.TypeFor({.kind = Kind::kDecimal}, false) !=
                           tables.TypeFor({.kind = Kind::kText}, false);
  const auto in_table = [table](std::string_view column) {
    return table != nullptr && table->Find(column) != nullptr;
  };
  database::Table offered;
  for (const Property& property : properties_) {
    // One that has only been null can wait for a value to choose its type.
    if (property.known() || in_table(property.name())) {
      offered.columns.push_back(property.NewColumn(any_decimal));
    }
  }
  if (table == nullptr && offered.columns.empty()) return {};
  if (versioned_ || activated || in_table(kVersionColumn)) {
    offered.columns.push_back({.name = std::string(kVersionColumn), .kind = Kind::kInteger});
  }
  // Without a schema, only the table tells which properties a record has left out.
  for (size_t i = 0; !has_schema_ && table != nullptr && i < table->columns.size(); ++i) {
    const Column& column = table->columns[i];
    if (!column.has_default && offered.Find(column.name) == nullptr) {
      offered.columns.push_back(column);
    }
  }
  return std::move(offered.columns);
}

std::unique_ptr<database::RowReader> Stream::Read(std::vector<Column> columns,
                                                  const database::Table& table,
                                                  const File& file) const {
  return std::make_unique<RecordReader>(name, records_, std::move(columns), table, file);
}

absl::StatusOr<std::int64_t> Stream::LineOf(std::int64_t record) const {
  WL_CHECK(record >= 1 && record <= size());
  Tape::Cursor cursor(records_);
  std::string_view packed;
  for (; record > 0; --record) WL_TRY(cursor.Next(packed).status());
  return TakeHead(packed).line;
}

}  // namespace windlass::sources::singer
