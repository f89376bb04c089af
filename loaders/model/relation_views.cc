// What becomes of the views that read a relation while its columns change.
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/log.h"
#include "database/tables.h"
#include "loaders/model/query.h"
#include "loaders/model/record.h"
#include "loaders/model/relation.h"
#include "sql/names.h"

namespace windlass::loaders::model {
namespace {

// Null unless the step is a model that will run.
const plan::Model* EnabledModel(const plan::Step& step) {
  const auto* model = std::get_if<std::shared_ptr<const plan::Model>>(&step.action);
  return model != nullptr && step.enabled ? model->get() : nullptr;
}

const plan::Step* StepOfView(const plan::Plan& plan, const sql::TableName& view) {
  const auto found = std::ranges::find_if(plan.steps, [&view](const plan::Step& step) {
    const plan::Model* model = EnabledModel(step);
    return model != nullptr && absl::EqualsIgnoreCase(step.name, view.name) &&
           (view.schema.empty() || absl::EqualsIgnoreCase(model->schema, view.schema));
  });
  return found == plan.steps.end() ? nullptr : &*found;
}

}  // namespace

absl::StatusOr<std::string> Relation::Definition() const {
  if (sort_ != Sort::kView) return "";
  WL_ASSIGN(const database::Rows rows,
            warehouse_->Query(warehouse_->dialect().cubes()->catalog.relations(), names_, 1));
  return rows.values.empty() ? "" : FormatScalar(rows.values[0].at(2));
}

absl::Status Relation::Hold(Attempt& attempt, const plan::Step& step) {
  WL_ASSIGN(const std::vector<std::string> built,
            TablesBuiltFor(*warehouse_, attempt.plan.name, step.id));
  if (std::ranges::count(built, table_) == 0) return NotOwn(*EnabledModel(step));
  log::Info("{}: `{}` shows a copy of its old rows until `{}` has run", attempt.step.id, table_,
            step.id);
  WL_TRY(MarkAfresh(*warehouse_, attempt.plan.name, step.id));
  WL_ASSIGN(Relation held, Beside(kHeld));
  WL_TRY(held.Drop());
  WL_TRY(Do(fmt::format("{}SELECT * FROM {}", held.Head(Sort::kTable), sql_)));
  return Do(fmt::format("CREATE OR REPLACE VIEW {} AS SELECT * FROM {}", sql_, held.sql_));
}

absl::Status Relation::DropHeldRows() {
  WL_ASSIGN(Relation held, Beside(kHeld));
  return held.Drop();
}

absl::Status Relation::HoldViewsOf(Attempt& attempt, const std::set<std::string>& columns) {
  if (columns.empty()) return absl::OkStatus();
  const std::string name = absl::AsciiStrToLower(FormatScalar(names_["name"]));
  for (const plan::Step& step : attempt.plan.steps) {
    const plan::Model* model = EnabledModel(step);
    if (model == nullptr || model->table == table_) continue;
    WL_ASSIGN(Relation view, Find(*warehouse_, model->table));
    WL_ASSIGN(const std::string definition, view.Definition());
    const std::vector<std::string> words = sql::WordsOf(warehouse_->dialect(), definition);
    const auto is_gone = [&columns](const std::string& word) { return columns.contains(word); };
    if (std::ranges::count(words, name) == 0 || std::ranges::none_of(words, is_gone) ||
        absl::StrContains(definition, view.tag_)) {
      continue;
    }
    // One that is broken already has no rows to hold.
    if (!warehouse_->Query(fmt::format("SELECT 1 FROM {} LIMIT 0", view.sql_), {}, 0).ok())
      continue;
    WL_TRY(view.Hold(attempt, step));
  }
  return absl::OkStatus();
}

// `misfit` is set to the view's model if neither its old SQL nor its new SQL fits.
absl::Status Relation::MakeViewAgain(Attempt& attempt, const Attachment& view,
                                     const plan::Step*& misfit) {
  const absl::Status status = DoOrUndo([&] { return Do(view.make); });
  if (status.ok()) return absl::OkStatus();
  WL_ASSIGN(const sql::TableName name, sql::ParseTableName(view.view));
  const plan::Step* step = StepOfView(attempt.plan, name);
  // Its SQL has probably been changed together with this model's. Its rules must see it first.
  if (step != nullptr && EnabledModel(*step)->materialize == plan::Materialize::kView) {
    WL_ASSIGN(const std::string query, WithLiterals(attempt, *EnabledModel(*step)));
    const std::string statement = fmt::format("CREATE VIEW {} AS {}", view.view, query);
    if (!step->rules && step->checks.empty() && DoOrUndo([&] { return Do(statement); }).ok()) {
      return absl::OkStatus();
    }
  }
  misfit = step;
  return With(Reworded(status, fmt::format("the view `{}` reads `{}`, and does not fit its new "
                                           "columns: {}",
                                           view.view, table_, MessageOf(status))),
              Detail::kNext, "change or drop that view, then run `windlass run`");
}

absl::Status Relation::WithoutViews(Attempt& attempt, const std::function<absl::Status()>& change) {
  std::set<const plan::Step*> held;
  while (true) {
    WL_ASSIGN(std::vector<Attachment> views, ReadAttachments(""));
    std::erase_if(views, [](const Attachment& one) { return one.view.empty(); });
    if (views.empty()) return change();
    const plan::Step* misfit = nullptr;
    absl::Status status = DoOrUndo([&] {
      for (const Attachment& one : std::views::reverse(views)) {
        if (!one.drop.empty()) WL_TRY(Do(one.drop));
      }
      WL_TRY(change());
      for (const Attachment& one : views) {
        WL_TRY(one.role == "view" ? MakeViewAgain(attempt, one, misfit) : Do(one.make));
      }
      return absl::OkStatus();
    });
    if (misfit == nullptr || !held.insert(misfit).second) return status;
    WL_ASSIGN(Relation view, Find(*warehouse_, EnabledModel(*misfit)->table));
    WL_TRY(view.Hold(attempt, *misfit));
  }
}

absl::StatusOr<bool> Relation::HasStoredViews() {
  WL_ASSIGN(const std::vector<Attachment> attachments, ReadAttachments(""));
  return std::ranges::any_of(
      attachments, [](const Attachment& one) { return one.drop.starts_with("DROP MATERIALIZED"); });
}

}  // namespace windlass::loaders::model
