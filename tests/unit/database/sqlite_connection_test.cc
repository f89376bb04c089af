#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "database/connection.h"

namespace windlass::database {
namespace {

class SqliteWarehouse : public testing::Test {
 protected:
  void SetUp() override {
    folder_ = testing::TempDir() + "windlass-XXXXXX";
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    settings_ = {.name = "warehouse",
                 .url = "sqlite:" + folder_ + "/w.db",
                 .plan = "p",
                 .lock_timeout = 20 * kMillisecond};
    db_ = Open();
    ASSERT_EQ(*db_->receipts().Install("id"), "id");
    ASSERT_TRUE(db_->Execute("CREATE TABLE t (n UNIQUE)", {}).ok());
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::unique_ptr<Connection> Open() { return Connect(settings_, {}).value(); }

  static std::string Ask(Connection& db, std::string_view sql, const Bindings& bindings = {}) {
    const absl::StatusOr<Rows> rows = db.Query(sql, bindings, 1);
    return rows.ok() ? FormatScalar(rows->values.at(0).at(0)) : MessageOf(rows.status());
  }

  absl::Status Step(const std::vector<std::string_view>& statements) {
    const Receipt from = db_->receipts().Read(true)->by_step["s"];
    const ReceiptMove move{
        "s", from.counter, from.token, {.counter = from.counter + 1, .token = 9}};
    return db_->receipts().Transact({&move, 1}, Durability::kLater, statements, {},
                                    [](std::int64_t) { return absl::OkStatus(); });
  }

  std::string folder_;
  Settings settings_;
  std::unique_ptr<Connection> db_;
};

TEST_F(SqliteWarehouse, ReceiptsMoveOnlyFromWhatWasExpected) {
  const Receipt first{.counter = 1,
                      .token = 5,
                      .commits = 2,
                      .watermark = -1,
                      .load = 3,
                      .window = {0, kDay},
                      .pending = true,
                      .gaps = {{1, 2}, {kHour, kDay}},
                      .restated = {7, 8},
                      .digest = "d",
                      .parts = 4,
                      .note = "it's",
                      .position = "0/16B3748"};
  const auto move = [this](const ReceiptMove& one) {
    WL_TRY(db_->receipts().Begin({&one, 1}, Durability::kNow));
    return db_->Commit();
  };
  EXPECT_TRUE(absl::IsAborted(move({"s", 1, 5, first})));
  ASSERT_TRUE(move({"s", 0, 0, first}).ok());
  EXPECT_TRUE(absl::IsAborted(move({"s", 0, 0, first})));
  EXPECT_TRUE(absl::IsAborted(move({"s", 0, 0, {}})));
  EXPECT_TRUE(absl::IsAborted(move({"s", 1, 6, {.counter = 2}})));
  ASSERT_TRUE(db_->receipts().Flush({"j", 12, "ab"}).ok());
  EXPECT_EQ(*Open()->receipts().Install("other"), "id");
  EXPECT_EQ(Open()->receipts().Read(true)->by_step.at("s"), first);
  EXPECT_EQ(Open()->receipts().Read(false)->heads.at("j").event, 12);
  settings_.plan = "other";
  EXPECT_TRUE(Open()->receipts().Read(true)->by_step.empty());
  ASSERT_TRUE(move({"s", 1, 5, {}}).ok());
  EXPECT_TRUE(db_->receipts().Read(true)->by_step.empty());
}

TEST_F(SqliteWarehouse, AReceiptEditedByHandNeedsAnOperator) {
  ASSERT_TRUE(Step({"UPDATE windlass_receipts SET watermark = 'yesterday'"}).ok());
  EXPECT_EQ(ExitCode(db_->receipts().Read(false).status()), 3);
}

TEST_F(SqliteWarehouse, NothingRunsAfterSqliteEndedTheTransaction) {
  const ReceiptMove move{"s", 0, 0, {.counter = 1}};
  ASSERT_TRUE(db_->receipts().Begin({&move, 1}, Durability::kNow).ok());
  EXPECT_EQ(DetailOf(db_->Execute("INSERT OR ROLLBACK INTO t VALUES (1), (1)", {}).status(),
                     Detail::kCode),
            "SQLITE_CONSTRAINT_UNIQUE");
  EXPECT_FALSE(db_->Execute("INSERT INTO t VALUES (2)", {}).ok());
  EXPECT_FALSE(db_->Commit().ok());
  db_->Rollback();
  EXPECT_EQ(Ask(*Open(), "SELECT count(*) FROM t"), "0");
  EXPECT_TRUE(Open()->receipts().Read(true)->by_step.empty());
}

TEST_F(SqliteWarehouse, AStepLeavesNothingInTheConnection) {
  const std::string attach = fmt::format("ATTACH '{}/other.db' AS other", folder_);
  for (int i = 0; i < 2; ++i) {
    EXPECT_TRUE(Step({"CREATE TEMP TABLE t (n)", attach, "PRAGMA case_sensitive_like = ON"}).ok());
  }
  EXPECT_EQ(Ask(*db_, "SELECT 'a' LIKE 'A'"), "1");
  EXPECT_THAT(MessageOf(Step({attach, "CREATE TABLE other.x (n)"})),
              testing::HasSubstr("attached"));
  EXPECT_EQ(db_->receipts().Read(true)->by_step.at("s").counter, 2);
}

TEST_F(SqliteWarehouse, WaitsAreBoundedAndObeyTheWatch) {
  const auto other = Open();
  ASSERT_TRUE(db_->receipts().Fence("s").ok());
  EXPECT_EQ(ExitCode(other->receipts().Fence("s")), 4);
  EXPECT_TRUE(other->receipts().Fence("t").ok());
  ASSERT_TRUE(db_->receipts().Unfence("s").ok());
  EXPECT_TRUE(other->receipts().Fence("s").ok());

  ASSERT_TRUE(db_->receipts().Begin({}, Durability::kNow).ok());
  EXPECT_EQ(DetailOf(other->receipts().Begin({}, Durability::kNow), Detail::kCode), "SQLITE_BUSY");
  EXPECT_EQ(ExitCode(other->receipts().Read(true).status()), 4);
  EXPECT_TRUE(other->receipts().Read(false).ok());
  settings_.lock_timeout = kDay;
  const auto patient = Open();
  patient->SetWatch({.deadline = SteadyTime() + 10 * kMillisecond});
  EXPECT_TRUE(absl::IsDeadlineExceeded(patient->receipts().Begin({}, Durability::kNow)));
  db_->SetWatch({.deadline = SteadyTime() + 10 * kMillisecond});
  EXPECT_TRUE(absl::IsDeadlineExceeded(
      db_->Execute("WITH r AS (SELECT 1 UNION ALL SELECT 1 FROM r) SELECT count(*) FROM r", {})
          .status()));
  db_->Rollback();
  EXPECT_TRUE(other->receipts().Begin({}, Durability::kNow).ok());
}

TEST_F(SqliteWarehouse, TimesAreBoundAsTheDatabaseWritesThem) {
  const std::vector<std::array<const char*, 4>> cases{
      {"sql", "UTC", "2005-05-25T10:00:00Z", "2005-05-25 10:00:00"},
      {"sql", "UTC", "2005-05-25T00:00:00Z", "2005-05-25"},
      {"sql", "UTC", "2005-05-25T00:00:00.25Z", "2005-05-25 00:00:00.25"},
      {"iso", "Europe/Berlin", "2005-05-25T00:00:00Z", "2005-05-25T02:00:00"},
      {"iso", "Europe/Berlin", "2005-05-24T22:00:00Z", "2005-05-25"},
      {"unix", "Europe/Berlin", "1969-12-31T23:59:59.5Z", "-1"},
      {"unix_ms", "UTC", "1970-01-01T00:00:01Z", "1000"}};
  for (const auto& [format, zone, time, expected] : cases) {
    settings_.time_format = format;
    settings_.timezone = zone;
    EXPECT_EQ(Ask(*Open(), "SELECT :t", {{"t", Instant{*ParseTime(time)}}}), expected);
  }
}

TEST_F(SqliteWarehouse, OnlyANewFileGetsAWriteAheadLog) {
  EXPECT_EQ(Ask(*db_, "PRAGMA journal_mode"), "wal");
  EXPECT_EQ(Ask(*db_, "PRAGMA journal_mode = DELETE"), "delete");
  db_ = Open();
  ASSERT_TRUE(Step({"INSERT INTO t VALUES (1)"}).ok());
  EXPECT_EQ(Ask(*db_, "PRAGMA synchronous"), "3");
  EXPECT_EQ(Ask(*db_, "PRAGMA journal_mode"), "delete");
}

TEST_F(SqliteWarehouse, ReadersChangeNothing) {
  for (const Role role : {Role::kSource, Role::kInspector}) {
    settings_.role = role;
    EXPECT_EQ(DetailOf(Open()->Execute("DROP TABLE t", {}).status(), Detail::kCode),
              "SQLITE_READONLY");
  }
  settings_.url += ".missing";
  EXPECT_EQ(Open()->receipts().Read(false)->warehouse, "");
  EXPECT_TRUE(absl::IsNotFound(Open()->Validate("SELECT * FROM t", {})));
  EXPECT_EQ(DetailOf(Open()->Validate("SELECT 1 FORM t", {}), Detail::kOffset), "14");
  settings_.role = Role::kSource;
  EXPECT_THAT(MessageOf(Connect(settings_, {}).status()), testing::HasSubstr("w.db.missing"));
  EXPECT_FALSE(std::filesystem::exists(folder_ + "/w.db.missing"));
}

TEST_F(SqliteWarehouse, CountsRowsAndRefusesWhatItWouldIgnore) {
  EXPECT_EQ(*db_->Execute("INSERT INTO t VALUES (1), (2)", {}), 2);
  EXPECT_EQ(*db_->Execute("CREATE TABLE u (n)", {}), 0);
  EXPECT_EQ(*db_->Execute("SELECT * FROM t", {}), 2);
  EXPECT_FALSE(db_->Execute("SELECT @unbound", {}).ok());
  EXPECT_FALSE(db_->Execute("SELECT 1; SELECT 2", {}).ok());
}

}  // namespace
}  // namespace windlass::database
