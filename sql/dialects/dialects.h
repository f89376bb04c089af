// The dialects by name, for sql/, for the drivers in database/ and for tests. All other code gets
// its dialect from a connection or from sql/url.h; tools/lint checks that.
#pragma once

#include "sql/dialect.h"

namespace windlass::sql {

const Dialect& Sqlite();
const Dialect& DuckDb();
const Dialect& Postgres();
const Dialect& MySql();     // MariaDB too
const Dialect& Standard();  // a source of which nothing is known but that it has an ODBC driver

}  // namespace windlass::sql
