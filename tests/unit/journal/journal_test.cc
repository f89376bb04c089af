#include "journal/journal.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "journal/folder.h"
#include "journal/format.h"
#include "journal/rocks.h"
#include "tests/unit/journal/fragile_disk.h"
#include "tests/unit/journal/scratch.h"

namespace windlass::journal {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

// Text that depends on the number alone, and does not compress.
std::string Payload(EventNumber number) { return HexSha256(std::to_string(number)); }

absl::Status AppendNext(Journal& journal, std::int64_t closes = 0) {
  const EventNumber number = journal.last() + 1;
  flatbuffers::FlatBufferBuilder builder;
  const auto body = schemas::CreatePlanRecordedDirect(builder, Payload(number).c_str());
  builder.Finish(
      schemas::CreateEvent(builder, number, number, schemas::Body::PlanRecorded, body.Union()));
  schemas::LoadT load;
  load.number = closes;
  load.last_event = number;
  return journal.Append(
      {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()},
      closes != 0 ? &load : nullptr);
}

void AppendMany(Journal& journal, int count) {
  for (int i = 0; i < count; ++i) Must(AppendNext(journal));
}

// `reached` gets the last event that was right.
absl::Status ReadAll(const Journal& journal, EventNumber* reached = nullptr) {
  EventNumber next = journal.first();
  return journal.Read(next, journal.last(), [&](const schemas::Event& event) {
    EXPECT_EQ(event.body_as_PlanRecorded()->digest()->str(), Payload(next));
    if (reached != nullptr) *reached = next;
    ++next;
    return absl::OkStatus();
  });
}

std::vector<std::int64_t> LoadNumbers(const Journal& journal, std::int64_t from, std::int64_t to,
                                      Direction direction) {
  std::vector<std::int64_t> numbers;
  Must(journal.ReadLoads(from, to, direction, [&](const schemas::LoadT& load) {
    numbers.push_back(load.number);
    return true;
  }));
  return numbers;
}

std::map<std::string, std::uintmax_t> FileSizes(const std::string& folder) {
  std::map<std::string, std::uintmax_t> sizes;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) sizes[entry.path()] = entry.file_size();
  }
  return sizes;
}

class JournalTest : public testing::Test {
 protected:
  absl::StatusOr<std::unique_ptr<Journal>> TryOpen(size_t log_bytes = 256 << 10) {
    WL_ASSIGN(auto store, OpenRocks(path_, {.log_bytes = log_bytes, .env = disk_.env()}));
    return Journal::Open(std::move(store));
  }
  std::unique_ptr<Journal> Open() { return Must(TryOpen()); }

  void Overwrite(const std::string& key, std::optional<std::string_view> value) {
    const std::string end = After(key);
    Must(Must(OpenRocks(path_, {.env = disk_.env()}))->Write(std::array{Edit{key, value, end}}));
  }

  std::string LargestFile(std::string_view suffix) const {
    std::pair<std::uintmax_t, std::string> largest;
    for (const auto& [name, size] : FileSizes(path_)) {
      if (name.ends_with(suffix)) largest = std::max(largest, {size, name});
    }
    return largest.second;
  }
  static void Scribble(const std::string& file, double where) {
    const auto at = static_cast<std::streamoff>(static_cast<double>(fs::file_size(file)) * where);
    std::fstream(file, std::ios::in | std::ios::out | std::ios::binary).seekp(at) << "scribble";
  }

  Scratch scratch_;
  const std::string folder_ = scratch_.path();
  const std::string path_ = JournalPath(folder_);
  FragileDisk disk_;
};

TEST_F(JournalTest, KeepsEventsAndTheChainAcrossRuns) {
  Digest head;
  {
    const auto journal = Open();
    EXPECT_EQ(std::pair(journal->first(), journal->last()), std::pair(1L, 0L));
    AppendMany(*journal, 3);
    head = journal->head();
  }
  const auto journal = Open();
  EXPECT_EQ(journal->head(), head);
  AppendMany(*journal, 2);
  EXPECT_EQ(Must(journal->HashAt(3)), head);
  EXPECT_EQ(ReadAll(*journal), absl::OkStatus());
  EXPECT_TRUE(absl::IsOutOfRange(journal->Read(5, 6, nullptr)));
}

TEST_F(JournalTest, KeepsOnlyTheNewestSnapshots) {
  for (int run = 1; run <= 4; ++run) {
    const auto journal = Open();
    AppendMany(*journal, 10);
    Must(journal->PutSnapshot(std::to_string(run)));
  }
  const auto journal = Open();
  EXPECT_THAT(Must(journal->Snapshots()), ElementsAre(30, 40));
  EXPECT_EQ(Must(journal->SnapshotAt(39)), "3");
  EXPECT_EQ(Must(journal->SnapshotAt(29)), std::nullopt);
}

TEST_F(JournalTest, IndexesLoadsWithHoles) {
  const auto journal = Open();
  for (const int load : {1, 2, 7, 300}) Must(AppendNext(*journal, load));
  EXPECT_THAT(LoadNumbers(*journal, 2, 299, Direction::kForward), ElementsAre(2, 7));
  EXPECT_THAT(LoadNumbers(*journal, 0, 300, Direction::kBackward), ElementsAre(300, 7, 2, 1));
  EXPECT_THAT(LoadNumbers(*journal, 3, 6, Direction::kForward), ElementsAre());
}

TEST_F(JournalTest, RefusesANewerFormat) {
  AppendMany(*Open(), 1);
  Overwrite(std::string(kFormatKey), "2");
  const absl::Status status = TryOpen().status();
  EXPECT_EQ(ExitCode(status), 3);
  EXPECT_THAT(MessageOf(status), HasSubstr("newer windlass"));
}

// These events fill several of the batches in which the chain is checked.
TEST_F(JournalTest, AReadStopsExactlyAtTheDamage) {
  AppendMany(*Open(), 5000);
  for (const EventNumber damaged : {4999, 3500, 1821, 1}) {
    for (const auto& value : {std::optional<std::string_view>(), {"short"}, {kFormatKey}}) {
      Overwrite(Key(Space::kEvent, damaged), value);
      EventNumber reached = 0;
      const absl::Status status = ReadAll(*Open(), &reached);
      EXPECT_TRUE(absl::IsDataLoss(status));
      EXPECT_THAT(MessageOf(status), HasSubstr(fmt::format("event {} ", damaged)));
      EXPECT_EQ(reached, damaged - 1);
    }
  }
}

TEST_F(JournalTest, NoticesADroppedTailAndADamagedSnapshot) {
  {
    const auto journal = Open();
    AppendMany(*journal, 3);
    Must(journal->PutSnapshot("state"));
  }
  Overwrite(Key(Space::kSnapshot, 3), Seal("of another chain", "state"));
  EXPECT_TRUE(absl::IsDataLoss(Open()->SnapshotAt(3).status()));
  Overwrite(Key(Space::kEvent, 3), std::nullopt);
  EXPECT_THAT(MessageOf(TryOpen().status()), HasSubstr("once reached event 3"));
}

TEST_F(JournalTest, DamagedFilesAreNoticedAndSetAside) {
  struct Case {
    const char* name;
    std::function<void()> damage;
    EventNumber least_kept;
  };
  const std::array cases = {Case{"log", [&] { Scribble(LargestFile(".log"), 0.5); }, 1200},
                            Case{"table", [&] { Scribble(LargestFile(".sst"), 0.5); }, 300},
                            Case{"no table", [&] { fs::remove(LargestFile(".sst")); }, 0},
                            Case{"no CURRENT", [&] { fs::remove(path_ + "/CURRENT"); }, 1500},
                            Case{"CURRENT", [&] { Scribble(path_ + "/CURRENT", 0); }, 1500}};
  for (const Case& test : cases) {
    SCOPED_TRACE(test.name);
    AppendMany(*Open(), 1000);
    {
      const auto journal = Open();
      AppendMany(*journal, 500);
      Must(journal->Sync());
      disk_.Stop();
    }
    disk_.CutPower(/*torn=*/false);
    test.damage();
    const auto read = [&] {
      WL_ASSIGN(const auto journal, OpenForReading(folder_));
      return ReadAll(*journal);
    };
    EXPECT_TRUE(absl::IsDataLoss(read()));
    EXPECT_THAT(Must(SetAside(folder_)), HasSubstr("journal.damaged-"));
    EXPECT_EQ(read(), absl::OkStatus());
    EXPECT_GE(Must(OpenForReading(folder_))->last(), test.least_kept);
    Must(RemoveFolder(path_));
  }
}

TEST_F(JournalTest, PruningFreesTheDiskAndKeepsThePlanAndTheIndex) {
  {
    const auto journal = Open();
    Must(AppendNext(*journal, 1));
    AppendMany(*journal, 2999);
    Must(journal->PutSnapshot("stale"));
    AppendMany(*journal, 10);
  }
  const auto bytes = [this] {
    std::uintmax_t total = 0;
    for (const auto& [name, size] : FileSizes(path_)) total += size;
    return total;
  };
  const std::uintmax_t before = bytes();
  Must(Open()->Prune(3002, "first", 7));
  Must(Open()->Prune(3005, "second", 7));
  EXPECT_LT(bytes(), before / 5);

  Must(Backup(*Must(OpenForReading(folder_)), folder_ + "/copy"));
  Must(SetAside(folder_));
  for (const std::string& folder : {folder_, folder_ + "/copy"}) {
    const auto journal = Must(OpenForReading(folder));
    EXPECT_EQ(std::pair(journal->first(), journal->last()), std::pair(3006L, 3010L));
    EXPECT_EQ(ReadAll(*journal), absl::OkStatus());
    EXPECT_EQ(Must(journal->SnapshotAt(3010)), "second");
    EXPECT_EQ(Must(journal->IsBackup()), folder != folder_);
    EXPECT_THAT(LoadNumbers(*journal, 1, 9, Direction::kForward), ElementsAre(1));
    EXPECT_TRUE(absl::IsOutOfRange(journal->Read(3005, 3006, nullptr)));
    EXPECT_TRUE(absl::IsCancelled(
        journal->ReadPlan(7, [](const schemas::Event&) { return absl::CancelledError(); })));
  }
}

TEST_F(JournalTest, ManyShortRunsLeaveFewFiles) {
  for (int run = 0; run < 40; ++run) AppendMany(*Open(), 5);
  EXPECT_LE(FileSizes(path_).size(), 14U);
  EXPECT_EQ(ReadAll(*Open()), absl::OkStatus());
}

TEST_F(JournalTest, AReaderChangesNothing) {
  EXPECT_EQ(Must(OpenForReading(folder_ + "/missing"))->last(), 0);
  EXPECT_EQ(Must(LockHolder(folder_ + "/missing")), std::nullopt);
  EXPECT_TRUE(fs::is_empty(folder_));
  const auto writer = Open();
  AppendMany(*writer, 5);
  const auto before = FileSizes(folder_);
  const auto reader = Must(OpenForReading(folder_));
  EXPECT_EQ(reader->last(), 5);
  EXPECT_FALSE(AppendNext(*reader).ok());
  EXPECT_EQ(FileSizes(folder_), before);
}

TEST_F(JournalTest, AReaderSeesNoHoleWhileTheWriterFlushesCompactsAndReopens) {
  std::atomic<EventNumber> written = 0;
  std::atomic<bool> done = false;
  std::thread writer([&] {
    for (int run = 0; run < 20; ++run) {
      const auto journal = Must(TryOpen(/*log_bytes=*/2000));
      for (int i = 0; i < 60; ++i) {
        Must(AppendNext(*journal));
        written = journal->last();
        std::this_thread::sleep_for(std::chrono::microseconds(300));
      }
    }
    done = true;
  });
  while (!done) {
    const EventNumber least = written;
    const auto reader = Must(OpenForReading(folder_));
    EXPECT_GE(reader->last(), least);
    EXPECT_EQ(ReadAll(*reader), absl::OkStatus());
  }
  writer.join();
}

TEST_F(JournalTest, TheLockNamesItsHolderAndEndsWithIt) {
  auto lock = Must(LockFolder(folder_ + "/a/b", "run"));
  const absl::Status second = LockFolder(folder_ + "/a/b", "prune").status();
  EXPECT_EQ(ExitCode(second), 4);
  EXPECT_THAT(MessageOf(second), HasSubstr(fmt::format("`windlass run` (process {} ", getpid())));
  EXPECT_THAT(Must(LockHolder(folder_ + "/a/b")).value_or(""), HasSubstr("windlass run"));
  lock.reset();
  EXPECT_EQ(Must(LockHolder(folder_ + "/a/b")), std::nullopt);
  EXPECT_EQ(LockFolder(folder_ + "/a/b", "prune").status(), absl::OkStatus());
}

class DiskSweep : public JournalTest, public testing::WithParamInterface<bool> {
 protected:
  // Two runs that flush, compact, take snapshots and prune. The disk stops as the second ends.
  absl::Status Work(EventNumber& synced) {
    for (int run = 0; run < 2; ++run) {
      WL_ASSIGN(const auto journal, TryOpen(/*log_bytes=*/500));
      absl::Status status;
      for (int i = 1; i <= 10 && status.ok(); ++i) {
        status = AppendNext(*journal, journal->last() + 1);
        if (i % 4 == 0) status.Update(journal->PutSnapshot("state"));
        if (i % 3 == 0) status.Update(journal->Sync());
        if (i % 3 == 0 && status.ok()) synced = journal->last();
        if (run == 1 && i == 5 && status.ok()) status = journal->Prune(8, "base", 2);
      }
      if (!status.ok()) {
        EXPECT_FALSE(AppendNext(*journal).ok()) << "a write followed a failure";
      }
      if (run == 1 || !status.ok()) disk_.Stop();
      WL_TRY(status);
    }
    return absl::OkStatus();
  }
};

TEST_P(DiskSweep, EverySyncedEventComesBack) {
  int operation = 1;
  for (bool struck = true; struck; ++operation) {
    SCOPED_TRACE(fmt::format("operation {}", operation));
    EventNumber synced = 0;
    disk_.FailAt(operation, /*for_good=*/GetParam());
    const absl::Status worked = Work(synced);
    struck = disk_.struck();
    EXPECT_TRUE(struck || worked.ok()) << worked;
    disk_.CutPower(/*torn=*/(operation % 2 == 0) == GetParam());
    {
      const auto journal = TryOpen();
      ASSERT_EQ(journal.status(), absl::OkStatus());
      ASSERT_GE((*journal)->last(), synced);
      ASSERT_EQ(ReadAll(**journal), absl::OkStatus());
      ASSERT_EQ((*journal)->SnapshotAt((*journal)->last()).status(), absl::OkStatus());
      ASSERT_EQ(std::ssize(LoadNumbers(**journal, 1, 99, Direction::kForward)), (*journal)->last());
      ASSERT_EQ(AppendNext(**journal), absl::OkStatus());
    }
    disk_.CutPower(/*torn=*/false);
    Must(RemoveFolder(path_));
  }
  EXPECT_GT(operation, 100);
}

INSTANTIATE_TEST_SUITE_P(OnceAndForGood, DiskSweep, testing::Bool());

TEST_F(JournalTest, ThePowerCutDoesForgetWhatWasNotSynced) {
  {
    const auto journal = Open();
    AppendMany(*journal, 3);
    Must(journal->Sync());
    AppendMany(*journal, 3);
    disk_.Stop();
  }
  disk_.CutPower(/*torn=*/false);
  EXPECT_EQ(Open()->last(), 3);
}

}  // namespace
}  // namespace windlass::journal
