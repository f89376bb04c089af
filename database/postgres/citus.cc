#include "database/postgres/citus.h"

namespace windlass::database::postgres {

absl::Status RecoverShards(Session& session) {
  WL_ASSIGN(const Result extension,
            session.Run(RawRequest("SELECT FROM pg_catalog.pg_extension WHERE extname = 'citus'")));
  if (PQntuples(extension.get()) == 0) return absl::OkStatus();
  const int warnings = session.warnings();
  absl::Status status = session.Run(RawRequest("SELECT recover_prepared_transactions()")).status();
  if (DetailOf(status, Detail::kCode) == "42501") {
    return With(
        status, Detail::kNext,
        "as a superuser, run `GRANT EXECUTE ON FUNCTION recover_prepared_transactions() TO` "
        "windlass's role");
  }
  // Of a worker that it cannot reach, Citus only warns.
  if (!status.ok() || session.warnings() == warnings) return status;
  session.Close();
  return With(absl::UnavailableError("a Citus worker is not answering, and may hold rows of a "
                                     "committed step that nobody can read yet"),
              Detail::kCode, "08006");
}

}  // namespace windlass::database::postgres
