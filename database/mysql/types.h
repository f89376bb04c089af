// The types of MariaDB and MySQL, whichever way they are reached.
#pragma once

#include <string>
#include <string_view>

#include "database/tables.h"

namespace windlass::database::mysql {

// Sets the kind, the form and the limits of a column from its `type`, which is spelt as
// `information_schema.columns.column_type` has it: "int(10) unsigned", "enum('a','b')". Limits
// that the spelling leaves out stay as they are. A text type's length counts characters.
void ClassifyType(Column& column);

// As Tables::TypeFor, but empty where only text holds every value.
std::string TypeHolding(const Column& column, bool in_key);

// Sets the `attributes` of the table's columns from what SHOW CREATE TABLE says of it.
void ReadAttributes(std::string_view creation, Table& table);

// As Tables::Retype.
std::string RetypeSql(const Table& table, const Column& column, const Column& wider);

}  // namespace windlass::database::mysql
