#include "database/sqlite/writer.h"

namespace windlass::database::sqlite {
namespace {

int BindInPlace(sqlite3_stmt* statement, int index, const Value& value) {
  // A null pointer would bind NULL.
  const char* bytes = value.text.empty() ? "" : value.text.data();
  switch (value.tag) {
    case Value::Tag::kInteger:
      return sqlite3_bind_int64(statement, index, value.integer);
    case Value::Tag::kFloat:
      return sqlite3_bind_double(statement, index, value.real);
    case Value::Tag::kText:
      return sqlite3_bind_text64(statement, index, bytes, value.text.size(), SQLITE_STATIC,
                                 SQLITE_UTF8);
    case Value::Tag::kBytes:
      return sqlite3_bind_blob64(statement, index, bytes, value.text.size(), SQLITE_STATIC);
    default:
      return sqlite3_bind_null(statement, index);
  }
}

class InsertWriter : public RowWriter {
 public:
  // `merge` runs at the end, where `insert` fills a stage.
  InsertWriter(Database& db, Prepared insert, std::vector<std::string> merge, bool has_rowid)
      : db_(db), insert_(std::move(insert)), merge_(std::move(merge)), has_rowid_(has_rowid) {}

  absl::Status Add(std::span<const Value> row) override {
    refused_ = ++added_;
    int index = 0;
    for (const Value& value : row) {
      if (BindInPlace(insert_.get(), ++index, value) != SQLITE_OK) return db_.Error();
    }
    // An upsert that updates leaves this as it is.
    sqlite3_set_last_insert_rowid(db_.handle(), kNoRowid);
    WL_TRY(db_.Step(insert_.get()).status());
    sqlite3_reset(insert_.get());
    written_ += sqlite3_changes64(db_.handle());
    if (sqlite3_last_insert_rowid(db_.handle()) != kNoRowid) ++inserted_;
    refused_ = 0;
    return absl::OkStatus();
  }

  absl::StatusOr<std::int64_t> Finish() override {
    insert_.reset();
    if (!merge_.empty()) written_ = 0;
    for (const std::string& sql : merge_) {
      WL_TRY(db_.Run(sql));
      if (sql.starts_with("UPDATE") || sql.starts_with("INSERT")) {
        written_ += sqlite3_changes64(db_.handle());
      }
      if (sql.starts_with("INSERT")) inserted_ = sqlite3_changes64(db_.handle());
    }
    return written_;
  }

  std::optional<std::int64_t> inserted() const override {
    return has_rowid_ || !merge_.empty() ? std::optional(inserted_) : std::nullopt;
  }

  std::int64_t refused_row() const override { return refused_; }

 private:
  static constexpr std::int64_t kNoRowid = INT64_MIN;

  Database& db_;
  Prepared insert_;
  std::vector<std::string> merge_;
  const bool has_rowid_;
  std::int64_t inserted_ = 0;
  std::int64_t added_ = 0;
  std::int64_t written_ = 0;
  std::int64_t refused_ = 0;
};

// The key's columns for an index, each with the collation that it has in the table, or beneath the
// view.
absl::StatusOr<std::string> CollatedKey(Database& db, const Tables& tables, const Table& table,
                                        const ColumnLists& lists) {
  WL_ASSIGN(const Prepared query,
            db.Prepare(fmt::format("SELECT {} FROM {}", lists.Key(), table.sql)));
  std::string list;
  for (int i = 0; i < sqlite3_column_count(query.get()); ++i) {
    const char* collation = "BINARY";
    const char* origin = sqlite3_column_table_name(query.get(), i);
    if (origin != nullptr &&
        sqlite3_table_column_metadata(db.handle(), sqlite3_column_database_name(query.get(), i),
                                      origin, sqlite3_column_origin_name(query.get(), i), nullptr,
                                      &collation, nullptr, nullptr, nullptr) != SQLITE_OK) {
      return db.Error();
    }
    list += fmt::format("{}{} COLLATE {}", i == 0 ? "" : ", ",
                        tables.Quote(sqlite3_column_name(query.get(), i)), tables.Quote(collation));
  }
  return list;
}

// A column with one of the rowid's three names hides it under that name. Null if all are taken.
const char* RowidName(const Table& table) {
  for (const char* name : {"_rowid_", "rowid", "oid"}) {
    if (table.Find(name) == nullptr) return name;
  }
  return nullptr;
}

}  // namespace

absl::StatusOr<std::unique_ptr<RowWriter>> MakeWriter(Database& db, const Tables& tables,
                                                      const Table& table,
                                                      const std::vector<Column>& columns,
                                                      const std::vector<size_t>& key,
                                                      std::optional<size_t> newest) {
  const ColumnLists lists(tables, columns, key);
  const std::string version = newest ? tables.Quote(columns[*newest].name) : "";
  const char* const rowid = RowidName(table);
  std::string into = table.sql;
  std::vector<std::string> merge;
  if (!key.empty() && !table.UpsertsByInsert(columns, key)) {
    if (rowid == nullptr) {
      return With(Failed(fmt::format(
                      "the columns of `{}` hide the number by which SQLite tells its rows apart",
                      table.name)),
                  Detail::kNext, "give the table a unique index on the step's `key`");
    }
    // Without an index on the key, a stage that has one spares a scan of the table for each row.
    into = "temp.windlass_stage";
    WL_TRY(db.Run(
        fmt::format("CREATE TABLE {} AS SELECT {} FROM {} WHERE 0", into, lists.All(), table.sql)));
    WL_ASSIGN(const std::string collated, CollatedKey(db, tables, table, lists));
    WL_TRY(
        db.Run(fmt::format("CREATE UNIQUE INDEX {}_key ON windlass_stage ({})", into, collated)));
    const std::string match = lists.Key("t.{0} = s.{0}", " AND ");
    if (!lists.only_key()) {
      merge.push_back(fmt::format(
          "UPDATE {} AS t SET {} FROM {} AS s WHERE {}{}", table.sql, lists.Rest("{0} = s.{0}"),
          into, match, newest ? " AND " + IsNoOlder("s." + version, "t." + version) : ""));
    }
    merge.push_back(fmt::format(
        "DELETE FROM {0} WHERE {3} IN (SELECT s.{3} FROM {1} AS t JOIN {0} AS s ON {2})", into,
        table.sql, match, rowid));
    merge.push_back(fmt::format("INSERT INTO {0} ({1}) SELECT {1} FROM {2} ORDER BY {3}", table.sql,
                                lists.All(), into, rowid));
    merge.push_back("DROP TABLE " + into);
  }
  std::string sql =
      fmt::format("INSERT INTO {} ({}) VALUES ({})", into, lists.All(), lists.All("?"));
  if (!key.empty()) {
    sql += fmt::format(
        " ON CONFLICT ({}) DO {}", lists.Key(),
        lists.only_key() ? "NOTHING" : "UPDATE SET " + lists.Rest("{0} = excluded.{0}"));
    if (newest) sql += " WHERE " + IsNoOlder("excluded." + version, version);
  }
  WL_ASSIGN(Prepared insert, db.Prepare(sql));
  const bool has_rowid = !key.empty() && rowid != nullptr &&
                         db.Prepare(fmt::format("SELECT {} FROM {}", rowid, table.sql)).ok();
  return std::make_unique<InsertWriter>(db, std::move(insert), std::move(merge), has_rowid);
}

}  // namespace windlass::database::sqlite
