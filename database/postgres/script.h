// Several statements as one text, in PostgreSQL's simple protocol, which binds no values.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "database/postgres/client.h"

namespace windlass::database::postgres {

// Sends statements in one round trip, and returns their results. It stops at one that starts a
// COPY.
absl::StatusOr<std::vector<Result>> RunScript(Client& client, const std::string& script);

// Waits for the results of what was sent, in the same way.
absl::StatusOr<std::vector<Result>> CollectResults(Client& client);

// `text` as a string constant, escaped by libpq.
absl::StatusOr<std::string> Literal(Client& client, std::string_view text);

}  // namespace windlass::database::postgres
