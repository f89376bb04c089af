#include "sources/parquet/parquet.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <utility>

#include "base/secrets.h"
#include "base/sha256.h"
#include "database/file_engine.h"
#include "sources/limits.h"
#include "sources/parquet/checksums.h"
#include "sources/parquet/partition.h"
#include "sources/parquet/schema.h"
#include "sql/names.h"

namespace windlass::sources {
namespace parquet {
namespace {

bool HasUnknownType(const database::Column& column) {
  return column.form == database::Form::kUnknown ||
         std::ranges::any_of(column.parts, HasUnknownType);
}

absl::Status RefuseFile(const File& file, std::string_view cause, std::string_view next) {
  return With(With(Failed(Redact(fmt::format("{}: {}", file.name(), cause))), Detail::kNext, next),
              Detail::kPlace, file.name());
}

class ParquetRows final : public FileRows, public database::Selectable {
 public:
  ParquetRows(const File& file, std::unique_ptr<database::Connection> engine)
      : file_(file), path_(PathOfDescriptor(file.descriptor())), engine_(std::move(engine)) {}

  // With `only`, leaves out the columns that this table lacks.
  absl::Status Start(const database::Table* only, std::span<const FolderColumn> in_folders) {
    absl::StatusOr<std::vector<TopColumn>> schema = ReadSchema(*engine_, path_);
    if (!schema.ok()) return Explain(schema.status());
    if (schema->size() > kMostColumns) {
      return RefuseFile(file_, fmt::format("it has more than {} columns", kMostColumns), "");
    }
    const absl::StatusOr<std::string> damage = FindDamage(*engine_, file_);
    if (!damage.ok()) return Explain(damage.status());
    if (!damage->empty()) return RefuseFile(file_, *damage, kGetWhole);
    const auto wanted = [only](const TopColumn& column) { return only->Find(column.name); };
    if (only != nullptr && std::ranges::none_of(*schema, wanted)) only = nullptr;
    std::vector<std::string> places;
    std::vector<std::string> names;
    for (size_t i = 0; i < schema->size(); ++i) {
      const TopColumn& column = (*schema)[i];
      if (only != nullptr && wanted(column) == nullptr) continue;
      const absl::StatusOr<std::string> loss = LossIn(*engine_, file_, column, i);
      if (!loss.ok()) return Explain(loss.status());
      if (!loss->empty()) return RefuseColumn(column.name, *loss);
      places.push_back(column.unmarked_utc ? fmt::format("timezone('UTC', #{})", i + 1)
                                           : fmt::format("#{}", i + 1));
      names.push_back(column.name);
    }
    if (places.empty()) return RefuseFile(file_, "it has no columns", kGetWhole);
    for (const FolderColumn& column : in_folders) {
      const auto is_it = [&](const std::string& name) {
        return absl::EqualsIgnoreCase(name, column.name);
      };
      if (std::ranges::any_of(names, is_it)) continue;
      if (only != nullptr && only->Find(column.name) == nullptr) continue;
      places.push_back(column.value ? sql::QuoteWith('\'', *column.value) : "NULL::VARCHAR");
      names.push_back(column.name);
    }
    select_ = fmt::format("SELECT {} FROM {}", absl::StrJoin(places, ", "), ScanOf(path_));
    auto reader = engine_->tables().Read(select_, {});
    if (!reader.ok()) return Explain(reader.status());
    reader_ = *std::move(reader);
    columns_ = reader_->columns();
    for (size_t i = 0; i < columns_.size(); ++i) {
      columns_[i].name = names[i];
      if (HasUnknownType(columns_[i])) return RefuseColumn(names[i], "is a " + columns_[i].type);
    }
    return absl::OkStatus();
  }

  const std::vector<database::Column>& columns() const override { return columns_; }
  std::int64_t line() const override { return std::max<std::int64_t>(row_, 1); }
  std::string place() const override {
    return row_ == 0 ? "in its schema" : fmt::format("row {}", row_);
  }

  absl::StatusOr<bool> Next(std::span<database::Value> row) override {
    absl::StatusOr<bool> found = reader_->Next(row);
    if (!found.ok()) return Explain(found.status());
    row_ += *found ? 1 : 0;
    return found;
  }

  std::string Select() const override { return select_; }

  absl::Status Explain(const absl::Status& error) const override {
    const std::string code = DetailOf(error, Detail::kCode);
    if (absl::IsCancelled(error) || absl::IsDeadlineExceeded(error) ||
        code == "DUCKDB_CONSTRAINT" || code == "DUCKDB_OUT_OF_MEMORY") {
      return error;
    }
    return RefuseFile(file_,
                      fmt::format("it cannot be read as Parquet{}: {}",
                                  row_ == 0 ? "" : fmt::format(" after row {}", row_),
                                  absl::StrReplaceAll(MessageOf(error), {{path_, file_.name()}})),
                      kGetWhole);
  }

 private:
  static constexpr std::string_view kGetWhole =
      "get the file again, whole, or move it away; then run `windlass run`";

  absl::Status RefuseColumn(const std::string& name, const std::string& why) const {
    return RefuseFile(
        file_, fmt::format("column `{}` cannot be read exactly: it {}", name, why),
        "have it written as text, or leave it out of the table with `new_columns = \"ignore\"`");
  }

  const File& file_;
  const std::string path_;
  const std::unique_ptr<database::Connection> engine_;
  std::string select_;
  std::unique_ptr<database::RowReader> reader_;
  std::vector<database::Column> columns_;
  std::int64_t row_ = 0;
};

class ParquetFormat final : public Format {
 public:
  explicit ParquetFormat(const FormatOptions& options)
      : ignore_new_columns_(options.ignore_new_columns), pattern_(options.pattern) {}

  std::string_view name() const override { return "Parquet"; }
  std::string_view MisfitAdvice() const override {
    return "give the column a type that holds the value; then run `windlass run`";
  }

  absl::StatusOr<std::unique_ptr<FileRows>> Open(File& file,
                                                 const database::Table* table) const override {
    if (file.size_on_disk() == 0) return std::unique_ptr<FileRows>();
    if (file.compressed()) {
      return RefuseFile(file, "Parquet cannot be read inside gzip",
                        "unpack the file; its columns are compressed already");
    }
    WL_ASSIGN(auto engine, database::ConnectFileEngine("UTC", file.watch()));
    auto rows = std::make_unique<ParquetRows>(file, std::move(engine));
    WL_TRY(
        rows->Start(ignore_new_columns_ ? table : nullptr, FolderColumns(file.name(), pattern_)));
    return rows;
  }

  std::string Identity(const File& file) const override {
    std::string identity = file.Hash();
    for (const FolderColumn& column : FolderColumns(file.name(), pattern_)) {
      identity = HexSha256(fmt::format("{}{}{}{}", identity, column.name, column.value ? "=" : "",
                                       column.value.value_or("")));
    }
    return identity;
  }

 private:
  const bool ignore_new_columns_;
  const std::string pattern_;
};

}  // namespace
}  // namespace parquet

absl::StatusOr<std::unique_ptr<Format>> MakeParquetFormat(const FormatOptions& options) {
  return std::make_unique<parquet::ParquetFormat>(options);
}

}  // namespace windlass::sources
