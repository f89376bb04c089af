#include "loaders/model/relation.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/log.h"
#include "base/sha256.h"
#include "database/tables.h"
#include "loaders/model/query.h"
#include "sql/names.h"

namespace windlass::loaders::model {

absl::StatusOr<Relation> Relation::Find(database::Connection& warehouse, const std::string& table) {
  Relation relation(warehouse, table);
  WL_ASSIGN(relation.sql_, warehouse.tables().QuoteTable(table));
  WL_ASSIGN(const sql::TableName name, sql::ParseTableName(relation.sql_));
  relation.tag_ = "windlass_model_" + HexSha256(relation.sql_).substr(0, 12);
  relation.names_ = {{"table", relation.sql_}, {"schema", name.schema}, {"name", name.name}};
  WL_ASSIGN(const database::Rows rows,
            warehouse.Query(relation.fragments_->kind_of(), relation.names_, 1));
  if (!rows.values.empty()) {
    relation.sort_ = FormatScalar(rows.values[0][0]) == "view" ? Sort::kView : Sort::kTable;
  }
  return relation;
}

absl::Status Relation::Do(const std::string& statement) {
  const absl::Status status = warehouse_->Execute(statement, {}).status();
  return status.ok() ? status : With(status, Detail::kSql, statement);
}

// An error of `work` leaves the transaction usable, and as it was.
absl::Status Relation::DoOrUndo(const std::function<absl::Status()>& work) {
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

// Leaves out what a relation of that sort and with those columns cannot have.
absl::StatusOr<std::vector<Relation::Attachment>> Relation::ReadAttachments(
    const std::string& aside, Sort sort, const std::vector<database::Column>& columns) {
  Bindings bindings = names_;
  bindings["aside"] = aside;
  WL_ASSIGN(const database::Rows rows,
            warehouse_->Query(fragments_->attachments(), bindings, database::Connection::kAllRows));
  std::set<std::string> gone;
  if (!rows.values.empty()) {
    WL_ASSIGN(const std::optional<database::Table> old, warehouse_->tables().Describe(sql_));
    for (const database::Column& column : old.value_or(database::Table()).columns) {
      gone.insert(absl::AsciiStrToLower(column.name));
    }
    for (const database::Column& column : columns) gone.erase(absl::AsciiStrToLower(column.name));
  }
  std::vector<Attachment> attachments;
  for (const std::vector<Scalar>& row : rows.values) {
    Attachment one{FormatScalar(row[0]), FormatScalar(row[1]), FormatScalar(row[2]),
                   FormatScalar(row[3])};
    if (one.make.empty()) {
      return With(
          Failed(fmt::format("`{}` must be made anew, and its triggers would be lost", table_)),
          Detail::kNext, "drop the triggers, run `windlass run`, and make them again");
    }
    const std::vector<std::string> words = sql::WordsOf(warehouse_->dialect(), one.make);
    const auto has_word = [&words](const auto& test) { return std::ranges::any_of(words, test); };
    const bool fits =
        !one.view.empty() || one.role == "needed" || (!has_word([&gone](const std::string& word) {
          return gone.contains(word);
        }) && (sort == Sort::kTable || (one.role != "index" && words.front() != "comment")));
    // The model's own indexes are made again by its keys.
    if (has_word([this](const std::string& word) { return word.starts_with(tag_ + "_i"); }))
      continue;
    if (fits) {
      attachments.push_back(std::move(one));
    } else {
      log::Warning("this no longer fits `{}`, and is left out: {}", table_, one.make);
    }
  }
  return attachments;
}

// False for the view of a later model that cannot be made yet. Its own step makes it.
absl::StatusOr<bool> Relation::MakeViewAgain(Attempt& attempt, const Attachment& view) {
  const absl::Status status = DoOrUndo([&] { return Do(view.make); });
  if (status.ok()) return true;
  WL_ASSIGN(const sql::TableName name, sql::ParseTableName(view.view));
  for (const plan::Step& step : attempt.plan.steps) {
    const auto* model = std::get_if<std::shared_ptr<const plan::Model>>(&step.action);
    if (model == nullptr || !step.enabled || !absl::EqualsIgnoreCase(step.name, name.name) ||
        !(name.schema.empty() || absl::EqualsIgnoreCase((*model)->schema, name.schema))) {
      continue;
    }
    // Its SQL has probably been changed together with this model's.
    if ((*model)->materialize != plan::Materialize::kView) return false;
    WL_ASSIGN(const std::string query, WithLiterals(attempt, **model));
    const absl::Status made =
        DoOrUndo([&] { return Do(fmt::format("CREATE VIEW {} AS {}", view.view, query)); });
    if (made.ok()) return true;
    return With(Reworded(made, fmt::format("`{}` reads `{}`, and does not fit its new columns: {}",
                                           step.id, table_, MessageOf(made))),
                Detail::kNext,
                fmt::format("correct {}, then run `windlass run`", (*model)->query.file));
  }
  return With(Reworded(status, fmt::format("the view `{}` reads `{}`, and does not fit its new "
                                           "columns: {}",
                                           view.view, table_, MessageOf(status))),
              Detail::kNext, "change or drop that view, then run `windlass run`");
}

absl::Status Relation::Attach(Attempt& attempt, const std::vector<Attachment>& attachments) {
  std::set<std::string> missing;
  for (const Attachment& one : attachments) {
    if (one.role == "view") {
      WL_ASSIGN(const bool made, MakeViewAgain(attempt, one));
      if (!made) missing.insert(one.view);
    } else if (!missing.contains(one.view)) {
      WL_TRY(Do(one.make));
    }
  }
  return absl::OkStatus();
}

// Where DDL commits. A kill at any point leaves the old or the new, and at most a table beside it.
absl::Status Relation::Swap(Attempt& attempt, Sort sort,
                            const std::vector<database::Column>& columns, const Make& make) {
  WL_ASSIGN(Relation aside, Beside("new"));
  WL_ASSIGN(Relation retired, Beside("old"));
  WL_TRY(aside.Drop());
  WL_TRY(retired.Drop());
  WL_ASSIGN(const auto attachments, ReadAttachments(aside.sql_, sort, columns));
  WL_TRY(make(aside.Head(sort)));
  WL_TRY(Attach(attempt, attachments));
  WL_TRY(Do(
      warehouse_->dialect().cubes()->committing_ddl.swap_tables(sql_, aside.sql_, retired.sql_)));
  retired.sort_ = sort_;
  return retired.Drop();
}

absl::Status Relation::Replace(Attempt& attempt, Sort sort,
                               const std::vector<database::Column>& columns, const Make& make) {
  const sql::Dialect& dialect = warehouse_->dialect();
  const sql::CubeSql::Changes& changes = dialect.cubes()->changes;
  if (sort_ == Sort::kMissing) {
    WL_TRY(MakeSchema());
    WL_TRY(make(Head(sort)));
  } else if (dialect.abilities().ddl_commits) {
    WL_TRY(Swap(attempt, sort, columns, make));
  } else {
    if (sort == sort_ && sort == Sort::kView &&
        changes.views == sql::CubeSql::Changes::Views::kReplace) {
      absl::Status replaced =
          DoOrUndo([&] { return make(fmt::format("CREATE OR REPLACE VIEW {} AS ", sql_)); });
      if (!changes.view_columns_differ.In(replaced)) return replaced;
    }
    // A table is filled under another name, so that readers wait only for the exchange.
    WL_ASSIGN(const Relation aside, Beside("new"));
    if (sort == Sort::kTable) WL_TRY(make(aside.Head(sort)));
    WL_ASSIGN(const auto attachments, ReadAttachments(aside.sql_, sort, columns));
    for (const Attachment& one : std::views::reverse(attachments)) {
      if (!one.drop.empty()) WL_TRY(Do(one.drop));
    }
    WL_TRY(Drop());
    if (sort == Sort::kView) WL_TRY(make(Head(sort)));
    const std::string rename =
        fragments_->rename_table(aside.sql_, sql::QuoteName(dialect, FormatScalar(names_["name"])));
    for (const absl::string_view statement : absl::StrSplit(rename, '\n')) {
      if (sort == Sort::kTable) WL_TRY(Do(std::string(statement)));
    }
    WL_TRY(Attach(attempt, attachments));
  }
  sort_ = sort;
  return absl::OkStatus();
}

}  // namespace windlass::loaders::model
