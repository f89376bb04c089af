#include "engine/run/target.h"

#include <algorithm>
#include <set>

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

std::set<std::string> SourcesInUse(const plan::Plan& plan) {
  std::set<std::string> names;
  for (const plan::Step& step : plan.steps) {
    const std::string_view source = step.traits().source;
    if (step.enabled && !source.empty()) names.emplace(source);
  }
  return names;
}

}  // namespace

absl::StatusOr<Target> FindTarget(Invocation& invocation, Time run_start,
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
  for (const std::string& name : SourcesInUse(plan)) {
    const plan::Database& source = plan.sources.at(name);
    if (!HoldsBack(source)) continue;
    const absl::Status seen =
        WithRetries(context.world, plan.retry, fmt::format("the source `{}`", name), [&] {
          WL_ASSIGN(auto* connection,
                    invocation.jobs().front().Source(context, name, Watch{&context.world.stop}));
          return look(source, *connection);
        });
    if (!seen.ok()) return Unreachable(source, seen);
  }

  WL_ASSIGN(until, FollowPlans(invocation, safe, until));
  Target target{.time = replay::Target(plan, safe, until)};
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
