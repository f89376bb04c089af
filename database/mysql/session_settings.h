// What windlass sets or checks in a session, so that no default of the server changes a result.
#pragma once

#include <span>
#include <string_view>

#include "database/mysql/transport.h"

namespace windlass::database::mysql {

// The value of `sql_select_limit` that cuts nothing. DEFAULT would be the server's own limit.
inline constexpr std::string_view kNoSelectLimit = "18446744073709551615";

// BadInput for a connection that windlass cannot use.
absl::StatusOr<Server> SurveyServer(Transport& transport);

absl::Status SetSession(Transport& transport);

// Gives the session the database's `timezone`. Where the server lacks that zone's rules, it gives
// the zone's present offset, and notes in `server` which columns would be wrong with that.
absl::Status SetTimeZone(Transport& transport, Server& server);

// Refuses a statement that names, reads or writes (`columns`) such a column.
absl::Status RefuseZonedColumns(const Transport& transport, std::string_view sql,
                                std::span<const Column> columns = {});

}  // namespace windlass::database::mysql
