// The view or table of a model, and all the DDL on it.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "database/column.h"
#include "loaders/loader.h"
#include "sql/model_sql.h"

namespace windlass::loaders::model {

enum class Sort : std::uint8_t { kMissing, kView, kTable };

// Where DDL commits, call what changes it outside a transaction, and one process at a time.
class Relation {
 public:
  // `table` is as plan::Model::table. The connection outlives the result.
  static absl::StatusOr<Relation> Find(database::Connection& warehouse, const std::string& table);

  // Find in two halves, for a caller that asks KindQuery within a query of its own. Its answer goes
  // to SetKind; until then the relation counts as missing.
  static absl::StatusOr<Relation> Named(database::Connection& warehouse, const std::string& table);
  std::string KindQuery() const { return fragments_->kind_of(); }  // binds names()
  void SetKind(const Scalar& kind);
  absl::Status AskKind();

  Sort sort() const { return sort_; }
  const std::string& sql() const { return sql_; }
  // Part of the names of the tables and indexes that windlass makes for it.
  const std::string& tag() const { return tag_; }
  // `table`, `schema` and `name`, as fragments about a table bind them.
  const Bindings& names() const { return names_; }

  // The SQL of a view, as the warehouse has it now; empty for anything else.
  absl::StatusOr<std::string> Definition() const;

  // Runs a statement that begins with `head`, which is a `CREATE … AS ` for `made`.
  using Make = std::function<absl::Status(const std::string& head, Relation& made)>;
  // Puts what `make` makes in its place, at once for readers. A table may be made from the old
  // one. Grants, indexes and other views stay, as far as the new `columns` allow. The view of a
  // model that does not fit them shows a copy of its old rows until its own step has run.
  absl::Status Replace(Attempt& attempt, Sort sort, const std::vector<database::Column>& columns,
                       const Make& make);
  // Where views are tied to what they read: drops them, runs `change`, and makes them again as
  // Replace does. `change` may be rolled back and run again.
  absl::Status WithoutViews(Attempt& attempt, const std::function<absl::Status()>& change);
  // Whether any of those views keeps its rows, which it would take anew as soon as it is made.
  absl::StatusOr<bool> HasStoredViews();
  absl::Status Drop();
  // Drops that copy of a view's old rows, if there is one.
  absl::Status DropHeldRows();
  // An error of `work` leaves the transaction usable, and as it was.
  absl::Status DoOrUndo(const std::function<absl::Status()>& work);

 private:
  static constexpr std::string_view kHeld = "held";

  struct Attachment {
    std::string view;  // that it belongs to; empty for this relation
    std::string role;
    std::string drop;
    std::string make;
  };

  Relation(database::Connection& warehouse, std::string table)
      : warehouse_(&warehouse),
        fragments_(warehouse.dialect().models()),
        table_(std::move(table)) {}

  absl::Status Do(const std::string& statement);
  absl::StatusOr<Relation> Beside(std::string_view purpose) const;
  std::string Head(Sort sort) const;
  absl::Status MakeSchema();
  absl::StatusOr<std::vector<Attachment>> ReadAttachments(const std::string& aside);
  absl::StatusOr<std::set<std::string>> ColumnsGone(const std::vector<database::Column>& columns);
  absl::StatusOr<std::vector<std::string>> OwnAttachments(const std::string& aside, Sort sort,
                                                          const std::set<std::string>& gone);
  absl::Status MakeViewAgain(Attempt& attempt, const Attachment& view, const plan::Step*& misfit);
  // Turns this view, which is the model `step`, into one of a copy of its rows.
  absl::Status Hold(Attempt& attempt, const plan::Step& step);
  // Where views go by name: holds the views of models that may select any of these columns.
  absl::Status HoldViewsOf(Attempt& attempt, const std::set<std::string>& columns);
  absl::Status Exchange(Attempt& attempt, Sort sort, const std::vector<database::Column>& columns,
                        const Make& make);
  absl::Status Swap(Attempt& attempt, Sort sort, const std::vector<database::Column>& columns,
                    const Make& make);

  database::Connection* warehouse_;
  const sql::ModelSql* fragments_;
  std::string table_;
  std::string sql_;
  std::string tag_;
  Bindings names_;
  Sort sort_ = Sort::kMissing;
};

}  // namespace windlass::loaders::model
