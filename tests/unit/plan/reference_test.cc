// Keeps docs/windlass.schema.json and the tables of docs/plan.md equal to the table of keys.
// After changing a key, run this test with WINDLASS_REWRITE=1 and review the difference.
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "plan/keys.h"
#include "plan/limits.h"
#include "plan/section.h"
#include "plan/service.h"
#include "plans.h"

namespace windlass::plan {
namespace {

using Json = nlohmann::ordered_json;

std::string Committed(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

void ExpectCommitted(const std::string& path, const std::string& text) {
  if (std::getenv("WINDLASS_REWRITE") != nullptr) std::ofstream(path) << text;
  EXPECT_EQ(Committed(path), text) << "run again with WINDLASS_REWRITE=1";
}

std::string DefinitionName(Places place) {
  if (place == in::kSource) return "source";
  if (place == in::kEnvironment) return "env";
  return absl::StrReplaceAll(ToAbsl(PlaceName(place)), {{"[", ""}, {"]", ""}});
}

Json Ref(const std::string& name) { return {{"$ref", "#/definitions/" + name}}; }
Json ListOf(const Json& item) { return {{"type", "array"}, {"items", item}}; }
Json TableOf(const Json& item) { return {{"type", "object"}, {"additionalProperties", item}}; }
Json Either(const Json& a, const Json& b) { return {{"anyOf", Json::array({a, b})}}; }
Json OneOrList(const Json& item) { return Either(item, ListOf(item)); }
Json Matching(const char* pattern) { return {{"type", "string"}, {"pattern", pattern}}; }

// One schema for each of the words, which asks for that key.
Json Requiring(std::string_view words) {
  Json list = Json::array();
  for (const std::string_view word : Words(words))
    list.push_back({{"required", Json::array({word})}});
  return list;
}

Json TypeSchema(const Key& key) {
  const Json string = {{"type", "string"}};
  Json choice = {{"enum", Words(key.choices)}};
  switch (key.type) {
    case Type::kBool:
      return {{"type", "boolean"}};
    case Type::kInteger:
      return {{"type", "integer"}, {"minimum", key.least}, {"maximum", key.most}};
    case Type::kPercent:
      return {{"type", "number"}, {"minimum", 0}, {"maximum", 100}};
    case Type::kName:
      return Ref("name");
    case Type::kText:
    case Type::kZone:
      return Ref("text");
    case Type::kTexts:
      return Ref("texts");
    case Type::kAnyTexts:
      return OneOrList(string);
    case Type::kCharacter:
      return Matching(R"(^[\u0001-\u007f]$)");
    case Type::kChoice:
      return choice;
    case Type::kChoices:
      return OneOrList(choice);
    case Type::kDuration:
      return Ref(key.least > 0 ? "duration" : "duration_or_zero");
    case Type::kTime:
      return Ref("time");
    case Type::kVars:
      return Ref("vars");
    case Type::kTextByName:
      return TableOf(Ref("text"));
    case Type::kValuesByName:
      return TableOf(OneOrList({{"type", Json::array({"string", "number", "boolean"})}}));
    case Type::kTextsByName:
      return TableOf(Ref("texts"));
    case Type::kKeySize:
      return Either({{"type", "integer"}, {"minimum", 1}}, Ref("duration"));
    case Type::kRanges: {
      Json pair = ListOf(Either({{"type", "integer"}}, Ref("time")));
      pair["minItems"] = pair["maxItems"] = 2;
      return ListOf(pair);
    }
    case Type::kTable:
      return Ref(DefinitionName(key.holds));
    case Type::kTables:
      return ListOf(Ref(DefinitionName(key.holds)));
    case Type::kTablesByName:
      return TableOf(Ref(DefinitionName(key.holds)));
  }
  return {};
}

Json PlaceSchema(Places place) {
  Json schema = TableOf(false);
  for (const Key& key : Keys()) {
    if ((key.places & place) == 0) continue;
    const std::string name(key.name);
    Json property = TypeSchema(key);
    // In this draft a reference hides whatever stands beside it.
    if (property.contains("$ref")) property = {{"allOf", Json::array({property})}};
    property["description"] = key.meaning;
    if (!key.fallback.empty()) property["default"] = Json::parse(key.fallback);
    schema["properties"][name] = property;
    if (key.required) schema["required"].push_back(name);
    if (!key.with.empty()) schema["dependencies"][name]["anyOf"] = Requiring(key.with);
    // A rule needs the step's one table, which only dimensions and models have by their name.
    if (key.places == in::kRuled && (place & in::kActing) != 0 && name != "on_check") {
      schema["dependencies"][name]["anyOf"] = Requiring("into targets");
    }
    if (name == "newest_by") schema["dependencies"][name]["anyOf"] = Requiring("key");
    if (!key.without.empty()) schema["dependencies"][name]["not"]["anyOf"] = Requiring(key.without);
  }
  if (!OneOf(place).empty()) schema["oneOf"] = Requiring(OneOf(place));
  return schema;
}

// A property or a rule takes one line.
std::string Dump(const Json& json, const std::string& indent = "", bool compact_members = false) {
  constexpr size_t kShort = 70;
  if (!json.is_object() || json.dump().size() < kShort) return json.dump();
  std::vector<std::string> lines;
  for (const auto& [key, member] : json.items()) {
    const bool flat = key == "properties" || key == "dependencies";
    lines.push_back(
        fmt::format("{}  \"{}\": {}", indent, key,
                    compact_members ? member.dump() : Dump(member, indent + "  ", flat)));
  }
  return fmt::format("{{\n{}\n{}}}", fmt::join(lines, ",\n"), indent);
}

TEST(Reference, TheSchemaIsTheTableOfKeys) {
  Json schema = {{"$schema", "http://json-schema.org/draft-07/schema#"},
                 {"title", "A windlass plan"}};
  schema.update(PlaceSchema(in::kTop));
  Json shared;
  shared["text"] = Matching(R"(\S)");
  shared["texts"] = OneOrList(Ref("text"));
  shared["name"] = Matching(R"(^(?! )[^/\u0000-\u001f\u007f]*[^ /\u0000-\u001f\u007f]$)");
  shared["name"]["maxLength"] = kMaxNameBytes;
  shared["time"] = Matching(R"(^\s*[0-9]{4}-[0-9]{1,2}-[0-9]{1,2})");
  shared["duration"] = Matching("^(?=.*[1-9])( *[0-9][0-9.]* *([uUmM]?[sS]|[mMhHdDwW]))+ *$");
  shared["duration_or_zero"] = Either(Matching("^( *[0-9][0-9.]* *([uUmM]?[sS]|[mMhHdDwW]))+ *$"),
                                      {{"enum", Json::array({0, "0"})}});
  shared["vars"] = TableOf({{"type", Json::array({"string", "number", "boolean"})}});
  shared["vars"]["propertyNames"] =
      Matching("^(?!(window_begin|window_end|project|first_window|mode)$)[A-Za-z_][A-Za-z0-9_]*$");
  for (Places place = in::kWarehouse; place <= in::kEnvironment; place <<= 1) {
    shared[DefinitionName(place)] = PlaceSchema(place);
  }
  // An environment's source may take its `url` from the plan's.
  shared["env_source"] = shared["source"];
  shared["env_source"].erase("required");
  shared["env"]["properties"]["sources"]["additionalProperties"] = Ref("env_source");
  schema["definitions"] = shared;
  ExpectCommitted("docs/windlass.schema.json", Dump(schema) + "\n");
}

// The table of docs/plan.md that lists the key.
std::string GroupOf(const Key& key) {
  const std::vector<std::pair<Places, std::string>> groups = {
      {in::kTop, "plan"},    {in::kDatabase, "database"},      {in::kProject, "project"},
      {in::kRetry, "retry"}, {in::kSchedule, "schedule"},      {in::kServe, "serve"},
      {in::kAlert, "alert"}, {in::kEnvironment, "environment"}};
  for (const auto& [places, group] : groups) {
    if ((key.places & places) != 0) return group;
  }
  if (key.places == in::kDimension) return "dimension";
  if (key.places == in::kCube) return "cube";
  if (key.places == in::kMirror) return "mirror";
  if (key.places == in::kModel) return "model";
  return key.places == in::kActing && key.name != "was" ? "action" : "step";
}

std::string RowOf(const Key& key) {
  std::string meaning(key.meaning);
  const std::string group = GroupOf(key);
  if ((group == "step" && (key.places & in::kStep) != in::kStep) ||
      (group == "database" && key.places != in::kDatabase)) {
    std::vector<std::string> homes;
    for (Places place = 1; place <= key.places; place <<= 1) {
      if ((key.places & place) != 0) homes.push_back(DefinitionName(place));
    }
    meaning += fmt::format(" Only in: {}.", fmt::join(homes, ", "));
  }
  for (const auto& [label, words] :
       {std::pair("Needs", key.with), std::pair("Not with", key.without),
        std::pair("Choices:", key.choices)}) {
    const bool choices = words.data() == key.choices.data();
    if (words.empty()) continue;
    meaning +=
        fmt::format(" {} `{}`.", label, fmt::join(Words(words), choices ? "`, `" : "` or `"));
  }
  const std::string_view example = key.holds != 0 ? PlaceName(key.holds) : key.example;
  const std::string fallback = key.fallback.empty() ? "" : fmt::format("`{}`", key.fallback);
  return fmt::format("| `{}` | `{}` | {} | {} |\n", key.name, example,
                     key.required ? "required" : fallback, meaning);
}

TEST(Reference, ThePageListsEveryKeyAndLimit) {
  std::map<std::string, std::string> tables;
  for (const Key& key : Keys()) {
    std::string& table = tables[GroupOf(key)];
    if (table.empty()) table = "| Key | Example | Default | Meaning |\n|---|---|---|---|\n";
    table += RowOf(key);
  }
  tables["limits"] = fmt::format(
      "| What | At most |\n|---|---|\n| The plan's file | {} MiB, {} values, {} levels of nesting "
      "|\n"
      "| One SQL file | {} MiB |\n| Steps, counted for each project | {} |\n"
      "| SQL and vars, counted for each project | {} MiB |\n| A name | {} bytes |\n",
      kMaxPlanBytes / kMebibyte, kMaxValues, kMaxNesting, kMaxSqlFileBytes / kMebibyte, kMaxSteps,
      kMaxExpandedBytes / kMebibyte, kMaxNameBytes);
  std::string page = Committed("docs/plan.md");
  for (const auto& [group, table] : tables) {
    const std::string opening = fmt::format("<!-- table: {} -->\n", group);
    ASSERT_THAT(page, testing::HasSubstr(opening));
    const size_t begin = page.find(opening) + opening.size();
    page.replace(begin, page.find("<!-- end -->", begin) - begin, table);
  }
  ExpectCommitted("docs/plan.md", page);
}

// Everything that the keys with a default can change.
std::string Settings(const Plan& plan) {
  std::string text = fmt::format("{} {} {} {} {} {} {} {} {}", plan.state, plan.timezone, plan.lag,
                                 plan.align, plan.max_hold_back, plan.jobs, plan.manual_resume,
                                 plan.isolate, plan.service->listen);
  const Database& db = plan.warehouse;
  text += fmt::format("{} {} {} {} {} {} {} {}", db.url, db.timezone, db.time_format, db.hold_back,
                      db.connect_timeout, db.network_timeout, db.lock_timeout, db.async_commit);
  text += fmt::format("{} {} {} {}", db.accept_row_security, plan.retry.retries,
                      plan.retry.interval, fmt::join(plan.retry.errors, ","));
  for (const Alert& alert : plan.service->alerts) {
    text += fmt::format("{} {}", alert.on.size(), alert.timeout);
  }
  for (const Step& step : plan.steps) {
    text += fmt::format("{} {} {} {} {}", step.id, step.enabled, step.idempotent,
                        step.rerun_on_change, Definition(step));
  }
  return text;
}

// A plan that ends in a table where `key` may stand.
std::string TableFor(const Key& key) {
  const std::string project = "[[projects]]\nname = 'A'\n";
  if (key.places == in::kTop) return "";
  if ((key.places & in::kWarehouse) != 0) return "[warehouse]\n";
  if (key.places == in::kProject) return SqlStep("metadata", "m") + project;
  if (key.places == in::kAlert) return "[[alerts]]\ncommand = 'x'\n";
  if (key.places == in::kSetup) return SqlStep("setup", "s");
  if (key.places == in::kMirror) {
    return "[sources.s]\nurl = 'sqlite:s'\n[[mirror]]\nname = 'm'\nsource = 's'\n";
  }
  if (key.places == in::kModel) {
    const std::string entry = fmt::format("[[model]]\nfile = '{}/examples/warehouse/models/marts/",
                                          std::filesystem::current_path().native());
    if (key.name == "materialize") return entry + "customer_history.sql'\n";
    return entry + "sales.sql'\nmaterialize = 'incremental'\nkey = 'id'\n";
  }
  if (key.places == in::kDimension) return "[[dimension]]\nname = 'd'\nquery = 'q'\nkey = 'k'\n";
  if (key.places == in::kCube) {
    return "[[cube]]\nname = 'c'\nfact = 'f'\nby = []\nmeasures.n = 'count(*)'\n"
           "partition_key = 'i'\npartition_size = 1\n";
  }
  if ((key.places & in::kFact) == 0) return fmt::format("{}\n", PlaceName(key.places));
  const char* action = key.with == "bad_rows" ? "csv = 'x'\ninto = 't'\nbad_rows = 'r'"
                       : std::ranges::count(Words(key.with), "csv") > 0 ? "csv = 'x'\ninto = 't'"
                       : key.with.starts_with("command")                ? "command = 'x'"
                                                                        : "sql = 'x'";
  return fmt::format("{}[[fact]]\nname = 'f'\n{}\n[[fact]]\nname = 'g'\n{}\n", project, action,
                     action);
}

TEST(Reference, EachStatedDefaultIsTheReaders) {
  for (const Key& key : Keys()) {
    if (key.fallback.empty()) continue;
    SCOPED_TRACE(key.name);
    const auto with = [&key](std::string_view value) {
      return Settings(Good(fmt::format("{}{} = {}\n", TableFor(key), key.name, value)));
    };
    EXPECT_EQ(with(key.fallback), Settings(Good(TableFor(key))));
    if (key.example == key.fallback) continue;
    EXPECT_NE(with(key.name == "ordinal" ? "-1" : key.example), with(key.fallback));
  }
}

}  // namespace
}  // namespace windlass::plan
