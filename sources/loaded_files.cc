#include "sources/loaded_files.h"

#include <algorithm>

#include "base/sha256.h"
#include "database/tables.h"
#include "database/value_text.h"
#include "sql/dialect.h"

namespace windlass::sources {
namespace {

absl::StatusOr<bool> FilesTableExists(database::Connection& warehouse) {
  WL_ASSIGN(const auto table, warehouse.tables().Describe("windlass_files"));
  return table.has_value();
}

absl::Status MakeFilesTable(database::Connection& warehouse) {
  const std::string lock = warehouse.dialect().LockNewTable("windlass_files");
  if (!lock.empty()) WL_TRY(warehouse.Execute(lock, {}).status());
  const std::string sql = fmt::format(
      "CREATE TABLE IF NOT EXISTS windlass_files (plan {0} NOT NULL, step {0} NOT NULL, "
      "name {1} NOT NULL, hash {1} NOT NULL, size bigint NOT NULL, stamp {1} NOT NULL, "
      "load_number bigint NOT NULL, name_hash {0} NOT NULL, PRIMARY KEY (plan, step, name_hash))",
      warehouse.tables().TypeFor({.kind = database::Kind::kText}, /*in_key=*/true), "text");
  return warehouse.tables().Define(sql);
}

}  // namespace

absl::StatusOr<LoadedFiles> LoadedFiles::Read(database::Connection& warehouse,
                                              const std::string& plan, const std::string& step) {
  LoadedFiles files;
  files.warehouse_ = &warehouse;
  files.owner_ = {{"plan", plan}, {"step", step}};
  WL_ASSIGN(files.installed_, FilesTableExists(warehouse));
  if (!files.installed_) return files;
  WL_ASSIGN(const database::Rows rows,
            warehouse.Query("SELECT name, hash, size, stamp FROM windlass_files "
                            "WHERE plan = :plan AND step = :step ORDER BY load_number",
                            files.owner_, database::Connection::kAllRows));
  for (const std::vector<Scalar>& row : rows.values) {
    files.Remember({FormatScalar(row[0]), FormatScalar(row[1]),
                    database::ParseInteger(FormatScalar(row[2])).value_or(0),
                    FormatScalar(row[3])});
  }
  return files;
}

void LoadedFiles::Remember(const FileRecord& file) {
  hashes_.insert(file.hash);
  sizes_.insert(file.size);
  if (by_name_[file.name].insert_or_assign(file.hash, file.stamp).second) {
    newest_[file.name] = file.hash;
  }
}

bool LoadedFiles::IsSuperseded(const FileRecord& file) const {
  const auto found = by_name_.find(file.name);
  return found != by_name_.end() && found->second.contains(file.hash) &&
         newest_.at(file.name) != file.hash;
}

bool LoadedFiles::HasStamp(const std::string& name, const std::string& stamp) const {
  const auto found = by_name_.find(name);
  return !stamp.empty() && found != by_name_.end() &&
         std::ranges::any_of(found->second,
                             [&](const auto& known) { return known.second == stamp; });
}

absl::Status LoadedFiles::Record(const FileRecord& file, std::int64_t load) {
  if (!installed_) WL_TRY(MakeFilesTable(*warehouse_));
  installed_ = true;
  const auto& stamps = by_name_[file.name];
  const auto known = stamps.find(file.hash);
  if (known != stamps.end() && known->second == file.stamp) return absl::OkStatus();
  Bindings values = owner_;
  values.insert({{"name", file.name},
                 {"hash", file.hash},
                 {"size", file.size},
                 {"stamp", file.stamp},
                 {"load", load},
                 {"name_hash", HexSha256(file.hash + file.name)}});
  const char* sql = known != stamps.end()
                        ? "UPDATE windlass_files SET stamp = :stamp "
                          "WHERE plan = :plan AND step = :step AND name_hash = :name_hash"
                        : "INSERT INTO windlass_files "
                          "VALUES (:plan, :step, :name, :hash, :size, :stamp, :load, :name_hash)";
  WL_TRY(warehouse_->Execute(sql, values).status());
  Remember(file);
  return absl::OkStatus();
}

absl::Status ForgetFiles(database::Connection& warehouse, const std::string& plan,
                         const std::string& step) {
  WL_ASSIGN(const bool exists, FilesTableExists(warehouse));
  if (!exists) return absl::OkStatus();
  return warehouse
      .Execute(step.empty() ? "DELETE FROM windlass_files WHERE plan = :plan"
                            : "DELETE FROM windlass_files WHERE plan = :plan AND step = :step",
               {{"plan", plan}, {"step", step}})
      .status();
}

absl::Status RenameFiles(database::Connection& warehouse, const std::string& plan,
                         const std::string& from, const std::string& to) {
  WL_ASSIGN(const bool exists, FilesTableExists(warehouse));
  if (!exists) return absl::OkStatus();
  return warehouse
      .Execute("UPDATE windlass_files SET step = :to WHERE plan = :plan AND step = :from",
               {{"plan", plan}, {"from", from}, {"to", to}})
      .status();
}

}  // namespace windlass::sources
