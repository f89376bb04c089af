#include "database/duckdb/witness.h"

#include "base/sha256.h"
#include "sql/dialects/dialects.h"
#include "sql/effects/tokens.h"

namespace windlass::database::duckdb {
namespace {

class CatalogWitness final : public Witness {
 public:
  explicit CatalogWitness(Session& session) : session_(session) {}

  absl::StatusOr<std::shared_ptr<const sql::Catalog>> ReadCatalog(
      const std::set<std::string>& /*schemas*/) override {
    WL_ASSIGN(const Rows rows,
              session_.Query(
                  "SELECT * EXCLUDE (database_name) FROM (SELECT database_name, schema_name, "
                  "table_name AS name, 'table', sql FROM duckdb_tables() UNION ALL "
                  "SELECT database_name, schema_name, view_name, 'view', sql FROM duckdb_views() "
                  "WHERE NOT internal UNION ALL "
                  "SELECT database_name, schema_name, function_name, function_type, "
                  "macro_definition FROM duckdb_functions() WHERE NOT internal) "
                  "WHERE database_name = current_database() AND NOT prefix(name, 'windlass_')"));
    auto catalog = std::make_shared<sql::Catalog>(sql::DuckDb());
    catalog->path = {session_.schema()};
    catalog->temporary_schema = "temp";
    catalog->own_name = catalog->Fold(session_.catalog(), true);
    catalog->identities_repeat = true;
    for (const std::vector<Scalar>& row : rows.values) {
      const std::string name = FormatScalar(row[1]);
      const std::string type = FormatScalar(row[2]);
      const std::string text = FormatScalar(row[3]);
      if (type.ends_with("macro")) {
        catalog->AddRoutine(name, {.text = (type == "macro" ? "SELECT " : "") + text});
        continue;
      }
      sql::Relation& relation = catalog->Add(FormatScalar(row[0]), name);
      if (type == "view") {
        relation.kind = sql::Relation::Kind::kView;
        relation.query.text = sql::TextAfter(sql::DuckDb(), text, "as");
      } else {
        // A table's number lasts only while the file is open, so its definition stands in.
        constexpr size_t kDigits = 8;
        relation.identity = HexSha256(text).substr(0, kDigits);
      }
    }
    return catalog;
  }

 private:
  Session& session_;
};

}  // namespace

std::unique_ptr<Witness> MakeWitness(Session& session) {
  return std::make_unique<CatalogWitness>(session);
}

}  // namespace windlass::database::duckdb
