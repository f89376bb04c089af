// The functions of unixODBC that windlass calls.
#pragma once

#include <sql.h>
#include <sqlext.h>

#include "base/shared_library.h"

namespace windlass::database::odbc {

inline constinit SharedLibrary libodbc("libodbc.so.2", "libodbc2");

WL_IMPORT(libodbc, SQLAllocHandle);
WL_IMPORT(libodbc, SQLBindCol);
WL_IMPORT(libodbc, SQLBindParameter);
WL_IMPORT(libodbc, SQLCancel);
WL_IMPORT(libodbc, SQLColAttribute);
WL_IMPORT(libodbc, SQLDescribeCol);
WL_IMPORT(libodbc, SQLDisconnect);
WL_IMPORT(libodbc, SQLDriverConnect);
WL_IMPORT(libodbc, SQLExecDirect);
WL_IMPORT(libodbc, SQLExecute);
WL_IMPORT(libodbc, SQLFetch);
WL_IMPORT(libodbc, SQLFreeHandle);
WL_IMPORT(libodbc, SQLFreeStmt);
WL_IMPORT(libodbc, SQLGetData);
WL_IMPORT(libodbc, SQLGetDiagRec);
WL_IMPORT(libodbc, SQLGetInfo);
WL_IMPORT(libodbc, SQLMoreResults);
WL_IMPORT(libodbc, SQLNumResultCols);
WL_IMPORT(libodbc, SQLPrepare);
WL_IMPORT(libodbc, SQLPrimaryKeys);
WL_IMPORT(libodbc, SQLRowCount);
WL_IMPORT(libodbc, SQLSetConnectAttr);
WL_IMPORT(libodbc, SQLSetEnvAttr);
WL_IMPORT(libodbc, SQLSetStmtAttr);
WL_IMPORT(libodbc, SQLTables);

}  // namespace windlass::database::odbc
