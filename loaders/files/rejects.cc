#include "loaders/files/rejects.h"

#include <array>
#include <utility>

#include "base/secrets.h"
#include "database/value_text.h"
#include "loaders/rows/sink.h"

namespace windlass::loaders {
namespace {

constexpr size_t kLongestReject = size_t{1} << 20;

std::vector<database::Column> RejectColumns() {
  using database::Kind;
  return {{.name = "file", .kind = Kind::kText},
          {.name = "line", .kind = Kind::kInteger},
          {.name = "text", .kind = Kind::kText},
          {.name = "cause", .kind = Kind::kText}};
}

// Text that any warehouse takes: NUL, and each byte that is no UTF-8, becomes \xNN.
std::string Storable(std::string_view text) {
  std::string kept;
  while (!text.empty() && kept.size() <= kLongestReject) {
    size_t size = 1;
    while (size <= 4 && !database::CountCharacters(text.substr(0, size))) ++size;
    if (size > 4 || text[0] == '\0') {
      database::AppendHex(kept += "\\x", text.substr(0, size = 1));
    } else {
      kept += text.substr(0, size);
    }
    text.remove_prefix(size);
  }
  return Shorten(kept, kLongestReject);
}

}  // namespace

absl::Status Rejects::Add(const std::string& file, std::int64_t line, std::string_view text,
                          std::string_view cause) {
  using database::Value;
  if (spool_ == nullptr) spool_ = std::make_unique<RowSpool>(attempt_, RejectColumns());
  ++held_;
  const std::array texts = {Storable(file), Storable(text), Storable(cause)};
  return spool_->Add(std::array{Value::Text(texts[0]), Value::Integer(line), Value::Text(texts[1]),
                                Value::Text(texts[2])});
}

void Rejects::Discard() {
  spool_.reset();
  held_ = 0;
}

absl::Status Rejects::Write() {
  if (!wanted() || (std::exchange(made_, true) && held_ == 0)) return absl::OkStatus();
  const plan::Destination own{.table = into_.bad_rows, .create = true};
  WL_ASSIGN(std::optional<database::Table> table, FindTable(attempt_, own));
  WL_ASSIGN(const Target target,
            MakeTarget(attempt_, own, std::move(table), RejectColumns(), "a row for `bad_rows`"));
  if (held_ == 0) return absl::OkStatus();
  const auto store = database::Store::Of(nullptr, attempt_.plan.warehouse.timezone, "sql");
  const auto blame = [&own](const absl::Status& error, const RowFault&) {
    return Reworded(error, fmt::format("a row for `{}`: {}", own.table, MessageOf(error)));
  };
  WL_TRY(WriteRows(attempt_, target, *spool_, store, blame).status());
  written_ += held_;
  Discard();
  return absl::OkStatus();
}

absl::Status DeleteRejects(database::Connection& warehouse, const plan::Destination& into,
                           const std::string& file) {
  if (into.bad_rows.empty()) return absl::OkStatus();
  WL_ASSIGN(const auto table, warehouse.tables().Describe(into.bad_rows));
  const database::Column* column = table ? table->Find("file") : nullptr;
  if (column == nullptr) return absl::OkStatus();
  const std::string sql = fmt::format("DELETE FROM {} WHERE {} = :file", table->sql,
                                      warehouse.tables().Quote(column->name));
  return With(warehouse.Execute(sql, {{"file", Storable(file)}}).status(), Detail::kSql, sql);
}

}  // namespace windlass::loaders
