// journal_benchmark STATE SCRATCH: appending to a new journal in SCRATCH, and replaying the one in
// STATE from its first event, each beside RocksDB alone.
#include <benchmark/benchmark.h>
#include <rocksdb/db.h>

#include <cstdio>

#include "journal/files.h"
#include "journal/folder.h"
#include "replay/apply.h"
#include "replay/record.h"

namespace windlass::bench {
namespace {

std::string_view SampleEvent(flatbuffers::FlatBufferBuilder& builder, std::int64_t number) {
  schemas::SequenceRanT ran;
  ran.step = "fact/payments";
  ran.sql = "INSERT INTO t VALUES (:window_begin, :window_end)";
  return replay::Encode(builder, number, number, ran);
}

// The argument says whether each event is synced.
void Append(benchmark::State& timer, const std::string& scratch) {
  WL_CHECK(journal::RemoveFolder(journal::JournalPath(scratch)).ok());
  const auto journal = journal::Journal::Open(journal::OpenStore(scratch).value()).value();
  flatbuffers::FlatBufferBuilder builder;
  while (timer.KeepRunning()) {
    WL_CHECK(journal->Append(SampleEvent(builder, journal->last() + 1)).ok());
    WL_CHECK(timer.range(0) == 0 || journal->Sync().ok());
  }
}

void RawPut(benchmark::State& timer, const std::string& scratch) {
  const std::string path = scratch + "/raw";
  WL_CHECK(journal::RemoveFolder(path).ok() && journal::MakeFolder(path).ok());
  rocksdb::Options options;
  options.create_if_missing = true;
  rocksdb::DB* opened = nullptr;
  WL_CHECK(rocksdb::DB::Open(options, path, &opened).ok());
  const std::unique_ptr<rocksdb::DB> db(opened);
  rocksdb::WriteOptions write;
  write.sync = timer.range(0) != 0;
  flatbuffers::FlatBufferBuilder builder;
  for (std::int64_t number = 1; timer.KeepRunning(); ++number) {
    WL_CHECK(db->Put(write, fmt::format("{:09}", number), SampleEvent(builder, number)).ok());
  }
}

// With every check that a run makes: the chain, the FlatBuffers, and Apply.
void Replay(benchmark::State& timer, const std::string& folder) {
  while (timer.KeepRunning()) {
    const auto journal = journal::OpenForReading(folder).value();
    replay::State state;
    const auto apply = [&](const schemas::Event& event) { return replay::Apply(state, event); };
    WL_CHECK(journal->Read(1, journal->last(), apply).ok());
    timer.counters["events"] = static_cast<double>(state.event);
  }
}

void RawScan(benchmark::State& timer, const std::string& folder) {
  while (timer.KeepRunning()) {
    rocksdb::DB* opened = nullptr;
    WL_CHECK(rocksdb::DB::OpenForReadOnly({}, journal::JournalPath(folder), &opened).ok());
    const std::unique_ptr<rocksdb::DB> db(opened);
    const std::unique_ptr<rocksdb::Iterator> at(db->NewIterator({}));
    std::int64_t events = 0;
    for (at->Seek("e"); at->Valid() && at->key()[0] == 'e'; at->Next(), ++events) {
      benchmark::DoNotOptimize(at->value().size());
    }
    WL_CHECK(at->status().ok());
    timer.counters["events"] = static_cast<double>(events);
  }
}

}  // namespace
}  // namespace windlass::bench

int main(int argc, char** argv) {
  namespace bench = windlass::bench;
  benchmark::Initialize(&argc, argv);
  if (argc != 3) {
    std::fputs("usage: journal_benchmark [--benchmark_...] STATE SCRATCH\n", stderr);
    return 2;
  }
  benchmark::RegisterBenchmark("Append", bench::Append, argv[2])->Arg(0)->Arg(1)->UseRealTime();
  benchmark::RegisterBenchmark("RawPut", bench::RawPut, argv[2])->Arg(0)->Arg(1)->UseRealTime();
  benchmark::RegisterBenchmark("Replay", bench::Replay, argv[1])->UseRealTime();
  benchmark::RegisterBenchmark("RawScan", bench::RawScan, argv[1])->UseRealTime();
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}
