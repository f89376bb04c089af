#include "loaders/mirror/ends.h"

#include <algorithm>

#include "base/log.h"
#include "loaders/mirror/position.h"
#include "loaders/rows/sink.h"

namespace windlass::loaders::mirror {

absl::StatusOr<std::unique_ptr<Ends>> Ends::Open(Attempt& attempt) {
  std::unique_ptr<database::MirrorWarehouse> home = database::MirrorWarehouseOf(attempt.warehouse);
  if (home == nullptr) {
    return BadInput(
        fmt::format("a mirror cannot be kept in {}", attempt.warehouse.dialect().name()));
  }
  WL_ASSIGN(database::Connection* const source,
            attempt.Source(std::get<plan::Mirror>(attempt.step.action).source));
  return std::make_unique<Ends>(attempt, *source, std::move(home));
}

Ends::Ends(Attempt& the_attempt, database::Connection& source_connection,
           std::unique_ptr<database::MirrorWarehouse> warehouse)
    : attempt(the_attempt),
      mirror(std::get<plan::Mirror>(attempt.step.action)),
      source_database(attempt.plan.sources.at(mirror.source)),
      source(database::MirrorSourceOf(source_connection)),
      home(std::move(warehouse)),
      source_store(StoreOf(source_database, source_connection)),
      home_store(StoreOf(attempt.plan.warehouse, attempt.warehouse)),
      // Steps may have gone on without it, and must still find the rows that it changes now.
      stamp(attempt.position.empty() ? attempt.window.begin
                                     : std::max(attempt.window.begin, attempt.read_up_to)) {}

void Ends::EndSnapshot() {
  source->connection().SetWatch({.deadline = SteadyTime() + source_database.network_timeout});
  // A connection that cannot roll back is lost, and is replaced before its next use.
  if (const absl::Status ended = source->End(); !ended.ok()) {
    log::Debug("`{}` could not end its snapshot: {}", attempt.step.id, MessageOf(ended));
  }
  source->connection().SetWatch(attempt.watch);
}

std::unique_ptr<database::ChangeStream> Ends::OpenLog(const std::string& slot) const {
  if (!mirror.log) return nullptr;
  return OpenStream(attempt.plan, mirror.source, source->connection(), slot, attempt.watch);
}

// With the SQLSTATE of a serialization failure, which is retried by default.
absl::Status SourceChanged() {
  return With(Failed("the definitions of the source's tables kept changing while they were read"),
              Detail::kCode, "40001");
}

bool IsSourceChanged(const absl::Status& status) {
  return DetailOf(status, Detail::kCode) == "40001";
}

absl::Status UntilSteady(const std::function<absl::Status()>& look) {
  constexpr int kMostLooks = 10;
  absl::Status status = look();
  for (int looks = 1; IsSourceChanged(status) && looks < kMostLooks; ++looks) status = look();
  return status;
}

}  // namespace windlass::loaders::mirror
