#include "server/service.h"

#include <absl/cleanup/cleanup.h>

#include "base/log.h"
#include "engine/run/attempt.h"
#include "engine/world.h"
#include "server/health.h"
#include "server/http.h"
#include "server/site.h"
#include "server/systemd.h"

namespace windlass::server {
namespace {

// What is wrong with serving `plan` where `first` was started, beyond what its reader finds.
absl::Status CheckServable(const plan::Plan& plan, const plan::Plan& first, const HttpServer& http,
                           engine::World& world, const ServeOptions& options) {
  const char* fixed = plan.name != first.name                                            ? "name"
                      : plan.state != first.state                                        ? "state"
                      : !options.listen && plan.service->listen != first.service->listen ? "listen"
                                                                                         : nullptr;
  if (fixed != nullptr) {
    return BadInput(fmt::format("`{}` has changed, which takes a restart of the service", fixed));
  }
  if (!http.loopback() && plan.service->token.empty()) {
    return BadInput(Diagnostic{
        .headline = fmt::format("other machines can reach {}, so the page needs a token",
                                http.address().Text()),
        .place = plan.file,
        .next = "add `token = \"${WINDLASS_TOKEN}\"` to `[serve]`, or listen on 127.0.0.1"}
                        .Text());
  }
  return engine::MakeLoaders({plan, world}).status();
}

absl::Status ServeWith(std::unique_ptr<HttpServer> http, Board& board, engine::World& world,
                       const Scheduler::PlanReader& read_plan) {
  Watcher watcher(board);
  Scheduler scheduler(world, board, watcher, read_plan);
  Site site(http->address(), http->loopback(), board, watcher, scheduler);
  const absl::Cleanup close_first = [&http] { http.reset(); };
  http->Start([&site](const Request& request) { return site.Answer(request); });

  const Situation situation = board.Get();
  log::Info("Serving `{}` at http://{}/, {}", situation.plan->name, http->address().Text(),
            situation.schedule.empty() ? "with no `[schedule]`: it starts no run by itself"
                                       : "running " + situation.schedule);
  TellSystemd("READY=1");
  absl::Status outcome = scheduler.Loop();
  TellSystemd("STOPPING=1");
  return outcome;
}

}  // namespace

absl::Status Serve(const plan::Plan& plan, engine::World& world, const ServeOptions& options) {
  WL_ASSIGN(const Address address, Address::Parse(options.listen.value_or(plan.service->listen)));
  WL_ASSIGN(auto http, HttpServer::Bind(address));
  const HttpServer& bound = *http;
  WL_TRY(CheckServable(plan, plan, bound, world, options));

  Board board;
  board.Edit([&](Situation& situation) {
    situation.plan = std::make_shared<const plan::Plan>(plan);
    situation.grace = world.Now() + plan.service->stale_after.value_or(0);
    situation.serving = true;
  });
  absl::Status outcome =
      ServeWith(std::move(http), board, world, [&]() -> absl::StatusOr<plan::Plan> {
        WL_ASSIGN(plan::Plan edited, options.read_plan());
        WL_TRY(CheckServable(edited, plan, bound, world, options));
        return edited;
      });
  if (outcome.ok()) {
    log::Info("Stopped");
  } else {
    AlertAtExit(*board.Get().plan, outcome);
  }
  return outcome;
}

}  // namespace windlass::server
