// The warehouse table `windlass_models`: which views and tables windlass has built, and from what.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "loaders/loader.h"
#include "loaders/model/relation.h"

namespace windlass::loaders::model {

struct Record {
  std::string target;  // the model's table, as plan::Model::table
  std::string plan;
  std::string step;
  std::string materialize;
  std::string lineage;  // of the SQL that last filled it; empty if it must be filled afresh
  std::string shape;    // the query's columns when it was last fitted to them; empty if unknown
  // A hash of the versions that it was built from; empty if any was unknown. For a history, the
  // end of the last window. For an incremental model, not empty once its old rows lack a column.
  std::string inputs;
  std::string version;  // changes whenever its rows may have; empty if that cannot be known
  std::string rules;    // a hash of the rules that all its rows have been checked by

  bool operator==(const Record&) const = default;
};

// What the warehouse has for a model now.
struct Standing {
  Relation relation;
  std::optional<Record> own;
  std::string inputs;  // as Record::inputs would be for a build now
};

// An error if another plan has built a model of that name.
absl::StatusOr<Standing> ReadStanding(Attempt& attempt, const plan::Model& model);

// The error for a view or table that has the model's name, and no record.
absl::Status NotOwn(const plan::Model& model);

// For `check`, where that view or table exists.
absl::Status CheckOwnership(Attempt& attempt, const plan::Model& model);

// `known` says whether the table has a row for that target.
absl::Status SaveRecord(database::Connection& warehouse, const Record& record, bool known);

// The tables that were built for a step, as plan::Model::table had them. Its `schema` may have
// changed, so there may be several.
absl::StatusOr<std::vector<std::string>> TablesBuiltFor(database::Connection& warehouse,
                                                        const std::string& plan,
                                                        const std::string& step);
// The step builds its table afresh when it next runs.
absl::Status MarkAfresh(database::Connection& warehouse, const std::string& plan,
                        const std::string& step);
absl::Status DeleteRecords(database::Connection& warehouse, const std::string& plan,
                           const std::string& step);

}  // namespace windlass::loaders::model
