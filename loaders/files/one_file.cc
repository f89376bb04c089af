#include "loaders/files/one_file.h"

#include "loaders/rows/remedy.h"

namespace windlass::loaders {
namespace {

// A database may refuse a row long after it was read, so its line is found by reading again.
absl::StatusOr<std::int64_t> LineOfRow(const sources::Format& format, const std::string& path,
                                       const database::Table* table, std::int64_t row) {
  WL_ASSIGN(const auto file, sources::File::Open(path, path));
  WL_ASSIGN(const auto rows, format.Open(*file, table));
  if (rows == nullptr) return file->Changed();
  std::vector<database::Value> values(rows->columns().size());
  for (; row > 0; --row) WL_TRY(rows->Next(values).status());
  return rows->line();
}

}  // namespace

absl::StatusOr<std::optional<RowCounts>> LoadFile(Attempt& attempt, const plan::Destination& into,
                                                  const sources::Format& format,
                                                  const std::string& path, sources::File& file,
                                                  bool replace) {
  WL_ASSIGN(const std::optional<database::Table> table, FindTable(attempt, into));
  const database::Table* known = table ? &*table : nullptr;
  WL_ASSIGN(const std::unique_ptr<sources::FileRows> rows, format.Open(file, known));
  if (rows == nullptr) return std::nullopt;
  WL_ASSIGN(const Target target,
            MakeTarget(attempt, into, table, rows->columns(),
                       fmt::format("{}, line {},", file.name(), rows->line())));
  if (replace) WL_TRY(EmptyTarget(attempt, target));

  const auto blame = [&](const absl::Status& error, const Sink::Fault& fault) -> absl::Status {
    if (fault.misfit) {
      return file.ErrorAt(rows->line(), MessageOf(error), AdviceOn(error, format.MisfitAdvice()));
    }
    if (!DetailOf(error, Detail::kPlace).empty()) return error;
    if (fault.row == 0)
      return Reworded(error, fmt::format("{}: {}", file.name(), MessageOf(error)));
    WL_ASSIGN(const std::int64_t line, LineOfRow(format, path, known, fault.row));
    return With(
        Reworded(error, fmt::format("{}, line {}: {}", file.name(), line, MessageOf(error))),
        Detail::kPlace, fmt::format("{}:{}", file.name(), line));
  };
  const auto store = database::Store::Of(nullptr, attempt.plan.warehouse.timezone, "sql");
  WL_ASSIGN(const RowCounts counts, WriteRows(attempt, target, *rows, store, blame));
  WL_TRY(SkipRest(attempt, file));
  return counts;
}

absl::Status CheckFile(Attempt& attempt, const plan::Destination& into,
                       const sources::Format& format, sources::File& file,
                       std::vector<std::string>& warnings) {
  WL_ASSIGN(const auto table, attempt.warehouse.tables().Describe(into.table));
  std::vector<database::Column> columns;
  if (table || into.create) {
    WL_ASSIGN(const auto rows, format.Open(file, table ? &*table : nullptr));
    if (rows != nullptr) columns = rows->columns();
  }
  return CheckTarget(attempt, into, columns, file.name(), warnings);
}

absl::Status SkipRest(const Attempt& attempt, sources::File& file) {
  for (bool more = true; more;) {
    WL_TRY(attempt.watch.Check());
    WL_ASSIGN(more, file.SkipSome());
  }
  return absl::OkStatus();
}

}  // namespace windlass::loaders
