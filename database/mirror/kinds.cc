#include "database/mirror/kinds.h"

#include <algorithm>
#include <array>

#include "sql/dialects/dialects.h"

namespace windlass::database {
namespace {

// A database that windlass knows only through ODBC.
class StandardSource final : public MirrorSource {
 public:
  using MirrorSource::MirrorSource;

  absl::Status Begin(const std::string& /*exported*/) override {
    absl::Status status = Start({"START TRANSACTION ISOLATION LEVEL SERIALIZABLE"});
    // Some databases know only this spelling. One that has no isolation levels is serializable.
    if (!status.ok() && connection().alive()) {
      if (connection().Execute("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE", {}).ok() ||
          connection().Query("SELECT sqlite_version()", {}, 1).ok()) {
        status = Start({"BEGIN TRANSACTION"});
      }
    }
    if (status.ok()) return status;
    return With(Reworded(status, "the source cannot be read in one snapshot: " + MessageOf(status)),
                Detail::kNext, "copy its tables with `query` steps instead");
  }
};

struct MirrorKind {
  const sql::Dialect& (*dialect)();
  decltype(&MirrorSourceOf) source;
  decltype(&MirrorWarehouseOf) warehouse;
  decltype(&ChangeStreamOf) stream;
};

constexpr std::array kMirrorKinds{
    MirrorKind{&sql::Postgres, &MakePostgresSource, &MakePostgresWarehouse, &MakePostgresStream},
    MirrorKind{&sql::Sqlite, &MakeSqliteSource, &MakeSqliteWarehouse, nullptr},
    MirrorKind{&sql::DuckDb, &MakeDuckDbSource, &MakeDuckDbWarehouse, nullptr},
    MirrorKind{&sql::MySql, &MakeMySqlSource, &MakeMySqlWarehouse, nullptr},
};

const MirrorKind* MirrorKindOf(const sql::Dialect& dialect) {
  const auto* found = std::ranges::find_if(
      kMirrorKinds, [&](const MirrorKind& kind) { return &kind.dialect() == &dialect; });
  return found == kMirrorKinds.end() ? nullptr : found;
}

}  // namespace

std::unique_ptr<MirrorSource> MirrorSourceOf(Connection& connection) {
  const MirrorKind* kind = MirrorKindOf(connection.dialect());
  return kind != nullptr ? kind->source(connection) : std::make_unique<StandardSource>(connection);
}

std::unique_ptr<MirrorWarehouse> MirrorWarehouseOf(Connection& connection) {
  const MirrorKind* kind = MirrorKindOf(connection.dialect());
  return kind != nullptr ? kind->warehouse(connection) : nullptr;
}

bool HasChangeStream(const sql::Dialect& dialect) {
  const MirrorKind* kind = MirrorKindOf(dialect);
  return kind != nullptr && kind->stream != nullptr;
}

std::unique_ptr<ChangeStream> ChangeStreamOf(Connection& source, const Settings& settings,
                                             const std::string& name, const Watch& watch) {
  if (!HasChangeStream(source.dialect())) return nullptr;
  return MirrorKindOf(source.dialect())->stream(source, settings, name, watch);
}

}  // namespace windlass::database
