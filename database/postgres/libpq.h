// The functions of libpq that windlass calls.
#pragma once

#include <libpq-fe.h>

#include "base/shared_library.h"

namespace windlass::database::postgres {

inline constinit SharedLibrary libpq("libpq.so.5", "libpq5");

WL_IMPORT(libpq, PQbackendPID);
WL_IMPORT(libpq, PQcancel);
WL_IMPORT(libpq, PQclear);
WL_IMPORT(libpq, PQcmdTuples);
WL_IMPORT(libpq, PQconnectPoll);
WL_IMPORT(libpq, PQconnectStartParams);
WL_IMPORT(libpq, PQconnectionNeedsPassword);
WL_IMPORT(libpq, PQconninfo);
WL_IMPORT(libpq, PQconninfoFree);
WL_IMPORT(libpq, PQconninfoParse);
WL_IMPORT(libpq, PQconsumeInput);
WL_IMPORT(libpq, PQenterPipelineMode);
WL_IMPORT(libpq, PQerrorMessage);
WL_IMPORT(libpq, PQescapeLiteral);
WL_IMPORT(libpq, PQexitPipelineMode);
WL_IMPORT(libpq, PQfinish);
WL_IMPORT(libpq, PQflush);
WL_IMPORT(libpq, PQfmod);
WL_IMPORT(libpq, PQfname);
WL_IMPORT(libpq, PQfreeCancel);
WL_IMPORT(libpq, PQfreemem);
WL_IMPORT(libpq, PQftable);
WL_IMPORT(libpq, PQftype);
WL_IMPORT(libpq, PQgetCancel);
WL_IMPORT(libpq, PQgetCopyData);
WL_IMPORT(libpq, PQgetResult);
WL_IMPORT(libpq, PQgetisnull);
WL_IMPORT(libpq, PQgetlength);
WL_IMPORT(libpq, PQgetvalue);
WL_IMPORT(libpq, PQhost);
WL_IMPORT(libpq, PQhostaddr);
WL_IMPORT(libpq, PQisBusy);
WL_IMPORT(libpq, PQnfields);
WL_IMPORT(libpq, PQntuples);
WL_IMPORT(libpq, PQpass);
WL_IMPORT(libpq, PQpipelineStatus);
WL_IMPORT(libpq, PQpipelineSync);
WL_IMPORT(libpq, PQport);
WL_IMPORT(libpq, PQputCopyData);
WL_IMPORT(libpq, PQputCopyEnd);
WL_IMPORT(libpq, PQresultErrorField);
WL_IMPORT(libpq, PQresultErrorMessage);
WL_IMPORT(libpq, PQresultStatus);
WL_IMPORT(libpq, PQsendFlushRequest);
WL_IMPORT(libpq, PQsendPrepare);
WL_IMPORT(libpq, PQsendQuery);
WL_IMPORT(libpq, PQsendQueryParams);
WL_IMPORT(libpq, PQsendQueryPrepared);
WL_IMPORT(libpq, PQserverVersion);
WL_IMPORT(libpq, PQsetErrorVerbosity);
WL_IMPORT(libpq, PQsetNoticeReceiver);
WL_IMPORT(libpq, PQsetSingleRowMode);
WL_IMPORT(libpq, PQsetnonblocking);
WL_IMPORT(libpq, PQsocket);
WL_IMPORT(libpq, PQstatus);
WL_IMPORT(libpq, PQtransactionStatus);

}  // namespace windlass::database::postgres
