#include "database/postgres/witness.h"

#include <array>
#include <map>

#include "sql/effects/finder.h"

namespace windlass::database::postgres {
namespace {

constexpr std::string_view kRowCounters =
    "pg_stat_get_xact_tuples_inserted(c.oid), pg_stat_get_xact_tuples_updated(c.oid), "
    "pg_stat_get_xact_tuples_deleted(c.oid)";

constexpr std::string_view kSessionQuery =
    "SELECT current_setting('session_authorization'), current_setting('role'), "
    "current_setting('search_path')";

// A transaction keeps a lock on every relation that it has used, by whatever way. The counters also
// hold the connection's earlier transactions, until the server has passed these on.
class LockWitness final : public Witness {
 public:
  explicit LockWitness(Connection& connection) : connection_(connection) {}

  absl::StatusOr<std::shared_ptr<const sql::Catalog>> ReadCatalog(
      const std::set<std::string>& /*schemas*/) override {
    return ReadWholeCatalog(connection_);
  }

  absl::StatusOr<bool> Start(bool in_transaction) override {
    if (!in_transaction) return false;
    static const std::string kQuery = fmt::format(
        "SELECT * FROM (SELECT c.oid::int8, {} FROM pg_catalog.pg_class c WHERE c.oid >= 16384 AND "
        "relkind IN ('r', 'm')) AS counts (id, i, u, d) WHERE i + u + d > 0 UNION ALL "
        "SELECT 0, max(relfilenode)::int8, current_setting('track_counts')::bool::int, 0 "
        "FROM pg_catalog.pg_class",
        kRowCounters);
    WL_ASSIGN(const Rows rows, connection_.Query(kQuery, {}, Connection::kAllRows));
    WL_ASSIGN(const Rows own, connection_.Query(kSessionQuery, {}, 1));
    client_ = own.values.at(0);
    before_.clear();
    for (const std::vector<Scalar>& row : rows.values) before_[Number(row[0])] = CountsIn(row);
    newest_file_ = before_[0][0];
    counts_ = before_[0][1] != 0;
    return true;
  }

  absl::StatusOr<Effects> Finish(const sql::Catalog& catalog) override {
    static const std::string kQuery = fmt::format(
        "SELECT c.oid::int8, {}, nspname::text, relname::text, mode, relkind::text, "
        "CASE WHEN reltuples <= 0 AND relpages = 0 THEN relfilenode::int8 ELSE 0 END, "
        "coalesce((SELECT min(inhparent) FROM pg_catalog.pg_inherits WHERE inhrelid = c.oid), "
        "0)::int8 FROM pg_catalog.pg_locks l JOIN pg_catalog.pg_class c ON c.oid = l.relation "
        "JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace "
        "WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND c.oid >= 16384 "
        "AND relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't'",
        kRowCounters);
    WL_ASSIGN(const Rows rows, connection_.Query(kQuery, {}, Connection::kAllRows));
    WL_TRY(RestoreSession());
    std::map<std::int64_t, Locked> locked;
    for (const std::vector<Scalar>& row : rows.values) {
      Locked& table = locked[Number(row[0])];
      table.name = {FormatScalar(row[4]), FormatScalar(row[5]), true, true};
      table.parent = Number(row[9]);
      table.uses |= UsesOfLock(row, catalog.Find(table.name, {}));
    }
    Effects effects;
    std::set<const sql::Relation*> partitions;
    for (const auto& [id, table] : locked) {
      if (sql::IsInternal(table.name.schema, table.name.name)) continue;
      for (const Uses kind : {use::kRead, use::kWrites | use::kView}) {
        // What is done to a parent is done to its partitions, which need not be listed.
        const Locked* top = &table;
        for (auto up = locked.find(top->parent);
             up != locked.end() && (up->second.uses & kind) != 0; up = locked.find(top->parent)) {
          top = &up->second;
        }
        Uses uses = table.uses & kind;
        if (top != &table && (uses & use::kEmpty) != 0) uses = (uses & ~use::kEmpty) | use::kDelete;
        if (uses == 0) continue;
        effects.tables[catalog.NameOf(top->name.schema, top->name.name)] |= uses;
        if (top->parent != 0) partitions.insert(catalog.Find(top->name, {}));
      }
    }
    partitions.erase(nullptr);
    for (const sql::Relation* partition : partitions) sql::AddParents(catalog, *partition, effects);
    return effects;
  }

 private:
  using Counts = std::array<std::int64_t, 3>;  // inserted, updated and deleted

  struct Locked {
    sql::TableName name;
    std::int64_t parent = 0;
    Uses uses = 0;
  };

  static std::int64_t Number(const Scalar& value) { return std::get<std::int64_t>(value); }
  static Counts CountsIn(const std::vector<Scalar>& row) {
    return {Number(row[1]), Number(row[2]), Number(row[3])};
  }

  // The step may have taken another role or search path, and windlass's own tables come next.
  absl::Status RestoreSession() {
    return connection_
        .Query(
            "SELECT pg_catalog.set_config(name, value, true) FROM (VALUES "
            "('session_authorization', :user::text), ('role', :role), ('search_path', :path)) "
            "AS own (name, value) WHERE current_setting(name) <> value",
            {{"user", client_[0]}, {"role", client_[1]}, {"path", client_[2]}}, 0)
        .status();
  }

  Uses UsesOfLock(const std::vector<Scalar>& row, const sql::Relation* known) {
    const std::string mode = FormatScalar(row[6]);
    const std::string kind = FormatScalar(row[7]);
    const Uses view = kind == "v" ? use::kView : 0;
    if (mode == "AccessShareLock" || mode == "RowShareLock") return use::kRead | view;
    const Counts now = CountsIn(row);
    const Counts& before = before_[Number(row[0])];
    const Uses counted = (now[0] > before[0] ? use::kInsert : 0) |
                         (now[1] > before[1] ? use::kUpdate : 0) |
                         (now[2] > before[2] ? use::kDelete : 0);
    if (mode == "AccessExclusiveLock") {
      // A table that is made or truncated gets a new file, and has no statistics.
      return counted | view | (Number(row[8]) > newest_file_ ? use::kEmpty : use::kAlter);
    }
    if (mode != "RowExclusiveLock") return counted;
    const bool elsewhere =
        kind == "f" || (known != nullptr && known->kind == sql::Relation::Kind::kElsewhere);
    if (elsewhere || !counts_) return use::kAnyhow | view;
    return (counted != 0 ? counted : use::kTouch) | view;
  }

  Connection& connection_;
  std::map<std::int64_t, Counts> before_;  // by table
  std::vector<Scalar> client_;             // as kSessionQuery
  std::int64_t newest_file_ = 0;
  bool counts_ = true;
};

}  // namespace

std::unique_ptr<Witness> MakeWitness(Connection& connection) {
  return std::make_unique<LockWitness>(connection);
}

}  // namespace windlass::database::postgres
