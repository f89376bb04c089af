// The cubes, their partitions, and the dimensions.
#include "audit/html/parts.h"
#include "audit/status.h"
#include "replay/view.h"

namespace windlass::audit::html {
namespace {

// Time keys are spelt like the page's other times.
std::string KeyRange(const ReportObject& partition) {
  if (!partition.built) return "not built yet";
  const std::optional<Time> from = ParseTime(partition.key_from);
  const std::optional<Time> to = ParseTime(partition.key_to);
  if (from && to) return Span({*from, *to});
  if (partition.key_from.empty() && partition.key_to.empty()) return "all";
  return fmt::format("{} → {}", partition.key_from, partition.key_to);
}

Data ReportTable(const Visit& visit, const char* name, const std::string& anchor,
                 const std::vector<ReportObject>& objects,
                 const std::map<std::string, std::string_view>& states) {
  const auto state_of = [&](const ReportObject& object) {
    const auto found = states.find(object.id);
    return found == states.end() ? "queued" : found->second;
  };
  std::vector<const ReportObject*> kept;
  for (const ReportObject& object : objects) {
    if (Keeps(visit, object.id, state_of(object))) kept.push_back(&object);
  }
  List rows;
  for (const ReportObject* object : PageOf(visit, kept)) {
    const std::optional<Time> last_time = ParseTime(object->last_key);
    rows.emplace_back(Merged(
        StepValues(object->id, state_of(*object)),
        {{"keys", KeyRange(*object)},
         {"last_key", last_time ? Moment(*last_time) : object->last_key},
         {"last_successful", object->last_successful ? Moment(*object->last_successful) : "never"},
         {"description", object->last_description}}));
  }
  return Object{{"name", name},
                {"anchor", anchor},
                {"keyed", objects.front().partition != 0},
                {"rows", rows},
                {"filter", FilterBox(visit)},
                {"pager", StepPager(visit, kept.size(), "cubes?")}};
}

}  // namespace

absl::StatusOr<std::string> Cubes(const Visit& visit) {
  std::map<std::string, std::string_view> states;
  const Status status = ReadStatus(visit.reader);
  for (const StepStanding& step : status.steps) states.emplace(step.id, replay::Name(step.state));
  // A cube is no further than its partitions, and has failed if one of them has.
  for (const ReportObject& partition : ReadPartitions(visit.reader)) {
    const std::string_view own = states[partition.id];
    std::string_view& cube = states[partition.id.substr(0, partition.id.rfind('/'))];
    if (cube == "completed" || own == "failed") cube = own;
  }
  List tables;
  if (const auto cubes = ReadCubes(visit.reader); !cubes.empty()) {
    tables.push_back(ReportTable(visit, "Cubes", "cubes", cubes, states));
  }
  if (const auto partitions = ReadPartitions(visit.reader); !partitions.empty()) {
    tables.push_back(ReportTable(visit, "Cube partitions", "partitions", partitions, states));
  }
  if (const auto dimensions = ReadDimensions(visit.reader); !dimensions.empty()) {
    tables.push_back(ReportTable(visit, "Dimensions", "dimensions", dimensions, states));
  }
  return RenderFor(visit, "cubes", {{"tables", tables}, {"none", visit.live && tables.empty()}});
}

}  // namespace windlass::audit::html
