windlass_folder(journal USES base schemas LIBRARIES windlass_rocksdb Threads::Threads)
