#include "sql/url.h"

#include <algorithm>
#include <array>
#include <span>

#include "sql/dialects/dialects.h"

namespace windlass::sql {
namespace {

std::span<const Scheme> Schemes() {
  static const std::array schemes{
      Scheme{"sqlite:", Address::kFile, Sqlite(), Sqlite()},
      Scheme{"duckdb:", Address::kFile, DuckDb(), DuckDb()},
      Scheme{"postgresql://", Address::kServer, Postgres(), Postgres()},
      Scheme{"postgres://", Address::kServer, Postgres(), Postgres(), /*alias=*/true},
      Scheme{"mysql://", Address::kServer, MySql(), MySql()},
      Scheme{"mariadb://", Address::kServer, MySql(), MySql(), /*alias=*/true},
      Scheme{"odbc:", Address::kSettings, MySql(), Standard()},
  };
  return schemes;
}

}  // namespace

const Scheme* SchemeOf(std::string_view url) {
  const std::span<const Scheme> schemes = Schemes();
  const auto found = std::ranges::find_if(
      schemes, [url](const Scheme& scheme) { return url.starts_with(scheme.prefix); });
  return found == schemes.end() ? nullptr : &*found;
}

Address AddressOf(std::string_view url) {
  const Scheme* scheme = SchemeOf(url);
  return scheme == nullptr ? Address::kServer : scheme->address;
}

std::string ListOfSchemes() {
  std::string list;
  for (const Scheme& scheme : Schemes()) {
    if (!scheme.alias) list += fmt::format("{}{}", list.empty() ? "" : ", ", scheme.prefix);
  }
  return list.replace(list.rfind(','), 1, " or");
}

absl::Status CheckUrl(std::string_view url) {
  if (SchemeOf(url) != nullptr) return absl::OkStatus();
  return BadInput("a database's `url` begins with " + ListOfSchemes());
}

const Dialect& WarehouseDialect(std::string_view url) {
  const Scheme* scheme = SchemeOf(url);
  return scheme == nullptr ? Standard() : scheme->warehouse;
}

const Dialect& SourceDialect(std::string_view url) {
  const Scheme* scheme = SchemeOf(url);
  return scheme == nullptr ? Standard() : scheme->source;
}

std::vector<const Dialect*> PossibleDialects(std::string_view url) {
  std::vector<const Dialect*> dialects = {&SourceDialect(url)};
  if (&WarehouseDialect(url) != dialects[0]) dialects.push_back(&WarehouseDialect(url));
  return dialects;
}

}  // namespace windlass::sql
