#include "replay/record.h"

#include "base/secrets.h"
#include "base/sha256.h"
#include "plan/service.h"
#include "replay/identity.h"

namespace windlass::replay {
namespace {

std::unique_ptr<Planned> PackStep(const plan::Plan& plan, const plan::Step& step, Sha256& hasher) {
  auto planned = std::make_unique<Planned>();
  planned->id = step.id;
  planned->kind = KindOf(step);
  if (step.project >= 0) planned->project = plan.projects[step.project].name;
  planned->enabled = step.enabled;
  planned->start = step.start;
  planned->barrier = step.barrier;
  planned->after = step.after;
  planned->phase = plan::PhaseName(step.phase);
  planned->pass = step.traits().pass;
  planned->atomic = step.atomic();
  planned->every_run = step.traits().every_run;
  planned->model = !step.traits().builds.empty();
  planned->timeless = step.traits().timeless;
  planned->idempotent = step.idempotent;
  planned->rerun = step.rerun_on_change;
  planned->lookback = step.lookback;
  planned->align = step.align;
  if (step.align != 0) planned->zone = plan.timezone;
  if (step.retry != nullptr) planned->retries = step.retry->retries;
  planned->source = step.traits().source;
  if (step.into() != nullptr) planned->into = Redact(step.into()->table);
  // What is redacted depends on the environment, and the digest must not.
  const std::string definition = plan::Definition(step);
  planned->definition = Redact(definition);
  constexpr size_t kDigestLength = 24;
  planned->digest = Hex(hasher.Add(definition).Finish()).substr(0, kDigestLength);
  return planned;
}

void PackSettings(const plan::Plan& plan, schemas::PlanRecordedT& recorded) {
  const auto add = [&recorded](std::string name, std::string value) {
    auto& setting = recorded.settings.emplace_back(std::make_unique<schemas::SettingT>());
    setting->name = std::move(name);
    setting->value = std::move(value);
  };
  const auto add_database = [&add](const std::string& prefix, const plan::Database& database) {
    add(prefix + ".url", database.shown_url);
    add(prefix + ".timezone", database.timezone);
  };
  add("name", plan.name);
  add("start", FormatTime(plan.start));
  add("timezone", plan.timezone);
  add("lag", FormatDuration(plan.lag));
  add("align", FormatDuration(plan.align));
  if (plan.max_window) add("max_window", FormatDuration(*plan.max_window));
  add("jobs", std::to_string(plan.jobs));
  if (plan.isolate) add("on_failure", "isolate");
  add("resume", plan.manual_resume ? "manual" : "auto");
  if (plan.service != nullptr && plan.service->stale_after) {
    // Exact, since the audit judges by it.
    add("stale_after", fmt::format("{}ms", *plan.service->stale_after / kMillisecond));
  }
  for (const std::string& other : plan.follows) add("follows." + other, other);
  add_database("warehouse", plan.warehouse);
  if (!plan.warehouse.schema.empty()) add("warehouse.schema", plan.warehouse.schema);
  for (const auto& [name, source] : plan.sources) add_database("sources." + name, source);
  for (const auto& [name, value] : plan.shown_vars) add("vars." + name, value);
}

std::vector<std::string> UnpackTexts(
    const flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>* stored) {
  std::vector<std::string> texts;
  if (stored != nullptr) {
    for (const auto* text : *stored) texts.push_back(text->str());
  }
  return texts;
}

}  // namespace

std::unique_ptr<schemas::ReceiptT> Pack(const Receipt& receipt) {
  if (!receipt.exists()) return nullptr;
  auto stored = std::make_unique<schemas::ReceiptT>();
  stored->counter = receipt.counter;
  stored->token = receipt.token;
  stored->commits = receipt.commits;
  stored->reset_counter = receipt.reset_counter;
  stored->watermark = receipt.watermark;
  stored->load = receipt.load;
  stored->window_begin = receipt.window.begin;
  stored->window_end = receipt.window.end;
  stored->pending = receipt.pending;
  for (const Window gap : receipt.gaps) stored->gaps.emplace_back(gap.begin, gap.end);
  stored->restated_begin = receipt.restated.begin;
  stored->restated_end = receipt.restated.end;
  stored->digest = receipt.digest;
  stored->parts = receipt.parts;
  stored->note = receipt.note;
  stored->position = receipt.position;
  return stored;
}

Receipt Unpack(const schemas::Receipt* stored) {
  Receipt receipt;
  if (stored == nullptr) return receipt;
  receipt.counter = stored->counter();
  receipt.token = stored->token();
  receipt.commits = stored->commits();
  receipt.reset_counter = stored->reset_counter();
  receipt.watermark = stored->watermark();
  receipt.load = stored->load();
  receipt.window = {stored->window_begin(), stored->window_end()};
  receipt.pending = stored->pending();
  if (stored->gaps() != nullptr) {
    for (const auto* gap : *stored->gaps()) receipt.gaps.push_back({gap->begin(), gap->end()});
  }
  receipt.restated = {stored->restated_begin(), stored->restated_end()};
  if (stored->digest() != nullptr) receipt.digest = Text(stored->digest());
  receipt.parts = stored->parts();
  if (stored->note() != nullptr) receipt.note = Text(stored->note());
  receipt.position = Text(stored->position());
  return receipt;
}

std::unique_ptr<schemas::StepEffectsT> Pack(const std::string& step, const Effects& effects) {
  auto stored = std::make_unique<schemas::StepEffectsT>();
  stored->step = step;
  for (const auto& [name, uses] : effects.tables) {
    auto& table = stored->tables.emplace_back(std::make_unique<schemas::TableUseT>());
    table->name = name;
    table->uses = static_cast<std::int32_t>(uses);
  }
  stored->binds_window = effects.binds_window;
  stored->reads_unknown = effects.reads_unknown;
  stored->writes_unknown = effects.writes_unknown;
  return stored;
}

Effects Unpack(const schemas::StepEffects& stored) {
  Effects effects{.binds_window = stored.binds_window(),
                  .reads_unknown = stored.reads_unknown(),
                  .writes_unknown = stored.writes_unknown()};
  if (stored.tables() == nullptr) return effects;
  for (const auto* table : *stored.tables()) {
    effects.tables.emplace(Text(table->name()), static_cast<Uses>(table->uses()));
  }
  return effects;
}

schemas::AmendmentStartedT Pack(const Amendment& amendment) {
  schemas::AmendmentStartedT stored;
  stored.action = amendment.action;
  stored.user = amendment.user;
  stored.host = amendment.host;
  stored.reason = amendment.reason;
  stored.load = amendment.load;
  stored.steps = amendment.steps;
  stored.note = amendment.note;
  for (const Amendment::Change& change : amendment.changes) {
    auto& packed = stored.changes.emplace_back(std::make_unique<schemas::ChangeT>());
    packed->step = change.step;
    packed->receipt = Pack(change.receipt);
    packed->was = change.was;
  }
  return stored;
}

Amendment Unpack(const schemas::AmendmentStarted& stored) {
  Amendment amendment{.action = stored.action(),
                      .user = std::string(Text(stored.user())),
                      .host = std::string(Text(stored.host())),
                      .reason = std::string(Text(stored.reason())),
                      .load = stored.load(),
                      .steps = UnpackTexts(stored.steps()),
                      .note = std::string(Text(stored.note()))};
  if (stored.changes() != nullptr) {
    for (const auto* change : *stored.changes()) {
      amendment.changes.push_back({std::string(Text(change->step())), Unpack(change->receipt()),
                                   std::string(Text(change->was()))});
    }
  }
  return amendment;
}

schemas::PlanRecordedT Pack(const plan::Plan& plan) {
  schemas::PlanRecordedT recorded;
  Sha256 hasher;
  for (const plan::Project& project : plan.projects) recorded.projects.push_back(project.name);
  for (const plan::Step& step : plan.steps) recorded.steps.push_back(PackStep(plan, step, hasher));
  recorded.isolate = plan.isolate;
  PackSettings(plan, recorded);
  flatbuffers::FlatBufferBuilder builder;
  recorded.digest = Hex(hasher.Add(Encode(builder, 0, 0, recorded)).Finish());
  return recorded;
}

Outline Unpack(const schemas::PlanRecorded& stored) {
  Outline outline{.digest = std::string(Text(stored.digest())),
                  .projects = UnpackTexts(stored.projects()),
                  .isolate = stored.isolate()};
  if (stored.steps() == nullptr) return outline;
  outline.steps.reserve(stored.steps()->size());
  for (const auto* step : *stored.steps()) {
    Planned& planned = outline.steps.emplace_back();
    step->UnPackTo(&planned);
    std::string().swap(planned.definition);
  }
  IndexOutline(outline);
  return outline;
}

}  // namespace windlass::replay
