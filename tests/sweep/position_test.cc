// A step that follows a source by its position, on a real SQLite warehouse and a real journal.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>

#include "engine/engine.h"
#include "plan/reader.h"
#include "tests/sweep/faulty_world.h"

namespace windlass::sweep {
namespace {

using testing::ElementsAre;

constexpr std::string_view kFollowerPlan = R"toml(
name = "follow"
start = 2005-05-01T00:00:00Z
max_window = "1d"
[retry]
retries = 1
interval = "1ms"
[warehouse]
url = "sqlite:warehouse.db"
async_commit = {}

[[setup]]
name = "tables"
sql = "CREATE TABLE seen (old TEXT)"

[[fact]]
name = "log"
function = "follow"
targets = ["seen"]
)toml";

// Each attempt stores the position that it was given, and appends `step` to it.
class Follower {
 public:
  explicit Follower(bool async_commit = true) {
    std::filesystem::create_directories(folder_);
    plan_ =
        plan::Parse(fmt::format(kFollowerPlan, async_commit), folder_ / "windlass.toml").value();
  }
  ~Follower() { std::filesystem::remove_all(folder_); }

  absl::Status RunTo(int day, Fault fault = {}) {
    FaultyWorld world(fault, {{"follow", [this](loaders::Attempt& a) { return Follow(a); }}});
    absl::Status status = engine::Run({plan_, world, {}}, {.until = plan_.start + day * kDay});
    calls = fault.calls;
    return status;
  }

  absl::Status Reset() {
    const auto world = engine::MakeRealWorld();
    return engine::Reset({plan_, *world, {}}, true).status();
  }

  void LoseJournal() const { std::filesystem::remove_all(plan_.state); }

  std::vector<std::string> Seen() const {
    const database::Rows rows =
        Inspect()->Query("SELECT old FROM seen ORDER BY rowid", {}, SIZE_MAX).value();
    std::vector<std::string> seen;
    seen.reserve(rows.values.size());
    for (const auto& row : rows.values) seen.push_back(FormatScalar(row[0]));
    return seen;
  }

  std::string step = "x";
  absl::Status outcome;
  absl::Status answer;  // of the source, when it is told
  std::vector<std::string> told;
  int calls = 0;

 private:
  std::unique_ptr<database::Connection> Inspect() const {
    const auto settings = loaders::SettingsOf(plan_, plan_.warehouse, database::Role::kInspector);
    return database::Connect(settings, {}).value();
  }

  database::Receipts Committed() const { return Inspect()->receipts().Read(false).value(); }

  // Only Flush moves a head, and it makes every earlier commit durable. A lost journal leaves its
  // own head behind, so all of them are added up.
  std::int64_t Head() const {
    const database::Receipts receipts = Committed();
    std::int64_t sum = 0;
    for (const auto& [journal, head] : receipts.heads) sum += head.event;
    return sum;
  }

  absl::Status Follow(loaders::Attempt& attempt) {
    WL_TRY(attempt.warehouse.Execute("INSERT INTO seen VALUES (:old)", {{"old", attempt.position}})
               .status());
    attempt.position += step;
    attempt.on_durable = [this, position = attempt.position, head = Head()] {
      EXPECT_EQ(Committed().by_step["fact/log"].position, position);
      EXPECT_EQ(Head() > head, plan_.warehouse.async_commit);
      told.push_back(position);
      return answer;
    };
    return outcome;
  }

  const std::filesystem::path folder_ = fmt::format("/dev/shm/windlass-follow-{}", getpid());
  plan::Plan plan_;
};

TEST(Position, PassesFromCommitToCommitUntilAReset) {
  for (const bool async_commit : {true, false}) {
    Follower follower(async_commit);
    ASSERT_EQ(follower.RunTo(2), absl::OkStatus());
    follower.outcome = Failed("the source is gone");
    ASSERT_FALSE(follower.RunTo(3).ok());
    follower.outcome = absl::OkStatus();
    follower.step = "";
    ASSERT_EQ(follower.RunTo(3), absl::OkStatus());
    follower.LoseJournal();
    follower.step = "y";
    follower.answer = Failed("only a warning");
    ASSERT_EQ(follower.RunTo(4), absl::OkStatus());
    EXPECT_THAT(follower.Seen(), ElementsAre("", "x", "xx", "xx"));
    EXPECT_THAT(follower.told, ElementsAre("x", "xx", "xx", "xxy"));

    ASSERT_EQ(follower.Reset(), absl::OkStatus());
    ASSERT_EQ(follower.RunTo(2), absl::OkStatus());
    EXPECT_THAT(follower.Seen(), ElementsAre("", "y"));
  }
}

TEST(Position, HasAnyLength) {
  Follower follower;
  follower.step = std::string(3'000'000, '\'');
  ASSERT_EQ(follower.RunTo(1), absl::OkStatus());
  ASSERT_EQ(follower.RunTo(2), absl::OkStatus());
  EXPECT_TRUE(follower.Seen().at(1) == follower.step);
}

TEST(Position, CommitsWithItsRowsWhateverCallFails) {
  const int calls = [] {
    Follower follower;
    EXPECT_EQ(follower.RunTo(2), absl::OkStatus());
    return follower.calls;
  }();
  using Kind = Fault::Kind;
  for (int call = 1; call <= calls; ++call) {
    for (const Kind kind : {Kind::kError, Kind::kLostBefore, Kind::kLostAfter}) {
      SCOPED_TRACE(fmt::format("call {}, kind {}", call, static_cast<int>(kind)));
      Follower follower;
      follower.RunTo(2, {call, kind}).IgnoreError();  // the next run must mend whatever it left
      ASSERT_EQ(follower.RunTo(3), absl::OkStatus());
      EXPECT_THAT(follower.Seen(), ElementsAre("", "x", "xx"));
      EXPECT_EQ(follower.told.back(), "xxx");
    }
  }
}

}  // namespace
}  // namespace windlass::sweep
