// The two ends of a mirror, as every part of it sees them.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "database/fitter.h"
#include "database/mirror/change_stream.h"
#include "database/mirror/source.h"
#include "database/mirror/warehouse.h"
#include "loaders/loader.h"

namespace windlass::loaders::mirror {

class Ends {
 public:
  // Connects to the source. The attempt outlives the result.
  static absl::StatusOr<std::unique_ptr<Ends>> Open(Attempt& attempt);

  Ends(Attempt& the_attempt, database::Connection& source_connection,
       std::unique_ptr<database::MirrorWarehouse> warehouse);
  ~Ends() { EndSnapshot(); }

  // Works after a signal or a timeout too, so that no later attempt reads the old snapshot.
  void EndSnapshot();

  // The source's log, through that slot. Null for `method = "compare"`.
  std::unique_ptr<database::ChangeStream> OpenLog(const std::string& slot) const;

  Attempt& attempt;
  const plan::Mirror& mirror;
  const plan::Database& source_database;
  const std::unique_ptr<database::MirrorSource> source;
  const std::unique_ptr<database::MirrorWarehouse> home;
  const database::Store source_store;
  const database::Store home_store;
  Time stamp;  // for `changed_column`
};

// The error of a look at the source that its DDL has overtaken. Another look may succeed.
absl::Status SourceChanged();
bool IsSourceChanged(const absl::Status& status);

// Calls `look` again while that is its error, a limited number of times.
absl::Status UntilSteady(const std::function<absl::Status()>& look);

}  // namespace windlass::loaders::mirror
