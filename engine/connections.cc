#include "engine/connections.h"

namespace windlass::engine {

absl::StatusOr<database::Connection*> JobConnections::Source(const Context& context,
                                                             const std::string& name,
                                                             const Watch& watch) {
  std::unique_ptr<database::Connection>& source = sources[name];
  if (source == nullptr || !source->alive()) {
    source.reset();
    const database::Settings settings =
        loaders::SettingsOf(context.plan, context.plan.sources.at(name), database::Role::kSource);
    WL_ASSIGN(source, context.world.Connect(settings, watch));
  }
  source->SetWatch(watch);
  return source.get();
}

absl::Status CommitLater(database::Connection& warehouse,
                         const std::function<absl::Status()>& work) {
  absl::Status status = warehouse.Begin(database::Durability::kLater);
  if (status.ok()) status = work();
  if (status.ok()) status = warehouse.Commit();
  if (!status.ok()) warehouse.Rollback();
  return status;
}

}  // namespace windlass::engine
