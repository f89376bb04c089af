// Orders models by the tables that their SQL reads.
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/sha256.h"
#include "plan/models.h"
#include "plan/rules.h"
#include "sql/effects/mentions.h"
#include "sql/repeatable.h"
#include "sql/url.h"

namespace windlass::plan {
namespace {

// MySQL takes 64 characters, and PostgreSQL cuts a longer name silently.
constexpr size_t kLongestModelName = 63;

std::string ShortHash(std::string_view text) { return HexSha256(text).substr(0, 24); }

class ModelLinker {
 public:
  ModelLinker(std::vector<Draft>& drafts, Reading& reading)
      : reading_(reading), dialect_(sql::WarehouseDialect(reading.plan.warehouse.url)) {
    for (Draft& draft : drafts) {
      if (const auto* model = std::get_if<std::shared_ptr<const Model>>(&draft.step.action)) {
        nodes_.push_back({&draft, **model});
      }
    }
  }

  void Link() {
    for (size_t i = 0; i < nodes_.size(); ++i) Name(i);
    for (size_t i = 0; i < nodes_.size(); ++i) FindAwaited(i);
    for (size_t i = 0; i < nodes_.size(); ++i) {
      if (nodes_[i].mark == Mark::kNew && !Sort(i)) return;
    }
  }

 private:
  enum class Mark : std::uint8_t { kNew, kOnPath, kPlaced };
  struct Node {
    Draft* draft;
    Model model;
    std::set<size_t> read;        // the models in its query
    std::vector<size_t> awaited;  // those, and the ones that its checks and `after` name
    size_t followed = 0;          // of `awaited`
    Mark mark = Mark::kNew;
  };

  void Name(size_t index) {
    Step& step = nodes_[index].draft->step;
    Model& model = nodes_[index].model;
    if (model.query.file.empty()) return;
    const std::string name = std::filesystem::path(model.query.file).stem();
    if (!IsName(name) || name.size() > kLongestModelName ||
        name.find_first_of(".\"`[") != std::string::npos ||
        absl::StartsWithIgnoreCase(name, "windlass_")) {
      reading_.mistakes.Add(step.line,
                            "{}: a model is named after its file, so that name needs 1 to {} "
                            "bytes, without dots or quotes, and cannot begin with `windlass_`",
                            model.query.file, kLongestModelName);
      return;
    }
    const auto [first, added] = by_name_.emplace(absl::AsciiStrToLower(name), index);
    if (!added) {
      reading_.mistakes.Add(step.line, "{} and {} would both be `model/{}`; rename one of them",
                            nodes_[first->second].model.query.file, model.query.file, name);
      return;
    }
    step.name = name;
    model.table = model.schema.empty() ? name : model.schema + "." + name;
  }

  bool IsDefaultSchema(const std::string& schema) const {
    const std::string& own = reading_.plan.warehouse.schema;
    if (schema.empty()) return true;
    if (!own.empty()) return absl::EqualsIgnoreCase(schema, own);
    return absl::EqualsIgnoreCase(schema, "public") || absl::EqualsIgnoreCase(schema, "main");
  }

  // A name in another schema, such as `raw.orders`, is not the model `orders`.
  std::optional<size_t> ModelNamed(const sql::TableName& name) const {
    const auto found = by_name_.find(absl::AsciiStrToLower(name.name));
    if (found == by_name_.end()) return std::nullopt;
    const std::string& schema = nodes_[found->second].model.schema;
    const bool same = absl::EqualsIgnoreCase(name.schema, schema) ||
                      (IsDefaultSchema(name.schema) && IsDefaultSchema(schema));
    return same ? std::optional(found->second) : std::nullopt;
  }

  sql::Mentions MentionsOf(const Script& script) const {
    return sql::FindMentions(dialect_, script.text, sql::Text::kStatement, reading_.plan.vars);
  }

  void FindRead(Node& node) {
    Model& model = node.model;
    const sql::Mentions mentions = MentionsOf(model.query);
    model.repeatable =
        !mentions.unknown && sql::IsRepeatable(dialect_, model.query.text, reading_.plan.vars);
    std::set<std::string> others;
    for (const sql::Mention& mention : mentions.list) {
      if (mention.kind != sql::Mention::Kind::kTable) continue;
      const sql::TableName& name = mention.name;
      if (const std::optional<size_t> other = ModelNamed(name)) {
        node.read.insert(*other);
        // Where letter case tells names apart, this may be another table than the model's.
        if (name.name_quoted && std::ranges::any_of(name.name, absl::ascii_isupper)) {
          model.repeatable = false;
        }
      } else {
        others.insert(sql::WriteTableName(name));
      }
    }
    for (const size_t other : node.read) model.read_models.push_back(nodes_[other].model.table);
    model.read_tables.assign(others.begin(), others.end());
  }

  void FindAwaited(size_t index) {
    Node& node = nodes_[index];
    FindRead(node);
    std::set<size_t> awaited = node.read;
    const auto await = [&](const sql::TableName& name) {
      if (const auto other = ModelNamed(name); other && other != index) awaited.insert(*other);
    };
    const auto await_written = [&](const std::string& table) {
      if (const auto name = sql::ParseTableName(table); name.ok()) await(*name);
    };
    const Step& step = node.draft->step;
    for (const Script& check : step.checks) {
      for (const sql::Mention& mention : MentionsOf(check).list) {
        if (mention.kind == sql::Mention::Kind::kTable) await(mention.name);
      }
    }
    if (step.rules) {
      for (const Rules::Reference& reference : step.rules->references)
        await_written(reference.table);
    }
    if (step.reads) std::ranges::for_each(*step.reads, await_written);

    std::vector<Value>& after =
        reading_.made.emplace_back(node.draft->after.begin(), node.draft->after.end());
    for (const size_t other : awaited) {
      after.push_back({.scalar = "model/" + nodes_[other].draft->step.name,
                       .line = step.line,
                       .kind = Value::Kind::kString});
    }
    for (const Value& written : node.draft->after) {
      const std::string name = absl::AsciiStrToLower(written.text());
      const auto found = by_name_.find(name.starts_with("model/") ? name.substr(6) : name);
      if (found != by_name_.end() && node.read.insert(found->second).second) {
        awaited.insert(found->second);
      }
    }
    node.awaited.assign(awaited.begin(), awaited.end());
    node.draft->after = after;
    node.draft->has_after = true;
  }

  // Places `first` after all that it waits for. False after reporting a cycle.
  bool Sort(size_t first) {
    std::vector<size_t> path = {first};
    while (!path.empty()) {
      Node& node = nodes_[path.back()];
      node.mark = Mark::kOnPath;
      if (node.followed == node.awaited.size()) {
        Place(node);
        path.pop_back();
        continue;
      }
      const size_t next = node.awaited[node.followed++];
      if (nodes_[next].mark == Mark::kNew) path.push_back(next);
      if (nodes_[next].mark != Mark::kOnPath) continue;
      ReportModelCycle({std::ranges::find(path, next), path.end()});
      return false;
    }
    return true;
  }

  void ReportModelCycle(std::span<const size_t> cycle) {
    std::string text;
    for (size_t i = 0; i < cycle.size(); ++i) {
      const Node& node = nodes_[cycle[i]];
      const Script& query = node.model.query;
      const std::string& next = nodes_[cycle[(i + 1) % cycle.size()]].draft->step.name;
      const size_t offset = absl::AsciiStrToLower(query.text).rfind(absl::AsciiStrToLower(next));
      const auto lines = std::ranges::count(query.text.substr(0, offset + 1), '\n');
      text += fmt::format("model/{} ({}:{}) -> ", node.draft->step.name, query.file,
                          query.line + lines);
    }
    const Step& first = nodes_[cycle.front()].draft->step;
    reading_.mistakes.Add(first.line, "models read each other in a cycle: {}model/{}{}", text,
                          first.name,
                          cycle.size() > 1 ? ""
                                           : "; to read another table of that name, give its "
                                             "schema, or rename the model");
    for (Node& node : nodes_) node.draft->after = {};
  }

  std::string Signature(const Model& model) const {
    std::string text;
    sql::Scanner scanner(dialect_, model.query.text);
    for (sql::Token token = scanner.Next(); !token.end(); token = scanner.Next()) {
      text.append(token.text).push_back('\0');
      if (!token.parameter()) continue;
      if (const auto var = reading_.plan.vars.find(token.name()); var != reading_.plan.vars.end()) {
        text += fmt::format("{}={}", var->second.index(), FormatScalar(var->second)) + '\0';
      }
    }
    if (model.keeps_rows()) {
      text +=
          fmt::format("{} {} {} {}", MaterializeName(model.materialize), fmt::join(model.key, ","),
                      model.time_column, fmt::join(model.track, ","));
    }
    return ShortHash(text);
  }

  void Place(Node& node) {
    node.mark = Mark::kPlaced;
    node.draft->ordinal = placed_++;
    node.model.signature = Signature(node.model);
    std::set<std::string_view> upstream;
    for (const size_t other : node.read) upstream.insert(nodes_[other].model.lineage);
    node.model.lineage =
        ShortHash(fmt::format("{} {}", node.model.signature, fmt::join(upstream, " ")));
    node.draft->step.action = std::make_shared<const Model>(node.model);
  }

  Reading& reading_;
  const sql::Dialect& dialect_;
  std::vector<Node> nodes_;
  std::map<std::string, size_t> by_name_;  // in lower case
  int placed_ = 0;
};

}  // namespace

void LinkModels(std::vector<Draft>& drafts, Reading& reading) {
  ModelLinker(drafts, reading).Link();
}

}  // namespace windlass::plan
