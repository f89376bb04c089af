#include "plan/cubes.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "plan/action_kind.h"
#include "plan/measure.h"

namespace windlass::plan {
namespace {

// SQLite takes names that differ only in letter case for the same.
class SqlNames {
 public:
  SqlNames() = default;
  explicit SqlNames(const std::vector<std::string>& names) {
    for (const std::string& name : names) Add(name);
  }
  // False if it was there already.
  bool Add(const std::string& name) { return names_.insert(absl::AsciiStrToLower(name)).second; }
  bool Has(const std::string& name) const { return names_.contains(absl::AsciiStrToLower(name)); }

 private:
  std::set<std::string> names_;
};

void ReadMeasures(const Value& table, Cube& cube, Mistakes& mistakes) {
  if (table.items.empty()) mistakes.Add(table.line, "`measures` is empty");
  SqlNames columns(cube.by);
  for (const Value& member : table.items) {
    if (!IsName(member.key) || !columns.Add(member.key)) {
      mistakes.Add(member.line, "the measure `{}` needs a name that no other column has",
                   member.key);
    }
    if (absl::StatusOr<Measure> measure = ParseMeasure(member.key, member.text()); measure.ok()) {
      cube.measures.push_back(*std::move(measure));
    } else {
      mistakes.Add(member.line, "the measure `{}` {}", member.key, MessageOf(measure.status()));
    }
  }
}

void ReadJoins(const Value& table, Cube& cube, Mistakes& mistakes) {
  const std::set<std::string> by(cube.by.begin(), cube.by.end());
  for (const Value& member : table.items) {
    CubeDimension& dimension = cube.dimensions.emplace_back(CubeDimension{.name = member.key});
    for (const Value& column : ItemsOf(member)) {
      dimension.columns.push_back(column.text());
      if (by.contains(column.text())) continue;
      mistakes.Add(column.line, "the dimension `{}` is joined on `{}`, which `by` lacks{}",
                   member.key, column.text(), mistakes.Suggest(column.text(), by));
    }
  }
}

void ReadRanges(const Value& list, Cube& cube, Reading& reading) {
  if (list.items.empty()) {
    reading.mistakes.Add(list.line, "`partitions` is empty");
    return;
  }
  cube.time_key = list.items.front().items.front().kind != Value::Kind::kInteger;
  const auto bound = [&](const Value& value) -> std::optional<std::int64_t> {
    if (!cube.time_key && value.kind == Value::Kind::kInteger) return value.integer();
    if (!cube.time_key || !std::holds_alternative<std::string>(value.scalar)) return std::nullopt;
    return ParseTime(value.text(), reading.plan.timezone);
  };
  std::vector<std::tuple<std::int64_t, std::int64_t, int>> ranges;
  for (const Value& pair : list.items) {
    const auto from = bound(pair.items[0]);
    const auto to = bound(pair.items[1]);
    if (!from || !to) {
      reading.mistakes.Add(pair.line, "the bounds in `partitions` are all integers or all times");
    } else if (*from >= *to) {
      reading.mistakes.Add(pair.line, "a partition is [from, to], and `to` must be above `from`");
    } else {
      ranges.emplace_back(*from, *to, pair.line);
    }
  }
  std::ranges::sort(ranges);
  std::int64_t reached = INT64_MIN;
  for (const auto& [from, to, line] : ranges) {
    cube.partitions.push_back(cube.time_key ? KeyRange{Instant{from}, Instant{to}}
                                            : KeyRange{from, to});
    if (from < reached) {
      reading.mistakes.Add(line, "the partition from {} overlaps another",
                           FormatScalar(cube.partitions.back().from));
    }
    reached = std::max(reached, to);
  }
}

void ReadPartitioning(Section& section, Cube& cube, Reading& reading) {
  section.Set("partition_key", cube.partition_key);
  section.Set("partition_key_source", cube.partition_key_source);
  section.Set("auto_partition", cube.auto_partition);
  if (const Value* size = section.Get("partition_size")) {
    cube.time_key = size->kind == Value::Kind::kString;
    cube.partition_size = cube.time_key ? *ParseDuration(size->text()) : size->integer();
  }
  if (const Value* list = section.Get("partitions")) ReadRanges(*list, cube, reading);
  if (cube.partition_key.empty()) return;
  const int line = section.Line("partition_key");
  if (cube.auto_partition && section.Has("partitions")) {
    reading.mistakes.Add(section.Line("partitions"), "`partitions` needs `auto_partition = false`");
  } else if (cube.auto_partition && !section.Has("partition_size")) {
    reading.mistakes.Add(line, "`partition_key` needs `partition_size`, or listed `partitions`");
  } else if (!cube.auto_partition && !section.Has("partitions")) {
    reading.mistakes.Add(line, "`auto_partition = false` needs `partitions = [[from, to], …]`");
  }
}

void LinkDimensions(Step& step, const std::map<std::string, const Dimension*>& dimensions,
                    Mistakes& mistakes) {
  auto& shared = std::get<std::shared_ptr<const Cube>>(step.action);
  Cube cube = *shared;
  if (SqlNames({cube.fact}).Has(step.name) && !step.name.empty()) {
    mistakes.Add(step.line, "the cube `{}` is a view, so it cannot have its fact table's name",
                 step.name);
  }
  for (CubeDimension& joined : cube.dimensions) {
    const auto found = dimensions.find(joined.name);
    if (found == dimensions.end()) {
      mistakes.Add(step.line, "the cube `{}` joins `{}`, which is not a [[dimension]]{}", step.name,
                   joined.name, mistakes.Suggest(joined.name, std::views::keys(dimensions)));
    } else if (const auto& key = found->second->key; key.size() == joined.columns.size()) {
      joined.key = key;
    } else {
      mistakes.Add(step.line, "the cube `{}` joins `{}` on {} column(s), but its key has {}",
                   step.name, joined.name, joined.columns.size(), key.size());
    }
  }
  shared = std::make_shared<const Cube>(std::move(cube));
}

void CheckVirtual(const Step& step, const std::map<std::string, const Cube*>& cubes,
                  Mistakes& mistakes) {
  const auto& whole = std::get<VirtualCube>(step.action);
  SqlNames columns(whole.by);
  for (const std::string& name : whole.cubes) {
    const auto found = cubes.find(name);
    if (found == cubes.end()) {
      mistakes.Add(step.line, "`virtual` names `{}`, which is not a [[cube]] with `fact`{}", name,
                   mistakes.Suggest(name, std::views::keys(cubes)));
      continue;
    }
    const std::set<std::string> by(found->second->by.begin(), found->second->by.end());
    for (const std::string& column : whole.by) {
      if (by.contains(column)) continue;
      mistakes.Add(step.line, "the virtual cube `{}` is by `{}`, but the cube `{}` is not{}",
                   step.name, column, name, mistakes.Suggest(column, by));
    }
    for (const Measure& measure : found->second->measures) {
      if (columns.Add(measure.name)) continue;
      mistakes.Add(step.line,
                   "the virtual cube `{}` would have two columns `{}`; rename it in `{}`",
                   step.name, measure.name, name);
    }
  }
}

Action ReadDimension(Section& section, Reading& reading) {
  Dimension dimension{.key = ReadColumns(section, "key", reading)};
  if (const Value* query = section.Get("query")) {
    dimension.query = query->text();
    dimension.query_line = query->text_line;
  }
  if (section.Get("key") != nullptr && dimension.key.empty()) {
    reading.mistakes.Add(section.Line("key"), "a dimension's `key` needs a column");
  }
  section.Set("incremental", dimension.incremental);
  return dimension;
}

Action ReadCube(Section& section, Reading& reading) {
  Cube cube{.fact = section.Text("fact"), .by = ReadColumns(section, "by", reading)};
  if (const Value* table = section.Get("measures")) ReadMeasures(*table, cube, reading.mistakes);
  if (const Value* table = section.Get("dimensions")) ReadJoins(*table, cube, reading.mistakes);
  section.Set("processing_key", cube.processing_key);
  section.Set("processing_key_source", cube.processing_key_source);
  ReadPartitioning(section, cube, reading);
  section.Set("incremental", cube.incremental);
  section.Set("recount", cube.recount);
  section.Set("pass", cube.pass);
  if (const Value* gain = section.Get("optimization")) {
    cube.optimization = gain->kind == Value::Kind::kInteger ? static_cast<double>(gain->integer())
                                                            : std::get<double>(gain->scalar);
  }
  return std::make_shared<const Cube>(std::move(cube));
}

Action ReadVirtualCube(Section& section, Reading& reading) {
  if (const Value* parts = section.Get("virtual"); parts != nullptr && ItemsOf(*parts).empty()) {
    reading.mistakes.Add(parts->line, "`virtual` names no cube");
  }
  return VirtualCube{ReadColumns(section, "virtual", reading), ReadColumns(section, "by", reading)};
}

}  // namespace

ActionKind Dimension::Kind() {
  // clang-format off
  std::vector<Key> keys = {
    {.name = "query", .places = in::kDimension, .type = Type::kText,
     .meaning = "Selects its members from the warehouse.",
     .example = R"("SELECT * FROM film")", .required = true},
    {.name = "key", .places = in::kDimension, .type = Type::kTexts,
     .meaning = "The columns that identify a member.",
     .example = R"(["film_id"])", .required = true},
    {.name = "incremental", .places = in::kDimension, .type = Type::kBool,
     .meaning = "Adds and updates members, and deletes none; `false` rebuilds it every time.",
     .example = "false", .fallback = "true"},
  };
  // clang-format on
  return {.places = in::kDimension, .keys = std::move(keys), .read = ReadDimension};
}

Traits Dimension::traits() const { return {.restatable = false}; }

void Dimension::Describe(Description& text) const {
  text.List("key", key);
  if (!incremental) text.Line("incremental", "false");
  text.Block("query", query);
}

ActionKind Cube::Kind() {
  // clang-format off
  std::vector<Key> keys = {
    {.name = "fact", .places = in::kCube, .type = Type::kText,
     .meaning = "The table that it aggregates.",
     .example = R"("payment")", .with = "measures"},
    {.name = "by", .places = in::kCube, .type = Type::kTexts,
     .meaning = "The columns that it groups by.",
     .example = R"(["store_id"])", .required = true},
    {.name = "measures", .places = in::kCube, .type = Type::kTextByName,
     .meaning = "Each is one `sum`, `count`, `min`, `max` or `avg`.",
     .example = R"x({ total = "sum(amount)" })x", .with = "fact"},
    {.name = "dimensions", .places = in::kCube, .type = Type::kTextsByName,
     .meaning = "For each dimension, the `by` columns that match its key.",
     .example = R"({ stores = "store_id" })", .with = "fact"},
    {.name = "processing_key", .places = in::kCube, .type = Type::kText,
     .meaning = "A column that grows with each new fact, so that only new facts are aggregated.",
     .example = R"("id")", .with = "fact"},
    {.name = "processing_key_source", .places = in::kCube, .type = Type::kText,
     .meaning = "Another table to read that column's highest value from.",
     .example = R"("batch")", .with = "processing_key"},
    {.name = "partition_key", .places = in::kCube, .type = Type::kText,
     .meaning = "An integer or time column that divides the facts into partitions.",
     .example = R"("id")", .with = "fact"},
    {.name = "partition_key_source", .places = in::kCube, .type = Type::kText,
     .meaning = "Another table to read that column's highest value from.",
     .example = R"("batch")", .with = "partition_key"},
    {.name = "partition_size", .places = in::kCube, .type = Type::kKeySize,
     .meaning = "The key range of the next partition added.",
     .example = "5000", .with = "partition_key", .without = "partitions"},
    {.name = "auto_partition", .places = in::kCube, .type = Type::kBool,
     .meaning = "`false` takes the partitions from `partitions`.",
     .example = "true", .fallback = "true", .with = "partition_key"},
    {.name = "partitions", .places = in::kCube, .type = Type::kRanges,
     .meaning = "Half-open key ranges. A fact outside them is an error.",
     .example = "[[0, 100], [100, 200]]", .with = "auto_partition"},
    {.name = "incremental", .places = in::kCube, .type = Type::kBool,
     .meaning = "`false` refreshes it every time.",
     .example = "false", .fallback = "true", .with = "fact"},
    {.name = "recount", .places = in::kCube, .type = Type::kBool,
     .meaning = "Counts each partition's facts, to notice late keys and deleted rows.",
     .example = "false", .fallback = "true", .with = "fact"},
    {.name = "optimization", .places = in::kCube, .type = Type::kPercent,
     .meaning = "Adds roll-ups until the estimated mean query cost is this much lower.",
     .example = "15", .with = "fact"},
    {.name = "pass", .places = in::kCube, .type = Type::kInteger,
     .meaning = "Lower passes finish first.",
     .example = "1", .fallback = "0", .with = "fact", .least = -1'000'000'000,
     .most = 1'000'000'000},
  };
  // clang-format on
  return {.places = in::kCube, .named_by = "fact", .keys = std::move(keys), .read = ReadCube};
}

Traits Cube::traits() const { return {.restatable = false, .partitioned = true, .pass = pass}; }

void Cube::Describe(Description& text) const {
  text.Line("fact", fact);
  text.List("by", by);
  for (const CubeDimension& joined : dimensions) {
    text.List("dimensions." + joined.name, joined.columns);
  }
  for (const Measure& measure : measures) {
    text.Line("measures." + measure.name, FormatMeasure(measure));
  }
  text.Line("processing_key", processing_key);
  text.Line("processing_key_source", processing_key_source);
  text.Line("partition_key", partition_key);
  text.Line("partition_key_source", partition_key_source);
  if (partition_size != 0) {
    text.Line("partition_size",
              time_key ? FormatDuration(partition_size) : std::to_string(partition_size));
  }
  for (const KeyRange& range : partitions) {
    text.List("partition", {FormatScalar(range.from), FormatScalar(range.to)});
  }
  if (!incremental) text.Line("incremental", "false");
  if (!recount) text.Line("recount", "false");
  if (optimization) text.Line("optimization", FormatScalar(*optimization));
  if (pass != 0) text.Line("pass", std::to_string(pass));
}

ActionKind VirtualCube::Kind() {
  // clang-format off
  std::vector<Key> keys = {
    {.name = "virtual", .places = in::kCube, .type = Type::kTexts,
     .meaning = "In place of `fact`: cubes whose measures it shows side by side.",
     .example = R"(["revenue"])"},
  };
  // clang-format on
  return {
      .places = in::kCube, .named_by = "virtual", .keys = std::move(keys), .read = ReadVirtualCube};
}

Traits VirtualCube::traits() const { return {.restatable = false, .after_partitions = true}; }

void VirtualCube::Describe(Description& text) const {
  text.List("virtual", cubes);
  text.List("by", by);
}

void LinkCubes(std::vector<Draft>& drafts, Mistakes& mistakes) {
  std::map<std::string, const Dimension*> dimensions;
  std::map<std::string, const Cube*> cubes;
  std::map<std::string, const Step*> relations;
  // Dimensions come before cubes.
  for (Draft& draft : drafts) {
    Step& step = draft.step;
    if (step.phase < Phase::kDimension || step.name.empty()) continue;
    const Step& first = *relations.emplace(absl::AsciiStrToLower(step.name), &step).first->second;
    if (first.phase != step.phase || first.name != step.name) {
      mistakes.Add(step.line, "`{}` and the {} `{}` at line {} would share a name in the warehouse",
                   step.name, PhaseName(first.phase), first.name, first.line);
    }
    if (const auto* dimension = std::get_if<Dimension>(&step.action)) {
      dimensions.emplace(step.name, dimension);
    } else if (const auto* cube = std::get_if<std::shared_ptr<const Cube>>(&step.action)) {
      LinkDimensions(step, dimensions, mistakes);
      cubes.emplace(step.name, cube->get());
    }
  }
  for (const Draft& draft : drafts) {
    if (std::holds_alternative<VirtualCube>(draft.step.action)) {
      CheckVirtual(draft.step, cubes, mistakes);
    }
  }
}

}  // namespace windlass::plan
