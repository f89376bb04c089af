// What commands other than `run` do with a mirror's slot.
#include <set>

#include "loaders/mirror/mirror.h"
#include "loaders/mirror/position.h"
#include "sql/url.h"

namespace windlass::loaders::mirror {
namespace {

struct OpenSlot {
  std::unique_ptr<database::Connection> source;
  std::unique_ptr<database::ChangeStream> stream;
};

bool HasLog(const plan::Plan& plan, const std::string& source) {
  const auto found = plan.sources.find(source);
  return found != plan.sources.end() &&
         database::HasChangeStream(sql::SourceDialect(found->second.url));
}

absl::StatusOr<OpenSlot> ConnectToSlot(const plan::Plan& plan, const std::string& source,
                                       const std::string& slot, const Watch& watch) {
  OpenSlot open;
  WL_ASSIGN(
      open.source,
      database::Connect(SettingsOf(plan, plan.sources.at(source), database::Role::kSource), watch));
  open.stream = OpenStream(plan, source, *open.source, slot, watch);
  return open;
}

std::string HowToDrop(const std::string& slot) {
  return fmt::format("`SELECT pg_drop_replication_slot('{0}'); DROP PUBLICATION {0};`", slot);
}

}  // namespace

bool HasSlot(const std::string& position) { return LogPlace::Parse(position).has_value(); }

absl::StatusOr<std::optional<std::int64_t>> RetainedLogBytes(const plan::Plan& plan,
                                                             const std::string& position,
                                                             const Watch& watch) {
  const std::optional<LogPlace> place = LogPlace::Parse(position);
  if (!place || !HasLog(plan, place->source)) return std::nullopt;
  WL_ASSIGN(const OpenSlot open, ConnectToSlot(plan, place->source, place->slot, watch));
  return open.stream->RetainedBytes();
}

absl::StatusOr<std::string> WhyForeign(const plan::Plan& plan, const plan::Step& step,
                                       const std::string& position, const Watch& watch) {
  const auto* mirror = std::get_if<plan::Mirror>(&step.action);
  const std::optional<LogPlace> place = LogPlace::Parse(position);
  if (mirror == nullptr || !mirror->log || !place || !HasLog(plan, mirror->source)) return "";
  WL_ASSIGN(const OpenSlot open, ConnectToSlot(plan, mirror->source, place->slot, watch));
  WL_ASSIGN(const database::Standing standing, open.stream->Inspect(place->position));
  return standing.kind == database::Standing::Kind::kForeign ? standing.why : "";
}

absl::StatusOr<std::string> DropSlot(const plan::Plan& plan, const std::string& step,
                                     database::Connection& warehouse, const Watch& watch) {
  WL_ASSIGN(database::Receipts found, warehouse.receipts().Read(false));
  const std::string& position = found.by_step[step].position;
  const std::optional<LogPlace> place = LogPlace::Parse(position);
  if (position.starts_with("compare")) return "";
  const std::string slot = place ? place->slot : SlotName(found.warehouse, plan.name, step);

  // Without a position in the log, as after a kill during the first copy, it may be in any source.
  std::set<std::string> sources;
  for (const plan::Step& planned : plan.steps) {
    if (planned.id == step) sources.emplace(planned.traits().source);
  }
  if (place && plan.sources.contains(place->source)) sources.insert(place->source);
  if (!place && sources.empty()) {
    for (const auto& [name, source] : plan.sources) sources.insert(name);
  }
  std::string lines;
  for (const std::string& source : sources) {
    if (!HasLog(plan, source)) continue;
    const absl::StatusOr<OpenSlot> open = ConnectToSlot(plan, source, slot, watch);
    const absl::StatusOr<bool> dropped = open.ok() ? open->stream->Drop(watch) : open.status();
    if (!dropped.ok()) {
      return Failed(Diagnostic{
          .headline = fmt::format("cannot drop the slot `{}` in the source `{}`", slot, source),
          .cause = MessageOf(dropped.status()),
          .safe = "the mirror is not forgotten",
          .next = "try again; if the source is gone for good, first remove it and the mirror from "
                  "the plan"}
                        .Text());
    }
    if (*dropped) {
      lines += fmt::format("Dropped the slot and the publication `{}` in `{}`.\n", slot, source);
    }
  }
  if (!place || !sources.empty()) return lines;
  return fmt::format(
      "The plan no longer has the source `{}`. If that database still exists, its slot keeps its "
      "log until you run {} there.\n",
      place->source, HowToDrop(slot));
}

}  // namespace windlass::loaders::mirror
