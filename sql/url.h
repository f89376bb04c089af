// Which dialect a database's URL leads to. A plan is checked without connecting, so this is apart
// from the drivers, which database/connect.cc maps.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "sql/dialect.h"

namespace windlass::sql {

// What follows a scheme's prefix.
enum class Address : std::uint8_t {
  kFile,      // a path
  kServer,    // user:password@host/name?key=value
  kSettings,  // key=value;key=value
};

struct Scheme {
  std::string_view prefix;
  Address address;
  const Dialect& warehouse;
  // Where a transport reaches many databases, only the open connection knows better than this.
  const Dialect& source;
  bool alias = false;  // another spelling of the scheme before it
};

// Null for a URL of no known kind.
const Scheme* SchemeOf(std::string_view url);

// kServer for a URL of no known kind, since it may hold a password.
Address AddressOf(std::string_view url);

// For messages: "sqlite:, postgresql:// or odbc:".
std::string ListOfSchemes();

// BadInput for a URL of no known kind; the message does not repeat the URL.
absl::Status CheckUrl(std::string_view url);

// Both give standard SQL for a URL that CheckUrl refuses.
const Dialect& WarehouseDialect(std::string_view url);
const Dialect& SourceDialect(std::string_view url);

// Each dialect that a source at this URL may turn out to have, with SourceDialect first.
std::vector<const Dialect*> PossibleDialects(std::string_view url);

}  // namespace windlass::sql
