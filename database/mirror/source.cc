#include "database/mirror/source.h"

#include <utility>

namespace windlass::database {

absl::StatusOr<std::vector<SourceTable>> MirrorSource::List() {
  WL_ASSIGN(const std::vector<Table> listed, connection_.tables().List());
  std::vector<SourceTable> tables;
  tables.reserve(listed.size());
  for (const Table& table : listed) {
    tables.push_back({.schema = table.schema,
                      .name = table.name,
                      .sql = table.sql,
                      .view = table.view,
                      .steady = table.not_atomic.empty()});
  }
  return tables;
}

absl::Status MirrorSource::Start(std::initializer_list<std::string> statements) {
  WL_TRY(End());
  for (const std::string& sql : statements) {
    WL_TRY(connection_.Execute(sql, {}).status());
    begun_ = true;
  }
  return absl::OkStatus();
}

absl::Status MirrorSource::End() {
  if (!std::exchange(begun_, false) || !connection_.alive()) return absl::OkStatus();
  return connection_.Execute("ROLLBACK", {}).status();
}

absl::StatusOr<bool> MirrorSource::Hold(std::span<const SourceTable* const> /*tables*/) {
  return true;
}

std::string MirrorSource::Quotient(const std::string& dividend, std::int64_t divisor) const {
  return fmt::format("({} / {})", dividend, divisor);
}

}  // namespace windlass::database
