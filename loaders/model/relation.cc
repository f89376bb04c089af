#include "loaders/model/relation.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "base/log.h"
#include "base/sha256.h"
#include "database/tables.h"
#include "sql/names.h"

namespace windlass::loaders::model {

absl::StatusOr<Relation> Relation::Find(database::Connection& warehouse, const std::string& table) {
  WL_ASSIGN(Relation relation, Named(warehouse, table));
  WL_TRY(relation.AskKind());
  return relation;
}

absl::StatusOr<Relation> Relation::Named(database::Connection& warehouse,
                                         const std::string& table) {
  Relation relation(warehouse, table);
  WL_ASSIGN(relation.sql_, warehouse.tables().QuoteTable(table));
  WL_ASSIGN(const sql::TableName name, sql::ParseTableName(relation.sql_));
  relation.tag_ = "windlass_model_" + HexSha256(relation.sql_).substr(0, 12);
  relation.names_ = {{"table", relation.sql_}, {"schema", name.schema}, {"name", name.name}};
  return relation;
}

void Relation::SetKind(const Scalar& kind) {
  if (kind != Scalar()) sort_ = FormatScalar(kind) == "view" ? Sort::kView : Sort::kTable;
}

absl::Status Relation::AskKind() {
  WL_ASSIGN(const database::Rows rows, warehouse_->Query(KindQuery(), names_, 1));
  if (!rows.values.empty()) SetKind(rows.values[0][0]);
  return absl::OkStatus();
}

absl::Status Relation::Do(const std::string& statement) {
  const absl::Status status = warehouse_->Execute(statement, {}).status();
  return status.ok() ? status : With(status, Detail::kSql, statement);
}

absl::Status Relation::DoOrUndo(const std::function<absl::Status()>& work) {
  // Such a database keeps no view from a change, so no caller goes on after an error.
  if (!warehouse_->dialect().cubes()->changes.savepoints) return work();
  WL_TRY(Do("SAVEPOINT windlass_model"));
  absl::Status status = work();
  if (!status.ok()) WL_TRY(Do("ROLLBACK TO SAVEPOINT windlass_model"));
  WL_TRY(Do("RELEASE SAVEPOINT windlass_model"));
  return status;
}

absl::StatusOr<Relation> Relation::Beside(std::string_view purpose) const {
  // A model's own name holds no dot.
  return Find(*warehouse_,
              fmt::format("{}{}_{}", table_.substr(0, table_.rfind('.') + 1), tag_, purpose));
}

std::string Relation::Head(Sort sort) const {
  return sort == Sort::kView ? fmt::format("CREATE VIEW {} AS ", sql_)
                             : warehouse_->dialect().cubes()->statements.create_table_as(sql_);
}

absl::Status Relation::Drop() {
  if (sort_ == Sort::kMissing) return absl::OkStatus();
  const std::string statement =
      fmt::format("DROP {} {}", sort_ == Sort::kView ? "VIEW" : "TABLE", sql_);
  const absl::Status status = warehouse_->tables().Define(statement);
  if (!status.ok()) return With(status, Detail::kSql, statement);
  sort_ = Sort::kMissing;
  return absl::OkStatus();
}

absl::Status Relation::MakeSchema() {
  const std::string schema = FormatScalar(names_["schema"]);
  if (schema.empty()) return absl::OkStatus();
  // Making a schema needs a privilege even where it exists.
  WL_ASSIGN(const database::Rows found, warehouse_->Query(fragments_->schema_exists(), names_, 1));
  if (!found.values.empty()) return absl::OkStatus();
  const std::string lock = warehouse_->dialect().LockNewTable("windlass_schema");
  if (!lock.empty()) WL_TRY(Do(lock));
  return Do(fragments_->create_schema(sql::QuoteName(warehouse_->dialect(), schema)));
}

absl::StatusOr<std::vector<Relation::Attachment>> Relation::ReadAttachments(
    const std::string& aside) {
  Bindings bindings = names_;
  bindings["aside"] = aside;
  WL_ASSIGN(const database::Rows rows,
            warehouse_->Query(fragments_->attachments(), bindings, database::Connection::kAllRows));
  std::vector<Attachment> attachments;
  attachments.reserve(rows.values.size());
  for (const std::vector<Scalar>& row : rows.values) {
    attachments.push_back(
        {FormatScalar(row[0]), FormatScalar(row[1]), FormatScalar(row[2]), FormatScalar(row[3])});
  }
  return attachments;
}

// In lower case. A view that is broken has no columns to tell.
absl::StatusOr<std::set<std::string>> Relation::ColumnsGone(
    const std::vector<database::Column>& columns) {
  const absl::StatusOr<std::optional<database::Table>> old = warehouse_->tables().Describe(sql_);
  if (!old.ok() && (sort_ != Sort::kView || !warehouse_->alive())) return old.status();
  const database::Table table = old.value_or(std::nullopt).value_or(database::Table());
  std::set<std::string> gone;
  for (const database::Column& column : table.columns) {
    gone.insert(absl::AsciiStrToLower(column.name));
  }
  for (const database::Column& column : columns) gone.erase(absl::AsciiStrToLower(column.name));
  return gone;
}

// The statements that make them again, without what a relation of that sort cannot have.
absl::StatusOr<std::vector<std::string>> Relation::OwnAttachments(
    const std::string& aside, Sort sort, const std::set<std::string>& gone) {
  WL_ASSIGN(std::vector<Attachment> attachments, ReadAttachments(aside));
  std::vector<std::string> statements;
  for (Attachment& one : attachments) {
    if (!one.view.empty()) continue;
    if (one.role == "shards") {
      log::Warning("`{}` is made anew, and is then no longer distributed; distribute it again",
                   table_);
      continue;
    }
    if (one.make.empty()) {
      return With(
          Failed(fmt::format("`{}` must be made anew, and its triggers would be lost", table_)),
          Detail::kNext, "drop the triggers, run `windlass run`, and make them again");
    }
    const std::vector<std::string> words = sql::WordsOf(warehouse_->dialect(), one.make);
    const auto is_gone = [&gone](const std::string& word) { return gone.contains(word); };
    const auto is_own = [this](const std::string& word) { return word.starts_with(tag_ + "_i"); };
    // The model's own indexes are made again by its keys.
    if (std::ranges::any_of(words, is_own)) continue;
    const bool suits = sort == Sort::kTable || (one.role != "index" && words.front() != "comment");
    if (one.role == "needed" || (suits && std::ranges::none_of(words, is_gone))) {
      statements.push_back(std::move(one.make));
    } else {
      log::Warning("this no longer fits `{}`, and is left out: {}", table_, one.make);
    }
  }
  return statements;
}

// Where DDL commits. A kill at any point leaves the old or the new, and at most a table beside it.
absl::Status Relation::Swap(Attempt& attempt, Sort sort,
                            const std::vector<database::Column>& columns, const Make& make) {
  WL_ASSIGN(Relation aside, Beside("new"));
  WL_ASSIGN(Relation retired, Beside("old"));
  WL_TRY(aside.Drop());
  WL_TRY(retired.Drop());
  WL_ASSIGN(const std::set<std::string> gone, ColumnsGone(columns));
  WL_ASSIGN(const auto attachments, OwnAttachments(aside.sql_, sort, gone));
  aside.tag_ = tag_;  // its indexes keep their names in the swap
  WL_TRY(make(aside.Head(sort), aside));
  for (const std::string& statement : attachments) WL_TRY(Do(statement));
  WL_TRY(HoldViewsOf(attempt, gone));
  WL_TRY(Do(
      warehouse_->dialect().cubes()->committing_ddl.swap_tables(sql_, aside.sql_, retired.sql_)));
  retired.sort_ = sort_;
  return retired.Drop();
}

// In the step's transaction.
absl::Status Relation::Exchange(Attempt& attempt, Sort sort,
                                const std::vector<database::Column>& columns, const Make& make) {
  const sql::Dialect& dialect = warehouse_->dialect();
  const sql::CubeSql::Changes& changes = dialect.cubes()->changes;
  if (sort == sort_ && sort == Sort::kView &&
      changes.views == sql::CubeSql::Changes::Views::kReplace) {
    absl::Status replaced =
        DoOrUndo([&] { return make(fmt::format("CREATE OR REPLACE VIEW {} AS ", sql_), *this); });
    if (!changes.view_columns_differ.In(replaced)) return replaced;
  }
  // A table is filled under another name, so that readers wait only for the exchange.
  WL_ASSIGN(Relation aside, Beside("new"));
  if (sort == Sort::kTable) WL_TRY(make(aside.Head(sort), aside));
  WL_ASSIGN(const std::set<std::string> gone, ColumnsGone(columns));
  WL_ASSIGN(const auto attachments, OwnAttachments(aside.sql_, sort, gone));
  const std::string rename =
      fragments_->rename_table(aside.sql_, sql::QuoteName(dialect, FormatScalar(names_["name"])));
  return WithoutViews(attempt, [&] {
    WL_TRY(Relation(*this).Drop());
    if (sort == Sort::kView) WL_TRY(make(Head(sort), *this));
    for (const absl::string_view statement : absl::StrSplit(rename, '\n')) {
      if (sort == Sort::kTable) WL_TRY(Do(std::string(statement)));
    }
    for (const std::string& statement : attachments) WL_TRY(Do(statement));
    return absl::OkStatus();
  });
}

absl::Status Relation::Replace(Attempt& attempt, Sort sort,
                               const std::vector<database::Column>& columns, const Make& make) {
  if (sort_ == Sort::kMissing) {
    WL_TRY(MakeSchema());
    WL_TRY(make(Head(sort), *this));
  } else if (warehouse_->dialect().abilities().ddl_commits) {
    WL_TRY(Swap(attempt, sort, columns, make));
  } else {
    WL_TRY(Exchange(attempt, sort, columns, make));
  }
  return std::exchange(sort_, sort) == Sort::kView ? DropHeldRows() : absl::OkStatus();
}

}  // namespace windlass::loaders::model
