#include "engine/run/target.h"

#include <algorithm>
#include <map>

#include "engine/messages.h"
#include "engine/run/follows.h"
#include "replay/window.h"
#include "sql/url.h"

namespace windlass::engine {
namespace {

bool HoldsBack(const plan::Database& database) {
  return database.hold_back &&
         std::ranges::any_of(sql::PossibleDialects(database.url),
                             [](const sql::Dialect* dialect) -> bool {
                               return dialect->abilities().shows_open_transactions;
                             });
}

// The sources of the goal's steps, and for each whether one of those has failed before.
std::map<std::string, bool> SourcesInUse(const plan::Plan& plan, const replay::State& state,
                                         const replay::Goal& goal) {
  std::map<std::string, bool> sources;
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    const plan::Step& step = plan.steps[index];
    const std::string_view source = step.traits().source;
    if (!step.enabled || source.empty() || !goal.Selects(index)) continue;
    const bool failing = state.Of(step.id).failing_since != 0;
    sources[std::string(source)] |= failing;
  }
  return sources;
}

}  // namespace

absl::StatusOr<Target> FindTarget(Invocation& invocation, const replay::Goal& goal, Time run_start,
                                  std::optional<Time> until) {
  const Context& context = invocation.context();
  const plan::Plan& plan = context.plan;
  Time safe = run_start;
  std::string held_in;
  std::string client;
  const auto look = [&](const plan::Database& database, database::Connection& connection) {
    WL_ASSIGN(const database::OpenTransactions open, connection.ReadOpenTransactions());
    for (const std::string& warning : open.warnings) log::Warning("{}", warning);
    if (open.oldest_start && *open.oldest_start < safe) {
      safe = *open.oldest_start;
      held_in = database.name;
      client = open.oldest;
    }
    return absl::OkStatus();
  };

  if (plan.warehouse.hold_back) {
    const absl::Status seen = look(plan.warehouse, invocation.warehouse());
    if (!seen.ok()) return Unreachable(plan.warehouse, seen);
  }
  Target target;
  for (const auto& in_use : SourcesInUse(plan, invocation.state(), goal)) {
    const std::string& name = in_use.first;
    const plan::Database& source = plan.sources.at(name);
    if (!HoldsBack(source)) continue;
    // To wait for it again in each run would make the other steps late.
    const plan::Retry policy =
        plan.isolate && in_use.second ? plan::Retry{.retries = 0} : plan.retry;
    const absl::Status seen =
        WithRetries(context.world, policy, fmt::format("the source `{}`", name), [&] {
          WL_ASSIGN(auto* connection,
                    invocation.jobs().front().Source(context, name, Watch{&context.world.stop}));
          return look(source, *connection);
        });
    if (seen.ok()) continue;
    if (!plan.isolate || absl::IsCancelled(seen)) return Unreachable(source, seen);
    target.sources_down.emplace(
        name,
        Reworded(seen, fmt::format("the source `{}` cannot be used: {}", name, MessageOf(seen))));
  }

  WL_ASSIGN(until, FollowPlans(invocation, safe, until));
  target.time = replay::Target(plan, safe, until);
  std::optional<schemas::HeldBackT> held = replay::HoldBack(plan, run_start, until, safe);
  if (!held) return target;
  held->database = held_in;
  held->client = client;
  WL_TRY(invocation.recorder().Record(*held));
  const std::string holder = fmt::format("in `{}`, {} has had a transaction open since {}", held_in,
                                         client, FormatTime(safe));
  log::Info("Holding back to {}: {}", FormatTime(target.time), holder);
  if (held->too_long) {
    target.held_too_long = Failed(Diagnostic{
        .headline = fmt::format("an open transaction has held the loads back for {}, past "
                                "`max_hold_back`",
                                FormatDuration(run_start - safe)),
        .cause = holder,
        .safe = fmt::format("what is safe is loaded, up to {}", FormatTime(target.time)),
        .next = "end that transaction, then run `windlass run`; if no such client writes rows that "
                "this plan reads,\nset `hold_back = false` on that database"}
                                      .Text());
  }
  return target;
}

}  // namespace windlass::engine
