#include "plan/plan.h"

#include <fmt/format.h>

#include <array>

#include "plan/measure.h"

namespace windlass::plan {
namespace {

// Writes "key = value" lines, and SQL under "-- label" lines.
class Describer {
 public:
  std::string text;

  void Scripts(std::string_view label, const std::vector<Script>& scripts) {
    for (const Script& script : scripts) Block(label, script.text);
  }

  void operator()(const Sql& sql) {
    if (!sql.transaction) Line("transaction", "false");
    Scripts("sql", sql.scripts);
  }
  void operator()(const Copy& copy) {
    Line("source", copy.source);
    Into(copy.into);
    Block("query", copy.query.text);
  }
  void operator()(const Csv& csv) {
    Line("csv", csv.pattern);
    Into(csv.into);
    if (csv.delimiter) Line("delimiter", std::string(1, *csv.delimiter));
    List("null", csv.null);
    if (csv.decimal) Line("decimal", std::string(1, *csv.decimal));
    Line("date_format", csv.date_format);
    Line("encoding", csv.encoding);
  }
  void operator()(const Command& command) { List("command", command.argv); }
  void operator()(const Function& function) { Line("function", function.name); }
  void operator()(const Dimension& dimension) {
    List("key", dimension.key);
    if (!dimension.incremental) Line("incremental", "false");
    Block("query", dimension.query);
  }
  void operator()(const std::shared_ptr<const Cube>& cube) {
    Line("fact", cube->fact);
    List("by", cube->by);
    for (const CubeDimension& joined : cube->dimensions) {
      List("dimensions." + joined.name, joined.columns);
    }
    for (const Measure& measure : cube->measures) {
      Line("measures." + measure.name, FormatMeasure(measure));
    }
    Line("processing_key", cube->processing_key);
    Line("processing_key_source", cube->processing_key_source);
    Line("partition_key", cube->partition_key);
    Line("partition_key_source", cube->partition_key_source);
    if (cube->partition_size != 0) {
      Line("partition_size", cube->time_key ? FormatDuration(cube->partition_size)
                                            : std::to_string(cube->partition_size));
    }
    for (const KeyRange& range : cube->partitions) {
      List("partition", {FormatScalar(range.from), FormatScalar(range.to)});
    }
    if (!cube->incremental) Line("incremental", "false");
    if (!cube->recount) Line("recount", "false");
    if (cube->optimization) Line("optimization", FormatScalar(*cube->optimization));
    if (cube->pass != 0) Line("pass", std::to_string(cube->pass));
  }
  void operator()(const VirtualCube& cube) {
    List("virtual", cube.cubes);
    List("by", cube.by);
  }

 private:
  void Line(std::string_view key, std::string_view value) {
    if (!value.empty()) text.append(key).append(" = ").append(value).append("\n");
  }
  void List(std::string_view key, const std::vector<std::string>& values) {
    if (!values.empty()) Line(key, fmt::format("[\"{}\"]", fmt::join(values, "\", \"")));
  }
  // Blank lines around a script are no part of what it does.
  void Block(std::string_view label, std::string_view sql) {
    sql = sql.substr(0, sql.find_last_not_of(" \t\n") + 1);
    sql.remove_prefix(std::min(sql.find_first_not_of(" \t\n"), sql.size()));
    text.append("-- ").append(label).append("\n").append(sql).append("\n");
  }
  void Into(const Destination& into) {
    constexpr std::array kWrites = {"append", "upsert", "replace"};
    constexpr std::array kNewColumns = {"", "add", "ignore"};
    Line("into", into.table);
    List("key", into.key);
    Line("write", kWrites.at(static_cast<size_t>(into.write)));
    Line("new_columns", kNewColumns.at(static_cast<size_t>(into.new_columns)));
    if (into.create) Line("create", "true");
  }
};

}  // namespace

std::string_view PhaseName(Phase phase) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"setup", "configuration", "metadata", "fact", "procedure", "dimension", "cube"});
  return kNames.at(static_cast<size_t>(phase));
}

std::string Definition(const Step& step) {
  Describer describer;
  describer.Scripts("clear", step.clear);
  std::visit(describer, step.action);
  describer.Scripts("check", step.checks);
  return std::move(describer.text);
}

}  // namespace windlass::plan
