windlass_folder(database USES base
                LIBRARIES SQLite::SQLite3 PostgreSQL::PostgreSQL ODBC::ODBC)
