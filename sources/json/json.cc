#include "sources/json/json.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "base/secrets.h"
#include "sources/json/column.h"
#include "sources/json/items.h"
#include "sources/limits.h"
#include "sources/misfit.h"
#include "sources/survey.h"

namespace windlass::sources {
namespace {

struct JsonOptions {
  Spellings spellings;
  std::string encoding;
  std::string rows;
  bool infer = false;
  bool ignore_new_columns = false;
  bool add_new_columns = false;
};

// A file's rows as objects.
class JsonObjects {
 public:
  JsonObjects(File& file, const JsonOptions& json)
      : file_(file), items_(file, json.encoding, json.rows) {}

  // The fields of the next object that has any, or none after the last.
  absl::StatusOr<std::span<const JsonField>> Next() {
    while (true) {
      WL_ASSIGN(text_, items_.Next());
      if (text_.empty()) return std::span<const JsonField>();
      if (text_.size() > kLongestRow) {
        return Error(fmt::format("the row is longer than {} MB", kLongestRow >> 20), "shorten it");
      }
      absl::StatusOr<std::span<const JsonField>> fields = object_.Parse(text_);
      if (!fields.ok()) return Invalid("the row " + MessageOf(fields.status()));
      if (!fields->empty()) return fields;
      ++empty_;
    }
  }

  // The same, past bad rows.
  absl::StatusOr<std::span<const JsonField>> NextSound() {
    while (true) {
      absl::StatusOr<std::span<const JsonField>> fields = Next();
      if (fields.ok() || !CauseOfBadRow(fields.status())) return fields;
    }
  }

  absl::Status Error(std::string_view cause, std::string_view next) const {
    return file_.ErrorAt(items_.line(), cause, next, items_.place());
  }

  const JsonItems& items() const { return items_; }
  std::string_view text() const { return text_; }
  // How many objects have had no field.
  std::int64_t empty() const { return empty_; }

 private:
  absl::Status Invalid(const std::string& cause) {
    absl::Status error = items_.decoder().Check(text_, items_.line());
    if (!error.ok() && !CauseOfBadRow(error)) return error;
    if (error.ok()) error = Error(cause, "correct the file");
    // In an array, a broken row may have taken others with it; at the end, the file may be cut.
    const bool sound =
        text_.front() != '{' && object_.Parse(fmt::format("{{\"\":{}}}", text_)).ok();
    if (items_.ends_its_line() || sound) return BadRow(std::move(error), cause);
    return Error(cause, DetailOf(error, Detail::kNext));
  }

  File& file_;
  JsonItems items_;
  JsonObject object_;
  std::string_view text_;
  std::int64_t empty_ = 0;
};

// Gives each field's name a number. Most rows have the names of the row before, in its order.
class FieldNumbers {
 public:
  // `number` is asked once for each name.
  template <typename Number>
  int Of(size_t place, std::string_view name, const Number& number) {
    if (place < last_.size() && last_[place]->first == name) return last_[place]->second;
    auto found = numbers_.find(name);
    if (found == numbers_.end()) {
      // Ignored names must not fill the memory.
      if (bytes_ > kLongestRow / 2) return number(name);
      bytes_ += name.size() + 80;
      found = numbers_.emplace(name, number(name)).first;
    }
    last_.resize(std::max(last_.size(), place + 1), &*found);
    last_[place] = &*found;
    return found->second;
  }

 private:
  std::map<std::string, int, std::less<>> numbers_;
  std::vector<const std::pair<const std::string, int>*> last_;
  size_t bytes_ = 0;
};

// The names of a file's columns. One that a table has is spelt as the table spells it.
class JsonNames {
 public:
  JsonNames(const JsonOptions& json, const database::Table* table) : json_(json), table_(table) {}

  // The column of the field at `place` in its row, or -1 if it has none. With `add`, a new name
  // makes a column, unless the step ignores it.
  int Of(size_t place, std::string_view name, bool add) {
    return numbers_.Of(place, name, [&](std::string_view spelt) {
      const database::Column* column = table_ == nullptr ? nullptr : table_->Find(spelt);
      const std::string own = column == nullptr ? std::string(spelt) : column->name;
      if (const auto found = places_.find(own); found != places_.end()) return found->second;
      // The first is kept, so that a file with none of the table's columns is not taken for empty.
      const bool ignored = json_.ignore_new_columns && table_ != nullptr && !names_.empty();
      if (!add || own.empty() || (column == nullptr && ignored)) return -1;
      if (column != nullptr && !column->generated) ++written_;
      bytes_ += own.size();
      names_.push_back(own);
      return places_[own] = static_cast<int>(names_.size()) - 1;
    });
  }

  absl::Status CheckCount(const JsonObjects& objects) const {
    if (names_.size() <= kMostColumns && bytes_ <= kLongestRow / 2) return absl::OkStatus();
    return objects.Error(
        fmt::format("the rows have more than {} different fields, or {} MB of names", kMostColumns,
                    kLongestRow >> 21),
        "make the table with the columns that you need, and say `new_columns = \"ignore\"`");
  }

  const std::vector<std::string>& names() const { return names_; }
  // How many of them the table has, and does not compute.
  std::int64_t written() const { return written_; }

 private:
  const JsonOptions& json_;
  const database::Table* table_;
  FieldNumbers numbers_;
  std::vector<std::string> names_;
  std::map<std::string, int> places_;
  size_t bytes_ = 0;
  std::int64_t written_ = 0;
};

class JsonRows final : public FileRows {
 public:
  JsonRows(File& file, const JsonOptions& json, const database::Table* table)
      : file_(file), json_(json), table_(table), objects_(file, json), names_(json, table) {}

  // Any row may have a field that the others lack, so this reads until no further one could matter.
  // False for a file with nothing but white space.
  absl::StatusOr<bool> FindColumns() {
    const std::int64_t enough =
        table_ == nullptr || json_.add_new_columns
            ? -1
            : std::ranges::count(table_->columns, false, &database::Column::generated);
    WL_ASSIGN(const std::unique_ptr<File> again, file_.Again());
    JsonObjects objects(*again, json_);
    while (names_.written() != enough) {
      WL_ASSIGN(const std::span<const JsonField> fields, objects.NextSound());
      if (fields.empty()) break;
      for (size_t i = 0; i < fields.size(); ++i) names_.Of(i, fields[i].name, /*add=*/true);
      WL_TRY(names_.CheckCount(objects));
    }
    for (const std::string& name : names_.names()) {
      columns_.push_back({name, "text", database::Kind::kText});
      const database::Column* column = table_ == nullptr ? nullptr : table_->Find(name);
      const bool written = column != nullptr && !column->generated;
      readers_.emplace_back(written ? column->kind : database::Kind::kText, json_.spellings);
    }
    seen_in_.resize(columns_.size());
    return objects.items().begun();
  }

  const std::vector<database::Column>& columns() const override { return columns_; }

  absl::StatusOr<bool> Next(std::span<database::Value> row) override {
    WL_ASSIGN(const std::span<const JsonField> fields, objects_.Next());
    if (fields.empty()) return false;
    ++rows_;
    std::ranges::fill(row, database::Value());
    for (size_t i = 0; i < fields.size(); ++i) {
      const int place = names_.Of(i, fields[i].name, /*add=*/false);
      if (place < 0) {
        WL_TRY(PassOver(fields[i].name));
      } else if (std::exchange(seen_in_[place], rows_) == rows_) {
        return Bad(fmt::format("the row has the field `{}` twice", Shown(fields[i].name)),
                   "drop or rename one of them");
      } else if (JsonColumn& reader = readers_[place]; !reader.Read(fields[i], row[place])) {
        // Only a column of the table has a kind that can refuse a value.
        return Bad(DescribeMisfit(*table_->Find(fields[i].name), row[place], reader.why()),
                   reader.next());
      }
    }
    return true;
  }

  std::int64_t line() const override { return objects_.items().line(); }
  std::string place() const override { return objects_.items().place(); }
  std::string_view text() const override { return objects_.text(); }
  std::vector<std::string> warnings() const override {
    if (objects_.empty() == 0) return {};
    return {fmt::format("{} has rows without any field, which are not loaded: {} of them",
                        file_.name(), objects_.empty())};
  }

 private:
  static std::string Shown(std::string_view name) { return Shorten(Redact(name), 80); }

  absl::Status Bad(const std::string& cause, std::string_view next) const {
    return BadRow(objects_.Error(cause, next), cause);
  }

  absl::Status PassOver(std::string_view name) const {
    if (json_.ignore_new_columns || (table_ != nullptr && table_->Find(name) != nullptr)) {
      return absl::OkStatus();
    }
    if (name.empty()) {
      return objects_.Error("a field has no name",
                            "name it, or give the step `new_columns = \"ignore\"`");
    }
    return objects_.Error(
        fmt::format("the row has the field `{}`, which the table lacks", Shown(name)),
        "add the column, or give the step `new_columns = \"add\"` or `\"ignore\"`");
  }

  File& file_;
  const JsonOptions& json_;
  const database::Table* table_;
  JsonObjects objects_;
  JsonNames names_;
  std::vector<database::Column> columns_;
  std::vector<JsonColumn> readers_;
  std::vector<std::int64_t> seen_in_;  // by column, the last row that had it
  std::int64_t rows_ = 0;
};

class JsonFormat final : public Format {
 public:
  explicit JsonFormat(JsonOptions options) : options_(std::move(options)) {}

  std::string_view name() const override { return "JSON"; }
  std::string_view MisfitAdvice() const override { return "correct the file or the column's type"; }
  bool surveys() const override { return true; }
  bool sparse() const override { return true; }

  absl::StatusOr<std::unique_ptr<FileRows>> Open(File& file,
                                                 const database::Table* table) const override {
    auto rows = std::make_unique<JsonRows>(file, options_, table);
    WL_ASSIGN(const bool found, rows->FindColumns());
    if (!found) rows.reset();
    return rows;
  }

  absl::Status Survey(File& file, const database::Table* table,
                      ColumnSurvey& survey) const override {
    JsonObjects objects(file, options_);
    JsonNames names(options_, table);
    const Field strings(options_.spellings, database::Kind::kText);
    std::vector<TypeSurvey*> types;
    while (true) {
      WL_ASSIGN(const std::span<const JsonField> fields, objects.NextSound());
      if (fields.empty()) return absl::OkStatus();
      for (size_t i = 0; i < fields.size(); ++i) {
        const int place = names.Of(i, fields[i].name, /*add=*/true);
        if (place == std::ssize(types)) types.push_back(&survey.Of(names.names().back()));
        if (place >= 0) See(fields[i], strings, *types[place]);
      }
      WL_TRY(names.CheckCount(objects));
    }
  }

 private:
  void See(const JsonField& field, const Field& strings, TypeSurvey& type) const {
    if (field.nested()) type.See(database::Kind::kJson);
    if (field.type == JsonField::Type::kBoolean) type.See(database::Kind::kBoolean);
    if (field.type == JsonField::Type::kNumber) type.SeeNumber(field.text);
    if (field.type != JsonField::Type::kString ||
        std::ranges::count(options_.spellings.null, field.text) > 0) {
      return;
    }
    if (options_.infer) return strings.Survey(field.text, /*numbers=*/false, type);
    type.See(database::Kind::kText);
  }

  const JsonOptions options_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Format>> MakeJsonFormat(const FormatOptions& options) {
  JsonOptions json{.spellings = Spellings::Of(options, /*surveys=*/true),
                   .encoding = options.Text("encoding"),
                   .rows = options.Text("rows"),
                   .infer = options.Text("types") == "infer",
                   .ignore_new_columns = options.ignore_new_columns,
                   .add_new_columns = options.add_new_columns};
  if (json.encoding.empty()) json.encoding = "UTF-8";
  WL_TRY(CheckEncoding(json.encoding));
  return std::make_unique<JsonFormat>(std::move(json));
}

}  // namespace windlass::sources
