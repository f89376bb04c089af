windlass_folder(database USES base sql
                LIBRARIES SQLite::SQLite3 PostgreSQL::PostgreSQL ODBC::ODBC PkgConfig::mariadb Threads::Threads)
