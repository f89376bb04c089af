// Fails call N to a real SQLite warehouse, for every N, recovers, and compares the warehouse with
// that of an undisturbed command. The journal is real RocksDB.
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <functional>

#include "engine/engine.h"
#include "plan/reader.h"
#include "tests/sweep/faulty_world.h"

namespace windlass::sweep {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPlan = R"toml(
name = "sweep"
start = 2005-05-01T00:00:00Z
max_window = "1d"
[retry]
retries = 1
interval = "1ms"
[warehouse]
url = "sqlite:warehouse.db"

[[setup]]
name = "tables"
sql = """
CREATE TABLE sale (id INTEGER, store INTEGER, amount INTEGER, at TEXT);
INSERT INTO sale VALUES (1, 1, 10, '2005-05-01 09:00:00'), (2, 2, 20, '2005-05-01 17:00:00'),
                        (3, 1, 40, '2005-05-02 09:00:00'), (4, 2, 80, '2005-05-03 09:00:00');
CREATE TABLE copied (id INTEGER, store INTEGER, amount INTEGER, at TEXT);
CREATE TABLE windows (began TEXT, ended TEXT);
CREATE TABLE daily (day TEXT, total INTEGER);
CREATE TABLE marks (ended TEXT PRIMARY KEY);
"""

[[fact]]
name = "copied"
query = "SELECT * FROM sale WHERE at >= :window_begin AND at < :window_end"
into = "copied"

[[fact]]
name = "windows"
sql = "INSERT INTO windows VALUES (:window_begin, :window_end)"
targets = ["windows"]

[[fact]]
name = "daily"
clear = "DELETE FROM daily WHERE day >= :window_begin AND day < :window_end"
sql = """INSERT INTO daily SELECT date(at), sum(amount) FROM copied
         WHERE at >= :window_begin AND at < :window_end GROUP BY 1"""
checks = ["SELECT day FROM daily GROUP BY day HAVING count(*) > 1"]
targets = ["daily"]

[[procedure]]
name = "marks"
sql = "INSERT OR IGNORE INTO marks VALUES (:window_end)"
transaction = false
idempotent = true
targets = ["marks"]
)toml";

constexpr std::string_view kDump = R"(
SELECT 'copied ' || id FROM copied UNION ALL SELECT 'window ' || began || ' ' || ended FROM windows
UNION ALL SELECT 'daily ' || day || ' ' || total FROM daily
UNION ALL SELECT 'mark ' || ended FROM marks ORDER BY 1)";

using Command = std::function<absl::Status(const engine::Context&)>;

absl::Status Load(const engine::Context& context) {
  return engine::Run(context, {.until = ParseTime("2005-05-03")});
}

// A plan with its warehouse and journal, in a folder that ends with it.
class Site {
 public:
  Site() {
    fs::create_directories(folder_);
    plan_ = plan::Parse(kPlan, folder_ / "windlass.toml").value();
  }
  ~Site() { fs::remove_all(folder_); }

  absl::Status Give(const Command& command, Fault& fault) const {
    FaultyWorld world(fault);
    return command({plan_, world, {"tester", "here", "a sweep"}});
  }
  absl::Status Give(const Command& command) const {
    Fault none;
    return Give(command, none);
  }

  std::unique_ptr<database::Connection> Connect() const {
    const auto settings = loaders::SettingsOf(plan_, plan_.warehouse, database::Role::kWarehouse);
    return database::Connect(settings, {}).value();
  }

  std::vector<std::string> Dump() const {
    const auto warehouse = Connect();
    const database::Rows rows = warehouse->Query(kDump, {}, database::Connection::kAllRows).value();
    const database::Receipts receipts = warehouse->receipts().Read(false).value();
    std::vector<std::string> lines;
    lines.reserve(rows.values.size());
    for (const auto& row : rows.values) lines.push_back(FormatScalar(row[0]));
    for (const auto& [step, receipt] : receipts.by_step) {
      lines.push_back(fmt::format("{} {} {} {}", step, FormatTime(receipt.watermark.value_or(0)),
                                  receipt.pending, receipt.gaps.size()));
    }
    return lines;
  }

 private:
  // Syncs would take most of the time on a disk, and nothing here cuts the power.
  const fs::path folder_ = fmt::format("/dev/shm/windlass-sweep-{}", getpid());
  plan::Plan plan_;
};

// Calls `prepare` undisturbed, then `command` with each fault, then again without if it failed.
// Returns what the warehouse holds after each.
std::vector<std::string> Sweep(const std::function<void(const Site&)>& prepare,
                               const Command& command) {
  Fault counter;
  std::vector<std::string> expected;
  {
    const Site site;
    prepare(site);
    EXPECT_EQ(site.Give(command, counter), absl::OkStatus());
    expected = site.Dump();
  }
  using Kind = Fault::Kind;
  for (int call = 1; call <= counter.calls && !testing::Test::HasFailure(); ++call) {
    for (const Kind kind : {Kind::kError, Kind::kLostBefore, Kind::kLostAfter}) {
      for (const bool for_good : {false, true}) {
        SCOPED_TRACE(
            fmt::format("call {}, kind {}, for good: {}", call, static_cast<int>(kind), for_good));
        const Site site;
        prepare(site);
        Fault fault{call, kind, for_good};
        const absl::Status disturbed = site.Give(command, fault);
        EXPECT_GE(fault.calls, call);
        if (!disturbed.ok()) {
          EXPECT_EQ(ExitCode(disturbed), 1) << disturbed;
          EXPECT_EQ(site.Give(command), absl::OkStatus());
        }
        EXPECT_EQ(site.Dump(), expected);
      }
    }
  }
  fmt::print("{} calls, each failed in 6 ways\n", counter.calls);
  return expected;
}

const std::vector<std::string> kLoaded = {"copied 1",
                                          "copied 2",
                                          "copied 3",
                                          "daily 2005-05-01 30",
                                          "daily 2005-05-02 40",
                                          "mark 2005-05-02",
                                          "mark 2005-05-03",
                                          "window 2005-05-01 2005-05-02",
                                          "window 2005-05-02 2005-05-03",
                                          "fact/copied 2005-05-03T00:00:00Z false 0",
                                          "fact/daily 2005-05-03T00:00:00Z false 0",
                                          "fact/windows 2005-05-03T00:00:00Z false 0",
                                          "procedure/marks 2005-05-03T00:00:00Z false 0",
                                          "setup/tables 1970-01-01T00:00:00Z false 0"};

void LoadAndSpoil(const Site& site) {
  ASSERT_EQ(site.Give(Load), absl::OkStatus());
  ASSERT_EQ(site.Connect()->Execute("UPDATE daily SET total = 0", {}).value(), 2);
}

TEST(WarehouseSweep, FirstLoads) {
  EXPECT_EQ(Sweep([](const Site&) {}, Load), kLoaded);
}

TEST(WarehouseSweep, Restate) {
  const auto restate = [](const engine::Context& context) {
    return engine::Restate(context, {{"daily"}, *ParseTime("2005-05-01")}).status();
  };
  EXPECT_EQ(Sweep(LoadAndSpoil, restate), kLoaded);
}

TEST(WarehouseSweep, Reset) {
  const auto reset = [](const engine::Context& context) {
    WL_TRY(engine::Reset(context, true).status());
    return Load(context);
  };
  EXPECT_EQ(Sweep(LoadAndSpoil, reset), kLoaded);
}

}  // namespace
}  // namespace windlass::sweep
