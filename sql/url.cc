#include "sql/url.h"

#include <algorithm>
#include <array>

#include "sql/dialects/dialects.h"

namespace windlass::sql {

const Scheme* SchemeOf(std::string_view url) {
  static const std::array schemes{
      Scheme{"sqlite:", Address::kFile, Sqlite(), Sqlite()},
      Scheme{"postgresql://", Address::kServer, Postgres(), Postgres()},
      Scheme{"postgres://", Address::kServer, Postgres(), Postgres()},
      Scheme{"odbc:", Address::kSettings, MySql(), Standard()},
  };
  const auto* found = std::ranges::find_if(
      schemes, [url](const Scheme& scheme) { return url.starts_with(scheme.prefix); });
  return found == schemes.end() ? nullptr : found;
}

absl::Status CheckUrl(std::string_view url) {
  if (SchemeOf(url) != nullptr) return absl::OkStatus();
  return BadInput("a database's `url` begins with `sqlite:`, `postgresql://` or `odbc:`");
}

const Dialect& WarehouseDialect(std::string_view url) {
  const Scheme* scheme = SchemeOf(url);
  return scheme == nullptr ? Standard() : scheme->warehouse;
}

const Dialect& SourceDialect(std::string_view url) {
  const Scheme* scheme = SchemeOf(url);
  return scheme == nullptr ? Standard() : scheme->source;
}

}  // namespace windlass::sql
