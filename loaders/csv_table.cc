#include "loaders/csv_table.h"

#include "loaders/csv_field.h"
#include "loaders/csv_rows.h"
#include "loaders/sink.h"
#include "loaders/target.h"

namespace windlass::loaders {
namespace {

// A database may refuse a row long after it was read, so its line is found by reading again.
absl::StatusOr<std::int64_t> LineOfRow(const plan::Csv& csv, const std::string& path,
                                       const database::Table* table, std::int64_t row) {
  WL_ASSIGN(const auto file, CsvFile::Open(path, path, csv.encoding));
  CsvRows rows(*file, csv, table);
  WL_ASSIGN(const bool found, rows.ReadHeader());
  for (; found && row > 0; --row) WL_TRY(rows.Next().status());
  return rows.line();
}

absl::Status FillSink(const plan::Csv& csv, const CsvFile& file, CsvRows& rows,
                      const Target& target, Sink& sink) {
  std::vector<CsvField> fields;
  fields.reserve(target.columns.size());
  for (const database::Column& column : target.columns) fields.emplace_back(csv, column.kind);
  while (true) {
    WL_ASSIGN(const std::span<database::Value> row, rows.Next());
    if (row.empty()) return absl::OkStatus();
    for (size_t i = 0; i < fields.size(); ++i) {
      database::Value& value = row[target.offered[i]];
      if (fields[i].Read(value)) continue;
      return file.ErrorAt(rows.line(),
                          fmt::format("column `{}` ({}): {} {}", target.columns[i].name,
                                      target.columns[i].type, ShowValue(value), fields[i].why()),
                          fields[i].next());
    }
    WL_TRY(sink.Add(row));
  }
}

}  // namespace

absl::StatusOr<std::optional<CsvCounts>> LoadCsvFile(Attempt& attempt, const plan::Csv& csv,
                                                     const std::string& path, CsvFile& file,
                                                     bool replace) {
  WL_ASSIGN(const std::optional<database::Table> table, FindTable(attempt, csv.into));
  const database::Table* known = table ? &*table : nullptr;
  CsvRows rows(file, csv, known);
  WL_ASSIGN(const bool found, rows.ReadHeader());
  if (!found) return std::nullopt;
  WL_ASSIGN(const Target target, MakeTarget(attempt, csv.into, table, rows.columns(),
                                            fmt::format("{}, line {},", file.name(), rows.line())));
  if (replace) WL_TRY(EmptyTarget(attempt, target));

  const auto store = database::Store::Of(nullptr, attempt.plan.warehouse.timezone, "sql");
  WL_ASSIGN(Sink sink, Sink::Open(attempt, target, rows.columns(), store));
  const absl::Status filled = FillSink(csv, file, rows, target, sink);
  const absl::StatusOr<std::int64_t> written = filled.ok() ? sink.Finish() : filled;
  if (written.ok()) return CsvCounts{sink.rows_read(), *written};

  const absl::Status& error = written.status();
  const Sink::Fault fault = sink.fault();
  if (fault.misfit) {
    return file.ErrorAt(rows.line(), MessageOf(error),
                        "correct the file or the column's type; if the value stands for no value, "
                        "name it in the step's `null`");
  }
  if (!DetailOf(error, Detail::kPlace).empty()) return error;
  if (fault.row == 0) return Reworded(error, fmt::format("{}: {}", file.name(), MessageOf(error)));
  WL_ASSIGN(const std::int64_t line, LineOfRow(csv, path, known, fault.row));
  return With(Reworded(error, fmt::format("{}, line {}: {}", file.name(), line, MessageOf(error))),
              Detail::kPlace, fmt::format("{}:{}", file.name(), line));
}

absl::Status CheckCsvFile(Attempt& attempt, const plan::Csv& csv, CsvFile& file,
                          std::vector<std::string>& warnings) {
  WL_ASSIGN(const auto table, attempt.warehouse.tables().Describe(csv.into.table));
  CsvRows rows(file, csv, table ? &*table : nullptr);
  if (table || csv.into.create) WL_TRY(rows.ReadHeader().status());
  return CheckTarget(attempt, csv.into, rows.columns(), file.name(), warnings);
}

}  // namespace windlass::loaders
