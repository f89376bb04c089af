#include <absl/strings/match.h>

#include <map>

#include "database/postgres/witness.h"

namespace windlass::database::postgres {
namespace {

// Objects from 16384 on are the users'. A view is read from what it depends on, since asking for
// its text would wait for locks. Each row is a kind, a number, and three values.
constexpr std::string_view kCatalogQuery = R"(
  SELECT 'path', place, name::text, '', ''
  FROM unnest(current_schemas(false)) WITH ORDINALITY AS path (name, place)
  UNION ALL SELECT 'relation', c.oid::int8, nspname::text, relname::text, relkind::text
  FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
  WHERE c.oid >= 16384 AND relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't'
  UNION ALL SELECT 'parent', inhrelid::int8, inhparent::text, '', '' FROM pg_catalog.pg_inherits
  UNION ALL SELECT 'rule', ev_class::int8, ev_type::text, is_instead::text,
                   CASE WHEN ev_type <> '1' THEN pg_get_ruledef(oid) END
  FROM pg_catalog.pg_rewrite WHERE oid >= 16384
  UNION ALL SELECT 'trigger', tgrelid::int8, tgtype::text, tgfoid::regproc::text, ''
  FROM pg_catalog.pg_trigger WHERE NOT tgisinternal AND tgenabled <> 'D'
  UNION ALL SELECT 'key', confrelid::int8, conrelid::text, confdeltype::text, confupdtype::text
  FROM pg_catalog.pg_constraint WHERE oid >= 16384 AND contype = 'f' AND conparentid = 0
  UNION ALL SELECT 'routine', oid::int8, '', '', '' FROM
    (SELECT oid FROM pg_catalog.pg_proc WHERE oid >= 16384 ORDER BY oid LIMIT 1) AS any_routine)";

constexpr std::string_view kViewsQuery = R"(
  SELECT DISTINCT ev_class::int8, refobjid::int8,
         CASE WHEN refclassid = 'pg_catalog.pg_proc'::regclass THEN refobjid::regproc::text END
  FROM pg_catalog.pg_rewrite r JOIN pg_catalog.pg_depend d
    ON classid = 'pg_catalog.pg_rewrite'::regclass AND objid = r.oid
  WHERE r.oid >= 16384 AND ev_type = '1' AND refobjid <> ev_class
    AND refclassid IN ('pg_catalog.pg_class'::regclass, 'pg_catalog.pg_proc'::regclass))";

constexpr std::string_view kRoutinesQuery = R"(
  SELECT proname::text, lanname IN ('sql', 'plpgsql'), provolatile = 'v',
         CASE WHEN prosrc <> '' THEN prosrc ELSE
           substring(pg_get_functiondef(p.oid) FROM '\n((BEGIN ATOMIC|RETURN ).*)') END,
         (SELECT setting FROM unnest(proconfig) AS setting WHERE setting LIKE 'search_path=%')
  FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_language l ON l.oid = prolang
  WHERE p.oid >= 16384 AND prokind IN ('f', 'p')
    AND (lanname IN ('sql', 'plpgsql') OR provolatile <> 'i'))";

class CatalogReader {
 public:
  explicit CatalogReader(Connection& connection)
      : connection_(connection), catalog_(std::make_shared<sql::Catalog>(connection.dialect())) {
    constexpr size_t kLongestName = 63;
    catalog_->letter_case = sql::Catalog::Case::kBareLower;
    catalog_->longest_name = kLongestName;
    catalog_->temporary_schema = "pg_temp";
  }

  absl::StatusOr<std::shared_ptr<const sql::Catalog>> Read() {
    WL_ASSIGN(const Rows rows, connection_.Query(kCatalogQuery, {}, Connection::kAllRows));
    std::map<std::string, std::vector<Entry>> entries;
    for (const std::vector<Scalar>& row : rows.values) {
      entries[FormatScalar(row[0])].push_back(
          {FormatScalar(row[1]), FormatScalar(row[2]), FormatScalar(row[3]), FormatScalar(row[4])});
    }
    for (const Entry& entry : entries["path"]) catalog_->path.push_back(entry.first);
    for (const Entry& entry : entries["relation"]) AddRelation(entry);
    for (const Entry& entry : entries["parent"]) AddParent(entry);
    for (const Entry& entry : entries["rule"]) AddRule(entry);
    for (const Entry& entry : entries["trigger"]) AddTrigger(entry);
    for (const Entry& entry : entries["key"]) AddKey(entry);
    if (!entries["rule"].empty()) WL_TRY(ReadViews());
    if (!entries["routine"].empty()) WL_TRY(ReadRoutines());
    if (!catalog_->Routines("create_distributed_table").empty()) WL_TRY(ReadDistributed());
    return catalog_;
  }

 private:
  struct Entry {
    std::string id;
    std::string first;
    std::string second;
    std::string third;
  };

  sql::Relation* Of(const std::string& id) const {
    const auto found = by_id_.find(id);
    return found == by_id_.end() ? nullptr : found->second;
  }

  static std::string Written(const sql::Relation& relation) {
    return sql::QuoteWith('"', relation.schema) + "." + sql::QuoteWith('"', relation.name);
  }

  void React(const std::string& id, sql::Relation::Reaction reaction) {
    if (sql::Relation* relation = Of(id)) relation->reactions.push_back(std::move(reaction));
  }

  void AddRelation(const Entry& entry) {
    using Kind = sql::Relation::Kind;
    sql::Relation& relation = catalog_->Add(entry.first, entry.second);
    relation.identity = entry.id;
    if (entry.third == "v") relation.kind = Kind::kView;
    if (entry.third == "m") relation.kind = Kind::kMaterialized;
    if (entry.third == "f") relation.kind = Kind::kElsewhere;
    by_id_[entry.id] = &relation;
  }

  void AddParent(const Entry& entry) {
    sql::Relation* child = Of(entry.id);
    sql::Relation* parent = Of(entry.first);
    if (child == nullptr || parent == nullptr) return;
    child->parents.push_back(parent);
    parent->children.push_back(child);
  }

  void AddRule(const Entry& entry) {
    if (entry.first == "1") return;
    std::string actions = entry.third.substr(entry.third.find(" DO ") + 1);
    // Several stand in parentheses, which would hide their semicolons.
    if (const size_t open = actions.find('('); open <= std::string_view("DO INSTEAD ").size()) {
      actions = actions.substr(open + 1, actions.rfind(')') - open - 1);
    }
    const Uses on = entry.first == "2"   ? use::kUpdate
                    : entry.first == "3" ? use::kInsert
                                         : use::kDelete;
    React(entry.id, {on, entry.second == "true", {.text = std::move(actions)}});
  }

  void AddTrigger(const Entry& entry) {
    // The bits of pg_trigger.tgtype.
    const auto has = [type = std::stoul(entry.first)](unsigned bit) { return (type & bit) != 0; };
    const Uses on = (has(4) ? use::kInsert : 0) | (has(8) ? use::kDelete : 0) |
                    (has(16) ? use::kUpdate : 0) | (has(32) ? use::kEmpty : 0);
    React(entry.id, {on, has(64), {.text = fmt::format("SELECT {}()", entry.second)}});
  }

  void AddKey(const Entry& entry) {
    const sql::Relation* referrer = Of(entry.first);
    if (referrer == nullptr) return;
    const auto acts = [](const std::string& action) { return action != "a" && action != "r"; };
    if (acts(entry.second)) {
      const char* verb = entry.second == "c" ? "DELETE FROM {} WHERE x" : "UPDATE {} SET x";
      React(entry.id, {.on = use::kDelete,
                       .code = {.text = fmt::format(fmt::runtime(verb), Written(*referrer))}});
    }
    // Few updates change a key, so it is left to the counters to show those that do.
    if (acts(entry.third)) React(entry.id, {.on = use::kUpdate});
  }

  absl::Status ReadViews() {
    WL_ASSIGN(const Rows rows, connection_.Query(kViewsQuery, {}, Connection::kAllRows));
    for (const std::vector<Scalar>& row : rows.values) {
      sql::Relation* view = Of(FormatScalar(row[0]));
      if (view == nullptr) continue;
      if (const auto* function = std::get_if<std::string>(&row[2])) {
        view->query.text += fmt::format("SELECT {}();", *function);
      } else if (const sql::Relation* read = Of(FormatScalar(row[1]))) {
        view->query.text += fmt::format("SELECT FROM {};", Written(*read));
      }
    }
    return absl::OkStatus();
  }

  absl::Status ReadRoutines() {
    WL_ASSIGN(const Rows rows, connection_.Query(kRoutinesQuery, {}, Connection::kAllRows));
    for (const std::vector<Scalar>& row : rows.values) {
      sql::Code code;
      if (std::get<bool>(row[1])) {
        const auto* path = std::get_if<std::string>(&row[4]);
        if (path != nullptr && !absl::EndsWith(*path, "=\"\"")) code.text = "SET " + *path + ";";
        code.text += FormatScalar(row[3]);
      } else {
        code.hidden = std::get<bool>(row[2]);  // only a volatile function may write
      }
      catalog_->AddRoutine(FormatScalar(row[0]), std::move(code));
    }
    return absl::OkStatus();
  }

  absl::Status ReadDistributed() {
    if (catalog_->Find({"pg_catalog", "pg_dist_partition"}, {}) == nullptr) return absl::OkStatus();
    WL_ASSIGN(const Rows rows,
              connection_.Query("SELECT logicalrelid::oid::int8 FROM pg_catalog.pg_dist_partition",
                                {}, Connection::kAllRows));
    for (const std::vector<Scalar>& row : rows.values) {
      if (sql::Relation* table = Of(FormatScalar(row[0]))) {
        table->kind = sql::Relation::Kind::kElsewhere;
      }
    }
    return absl::OkStatus();
  }

  Connection& connection_;
  std::shared_ptr<sql::Catalog> catalog_;
  std::map<std::string, sql::Relation*> by_id_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const sql::Catalog>> ReadWholeCatalog(Connection& connection) {
  return CatalogReader(connection).Read();
}

}  // namespace windlass::database::postgres
