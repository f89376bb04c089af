// PostgreSQL's logical decoding as a ChangeStream. The slot and the publication share one name.
//
// The server skips what a slot no longer has without an error, and a restored or promoted server
// reuses LSNs for other changes. So each position has a mark: a message that windlass commits to
// the log just after the position's LSN. A stream that starts there and does not bring the mark is
// not the same history. The mark also makes the server flush its log, and gives an idle slot
// something to move past.
#include <absl/strings/str_split.h>
#include <absl/time/clock.h>

#include <random>
#include <utility>

#include "base/log.h"
#include "database/mirror/kinds.h"
#include "database/postgres/publication.h"
#include "database/postgres/replication.h"
#include "database/value_text.h"

namespace windlass::database {
namespace postgres {
namespace {

struct LogPosition {
  Lsn lsn = 0;  // every transaction whose commit lies before it is included, and no other
  std::string mark;
  std::string database;     // the cluster's identifier, and the database's OID
  std::string publication;  // changes with any of its settings

  std::string Text() const {
    return fmt::format("{},{},{},{}", FormatLsn(lsn), mark, database, publication);
  }

  static absl::StatusOr<LogPosition> Parse(const std::string& text) {
    const std::vector<std::string> parts = absl::StrSplit(text, ',');
    const std::optional<Lsn> lsn = ParseLsn(parts[0]);
    if (!lsn || parts.size() != 4) return Failed("the mirror's position is not one of PostgreSQL");
    return LogPosition{*lsn, parts[1], parts[2], parts[3]};
  }
};

absl::Status ServerLacks(std::string_view cause, std::string_view next) {
  return With(BadInput(cause), Detail::kNext,
              fmt::format("{}; or use `method = \"compare\"`, which only reads", next));
}

class PostgresStream final : public ChangeStream {
 public:
  PostgresStream(Connection& source, Settings settings, std::string name, const Watch& watch)
      : source_(source), settings_(std::move(settings)), name_(std::move(name)), watch_(watch) {}

  absl::Status CheckServer(bool setting_up) override {
    WL_ASSIGN(const std::vector<std::string> row, Ask(R"(
      SELECT current_setting('server_version_num')::integer >= 140000, pg_is_in_recovery(),
             current_setting('wal_level'), to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL,
             has_database_privilege(current_database(), 'CREATE'), quote_ident(current_user),
             quote_ident(current_database()), current_setting('max_replication_slots')::integer,
             (SELECT count(*) FROM pg_replication_slots WHERE slot_name <> :name
              AND NOT (temporary AND starts_with(slot_name, :name))))"));
    if (row[0] != "true") return ServerLacks("the log needs PostgreSQL 14 or later", "upgrade it");
    if (row[1] == "true") {
      return ServerLacks("the source is a standby, where no publication can be made",
                         "name the primary");
    }
    if (row[2] != "logical") {
      return ServerLacks(fmt::format("the source's `wal_level` is `{}`", row[2]),
                         "run `ALTER SYSTEM SET wal_level = logical` there, and restart it");
    }
    if (row[3] == "true") {
      return ServerLacks("the log of a Citus coordinator lacks the rows of distributed tables",
                         "mirror a server without Citus");
    }
    const std::int64_t used = ParseInteger(row[8]).value_or(0);
    if (setting_up && used >= ParseInteger(row[7])) {
      return ServerLacks(
          fmt::format("the source has no free replication slot: `max_replication_slots` is {}",
                      row[7]),
          fmt::format("drop an unused slot, or run `ALTER SYSTEM SET max_replication_slots = {}` "
                      "there and restart it",
                      used + 2));
    }
    const absl::Status connected = Connect();
    const std::string code = DetailOf(connected, Detail::kCode);
    if (code == "42501") {
      return ServerLacks("the source's role may not read the log",
                         fmt::format("run `ALTER ROLE {} REPLICATION` there", row[5]));
    }
    WL_TRY(connected);
    if (!setting_up || row[4] == "true") return absl::OkStatus();
    return ServerLacks(
        "the source's role may not make a publication",
        fmt::format("run `GRANT CREATE ON DATABASE {} TO {}` there", row[6], row[5]));
  }

  absl::Status CheckTables(std::span<const Followed> tables) override {
    return PublishingScript(source_, name_, tables).status();
  }

  absl::StatusOr<Standing> Inspect(const std::string& position) override {
    WL_ASSIGN(const LogPosition ours, LogPosition::Parse(position));
    WL_TRY(Identify());
    WL_ASSIGN(const std::vector<std::string> slot,
              Run("SELECT confirmed_flush_lsn, wal_status = 'lost' OR restart_lsn IS NULL OR "
                  "to_jsonb(s)->>'invalidation_reason' IS NOT NULL FROM pg_replication_slots s "
                  "WHERE slot_name = '{}' AND database = current_database() "
                  "AND plugin = 'pgoutput'"));
    return StandingAt(
        ours.lsn,
        {.same_source = ours.database == database_,
         .log_end = flushed_,
         .slot = slot.empty() ? std::nullopt : std::optional(ParseLsn(slot[0]).value_or(0)),
         .slot_valid = !slot.empty() && slot[1] != "t",
         .same_publication = ours.publication == publication_});
  }

  absl::StatusOr<std::vector<Coverage>> Survey(std::span<const Followed> tables) override {
    return SurveyTables(source_, name_, tables);
  }

  absl::Status Publish(std::span<const Followed> tables) override {
    WL_ASSIGN(const std::string script, PublishingScript(source_, name_, tables));
    if (script.empty()) return absl::OkStatus();
    WL_TRY(Connect());
    return replication_->Run(script).status();
  }

  // Decoding fails on changes that are older than the publication, so that is made first.
  absl::StatusOr<std::string> Restart(std::span<const Followed> tables) override {
    WL_TRY(Drop(watch_).status());
    WL_TRY(Run("CREATE PUBLICATION {}").status());
    WL_TRY(Publish(tables));
    WL_TRY(Identify());
    const bool has_failover = replication_->server_version() >= 170000;
    return MakeSlot(
        fmt::format("{} LOGICAL pgoutput {}", name_,
                    has_failover ? "(SNAPSHOT 'export', FAILOVER)" : "EXPORT_SNAPSHOT"));
  }

  absl::StatusOr<std::optional<std::string>> Snapshot() override {
    const std::string slot = fmt::format("{}_{:08x}", name_, std::random_device()());
    absl::StatusOr<std::string> snapshot =
        MakeSlot(slot + " TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT");
    if (DetailOf(snapshot.status(), Detail::kCode) == "53400") return std::nullopt;
    WL_TRY(snapshot.status());
    temporary_slot_ = slot;
    return *std::move(snapshot);
  }

  absl::StatusOr<std::string> Mark() override {
    WL_TRY(Connect());
    if (const std::string slot = std::exchange(temporary_slot_, ""); !slot.empty()) {
      WL_TRY(replication_->Run("DROP_REPLICATION_SLOT " + slot).status());
    }
    const std::string mark = fmt::format("{:x}{:08x}", WallTime(), std::random_device()());
    WL_ASSIGN(const std::vector<std::string> written,
              Run("SELECT pg_logical_emit_message(true, '{}', '" + mark + "'::text)"));
    const std::optional<Lsn> lsn = snapshot_ ? snapshot_ : ParseLsn(written.at(0));
    snapshot_.reset();
    WL_CHECK(lsn.has_value() && !database_.empty());
    return LogPosition{*lsn, mark, database_, publication_}.Text();
  }

  absl::StatusOr<Standing> Read(const std::string& from, const std::string& to,
                                std::span<const Followed> tables,
                                std::span<const size_t> key_widths, const Take& take) override {
    WL_ASSIGN(const LogPosition begin, LogPosition::Parse(from));
    WL_ASSIGN(const LogPosition end, LogPosition::Parse(to));
    Decoder decoder(tables, key_widths, take);
    bool marked = false;
    const auto decode = [&](char type, Fields& fields) {
      if (type != 'M') return decoder.Decode(type, fields);
      fields.Bytes(9);  // its flags and its LSN
      const bool ours = fields.Text() == name_;
      marked = (fields.Bytes(fields.Number(4)) == begin.mark && ours) || marked;
      return absl::OkStatus();
    };
    const absl::Status status = WhenSlotIsFree([&] {
      absl::Status streamed = replication_->Stream(name_, name_, begin.lsn, end.lsn, decode);
      Disconnect();
      return streamed;
    });
    // The slot is invalid, the slot or the publication is gone, or a file of the log is.
    const std::string code = DetailOf(status, Detail::kCode);
    if (code == "55000" || code == "42704" || code == "58P01") {
      return Standing{Standing::Kind::kBroken, "the log cannot be read: " + MessageOf(status)};
    }
    WL_TRY(status);
    if (marked) return Inspect(from);  // somebody may have interfered since it was last asked
    return Standing{Standing::Kind::kBroken,
                    "the log is not the one that the mirror has followed, as after a failover"};
  }

  void Disconnect() override {
    replication_.reset();
    temporary_slot_.clear();
    snapshot_.reset();
  }

  absl::Status Acknowledge(const std::string& position, const Watch& watch) override {
    constexpr std::int64_t kMuchLog = std::int64_t{64} << 20;
    WL_ASSIGN(const LogPosition done, LogPosition::Parse(position));
    Disconnect();
    watch_ = watch;
    const std::string lsn = FormatLsn(done.lsn);
    const std::string advance = fmt::format(
        "SELECT pg_replication_slot_advance(slot_name, '{0}') FROM pg_replication_slots "
        "WHERE slot_name = '{1}' AND confirmed_flush_lsn <= '{0}'",
        lsn, name_);
    absl::Status status = WhenSlotIsFree([&] {
      WL_TRY(replication_->Run(advance).status());
      // The server frees only the log that was confirmed before it read it. To read it once more
      // is worth while only if there is much.
      return replication_
          ->Run(fmt::format("{} AND '{}' - restart_lsn > {}", advance, lsn, kMuchLog))
          .status();
    });
    Disconnect();
    return status;
  }

  absl::StatusOr<bool> Drop(const Watch& watch) override {
    Disconnect();
    watch_ = watch;
    // A role that has made nothing needs no right to replicate.
    WL_ASSIGN(const std::vector<std::string> made,
              Ask("SELECT 1 FROM pg_replication_slots WHERE slot_name = :name UNION ALL "
                  "SELECT 1 FROM pg_publication WHERE pubname = :name"));
    if (made.empty()) return false;
    WL_TRY(WhenSlotIsFree([this] {
      return Run("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots "
                 "WHERE slot_name = '{}'")
          .status();
    }));
    WL_TRY(Run("DROP PUBLICATION IF EXISTS {}").status());
    return true;
  }

  absl::StatusOr<std::optional<std::int64_t>> RetainedBytes() override {
    WL_ASSIGN(const std::vector<std::string> slot,
              Ask("SELECT (pg_current_wal_insert_lsn() - restart_lsn)::bigint "
                  "FROM pg_replication_slots WHERE slot_name = :name"));
    if (slot.empty()) return std::nullopt;
    return ParseInteger(slot[0]).value_or(0);  // a lost slot keeps nothing
  }

 private:
  absl::Status Connect() {
    if (replication_ && replication_->alive()) return absl::OkStatus();
    // A temporary slot and its snapshot have gone with the connection.
    Disconnect();
    WL_ASSIGN(replication_, Replication::Open(settings_, watch_));
    return absl::OkStatus();
  }

  // On the replication connection, with the name in place of `{}`.
  absl::StatusOr<std::vector<std::string>> Run(const std::string& pattern) {
    WL_TRY(Connect());
    return replication_->Run(fmt::format(fmt::runtime(pattern), name_));
  }

  // The first row, on the source's own connection.
  absl::StatusOr<std::vector<std::string>> Ask(std::string_view sql) {
    WL_ASSIGN(const Rows rows, source_.Query(sql, {{"name", name_}}, 1));
    std::vector<std::string> texts;
    for (const std::vector<Scalar>& row : rows.values) {
      std::ranges::transform(row, std::back_inserter(texts), FormatScalar);
    }
    return texts;
  }

  absl::Status Identify() {
    WL_ASSIGN(const std::vector<std::string> system, Run("IDENTIFY_SYSTEM"));
    WL_ASSIGN(const std::vector<std::string> own,
              Run("SELECT oid, (SELECT oid || '.' || xmin FROM pg_publication WHERE pubname = '{}')"
                  " FROM pg_database WHERE datname = current_database()"));
    flushed_ = ParseLsn(system.at(2)).value_or(0);
    database_ = system.at(0) + "." + own.at(0);
    publication_ = own.at(1);
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> MakeSlot(const std::string& arguments) {
    WL_ASSIGN(const std::vector<std::string> open,
              Run("SELECT pid FROM pg_stat_activity WHERE backend_xid IS NOT NULL "
                  "AND xact_start < now() - interval '1 s' ORDER BY xact_start LIMIT 1"));
    if (!open.empty()) {
      log::Info("Waiting for the open transactions in `{}` to end, such as that of process {}",
                settings_.name, open[0]);
    }
    WL_ASSIGN(const std::vector<std::string> made,
              replication_->Run("CREATE_REPLICATION_SLOT " + arguments));
    snapshot_ = ParseLsn(made.at(1));
    WL_CHECK(snapshot_.has_value());
    return made.at(2);
  }

  // The server takes a moment to notice that the slot's last reader has gone.
  absl::Status WhenSlotIsFree(const std::function<absl::Status()>& action) {
    const Time deadline = SteadyTime() + settings_.lock_timeout;
    for (Duration pause = 2 * kMillisecond;; pause = std::min(pause * 2, kSecond / 4)) {
      WL_TRY(Connect());
      absl::Status status = action();
      if (DetailOf(status, Detail::kCode) != "55006" || SteadyTime() >= deadline) return status;
      absl::SleepFor(absl::Microseconds(pause));
    }
  }

  Connection& source_;
  const Settings settings_;
  const std::string name_;
  Watch watch_;
  std::optional<Replication> replication_;

  // As Identify last found them.
  Lsn flushed_ = 0;
  std::string database_;
  std::string publication_;

  // Of the snapshot that the connection has just exported.
  std::optional<Lsn> snapshot_;
  std::string temporary_slot_;
};

}  // namespace
}  // namespace postgres

std::unique_ptr<ChangeStream> MakePostgresStream(Connection& source, const Settings& settings,
                                                 const std::string& name, const Watch& watch) {
  return std::make_unique<postgres::PostgresStream>(source, settings, name, watch);
}

}  // namespace windlass::database
