// PostgreSQL's types: what its catalog says of them, and which one holds another database's values.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "database/column.h"
#include "database/postgres/client.h"

namespace windlass::database::postgres {

class TypeCatalog {
 public:
  explicit TypeCatalog(Client& client) : client_(client) {}

  // A column without a name, of this type. It looks beneath domains, and into arrays, ranges and
  // records.
  absl::StatusOr<Column> ColumnOfType(Oid oid, std::int32_t modifier);

 private:
  absl::StatusOr<Column> LookUp(Oid oid, std::int32_t modifier);
  absl::Status AddParts(Column& column, Form form, const std::string& query);
  absl::Status ReadMoneyFormat(Column& column);

  Client& client_;
  // Only built-in types, since a step may change any other.
  std::map<std::pair<Oid, std::int32_t>, Column> built_in_;
};

// The name of the column's type without its limits, or nothing for one of Kind::kOther.
std::string_view UnlimitedTypeName(const Column& column);

// As Tables::TypeFor.
std::string TypeHolding(const Column& column);

}  // namespace windlass::database::postgres
