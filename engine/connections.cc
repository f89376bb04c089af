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

}  // namespace windlass::engine
