#include "database/sqlite/witness.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <map>

#include "sql/effects/finder.h"
#include "sql/effects/tokens.h"
#include "sql/scanner.h"

namespace windlass::database::sqlite {
namespace {

sql::Relation::Reaction TriggerOf(const sql::Dialect& dialect, const std::string& create) {
  sql::Relation::Reaction trigger{.code = {.text = sql::TextAfter(dialect, create, "on")}};
  sql::Scanner scanner(dialect, create);
  for (sql::Token token = scanner.Next(); !token.end() && !token.Is("on"); token = scanner.Next()) {
    trigger.instead = trigger.instead || token.Is("instead");
    if (token.Is("insert")) trigger.on = use::kInsert;
    if (token.Is("update")) trigger.on = use::kUpdate;
    if (token.Is("delete")) trigger.on = use::kDelete;
  }
  return trigger;
}

// ON CONFLICT REPLACE on a key. On NOT NULL it only puts the default in.
bool ReplacesOnConflict(const sql::Dialect& dialect, const std::string& create) {
  sql::Scanner scanner(dialect, create);
  bool after_null = false;
  sql::Token before;
  for (sql::Token token = scanner.Next(); !token.end(); token = scanner.Next()) {
    if (token.Is("on")) after_null = before.Is("null");
    if (token.Is("replace") && before.Is("conflict") && !after_null) return true;
    before = token;
  }
  return false;
}

class AuthorizerWitness final : public Witness {
 public:
  AuthorizerWitness(Connection& connection, Database& db) : connection_(connection), db_(db) {}

  absl::StatusOr<std::shared_ptr<const sql::Catalog>> ReadCatalog(
      const std::set<std::string>& /*schemas*/) override {
    WL_ASSIGN(
        const Rows rows,
        connection_.Query("SELECT type, tbl_name, sql, rootpage, rowid FROM main.sqlite_master "
                          "WHERE type <> 'index' AND substr(tbl_name, 1, 9) <> 'windlass_' "
                          "ORDER BY type = 'trigger'",
                          {}, Connection::kAllRows));
    const sql::Dialect& dialect = connection_.dialect();
    auto catalog = std::make_shared<sql::Catalog>(dialect);
    catalog->path = {"main"};
    catalog->temporary_schema = "temp";
    std::map<std::string, sql::Relation*> by_name;
    for (const std::vector<Scalar>& row : rows.values) {
      const std::string type = FormatScalar(row[0]);
      const std::string name = FormatScalar(row[1]);
      const std::string create = FormatScalar(row[2]);
      sql::Relation*& relation = by_name[absl::AsciiStrToLower(name)];
      if (type == "trigger") {
        if (relation != nullptr) relation->reactions.push_back(TriggerOf(dialect, create));
        continue;
      }
      relation = &catalog->Add("main", name);
      if (type == "view") {
        relation->kind = sql::Relation::Kind::kView;
        relation->query.text = sql::TextAfter(dialect, create, "as");
        continue;
      }
      if (FormatScalar(row[3]) == "0") relation->kind = sql::Relation::Kind::kElsewhere;
      relation->replaces = ReplacesOnConflict(dialect, create);
      // A table has no number of its own, but one that is made again gets another place.
      relation->identity = FormatScalar(row[4]);
    }
    return catalog;
  }

  // Setting an authorizer makes SQLite compile every kept statement again, so none is missed.
  absl::StatusOr<bool> Start(bool /*in_transaction*/) override {
    seen_.clear();
    WL_CHECK(sqlite3_set_authorizer(db_.handle(), &OnAction, this) == SQLITE_OK);
    return true;
  }

  absl::StatusOr<Effects> Finish(const sql::Catalog& catalog) override {
    Cancel();
    Effects effects;
    for (const auto& [written, uses] : seen_) {
      const std::string schema = catalog.Fold(written.first, true);
      const std::string name = catalog.Fold(written.second, true);
      if (sql::IsInternal(schema, name) || IsShadow(catalog, name)) continue;
      const sql::Relation* relation = catalog.Find({schema, name}, catalog.path);
      const bool passing = (uses & use::kDrop) != 0 || (uses == use::kRead && schema.empty());
      if (relation == nullptr && passing) continue;
      const bool view = relation != nullptr && relation->kind == sql::Relation::Kind::kView;
      effects.tables[catalog.NameOf(schema, name)] |= uses | (view ? use::kView : 0);
    }
    return effects;
  }

  void Cancel() override { sqlite3_set_authorizer(db_.handle(), nullptr, nullptr); }

  // SQLite reuses only the highest rowid of `sqlite_master`, so an empty index is put there.
  absl::Status ReserveIdentities() override {
    WL_ASSIGN(const Rows last,
              connection_.Query("SELECT name FROM main.sqlite_master ORDER BY rowid DESC", {}, 1));
    if (FormatScalar(last.values.at(0)[0]) == "windlass_last") return absl::OkStatus();
    WL_TRY(connection_.Query("DROP INDEX IF EXISTS main.windlass_last", {}, 1).status());
    return connection_
        .Query("CREATE INDEX main.windlass_last ON windlass_effects (step) WHERE 0", {}, 1)
        .status();
  }

 private:
  // A virtual table keeps its rows in tables named after it.
  static bool IsShadow(const sql::Catalog& catalog, const std::string& name) {
    const sql::Relation* owner =
        catalog.Find({.name = name.substr(0, name.rfind('_'))}, catalog.path);
    return name.find('_') != std::string::npos && owner != nullptr &&
           owner->kind == sql::Relation::Kind::kElsewhere;
  }

  static Uses UsesOfAction(int action) {
    switch (action) {
      case SQLITE_READ:
        return use::kRead;
      case SQLITE_INSERT:
        return use::kInsert;
      case SQLITE_UPDATE:
        return use::kUpdate;
      case SQLITE_DELETE:
        return use::kDelete;
      case SQLITE_CREATE_TABLE:
        return use::kCreate;
      case SQLITE_DROP_TABLE:
        return use::kDrop | use::kEmpty;
      case SQLITE_ALTER_TABLE:
        return use::kAlter;
      default:
        return 0;
    }
  }

  static int OnAction(void* self, int action, const char* first, const char* second,
                      const char* database, const char* /*trigger*/) {
    const Uses uses = UsesOfAction(action);
    const char* table = action == SQLITE_ALTER_TABLE ? second : first;
    const char* schema = action == SQLITE_ALTER_TABLE ? first : database;
    // A table of which no column is read comes with its schema as written.
    if (schema == nullptr) schema = "";
    auto& witness = *static_cast<AuthorizerWitness*>(self);
    if (uses != 0 && table != nullptr && !absl::EqualsIgnoreCase(schema, "temp") &&
        !witness.db_.describing()) {
      witness.seen_[{schema, table}] |= uses;
    }
    return SQLITE_OK;
  }

  Connection& connection_;
  Database& db_;
  std::map<std::pair<std::string, std::string>, Uses> seen_;  // by schema and name
};

}  // namespace

std::unique_ptr<Witness> MakeWitness(Connection& connection, Database& db) {
  return std::make_unique<AuthorizerWitness>(connection, db);
}

}  // namespace windlass::database::sqlite
