// Every driver is registered here, and nowhere else.
#include <algorithm>
#include <array>

#include "database/connection.h"
#include "database/duckdb/connection.h"
#include "database/mysql/native/connect.h"
#include "database/odbc/connection.h"
#include "database/postgres/connection.h"
#include "database/sqlite/connection.h"
#include "sql/url.h"

namespace windlass::database {
namespace {

struct Driver {
  std::string_view prefix;  // of a scheme in sql/url.cc
  decltype(&Connect) connect;
};

constexpr std::array kDrivers{
    Driver{"sqlite:", &sqlite::Connect},       Driver{"postgresql://", &postgres::Connect},
    Driver{"postgres://", &postgres::Connect}, Driver{"mysql://", &mysql::Connect},
    Driver{"mariadb://", &mysql::Connect},     Driver{"odbc:", &odbc::Connect},
    Driver{"duckdb:", &duckdb::Connect},
};

}  // namespace

absl::StatusOr<std::unique_ptr<Connection>> Connect(const Settings& settings, const Watch& watch) {
  WL_TRY(sql::CheckUrl(settings.url));
  const auto* driver =
      std::ranges::find(kDrivers, sql::SchemeOf(settings.url)->prefix, &Driver::prefix);
  WL_CHECK(driver != kDrivers.end());
  return driver->connect(settings, watch);
}

void TuneLibraries() { sqlite::TuneLibrary(); }

}  // namespace windlass::database
