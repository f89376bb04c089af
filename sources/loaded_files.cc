#include "sources/loaded_files.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "base/sha256.h"
#include "database/tables.h"
#include "database/value_text.h"
#include "sql/dialect.h"

namespace windlass::sources {
namespace {

// A row without a name holds the columns in its `stamp`, with this between them.
constexpr char kBetweenColumns = '\x1F';
// It is the least that any warehouse's `text` holds.
constexpr size_t kLongestStamp = 65535;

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
            warehouse.Query("SELECT name, hash, size, stamp, load_number FROM windlass_files "
                            "WHERE plan = :plan AND step = :step ORDER BY load_number",
                            files.owner_, database::Connection::kAllRows));
  for (const std::vector<Scalar>& row : rows.values) {
    const auto number = [](const Scalar& value) {
      return database::ParseInteger(FormatScalar(value)).value_or(0);
    };
    const FileRecord file{FormatScalar(row[0]), FormatScalar(row[1]), number(row[2]),
                          FormatScalar(row[3])};
    if (file.name.empty()) {
      files.has_columns_row_ = true;
      files.columns_ = absl::StrSplit(file.stamp, kBetweenColumns, absl::SkipEmpty());
    } else {
      files.Remember(file, number(row[4]));
    }
  }
  return files;
}

void LoadedFiles::Remember(const FileRecord& file, std::int64_t load) {
  const Arrival arrival(load, file.name);
  Arrival& first = arrivals_.try_emplace(file.hash, arrival).first->second;
  first = std::min(first, arrival);
  sizes_.insert(file.size);
  if (by_name_[file.name].insert_or_assign(file.hash, file.stamp).second) {
    newest_[file.name] = file.hash;
    names_.emplace(file.hash, file.name);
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

std::vector<std::string> LoadedFiles::NamesOf(const std::string& hash) const {
  std::vector<std::string> names;
  for (auto [it, end] = names_.equal_range(hash); it != end; ++it) {
    if (newest_.at(it->second) == hash) names.push_back(it->second);
  }
  return names;
}

absl::Status LoadedFiles::Store(const FileRecord& file, std::int64_t load, bool exists) {
  if (!installed_) WL_TRY(MakeFilesTable(*warehouse_));
  installed_ = true;
  Bindings values = owner_;
  values.insert({{"name", file.name},
                 {"hash", file.hash},
                 {"size", file.size},
                 {"stamp", file.stamp},
                 {"load", load},
                 {"name_hash", HexSha256(file.hash + file.name)}});
  const char* sql = exists ? "UPDATE windlass_files SET stamp = :stamp "
                             "WHERE plan = :plan AND step = :step AND name_hash = :name_hash"
                           : "INSERT INTO windlass_files VALUES "
                             "(:plan, :step, :name, :hash, :size, :stamp, :load, :name_hash)";
  return warehouse_->Execute(sql, values).status();
}

absl::Status LoadedFiles::Record(const FileRecord& file, std::int64_t load) {
  const auto& stamps = by_name_[file.name];
  const auto known = stamps.find(file.hash);
  if (known != stamps.end() && known->second == file.stamp) return absl::OkStatus();
  WL_TRY(Store(file, load, known != stamps.end()));
  Remember(file, load);
  return absl::OkStatus();
}

absl::Status LoadedFiles::Forget(const std::string& name) {
  for (const auto& known : by_name_[name]) {
    const std::string& hash = known.first;
    Bindings values = owner_;
    values.insert({"name_hash", HexSha256(hash + name)});
    WL_TRY(warehouse_
               ->Execute("DELETE FROM windlass_files "
                         "WHERE plan = :plan AND step = :step AND name_hash = :name_hash",
                         values)
               .status());
    for (auto [it, end] = names_.equal_range(hash); it != end;) {
      it = it->second == name ? names_.erase(it) : std::next(it);
    }
    if (!names_.contains(hash)) arrivals_.erase(hash);
  }
  by_name_.erase(name);
  newest_.erase(name);
  return absl::OkStatus();
}

absl::Status LoadedFiles::RecordColumns(const std::vector<std::string>& columns,
                                        std::int64_t load) {
  const std::string list = absl::StrJoin(columns, std::string(1, kBetweenColumns));
  if (columns == columns_ || list.size() > kLongestStamp) return absl::OkStatus();
  WL_TRY(Store({.hash = "columns", .stamp = list}, load, std::exchange(has_columns_row_, true)));
  columns_ = columns;
  return absl::OkStatus();
}

absl::Status ForgetFiles(database::Connection& warehouse, const std::string& plan,
                         const std::string& step) {
  WL_ASSIGN(const bool exists, FilesTableExists(warehouse));
  if (!exists) return absl::OkStatus();
  return warehouse
      .Execute("DELETE FROM windlass_files WHERE plan = :plan AND step = :step",
               {{"plan", plan}, {"step", step}})
      .status();
}

absl::Status RenameFiles(database::Connection& warehouse, const std::string& plan,
                         const std::string& from, const std::string& to) {
  WL_ASSIGN(const bool exists, FilesTableExists(warehouse));
  if (!exists) return absl::OkStatus();
  WL_TRY(ForgetFiles(warehouse, plan, to));
  return warehouse
      .Execute("UPDATE windlass_files SET step = :to WHERE plan = :plan AND step = :from",
               {{"plan", plan}, {"from", from}, {"to", to}})
      .status();
}

}  // namespace windlass::sources
