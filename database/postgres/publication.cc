#include "database/postgres/publication.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/sha256.h"

namespace windlass::database::postgres {
namespace {

// A catalog row's xmin changes whenever the row does, also if it is later changed back. So the last
// column shows a rewritten column, a partition that left and came back, and a table that was out of
// the publication for a while. A renamed label of an enum, or a changed composite type, changes how
// values are spelt.
constexpr std::string_view kSurveyParts = R"(
  SELECT c.oid::bigint, c.relkind::text, relpersistence = 'p' AND coalesce(amname, 'heap') = 'heap',
         relispartition, relreplident = 'f',
         (SELECT string_agg(attname, chr(1) ORDER BY place)
          FROM unnest(indkey) WITH ORDINALITY AS k(number, place)
          JOIN pg_attribute ON attrelid = c.oid AND attnum = number WHERE place <= indnkeyatts),
         format('%I.%I', nspname, relname),
         concat_ws(';', c.oid, relreplident, indexrelid,
           (SELECT string_agg(xmin::text, ',' ORDER BY attnum) FROM pg_attribute
            WHERE attrelid = c.oid AND attnum > 0),
           (SELECT string_agg(xmin::text, ',') FROM pg_inherits WHERE inhrelid = c.oid),
           (SELECT r.oid FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid
            WHERE prrelid = c.oid AND pubname = :name),
           CASE WHEN EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND atttypid > 16383)
           THEN (SELECT sum(hashtext(spelling)) FROM (
             SELECT oid || enumlabel FROM pg_enum UNION ALL
             SELECT a.xmin::text FROM pg_attribute a JOIN pg_class t ON t.oid = attrelid
             WHERE t.relkind = 'c') AS types(spelling)) END)
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace LEFT JOIN pg_am m ON m.oid = relam
  LEFT JOIN pg_index ON indrelid = c.oid AND indisvalid AND indimmediate
    AND (relreplident = 'd' AND indisprimary OR relreplident = 'i' AND indisreplident)
  WHERE c.oid = ANY (:parts::oid[]))";

// The tables to take out of the publication, and those to put in. One that somebody has given a row
// filter or a column list gets both.
constexpr std::string_view kFindUnpublished = R"(
  WITH published AS (
    SELECT prrelid, coalesce(to_jsonb(r)->>'prqual', to_jsonb(r)->>'prattrs') IS NULL AS whole
    FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid WHERE pubname = :name)
  SELECT format('%I.%I', nspname, relname), prrelid IS NOT NULL, wanted,
         pg_has_role(relowner, 'USAGE'), relowner::regrole::text, quote_ident(current_user)
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  LEFT JOIN published ON prrelid = c.oid,
  LATERAL (SELECT c.oid = ANY (:parts::oid[]) AND relkind = 'r') AS w(wanted)
  WHERE wanted <> (prrelid IS NOT NULL) OR NOT whole)";

struct Part {
  char kind = 'r';
  bool logged = true;
  bool partition = false;
  bool full = false;  // its replica identity is the whole row
  std::vector<std::string> identity;
  std::string sql;
  std::string signature;
};

absl::StatusOr<Rows> AskOfParts(Connection& source, std::string_view sql, const std::string& name,
                                std::span<const Followed> tables) {
  std::vector<std::int64_t> parts;
  for (const Followed& table : tables) {
    parts.insert(parts.end(), table.source->parts.begin(), table.source->parts.end());
  }
  return source.Query(sql, {{"name", name}, {"parts", "{" + absl::StrJoin(parts, ",") + "}"}},
                      Connection::kAllRows);
}

// Why the log cannot carry the part at all; empty if it can.
std::string WhyUnpublishable(const Part& part) {
  if (part.kind != 'r' || !part.logged) {
    return fmt::format("{} is not a plain, logged table", part.sql);
  }
  if (part.full || !part.identity.empty()) return "";
  return fmt::format(
      "{0} has no replica identity; give it a primary key, or run `ALTER TABLE {0} REPLICA "
      "IDENTITY FULL`",
      part.sql);
}

// Why the changes of the parts that hold rows cannot be applied by `key`; empty if they can.
std::string WhyInsufficient(const Followed& followed, const std::vector<const Part*>& parts,
                            const std::vector<std::string>& key) {
  for (const Column& column : followed.columns) {
    if (!column.generated) continue;
    return fmt::format("the log omits the generated column `{}`; name it in `exclude_columns`",
                       column.name);
  }
  const Table& table = *followed.table;
  if (!table.primary_key.empty() && std::ranges::count(table.unique_keys, key) == 0) {
    return "its primary key is deferrable, so the log may show two rows with one key";
  }
  for (const Part* part : parts) {
    if (parts.size() > 1 && !part->partition) return "other tables inherit from it";
    const auto identifies = [part](const std::string& name) {
      return std::ranges::count(part->identity, name) > 0;
    };
    if (part->full || (!key.empty() && std::ranges::all_of(key, identifies))) continue;
    return fmt::format(
        "the replica identity of {0} is not the table's key; run `ALTER TABLE {0} REPLICA IDENTITY "
        "FULL`",
        part->sql);
  }
  return "";
}

Coverage CoverageOf(const Followed& followed, const std::map<std::int64_t, Part>& known) {
  Coverage coverage;
  Sha256 signature;
  std::vector<const Part*> parts;
  for (const std::int64_t id : followed.source->parts) {
    const auto found = known.find(id);
    if (found == known.end()) return {Coverage::Kind::kPartial, "it is being dropped"};
    signature.Add(found->second.signature).Add("\n");
    if (found->second.kind != 'p') parts.push_back(&found->second);
  }
  for (const Part* part : parts) {
    if (std::string why = WhyUnpublishable(*part); !why.empty()) {
      return {Coverage::Kind::kNone, std::move(why)};
    }
  }
  const std::vector<std::string>& primary = followed.table->primary_key;
  if (primary.empty() && followed.source->parts.size() == 1 && !parts.empty()) {
    coverage.key = parts.front()->identity;
  }
  coverage.why = WhyInsufficient(followed, parts, primary.empty() ? coverage.key : primary);
  if (!coverage.why.empty()) coverage.kind = Coverage::Kind::kPartial;
  coverage.signature = Hex(signature.Finish());
  return coverage;
}

}  // namespace

absl::StatusOr<std::vector<Coverage>> SurveyTables(Connection& source, const std::string& name,
                                                   std::span<const Followed> tables) {
  WL_ASSIGN(const Rows rows, AskOfParts(source, kSurveyParts, name, tables));
  std::map<std::int64_t, Part> known;
  for (const std::vector<Scalar>& row : rows.values) {
    known[std::get<std::int64_t>(row[0])] = {
        .kind = FormatScalar(row[1]).front(),
        .logged = std::get<bool>(row[2]),
        .partition = std::get<bool>(row[3]),
        .full = std::get<bool>(row[4]),
        .identity = absl::StrSplit(FormatScalar(row[5]), '\1', absl::SkipEmpty()),
        .sql = FormatScalar(row[6]),
        .signature = FormatScalar(row[7])};
  }
  std::vector<Coverage> coverage;
  coverage.reserve(tables.size());
  for (const Followed& table : tables) coverage.push_back(CoverageOf(table, known));
  return coverage;
}

absl::StatusOr<std::string> PublishingScript(Connection& source, const std::string& name,
                                             std::span<const Followed> tables) {
  WL_ASSIGN(const Rows rows, AskOfParts(source, kFindUnpublished, name, tables));
  std::string script;
  std::set<std::string> grants;
  std::string example;
  for (const std::vector<Scalar>& row : rows.values) {
    const std::string table = FormatScalar(row[0]);
    if (std::get<bool>(row[1])) {
      script += fmt::format("ALTER PUBLICATION {} DROP TABLE ONLY {}; ", name, table);
    }
    if (!std::get<bool>(row[2])) continue;
    script += fmt::format("ALTER PUBLICATION {} ADD TABLE ONLY {}; ", name, table);
    if (std::get<bool>(row[3])) continue;
    grants.insert(fmt::format("GRANT {} TO {};", FormatScalar(row[4]), FormatScalar(row[5])));
    example = table;
  }
  if (grants.empty()) return script;
  return With(
      BadInput(fmt::format("only its owner may publish {}, and the source's role is not", example)),
      Detail::kNext,
      fmt::format("run `{}` in the source, or use `method = \"compare\"`, which only reads",
                  absl::StrJoin(grants, " ")));
}

}  // namespace windlass::database::postgres
