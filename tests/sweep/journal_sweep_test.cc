// The real engine on SQLite, with a journal that fails or is tampered with.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>

#include "engine/operator/prune.h"
#include "engine/verify/verify.h"
#include "engine/world.h"
#include "journal/format.h"
#include "journal/rocks.h"
#include "plan/reader.h"
#include "replay/record.h"
#include "replay/snapshot.h"
#include "tests/unit/journal/fragile_disk.h"
#include "tests/unit/journal/scratch.h"

namespace windlass::journal {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr std::string_view kJournaledPlan = R"toml(
name = "sweep"
start = 2005-05-01T00:00:00Z
max_window = "1d"
[warehouse]
url = "sqlite:warehouse.db"
[[setup]]
name = "tables"
sql = "CREATE TABLE t (step, since, till); CREATE TABLE once (since PRIMARY KEY)"
[[fact]]
name = "a"
sql = "INSERT INTO t VALUES ('a', :window_begin, :window_end)"
[[fact]]
name = "b"
transaction = false
idempotent = true
sql = "INSERT OR REPLACE INTO once VALUES (:window_begin)"
[[fact]]
name = "c"
sql = "INSERT INTO t SELECT 'c' || count(*), :window_begin, :window_end FROM once"
)toml";

// A plan in a folder of its own, whose journal is on a FragileDisk.
class Host final : public engine::World {
 public:
  Host() { snapshot_interval = 1; }

  engine::Context context() { return {plan_, *this, {.user = "ada"}}; }
  absl::Status Load() { return engine::Run(context(), {.until = plan_.start + 3 * kDay}); }
  FragileDisk& disk() { return disk_; }
  std::unique_ptr<Store> store() { return Must(OpenStore(plan_.state)); }

  std::vector<std::string> Rows() {
    const auto warehouse =
        Must(Connect(loaders::SettingsOf(plan_, plan_.warehouse, database::Role::kInspector), {}));
    const auto rows = Must(
        warehouse->Query("SELECT step || ' ' || since || ' ' || till FROM t ORDER BY 1", {}, 99));
    std::vector<std::string> texts;
    texts.reserve(rows.values.size());
    for (const auto& row : rows.values) texts.push_back(FormatScalar(row[0]));
    return texts;
  }

  // "check: detail" for each fault that `verify` finds.
  std::vector<std::string> Faults() {
    std::vector<std::string> faults;
    for (const engine::Observation& seen : Must(engine::Verify(context()))) {
      if (seen.result == engine::Observation::Result::kFault) {
        faults.push_back(seen.check + ": " + seen.detail);
      }
    }
    return faults;
  }

  absl::StatusOr<std::unique_ptr<Store>> OpenStore(const std::string& folder) override {
    return OpenRocks(JournalPath(folder), {.log_bytes = 3000, .env = disk_.env()});
  }

  Time Now() override { return real_->Now(); }
  void Sleep(Duration duration) override { real_->Sleep(duration); }
  std::int64_t Random() override { return real_->Random(); }
  absl::StatusOr<std::unique_ptr<Lock>> LockFolder(const std::string& folder,
                                                   const std::string& command) override {
    return real_->LockFolder(folder, command);
  }
  absl::StatusOr<std::string> SetAside(const std::string& folder) override {
    return real_->SetAside(folder);
  }
  absl::StatusOr<std::unique_ptr<Journal>> ReadJournal(const std::string& folder) override {
    return real_->ReadJournal(folder);
  }
  absl::StatusOr<std::unique_ptr<database::Connection>> Connect(const database::Settings& settings,
                                                                const Watch& watch) override {
    return real_->Connect(settings, watch);
  }
  absl::StatusOr<std::unique_ptr<loaders::Loader>> MakeLoader(const plan::Plan& plan,
                                                              const plan::Step& step) override {
    return real_->MakeLoader(plan, step);
  }
  std::unique_ptr<engine::Workers> MakeWorkers(int jobs) override {
    return real_->MakeWorkers(jobs);
  }

 private:
  Scratch scratch_;
  FragileDisk disk_;
  const plan::Plan plan_ = Must(plan::Parse(kJournaledPlan, scratch_.path() + "/windlass.toml"));
  const std::unique_ptr<engine::World> real_ = engine::MakeRealWorld();
};

class JournalSweep : public testing::TestWithParam<bool> {};

TEST_P(JournalSweep, TheRecoveredLoadEqualsAnUndisturbedOne) {
  int operation = 1;
  for (bool struck = true; struck; ++operation) {
    SCOPED_TRACE(fmt::format("operation {}", operation));
    Host host;
    host.disk().FailAt(operation, /*for_good=*/GetParam());
    const absl::Status first = host.Load();
    struck = host.disk().struck();
    ASSERT_TRUE(first.ok() || (struck && engine::IsJournalFailure(first))) << first;
    host.disk().CutPower(/*torn=*/(operation % 2 == 0) == GetParam());

    ASSERT_THAT(host.Faults(), IsEmpty());
    ASSERT_EQ(host.Load(), absl::OkStatus());
    ASSERT_THAT(host.Rows(), ElementsAre("a 2005-05-01 2005-05-02", "a 2005-05-02 2005-05-03",
                                         "a 2005-05-03 2005-05-04", "c1 2005-05-01 2005-05-02",
                                         "c2 2005-05-02 2005-05-03", "c3 2005-05-03 2005-05-04"));
    ASSERT_THAT(host.Faults(), IsEmpty());
  }
  EXPECT_GT(operation, 80);
}

INSTANTIATE_TEST_SUITE_P(OnceAndForGood, JournalSweep, testing::Bool());

class Tampering : public testing::Test {
 protected:
  void SetUp() override {
    Must(host_.Load());
    ASSERT_THAT(host_.Faults(), IsEmpty());
  }

  std::string Value(const std::string& key) { return *Must(Get(*host_.store(), key)); }
  void Set(const std::string& key, std::optional<std::string_view> value) {
    const std::string end = After(key);
    Must(host_.store()->Write(std::array{Edit{key, value, end}}));
  }

  // As a forger would: all events anew under a sound chain and index, up to where `edit` says no.
  void Rewrite(const std::function<bool(schemas::EventT&)>& edit) {
    std::vector<schemas::EventT> events;
    {
      const auto journal = Must(Journal::Open(host_.store()));
      Must(journal->Read(1, journal->last(), [&](const schemas::Event& event) {
        event.UnPackTo(&events.emplace_back());
        return absl::OkStatus();
      }));
    }
    auto store = host_.store();
    Must(store->Write(std::array{Edit{"a", std::nullopt, "z"}}));
    const auto journal = Must(Journal::Open(std::move(store)));
    replay::State state;
    for (schemas::EventT& event : events) {
      if (!edit(event)) return;
      flatbuffers::FlatBufferBuilder builder;
      builder.Finish(schemas::Event::Pack(builder, &event));
      const bool was_open = state.unfinished() != nullptr;
      Must(replay::Apply(state, *schemas::GetEvent(builder.GetBufferPointer())));
      Must(journal->Append(
          {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()},
          was_open && state.unfinished() == nullptr ? &*state.load : nullptr));
    }
  }

  void ExpectFault(const std::string& pattern) {
    EXPECT_THAT(host_.Faults(), testing::Contains(testing::ContainsRegex(pattern)));
  }

  Host host_;
};

TEST_F(Tampering, EachChangedOrDroppedEvent) {
  const EventNumber last = Must(Journal::Open(host_.store()))->last();
  for (EventNumber number = 1; number < last; ++number) {
    SCOPED_TRACE(number);
    const std::string key = Key(Space::kEvent, number);
    const std::string value = Value(key);
    std::string changed = value;
    changed[number * 7 % changed.size()] ^= 1;
    Set(key, changed);
    ExpectFault(fmt::format("^chain: event {} does not match", number));
    Set(key, std::nullopt);
    ExpectFault(fmt::format("^chain: event {} is missing", number));
    Set(key, value);
  }
  EXPECT_THAT(host_.Faults(), IsEmpty());
}

TEST_F(Tampering, ReorderedEvents) {
  const std::string sixth = Value(Key(Space::kEvent, 6));
  Set(Key(Space::kEvent, 6), Value(Key(Space::kEvent, 7)));
  Set(Key(Space::kEvent, 7), sixth);
  ExpectFault("^chain: event 6 ");
}

TEST_F(Tampering, AFreshChain) {
  Rewrite([](schemas::EventT& event) {
    if (auto* sequence = event.body.AsSequenceRan()) sequence->rows += 1;
    return true;
  });
  EXPECT_THAT(host_.Faults(), ElementsAre(testing::ContainsRegex("^anchor: .*rewritten")));
}

TEST_F(Tampering, AFreshChainUnderAnotherId) {
  Rewrite([](schemas::EventT& event) {
    if (auto* bound = event.body.AsWarehouseBound()) bound->journal = "another";
    return true;
  });
  ExpectFault("^anchor: .*holds no head");
}

TEST_F(Tampering, TheLastLoadCutOff) {
  Rewrite([](schemas::EventT& event) {
    const auto* opened = event.body.AsLoadOpened();
    return opened == nullptr || opened->load < 3;
  });
  ExpectFault("^anchor: .*cut short");
}

TEST_F(Tampering, AWindowThatSkipsAnHour) {
  Rewrite([](schemas::EventT& event) {
    auto* started = event.body.AsAttemptStarted();
    if (started != nullptr && started->load == 2) started->receipt->window_begin += kHour;
    return true;
  });
  ExpectFault("^tiling: `fact/a` has a hole");
}

TEST_F(Tampering, AForgedSnapshot) {
  {
    const auto journal = Must(Journal::Open(host_.store()));
    replay::State state = Must(replay::Restore(*journal, journal->last()));
    state.steps.back().attempts += 1;
    Must(journal->PutSnapshot(replay::EncodeSnapshot(state)));
  }
  ExpectFault("^snapshots: .*differs from a replay");
}

TEST_F(Tampering, AForgedIndex) {
  schemas::LoadT load = Must(DecodeLoad(2, Value(Key(Space::kLoad, 2))));
  load.recoveries += 1;
  Set(Key(Space::kLoad, 2), EncodeLoad(load));
  ExpectFault("^index: load 2 ");
  Set(Key(Space::kMark, 3), "");
  ExpectFault("^index: the marks");
}

TEST_F(Tampering, TheFirstEventAfterPruning) {
  Must(engine::Prune(host_.context(), WallTime()));
  ASSERT_THAT(host_.Faults(), IsEmpty());
  const EventNumber first = Must(Journal::Open(host_.store()))->first();
  ASSERT_GT(first, 1);
  const std::string key = Key(Space::kEvent, first);
  Set(key, Value(key) + "more");
  ExpectFault(fmt::format("^chain: event {} does not match", first));
}

}  // namespace
}  // namespace windlass::journal
