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
                 const std::vector<ReportObject>& objects) {
  std::vector<const ReportObject*> kept;
  for (const ReportObject& object : objects) {
    if (Keeps(visit, object.id, replay::Name(object.state))) kept.push_back(&object);
  }
  List rows;
  for (const ReportObject* object : PageOf(visit, kept)) {
    const std::optional<Time> last_time = ParseTime(object->last_key);
    rows.emplace_back(Merged(
        StepValues(object->id, replay::Name(object->state)),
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
  List tables;
  if (const auto cubes = ReadCubes(visit.reader); !cubes.empty()) {
    tables.push_back(ReportTable(visit, "Cubes", "cubes", cubes));
  }
  if (const auto partitions = ReadPartitions(visit.reader); !partitions.empty()) {
    tables.push_back(ReportTable(visit, "Cube partitions", "partitions", partitions));
  }
  if (const auto dimensions = ReadDimensions(visit.reader); !dimensions.empty()) {
    tables.push_back(ReportTable(visit, "Dimensions", "dimensions", dimensions));
  }
  return RenderFor(visit, "cubes", {{"tables", tables}, {"none", visit.live && tables.empty()}});
}

}  // namespace windlass::audit::html
