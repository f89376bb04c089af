// Fits the table of a model to the columns of its query.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "database/tables.h"
#include "loaders/model/query.h"
#include "loaders/model/relation.h"

namespace windlass::loaders::model {

// All arguments outlive it. `result` has the model's name and its query's columns.
class Structure {
 public:
  Structure(Attempt& attempt, const plan::Model& model, Relation& relation,
            const database::Table& result)
      : attempt_(attempt), model_(model), relation_(relation), result_(result) {}

  // Differs whenever a table made from the query could have other columns. For a view, also when
  // the warehouse has changed its SQL, as it does to follow a table or a column that is renamed.
  absl::StatusOr<std::string> Shape() const;

  // `head`, then a query for the table's rows as a first build has them.
  AroundQuery FirstRows(const std::string& head) const;

  // Puts a new view, or a new table with its rows, in the old one's place. `finish` may add to the
  // table before that.
  absl::Status MakeAnew(const std::function<absl::Status(Relation& made)>& finish);

  // Adds columns to the table, and returns true, if that is all that it takes. With `keep_rows`,
  // columns that the query no longer has may stay, and their order does not matter.
  absl::StatusOr<bool> AddColumns(bool keep_rows);

  // Copies the rows to a table that has the old columns and the new, with types that hold both.
  absl::Status Widen();

  // Indexes the columns by which a load finds old rows, unless that is done.
  absl::Status AddIndexes();

 private:
  absl::Status RunAround(AroundQuery around, const Relation& made);
  absl::StatusOr<database::Table> Describe() const;

  Attempt& attempt_;
  const plan::Model& model_;
  Relation& relation_;
  const database::Table& result_;
};

}  // namespace windlass::loaders::model
