find_package(benchmark REQUIRED)

add_executable(add_history add_history.cc)
target_link_libraries(add_history PRIVATE windlass_engine)
windlass_warnings(add_history)

add_executable(journal_benchmark journal_benchmark.cc)
target_link_libraries(journal_benchmark PRIVATE windlass_journal windlass_replay
                      windlass_rocksdb benchmark::benchmark)
windlass_warnings(journal_benchmark)
