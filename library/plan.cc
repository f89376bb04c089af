#include <windlass/windlass.h>

#include "audit/history.h"
#include "base/log.h"
#include "engine/engine.h"
#include "engine/world.h"
#include "library/function.h"
#include "plan/reader.h"
#include "replay/view.h"

namespace windlass {
namespace {

void ThrowIfFailed(const absl::Status& status) {
  if (!status.ok()) throw Error(MessageOf(status), ExitCode(status));
}

template <typename T>
T ValueOrThrow(absl::StatusOr<T> result) {
  ThrowIfFailed(result.status());
  return *std::move(result);
}

}  // namespace

struct Plan::Parts {
  plan::Plan plan;
  // Has an entry for each function that a step names, empty until it is registered.
  std::map<std::string, std::function<void(Attempt&)>> functions;
  // Lives as long as the plan, so that Stop can reach it at any moment.
  std::unique_ptr<engine::World> world;
};

Plan::Plan(const std::string& file, const PlanOptions& options)
    : parts_(std::make_unique<Parts>()) {
  parts_->plan = ValueOrThrow(plan::Read(file, {.vars = options.vars, .state = options.state}));
  loaders::Functions callers;
  for (const plan::Step& step : parts_->plan.steps) {
    const auto* named = std::get_if<plan::Function>(&step.action);
    if (named == nullptr) continue;
    callers[named->name] = [&function = parts_->functions[named->name]](loaders::Attempt& attempt) {
      return library::CallFunction(function, attempt);
    };
  }
  parts_->world = engine::MakeRealWorld(std::move(callers));
}

Plan::~Plan() = default;
Plan::Plan(Plan&&) noexcept = default;
Plan& Plan::operator=(Plan&&) noexcept = default;

void Plan::Register(const std::string& name, std::function<void(Attempt&)> function) {
  parts_->functions[name] = std::move(function);
}

void Plan::Run(std::optional<TimePoint> until) {
  for (const plan::Step& step : parts_->plan.steps) {
    const auto* named = std::get_if<plan::Function>(&step.action);
    if (!step.enabled || named == nullptr || parts_->functions[named->name]) continue;
    ThrowIfFailed(BadInput(fmt::format("{}:{}: this program has registered no function `{}`",
                                       parts_->plan.file, step.line, named->name)));
  }
  engine::RunOptions options;
  if (until) options.until = until->time_since_epoch().count();
  const absl::Status status =
      engine::Run({parts_->plan, *parts_->world, engine::LocalActor()}, options);
  parts_->world->stop = false;
  ThrowIfFailed(status);
}

void Plan::Stop() { parts_->world->stop = true; }

std::vector<Load> Plan::History() const {
  using library::ToTimePoint;
  const audit::Reader reader = ValueOrThrow(audit::Reader::Open(parts_->plan.state));
  const audit::History history = ValueOrThrow(audit::ReadHistory(reader));
  std::vector<Load> loads;
  loads.reserve(history.loads.size());
  for (const replay::Load& load : history.loads) {
    loads.push_back({.number = load.number,
                     .kind = std::string(replay::Name(load.kind)),
                     .state = std::string(replay::Name(load.state)),
                     .window_begin = ToTimePoint(load.window_begin),
                     .window_end = ToTimePoint(load.window_end),
                     .started = ToTimePoint(load.started),
                     .recoveries = load.recoveries});
    if (load.ended != 0) loads.back().ended = ToTimePoint(load.ended);
  }
  return loads;
}

void LogToStderr() { log::Start(log::Level::kInfo, log::Format::kText); }

}  // namespace windlass
