// The functions of libmariadb that windlass calls.
#pragma once

#include <mysql.h>

#include "base/shared_library.h"

namespace windlass::database::mysql {

inline constinit SharedLibrary libmariadb("libmariadb.so.3", "libmariadb3");

WL_IMPORT(libmariadb, mariadb_field_attr);
WL_IMPORT(libmariadb, mariadb_get_infov);
WL_IMPORT(libmariadb, mariadb_stmt_fetch_fields);
WL_IMPORT(libmariadb, mysql_affected_rows);
WL_IMPORT(libmariadb, mysql_close);
WL_IMPORT(libmariadb, mysql_errno);
WL_IMPORT(libmariadb, mysql_error);
WL_IMPORT(libmariadb, mysql_fetch_fields);
WL_IMPORT(libmariadb, mysql_fetch_lengths);
WL_IMPORT(libmariadb, mysql_fetch_row);
WL_IMPORT(libmariadb, mysql_free_result);
WL_IMPORT(libmariadb, mysql_get_socket);
WL_IMPORT(libmariadb, mysql_get_ssl_cipher);
WL_IMPORT(libmariadb, mysql_init);
WL_IMPORT(libmariadb, mysql_next_result);
WL_IMPORT(libmariadb, mysql_num_fields);
WL_IMPORT(libmariadb, mysql_optionsv);
WL_IMPORT(libmariadb, mysql_real_connect);
WL_IMPORT(libmariadb, mysql_real_query);
WL_IMPORT(libmariadb, mysql_server_init);
WL_IMPORT(libmariadb, mysql_sqlstate);
WL_IMPORT(libmariadb, mysql_ssl_set);
WL_IMPORT(libmariadb, mysql_stmt_affected_rows);
WL_IMPORT(libmariadb, mysql_stmt_attr_set);
WL_IMPORT(libmariadb, mysql_stmt_bind_param);
WL_IMPORT(libmariadb, mysql_stmt_bind_result);
WL_IMPORT(libmariadb, mysql_stmt_close);
WL_IMPORT(libmariadb, mysql_stmt_errno);
WL_IMPORT(libmariadb, mysql_stmt_error);
WL_IMPORT(libmariadb, mysql_stmt_execute);
WL_IMPORT(libmariadb, mysql_stmt_fetch);
WL_IMPORT(libmariadb, mysql_stmt_fetch_column);
WL_IMPORT(libmariadb, mysql_stmt_field_count);
WL_IMPORT(libmariadb, mysql_stmt_free_result);
WL_IMPORT(libmariadb, mysql_stmt_init);
WL_IMPORT(libmariadb, mysql_stmt_more_results);
WL_IMPORT(libmariadb, mysql_stmt_next_result);
WL_IMPORT(libmariadb, mysql_stmt_param_count);
WL_IMPORT(libmariadb, mysql_stmt_prepare);
WL_IMPORT(libmariadb, mysql_stmt_sqlstate);
WL_IMPORT(libmariadb, mysql_use_result);

}  // namespace windlass::database::mysql
