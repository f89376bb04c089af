#include "loaders/files/one_file.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/secrets.h"
#include "database/value_text.h"
#include "loaders/rows/remedy.h"
#include "sources/limits.h"
#include "sources/survey.h"

namespace windlass::loaders {
namespace {

// More of them go to the log alone.
constexpr int kMostFileWarnings = 5;

database::Column TextColumn(const std::string& name) {
  return {name, "text", database::Kind::kText};
}

// For a format whose rows have no text of their own.
std::string JoinValues(std::span<const database::Value> row) {
  using Tag = database::Value::Tag;
  std::string text;
  for (const database::Value& value : row) {
    if (&value != row.data()) text += ',';
    if (value.tag == Tag::kInteger) database::AppendInteger(text, value.integer);
    if (value.tag == Tag::kFloat) database::AppendFloat(text, value.real);
    if (value.tag == Tag::kText) text += value.text;
    if (value.tag == Tag::kBytes) database::AppendHex(text += "\\x", value.text);
  }
  return text;
}

}  // namespace

std::string AddFileColumnAdvice(const database::Tables& tables, const database::Table& table,
                                const std::string& name) {
  return fmt::format("run `ALTER TABLE {} ADD COLUMN {} {};`", table.sql, tables.Quote(name),
                     tables.TypeFor(TextColumn(name), false));
}

absl::StatusOr<std::unique_ptr<sources::Format>> FormatFor(const plan::Files& files) {
  const plan::Destination& into = files.into;
  WL_TRY(sql::ParseTableName(into.table).status());
  if (!into.bad_rows.empty()) WL_TRY(sql::ParseTableName(into.bad_rows).status());
  return sources::MakeFormat(files.format,
                             {.keys = files.options,
                              .ignore_new_columns = into.new_columns == plan::NewColumns::kIgnore,
                              .add_new_columns = into.new_columns == plan::NewColumns::kAdd,
                              .create = into.create,
                              .pattern = files.pattern});
}

class FileWriter::Rows final : public database::RowReader {
 public:
  explicit Rows(std::unique_ptr<sources::FileRows> rows)
      : own_(std::move(rows)), columns_(own_->columns()), width_(columns_.size()) {}

  // Every row gets `value` in this column.
  void Add(const std::string& name, const database::Value& value) {
    columns_.push_back(TextColumn(name));
    constants_.push_back(value);
  }

  sources::FileRows& own() const { return *own_; }
  // A writer may know a faster way with the format's own reader.
  database::RowReader& reader() {
    return constants_.empty() ? static_cast<database::RowReader&>(*own_) : *this;
  }

  const std::vector<database::Column>& columns() const override { return columns_; }

  absl::StatusOr<bool> Next(std::span<database::Value> row) override {
    std::ranges::copy(constants_, row.subspan(width_).begin());
    return own_->Next(row.first(width_));
  }

 private:
  std::unique_ptr<sources::FileRows> own_;
  std::vector<database::Column> columns_;
  size_t width_;
  std::vector<database::Value> constants_;
};

absl::StatusOr<std::unique_ptr<FileWriter::Rows>> FileWriter::Open(
    sources::File& file, const std::optional<database::Table>& table) const {
  WL_ASSIGN(std::unique_ptr<sources::FileRows> own, format_.Open(file, table ? &*table : nullptr));
  if (own == nullptr) return nullptr;
  auto rows = std::make_unique<Rows>(std::move(own));
  if (rows->columns().empty()) return rows;
  const auto in_table = [&table](const database::Column& column) {
    return table->Find(column.name) != nullptr;
  };
  const bool adds = into_.new_columns == plan::NewColumns::kAdd;
  // Something like {"error": …} is then refused, and does not become a row of NULLs.
  if (table && !adds && std::ranges::none_of(rows->columns(), in_table)) return rows;
  if (format_.sparse() && table) {
    // Whether a row keeps an old value must not depend on the other rows of its file.
    for (const std::string& name : known_columns) {
      if (table->Find(name) != nullptr &&
          std::ranges::count(rows->columns(), name, &database::Column::name) == 0) {
        rows->Add(name, {});
      }
    }
  }
  if (into_.file_column.empty()) return rows;
  if (table && table->Find(into_.file_column) == nullptr && !adds) {
    return With(Failed(fmt::format("the table `{}` lacks the step's `file_column`, `{}`",
                                   into_.table, into_.file_column)),
                Detail::kNext,
                AddFileColumnAdvice(attempt_.warehouse.tables(), *table, into_.file_column));
  }
  rows->Add(into_.file_column, database::Value::Text(file.name()));
  return rows;
}

// Makes the table or its new columns, from the values. Returns nothing if the file has no column.
absl::StatusOr<std::optional<Target>> FileWriter::Define(
    sources::File& file, const std::optional<database::Table>& table, const Following& following) {
  const database::Table* known = table ? &*table : nullptr;
  sources::ColumnSurvey survey;
  WL_ASSIGN(std::unique_ptr<sources::File> again, file.Again());
  WL_TRY(format_.Survey(*again, known, survey));
  const size_t own = survey.size();
  if (own == 0) return std::nullopt;
  while (following && survey.size() <= sources::kMostColumns) {
    WL_ASSIGN(again, following());
    if (again == nullptr) break;
    WL_TRY(format_.Survey(*again, known, survey));
  }
  std::vector<database::Column> columns = survey.Choose(attempt_.warehouse.tables());
  // A header that differs from the first is for `new_columns` to judge.
  if (!format_.sparse()) columns.resize(own);
  if (!into_.file_column.empty()) {
    columns.push_back(TextColumn(into_.file_column));
  }
  return MakeTarget(attempt_, into_, table, columns, file.name());
}

absl::StatusOr<std::optional<RowCounts>> FileWriter::Load(sources::File& file, bool replace,
                                                          const Following& following) {
  file.SetWatch(attempt_.watch);
  WL_ASSIGN(std::optional<database::Table> table, FindTable(attempt_, into_));
  size_t lasting_columns = SIZE_MAX;
  std::vector<std::string> warnings;
  if (format_.surveys() && (!table || into_.new_columns == plan::NewColumns::kAdd)) {
    bool defining = !table;
    if (table || !format_.sparse()) {
      WL_ASSIGN(const std::unique_ptr<sources::File> again, file.Again());
      WL_ASSIGN(const std::unique_ptr<Rows> first, Open(*again, table));
      defining = first != nullptr && NeedsDefining(into_, table, first->columns());
      // Keep the warnings about a guessed header: once the table exists, no guess is needed.
      if (defining && !table) warnings = first->own().warnings();
    }
    WL_ASSIGN(std::optional<Target> made,
              defining ? Define(file, table, following) : std::optional<Target>());
    if (made) {
      lasting_columns = made->lasting_columns;
      table = std::move(made->table);
    }
  }
  WL_ASSIGN(const std::unique_ptr<Rows> rows, Open(file, table));
  if (rows == nullptr) return std::nullopt;

  RowCounts counts;
  if (rows->columns().empty()) {
    if (replace && table) WL_TRY(EmptyTarget(attempt_, Target{*table}));
    WL_ASSIGN(counts, WriteNothing(file, *rows));
  } else {
    const std::string origin =
        format_.sparse() ? file.name() : fmt::format("{}, {},", file.name(), rows->own().place());
    WL_ASSIGN(Target target, MakeTarget(attempt_, into_, table, rows->columns(), origin));
    target.lasting_columns = std::min(target.lasting_columns, lasting_columns);
    if (replace) WL_TRY(EmptyTarget(attempt_, target));
    WL_ASSIGN(counts, Write(file, *rows, target, table));
    NoteColumns(file, *rows, target);
  }
  for (std::string& warning : rows->own().warnings()) {
    if (std::ranges::count(warnings, warning) == 0) warnings.push_back(std::move(warning));
  }
  for (std::string& warning : warnings) Warn(std::move(warning));
  WL_TRY(file.SkipRest());
  WL_TRY(rejects_.Write());
  return counts;
}

absl::Status FileWriter::Reject(const sources::File& file, const Rows& rows,
                                std::span<const database::Value> row, const std::string& cause) {
  const sources::FileRows& own = rows.own();
  if (!rejects_.full()) {
    return rejects_.Add(file.name(), own.line(),
                        own.text().empty() ? JoinValues(row) : std::string(own.text()), cause);
  }
  return file.ErrorAt(own.line(),
                      fmt::format("{}; that is more bad rows than the {} of `max_bad_rows`", cause,
                                  into_.max_bad_rows),
                      "correct the file or the table, or raise `max_bad_rows`", own.place());
}

// A file without columns has no rows but bad ones.
absl::StatusOr<RowCounts> FileWriter::WriteNothing(const sources::File& file, Rows& rows) {
  for (RowCounts counts{.inserted = 0};; ++counts.read) {
    const absl::StatusOr<bool> found = rows.Next({});
    if (found.ok() && !*found) return counts;
    if (found.ok()) continue;
    const std::optional<std::string> cause = sources::CauseOfBadRow(found.status());
    if (!cause || !rejects_.wanted()) return found.status();
    WL_TRY(Reject(file, rows, {}, *cause));
  }
}

absl::StatusOr<RowCounts> FileWriter::Write(const sources::File& file, Rows& rows,
                                            const Target& target,
                                            const std::optional<database::Table>& table) {
  database::Connection& warehouse = attempt_.warehouse;
  const auto store = database::Store::Of(nullptr, attempt_.plan.warehouse.timezone, "sql");
  Rows* current = &rows;
  Intaking how{.apart = true};
  if (rejects_.wanted()) {
    how.reject = [&](std::span<const database::Value> row, const std::string& cause) {
      return Reject(file, *current, row, cause);
    };
  }
  RowFault fault;
  const auto note = [&fault](const absl::Status& error, const RowFault& found) {
    fault = found;
    return error;
  };
  // After a row that only the warehouse could judge, the file is written again without it.
  const bool repeats = rejects_.wanted() && warehouse.tables().has_savepoints();
  if (repeats) WL_TRY(warehouse.Execute("SAVEPOINT windlass_file", {}).status());
  std::unique_ptr<sources::File> again;
  std::unique_ptr<Rows> reread;
  while (true) {
    fault = {};
    absl::StatusOr<RowCounts> counts =
        WriteRows(attempt_, target, current->reader(), store, note, how);
    if (counts.ok()) {
      if (repeats) WL_TRY(warehouse.Execute("RELEASE SAVEPOINT windlass_file", {}).status());
      return counts;
    }
    const absl::Status& error = counts.status();
    if (!repeats || fault.row == 0 || !warehouse.tables().CanPassOver(error) ||
        !how.refused.emplace(fault.row, MessageOf(error)).second) {
      return Blamed(file, *current, table, error, fault);
    }
    WL_TRY(warehouse.Execute("ROLLBACK TO SAVEPOINT windlass_file", {}).status());
    rejects_.Discard();
    reread.reset();
    WL_ASSIGN(again, file.Again());
    WL_ASSIGN(reread, Open(*again, table));
    if (reread == nullptr || reread->columns().size() != rows.columns().size()) {
      return file.Changed();
    }
    current = reread.get();
  }
}

absl::Status FileWriter::Blamed(const sources::File& file, const Rows& rows,
                                const std::optional<database::Table>& table,
                                const absl::Status& error, const RowFault& fault) const {
  if (fault.misfit) {
    return file.ErrorAt(rows.own().line(), MessageOf(error),
                        AdviceOn(error, format_.MisfitAdvice()), rows.own().place());
  }
  if (!DetailOf(error, Detail::kPlace).empty()) return error;
  if (fault.row == 0) {
    const bool named = MessageOf(error).find(file.name()) != std::string::npos;
    return named ? error : Reworded(error, fmt::format("{}: {}", file.name(), MessageOf(error)));
  }
  // A database may refuse a row long after it was read, so its line is found by reading again.
  WL_ASSIGN(const std::unique_ptr<sources::File> again, file.Again());
  WL_ASSIGN(const std::unique_ptr<Rows> reread, Open(*again, table));
  if (reread == nullptr) return file.Changed();
  std::vector<database::Value> values(reread->columns().size());
  for (std::int64_t row = 0; row < fault.row; ++row) {
    absl::Status read = reread->Next(values).status();
    if (!read.ok() && !sources::CauseOfBadRow(read)) return read;
  }
  const sources::FileRows& found = reread->own();
  return With(
      Reworded(error, fmt::format("{}, {}: {}", file.name(), found.place(), MessageOf(error))),
      Detail::kPlace, fmt::format("{}:{}", file.name(), found.line()));
}

void FileWriter::NoteColumns(const sources::File& file, const Rows& rows, const Target& target) {
  std::vector<std::string> had;
  for (size_t i = 0; i < target.columns.size(); ++i) {
    const bool of_file = target.offered[i] + 1 < rows.columns().size() || into_.file_column.empty();
    if (of_file) had.push_back(target.columns[i].name);
  }
  std::ranges::sort(had);
  std::erase_if(known_columns, [&](const std::string& name) {
    return std::ranges::binary_search(had, name) || target.table.Find(name) == nullptr;
  });
  if (!known_columns.empty()) {
    Warn(Redact(fmt::format("{} lacks `{}`, which the file before it had", file.name(),
                            Shorten(absl::StrJoin(known_columns, "`, `"), 400))));
  }
  known_columns = std::move(had);
}

void FileWriter::Warn(std::string warning) {
  if (++warnings_ <= kMostFileWarnings) return attempt_.warnings.push_back(std::move(warning));
  log::Warning("{}: {}", attempt_.step.id, warning);
}

absl::Status FileWriter::Finish() {
  WL_TRY(rejects_.Write());
  if (const std::int64_t count = rejects_.written(); count > 0) {
    attempt_.warnings.push_back(fmt::format("{} row{} did not fit, and went to `{}`", count,
                                            count == 1 ? "" : "s", into_.bad_rows));
  }
  return absl::OkStatus();
}

absl::Status CheckFile(Attempt& attempt, const plan::Destination& into,
                       const sources::Format& format, sources::File& file,
                       std::vector<std::string>& warnings) {
  file.SetWatch(attempt.watch);
  WL_ASSIGN(const auto table, attempt.warehouse.tables().Describe(into.table));
  std::vector<database::Column> columns;
  if (table || into.create) {
    WL_ASSIGN(const auto rows, format.Open(file, table ? &*table : nullptr));
    if (rows != nullptr) columns = rows->columns();
    if (rows != nullptr && !table)
      std::ranges::move(rows->warnings(), std::back_inserter(warnings));
  }
  if (!columns.empty() && !into.file_column.empty()) {
    columns.push_back(TextColumn(into.file_column));
  }
  return CheckTarget(attempt, into, columns, file.name(), warnings);
}

}  // namespace windlass::loaders
