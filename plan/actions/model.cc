#include "plan/actions/model.h"

#include <algorithm>
#include <array>

#include "plan/action_kind.h"
#include "sql/effects/tokens.h"
#include "sql/model_sql.h"
#include "sql/url.h"

namespace windlass::plan {
namespace {

constexpr std::array<std::string_view, 4> kMaterializeNames = {"view", "table", "incremental",
                                                               "history"};

int LineAt(const Script& script, size_t offset) {
  const std::string_view before = std::string_view(script.text).substr(0, offset);
  return script.line + static_cast<int>(std::ranges::count(before, '\n'));
}

// The place of the first token that keeps the statement from being a plain query, if any.
std::optional<size_t> FirstNonQueryToken(const sql::Tokens& tokens) {
  const size_t first = tokens.Skip(0, {"("});
  if (!tokens[first].IsAny({"select", "with", "values", "table"})) return first;
  for (size_t at = first; at < tokens.size(); ++at) {
    const bool begins_statement = tokens[at - 1].IsAny({"(", ")"}) && !tokens[at + 1].Is("(");
    if (tokens.IsBare(at) &&
        (tokens[at].Is("into") || (begins_statement && tokens[at].IsAny({"update", "delete"})))) {
      return at;
    }
  }
  return std::nullopt;
}

// Narrows `model.query` from the file's text to its one SELECT, or says why it is none.
void ReadModelQuery(Model& model, int plan_line, Reading& reading) {
  Script& script = model.query;
  const auto mistake = [&](size_t offset, std::string_view text) {
    reading.mistakes.Add(plan_line, "{}:{}: {}", script.file, LineAt(script, offset), text);
  };
  const sql::Dialect& dialect = sql::WarehouseDialect(reading.plan.warehouse.url);
  sql::Scanner scanner(dialect, script.text);
  for (sql::Token token = scanner.Next(); !token.end(); token = scanner.Next()) {
    if (token.Is("{") && script.text.find_first_of("{%#", token.offset + 1) == token.offset + 1) {
      return mistake(token.offset,
                     "a model is plain SQL, and has no template such as `{{ ref('x') }}`; name "
                     "the table itself, and write a var as `:name`");
    }
  }
  const auto statements = sql::Split(dialect, script.text);
  if (!statements.ok()) {
    return mistake(std::stoul("0" + DetailOf(statements.status(), Detail::kOffset)),
                   "a model must be one SELECT: " + MessageOf(statements.status()));
  }
  if (statements->size() != 1) {
    script.line += statements->empty() ? 0 : statements->at(1).line - 1;
    return mistake(0, fmt::format("a model must be one SELECT, and this file has {} statements",
                                  statements->size()));
  }
  script.text = statements->front().sql;
  script.line += statements->front().line - 1;
  model.column = statements->front().column;

  const sql::Tokens tokens(dialect, script.text, reading.plan.vars);
  if (const std::optional<size_t> at = FirstNonQueryToken(tokens)) {
    return mistake(tokens[*at].offset,
                   fmt::format("a model must be one SELECT, and cannot have `{}`; windlass makes "
                               "and fills the table itself",
                               tokens[*at].text));
  }
  bool binds_begin = false;
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (!tokens[at].parameter() || reading.plan.vars.contains(tokens[at].name())) continue;
    binds_begin = binds_begin || tokens[at].name() == "window_begin";
    if (model.materialize != Materialize::kView) continue;
    return mistake(tokens[at].offset,
                   fmt::format("a view can hold only the plan's `vars`, and `{}` is not one; add "
                               "it there, or choose another `materialize`",
                               tokens[at].text));
  }
  if (model.materialize == Materialize::kIncremental && !binds_begin) {
    mistake(
        0,
        "an incremental model must select its window's rows: add a condition such as `WHERE "
        "sold_at >= :window_begin AND sold_at < :window_end`, or use `materialize = \"table\"`");
  }
}

void CheckModelKeys(const Model& model, const Section& section, Reading& reading) {
  const auto only_for = [&](std::string_view key, bool fits, std::string_view kinds) {
    if (!section.Has(key) || fits) return;
    reading.mistakes.Add(section.Line(key), "`{}` is only for {} models, and {} is a {}", key,
                         kinds, model.query.file, MaterializeName(model.materialize));
  };
  const bool incremental = model.materialize == Materialize::kIncremental;
  const bool history = model.materialize == Materialize::kHistory;
  for (const std::string_view key : {"time_column", "on_change", "lookback", "start"}) {
    only_for(key, incremental, "incremental");
  }
  only_for("key", incremental || history, "incremental and history");
  only_for("track", history, "history");
  if (model.keeps_rows() && model.key.empty() && model.time_column.empty()) {
    reading.mistakes.Add(section.Line("materialize"), "{} needs {}`key`, to tell which rows to {}",
                         model.query.file, incremental ? "`time_column` or " : "",
                         incremental ? "replace" : "follow");
  }
  const sql::Dialect& dialect = sql::WarehouseDialect(reading.plan.warehouse.url);
  if (!model.schema.empty() && dialect.models() != nullptr &&
      dialect.models()->create_schema.empty()) {
    reading.mistakes.Add(section.Line("schema"), "{} has no schemas; leave `schema` out",
                         dialect.name());
  }
}

Action ReadModel(Section& section, Reading& reading) {
  Model model;
  const std::string materialize = section.Text("materialize");
  if (!materialize.empty()) {
    model.materialize = static_cast<Materialize>(std::ranges::find(kMaterializeNames, materialize) -
                                                 kMaterializeNames.begin());
  }
  model.schema = section.Text("schema");
  model.key = ReadColumns(section, "key", reading);
  model.time_column = section.Text("time_column");
  model.track = ReadColumns(section, "track", reading);
  model.rebuild_on_change = section.Text("on_change") == "rebuild";
  if (const Value* file = section.Get("file")) {
    model.query = FileScript(*file, reading);
    if (!model.query.text.empty()) ReadModelQuery(model, file->line, reading);
    CheckModelKeys(model, section, reading);
  }
  return std::make_shared<const Model>(std::move(model));
}

}  // namespace

std::string_view MaterializeName(Materialize materialize) {
  return kMaterializeNames.at(static_cast<size_t>(materialize));
}

ActionKind Model::Kind() {
  // clang-format off
  std::vector<Key> keys = {
    {.name = "file", .places = in::kModel, .type = Type::kText,
     .meaning = "A path or a glob, in which `**` stands for any folders. Each file is one SELECT, "
                "and gives the model its name.",
     .example = R"("models/**/*.sql")", .required = true},
    {.name = "materialize", .places = in::kModel, .type = Type::kChoice,
     .meaning = "What is built from the SELECT.",
     .example = R"("table")", .fallback = R"("view")",
     .choices = "view table incremental history"},
    {.name = "schema", .places = in::kModel, .type = Type::kName,
     .meaning = "Where it is built. The schema is made if it is missing. Not on SQLite.",
     .example = R"("marts")"},
    {.name = "time_column", .places = in::kModel, .type = Type::kText,
     .meaning = "Incremental: new rows replace those whose time in this column is in the window.",
     .example = R"("sold_at")"},
    {.name = "key", .places = in::kModel, .type = Type::kTexts,
     .meaning = "Incremental and history: the columns that identify a row.",
     .example = R"(["id"])"},
    {.name = "track", .places = in::kModel, .type = Type::kTexts,
     .meaning = "History: the columns whose change makes a new version. Default: all.",
     .example = R"(["city"])", .with = "key"},
    {.name = "on_change", .places = in::kModel, .type = Type::kChoice,
     .meaning = "Incremental: what happens to its old rows when its SQL, or that of a model "
                "upstream, changes.",
     .example = R"("rebuild")", .fallback = R"("warn")", .choices = "warn rebuild"},
    {.name = "lookback", .places = in::kModel, .type = Type::kDuration,
     .meaning = "Incremental: moves `:window_begin` this much earlier, for late rows.",
     .example = R"("3d")"},
  };
  // clang-format on
  return {.places = in::kModel, .keys = std::move(keys), .read = ReadModel};
}

Traits Model::traits() const {
  return {.restatable = materialize != Materialize::kHistory,
          .builds = table,
          .timeless = materialize != Materialize::kIncremental,
          .irreplaceable = materialize == Materialize::kHistory,
          .other_reads = read_tables,
          .scripts = {&query, 1}};
}

void Model::Describe(Description& text) const {
  text.Line("materialize", MaterializeName(materialize));
  text.Line("table", table);
  text.List("key", key);
  text.Line("time_column", time_column);
  text.List("track", track);
  if (rebuild_on_change) text.Line("on_change", "rebuild");
  text.Line("lineage", lineage);
  text.Block("query", query.text);
}

}  // namespace windlass::plan
