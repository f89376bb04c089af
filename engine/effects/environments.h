// Keeps a plan from writing the tables of another environment in the same database.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "engine/engine.h"
#include "replay/state.h"
#include "sql/effects/catalog.h"

namespace windlass::engine {

// Whether the database may see all that the step writes, while it can still be rolled back.
inline bool MayBeWatched(const plan::Step& step) {
  return step.atomic() && step.traits().evidence != plan::Evidence::kNone;
}

// The tables that other environments write: by what their steps say in this plan's file, and by
// what the database records of those that have run, in any plan and schema. Safe in any thread.
class OtherEnvironments {
 public:
  // For a plan without environments it finds none, and asks nothing.
  static absl::StatusOr<OtherEnvironments> Find(const Context& context,
                                                database::Connection& warehouse,
                                                const sql::Catalog& catalog);

  // BadInput if a step with these effects writes such a table, or may. Unknown writes pass if the
  // step is `watched`: it is then shown here again, with what it did, before it commits.
  absl::Status Guard(const plan::Plan& plan, const plan::Step& step, const Effects& effects,
                     const sql::Catalog& catalog, bool watched) const;

 private:
  using Table = std::pair<std::string, std::string>;  // its schema and its name, folded
  struct Writer {
    std::string plan;  // as Plan::name
    std::string step;
    std::string records;  // the table that tells of it; empty if the plan's file does
  };

  absl::Status AddPlanned(const Context& context, const plan::Plan& other,
                          const sql::Catalog& own_catalog);
  absl::Status AddRecorded(const plan::Plan& plan, database::Connection& warehouse,
                           const sql::Catalog& catalog);

  std::map<Table, Writer> writers_;
  bool shared_ = false;  // another environment of this plan uses the database
};

// The steps of the default environment that have added to a table from which this environment
// loads its windows, by the schema of their receipts and by their plan.
using FeedingSteps = std::map<std::pair<std::string, std::string>, std::set<std::string>>;
absl::StatusOr<FeedingSteps> DefaultFeeders(const plan::Plan& plan, const replay::State& state,
                                            database::Connection& warehouse,
                                            const sql::Catalog& catalog);

}  // namespace windlass::engine
