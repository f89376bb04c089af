windlass_folder(journal USES base schemas LIBRARIES RocksDB::rocksdb-shared Threads::Threads)
