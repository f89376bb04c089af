// Which of a source's tables and columns a mirror keeps, and what they become in the warehouse.
#pragma once

#include <string>
#include <vector>

#include "database/mirror/change_stream.h"
#include "loaders/mirror/catalog.h"
#include "loaders/mirror/ends.h"

namespace windlass::loaders::mirror {

struct Chosen {
  database::SourceTable source;
  database::Table described;
  std::string origin;  // the source's schema and table, for people
  // The source's columns that are mirrored, with those of the key first.
  std::vector<database::Column> columns;
  size_t key_width = 0;
  database::Coverage coverage;  // only with `method = "log"`

  sql::TableName place;  // in the warehouse
  std::string label;     // the same, for people
  database::Layout layout;

  database::Followed Follow() const { return {&source, &described, columns}; }
};

struct Selection {
  std::vector<Chosen> tables;
  std::vector<std::string> warnings;
};

// The listed tables that the plan asks for.
std::vector<database::SourceTable> Filter(const Ends& ends, const Catalog& catalog,
                                          std::vector<database::SourceTable> listed);

// Reads the source's catalog. `stream` is null for `method = "compare"`. BadInput for what the plan
// asks and the source cannot give.
absl::StatusOr<Selection> Select(const Ends& ends, const Catalog& catalog,
                                 database::ChangeStream* stream);

// The query for a table's mirrored columns, with `condition` if that is not empty.
std::string SourceQuery(const Ends& ends, const Chosen& table, const std::string& condition = "");
// The same rows, with another select list.
std::string SourceQuery(const Chosen& table, const std::string& list, const std::string& condition);

}  // namespace windlass::loaders::mirror
