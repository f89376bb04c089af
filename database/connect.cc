// Every kind of database is registered here, and nowhere else.
#include <algorithm>
#include <array>

#include "database/connection.h"
#include "database/odbc/connection.h"
#include "database/postgres/connection.h"
#include "database/sqlite/connection.h"

namespace windlass::database {
namespace {

struct Scheme {
  std::string_view prefix;
  sql::Dialect dialect;
  decltype(&Connect) connect;
};

constexpr std::array kSchemes{
    Scheme{"sqlite:", sql::Dialect::kSqlite, &sqlite::Connect},
    Scheme{"postgresql://", sql::Dialect::kPostgres, &postgres::Connect},
    Scheme{"postgres://", sql::Dialect::kPostgres, &postgres::Connect},
    Scheme{"odbc:", sql::Dialect::kOdbc, &odbc::Connect},
};

absl::StatusOr<Scheme> SchemeOf(std::string_view url) {
  const auto* found = std::ranges::find_if(
      kSchemes, [url](const Scheme& scheme) { return url.starts_with(scheme.prefix); });
  if (found != kSchemes.end()) return *found;
  return BadInput("a database's `url` begins with `sqlite:`, `postgresql://` or `odbc:`");
}

}  // namespace

absl::StatusOr<sql::Dialect> DialectOf(std::string_view url) {
  WL_ASSIGN(const Scheme scheme, SchemeOf(url));
  return scheme.dialect;
}

absl::StatusOr<std::unique_ptr<Connection>> Connect(const Settings& settings, const Watch& watch) {
  WL_ASSIGN(const Scheme scheme, SchemeOf(settings.url));
  return scheme.connect(settings, watch);
}

}  // namespace windlass::database
