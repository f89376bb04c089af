#include "plan/reader.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "plan/environment.h"
#include "plan/limits.h"
#include "plan/service_reader.h"
#include "plan/steps.h"
#include "plan/text_file.h"
#include "plan/url.h"
#include "plan/vars.h"
#include "sql/model_sql.h"
#include "sql/url.h"

namespace windlass::plan {
namespace {

constexpr std::string_view kDefaultState = ".windlass";

std::string FolderOf(const std::string& file) {
  return AbsolutePath("", file.substr(0, file.rfind('/') + 1));
}

std::string StateIn(const std::string& state, const std::string& environment) {
  return environment.empty() ? state : fmt::format("{}/env/{}", state, environment);
}

std::string NameIn(const std::string& plan, const std::string& environment) {
  return environment.empty() ? plan : fmt::format("{}/{}", plan, environment);
}

absl::StatusOr<std::string> ReadPlanBytes(const std::string& file) {
  absl::StatusOr<std::string> bytes = ReadBytes(file, kMaxPlanBytes);
  if (bytes.ok()) return bytes;
  return BadInput(Diagnostic{.headline = fmt::format("cannot read the plan {}", file),
                             .cause = MessageOf(bytes.status()),
                             .next = "name a plan with `--plan FILE`, or write one with "
                                     "`windlass init`"}
                      .Text());
}

// No message repeats the URL.
void ReadUrl(const Value& written, Database& database, Reading& reading) {
  database.shown_url = MaskPasswords(written.text());
  const std::optional<std::string> url = FillIn(written, reading);
  database.url = url.value_or(written.text());
  RegisterPasswords(database.url);
  if (!url) return;
  const sql::Scheme* scheme = sql::SchemeOf(*url);
  if (scheme == nullptr) {
    if (!reading.need_environment && *url != written.text()) return;
    reading.mistakes.Add(written.line, "`url` must begin with {}", sql::ListOfSchemes());
    return;
  }
  if (scheme->address != sql::Address::kFile) return;
  std::string_view path = std::string_view(*url).substr(scheme->prefix.size());
  if (path.starts_with("//")) path.remove_prefix(2);
  if (path.empty() || path == ":memory:") {
    reading.mistakes.Add(written.line, "a {} `url` needs a file, as in {}warehouse.db",
                         scheme->warehouse.name(), scheme->prefix);
  }
  database.url = std::string(scheme->prefix) + AbsolutePath(reading.plan.folder, path);
}

// Databases differ in how they fold other names, and in where they cut long ones.
void ReadSchema(const Value& written, Database& database, Reading& reading) {
  constexpr size_t kLongestSchema = 63;
  database.schema = written.text();
  const auto plain = [](char c) {
    return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '_';
  };
  if (!std::ranges::all_of(database.schema, plain) || absl::ascii_isdigit(database.schema[0]) ||
      database.schema.size() > kLongestSchema) {
    reading.mistakes.Add(written.line,
                         "`schema` has up to {} lower-case letters, digits and `_`, and does not "
                         "begin with a digit",
                         kLongestSchema);
  }
  const sql::Dialect& dialect = sql::WarehouseDialect(database.url);
  if (dialect.models() != nullptr && dialect.models()->create_schema.empty()) {
    reading.mistakes.Add(written.line, "{} has no schemas; give it a `url` of its own instead",
                         dialect.name());
  }
}

Database ReadDatabase(const Value& table, const std::string& name, Places place, Reading& reading) {
  Section section(table, place, reading);
  Database database{.name = name};
  const Value fallback{.scalar = std::string("sqlite:warehouse.db")};
  const Value* url = section.Get("url");
  ReadUrl(url == nullptr ? fallback : *url, database, reading);
  // A URL from the environment may be SQLite's on another day.
  const sql::Scheme* scheme = sql::SchemeOf(database.shown_url);
  if (section.Has("time_format") && scheme != nullptr && !scheme->source.abilities().loose_types) {
    reading.mistakes.Add(section.Line("time_format"), "`time_format` is only for SQLite");
  }
  if (const Value* schema = section.Get("schema")) ReadSchema(*schema, database, reading);
  section.Set("timezone", database.timezone);
  section.Set("time_format", database.time_format);
  section.Set("hold_back", database.hold_back);
  section.Set("accept_row_security", database.accept_row_security);
  section.Set("async_commit", database.async_commit);
  section.SetDuration("connect_timeout", database.connect_timeout);
  section.SetDuration("network_timeout", database.network_timeout);
  section.SetDuration("lock_timeout", database.lock_timeout);
  return database;
}

void ReadDatabases(Section& top, Reading& reading) {
  const Value none;
  const Value* warehouse = top.Get("warehouse");
  reading.plan.warehouse =
      ReadDatabase(warehouse == nullptr ? none : *warehouse, "warehouse", in::kWarehouse, reading);
  const Value* sources = top.Get("sources");
  for (const Value& table : (sources == nullptr ? none : *sources).items) {
    if (!IsName(table.key) || table.key == "warehouse") {
      reading.mistakes.Add(table.line, "a source cannot be named `{}`", table.key);
    }
    reading.plan.sources[table.key] = ReadDatabase(table, table.key, in::kSource, reading);
  }
}

// The values of `vars`, whose shown forms go into the plan under `prefix`.
Bindings Bind(const Vars& vars, const std::string& prefix, int line, Reading& reading) {
  constexpr size_t kBytesOfEntries = 256;
  Bindings bindings;
  for (const auto& [name, var] : vars) {
    const size_t text = name.size() + var.shown.size() + FormatScalar(var.value).size();
    if (!reading.Spend(kBytesOfEntries + prefix.size() + text, line)) break;
    bindings[name] = var.value;
    reading.plan.shown_vars[prefix + name] = var.shown;
  }
  return bindings;
}

std::vector<ProjectDraft> ReadProjects(Section& top, const ReadOptions& options, Reading& reading) {
  Vars declared;
  ReadVars(top.Get("vars"), reading, declared);
  Vars vars = declared;
  OverrideVars(options.vars, reading, vars);
  reading.plan.vars = Bind(vars, "", top.Line("vars"), reading);

  std::vector<ProjectDraft> drafts;
  std::set<std::string> names;
  for (const Value& table : top.List("projects")) {
    if (!reading.Spend(sizeof(Project) + sizeof(ProjectDraft), table.line)) break;
    Section section(table, in::kProject, reading);
    const std::string name = section.Text("name");
    if (name == "*" || name == "CONFIGURATION") {
      reading.mistakes.Add(table.line, "`{}` names a row of `status --table last-update`", name);
    } else if (!name.empty() && !names.insert(name).second) {
      reading.mistakes.Add(table.line, "the project `{}` is defined twice", name);
    }
    ProjectDraft& draft = drafts.emplace_back(ProjectDraft{ReadSourceName(section, reading)});
    section.Set("enabled", draft.enabled);
    section.SetTime("start", draft.start);
    section.Set("was", draft.was);
    if (!std::ranges::all_of(draft.was, IsName)) {
      reading.mistakes.Add(section.Line("was"), "`was` takes the project's earlier names");
    }
    vars = declared;
    ReadVars(section.Get("vars"), reading, vars);
    OverrideVars(options.vars, reading, vars);
    reading.plan.projects.push_back({name, Bind(vars, name + ".", table.line, reading)});
  }
  return drafts;
}

// A `--var` that is neither declared nor bound is a typing mistake, which leaves the default.
void CheckOverrides(const Value& document, const ReadOptions& options, Reading& reading) {
  for (const std::string& argument : options.vars) {
    const std::string name = argument.substr(0, argument.find('='));
    const auto declares = [&name](const Value& table) {
      return table.Find("vars") != nullptr && table.Find("vars")->Find(name) != nullptr;
    };
    const auto may_bind = [&name](const Step& step) {
      return step.traits().evidence == Evidence::kCalls ||
             Definition(step).find(name) != std::string::npos;
    };
    const Value* projects = document.Find("projects");
    if (declares(document) ||
        (projects != nullptr && std::ranges::any_of(projects->items, declares)) ||
        std::ranges::any_of(reading.plan.steps, may_bind)) {
      continue;
    }
    reading.mistakes.Add(0, "--var {} is not in the plan's `vars`, and no step binds it", name);
  }
}

void ReadFollows(Section& top, Reading& reading) {
  Plan& plan = reading.plan;
  for (const Value& other : top.List("follows")) {
    plan.follows.push_back(NameIn(other.text(), plan.environment));
    if (!IsName(other.text())) {
      reading.mistakes.Add(other.line, "`follows` takes the `name` of each plan, not its file");
    } else if (plan.follows.back() == plan.name) {
      reading.mistakes.Add(other.line, "`follows` makes a circle: the plan follows itself");
    }
  }
}

void ReadSettings(Section& top, Reading& reading) {
  Plan& plan = reading.plan;
  plan.name = NameIn(top.Text("name"), plan.environment);
  top.Set("timezone", plan.timezone);
  std::optional<Time> start;
  top.SetTime("start", start);
  plan.start = start.value_or(0);
  std::string state(kDefaultState);
  top.Set("state", state);
  plan.state = StateIn(AbsolutePath(plan.folder, state), plan.environment);
  top.SetDuration("lag", plan.lag);
  top.SetDuration("align", plan.align);
  top.Set("max_window", plan.max_window);
  top.SetDuration("max_hold_back", plan.max_hold_back);
  top.Set("jobs", plan.jobs);
  plan.isolate = top.Text("on_failure") == "isolate";
  plan.manual_resume = top.Text("resume") == "manual";
  if (const Value* table = top.Get("retry")) plan.retry = ReadRetry(*table, {}, reading);
  ReadFollows(top, reading);
}

void ReadDocument(Value document, const ReadOptions& options, Reading& reading) {
  reading.disable = ApplyEnvironment(document, reading);
  Section top(document, in::kTop, reading);
  top.Get("env");
  ReadSettings(top, reading);
  ReadDatabases(top, reading);
  reading.plan.service = std::make_shared<const Service>(ReadService(top, reading));
  const std::vector<ProjectDraft> projects = ReadProjects(top, options, reading);
  ArrangeSteps(ReadSteps(top, reading), projects, reading);
  if (reading.mistakes.count() == 0) CheckOverrides(document, options, reading);
}

// The same for two URLs that differ only in the login, or in the links that lead to a file.
std::string PlaceOf(const std::string& url) {
  const sql::Scheme* scheme = sql::SchemeOf(url);
  if (scheme == nullptr || scheme->address != sql::Address::kFile) return WithoutLogin(url);
  std::error_code error;
  const std::filesystem::path real =
      std::filesystem::weakly_canonical(url.substr(scheme->prefix.size()), error);
  return error ? url : real.string();
}

// Reads the plan as each other environment has it. One with a mistake cannot run, and is left out.
void AddNeighbours(const Value& document, Reading& reading) {
  Plan& plan = reading.plan;
  std::vector<std::string> names = EnvironmentNames(document);
  names.insert(names.begin(), "");
  std::erase(names, plan.environment);
  for (const std::string& name : names) {
    Reading other{.plan = {.file = plan.file, .folder = plan.folder, .environment = name},
                  .mistakes = Mistakes(plan.file),
                  .need_environment = false};
    ReadDocument(document, {}, other);
    if (other.mistakes.count() != 0) continue;
    if (reading.mistakes.count() == 0) RefuseSharedExports(plan, other.plan, reading.mistakes);
    if (PlaceOf(other.plan.warehouse.url) == PlaceOf(plan.warehouse.url)) {
      plan.neighbours.push_back(std::make_shared<const Plan>(std::move(other.plan)));
    }
  }
}

absl::StatusOr<Plan> ParseBytes(std::string bytes, const std::string& file,
                                const ReadOptions& options) {
  Reading reading{
      .plan = {.file = file, .folder = FolderOf(file), .environment = options.environment},
      .mistakes = Mistakes(file),
      .need_environment = options.need_environment};
  if (std::optional<Value> document = ParseDocument(std::move(bytes), reading.mistakes)) {
    if (options.environment.empty() || !options.need_environment) {
      ReadDocument(*std::move(document), options, reading);
    } else {
      ReadDocument(*document, options, reading);
      if (reading.mistakes.count() == 0) AddNeighbours(*document, reading);
    }
  }
  WL_TRY(reading.mistakes.ToStatus());
  if (!options.state.empty()) reading.plan.state = AbsolutePath("", options.state);
  return std::move(reading.plan);
}

// The line above the first table that sets `state`, or nothing.
std::string StateLine(const std::string& text) {
  for (const absl::string_view raw : absl::StrSplit(text, '\n')) {
    absl::string_view line = absl::StripAsciiWhitespace(raw);
    absl::ConsumePrefix(&line, "\xEF\xBB\xBF");
    if (absl::StartsWith(line, "[")) break;
    const absl::string_view key = line.substr(0, line.find_first_of(" \t="));
    if (key == "state" || key == "'state'" || key == "\"state\"") return std::string(line);
  }
  return {};
}

}  // namespace

absl::StatusOr<Plan> Read(const std::string& file, const ReadOptions& options) {
  WL_ASSIGN(std::string bytes, ReadPlanBytes(file));
  return ParseBytes(std::move(bytes), file, options);
}

absl::StatusOr<Plan> Parse(std::string_view text, const std::string& file,
                           const ReadOptions& options) {
  if (text.size() > kMaxPlanBytes) {
    return BadInput(fmt::format("the plan {} is larger than the limit of {} MiB", file,
                                kMaxPlanBytes / kMebibyte));
  }
  return ParseBytes(std::string(text), file, options);
}

absl::StatusOr<std::string> StateFolder(const std::string& file, const std::string& environment) {
  WL_ASSIGN(const std::string bytes, ReadPlanBytes(file));
  Mistakes mistakes(file);
  std::optional<Value> document = ParseDocument(bytes, mistakes);
  const bool whole = document.has_value();
  if (!whole) {
    Mistakes in_line(file);
    document = ParseDocument(StateLine(bytes), in_line);
    if (document) mistakes = std::move(in_line);
  }
  const Value* state = document ? document->Find("state") : nullptr;
  if (state != nullptr && state->kind != Value::Kind::kString) {
    mistakes.Add(state->line, "`state` must be a string");
  }
  WL_TRY(mistakes.ToStatus());
  std::string folder = StateIn(
      AbsolutePath(FolderOf(file), state == nullptr ? kDefaultState : state->text()), environment);
  // The journal of an environment that has left the plan can still be read.
  std::error_code missing;
  if (!environment.empty() && !std::filesystem::exists(folder, missing)) {
    if (!whole) WL_TRY(ParseBytes(bytes, file, {}).status());
    RequireEnvironment(*document, environment, mistakes);
  }
  WL_TRY(mistakes.ToStatus());
  return folder;
}

}  // namespace windlass::plan
