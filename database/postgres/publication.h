// What PostgreSQL's catalog says about tables whose changes are to be read from the log.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "database/mirror/change_stream.h"

namespace windlass::database::postgres {

// As ChangeStream::Survey, for the publication `name`.
absl::StatusOr<std::vector<Coverage>> SurveyTables(Connection& source, const std::string& name,
                                                   std::span<const Followed> tables);

// The statements after which the publication holds exactly the tables. A partitioned table is
// published by its present partitions, since a future one might have no replica identity.
// BadInput, with the grants that are missing, if the role may not run them.
absl::StatusOr<std::string> PublishingScript(Connection& source, const std::string& name,
                                             std::span<const Followed> tables);

}  // namespace windlass::database::postgres
