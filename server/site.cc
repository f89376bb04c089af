#include "server/site.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <array>

#include "base/hint.h"
#include "base/log.h"
#include "base/secrets.h"
#include "replay/graph.h"
#include "replay/identity.h"
#include "server/access.h"
#include "server/health.h"

namespace windlass::server {
namespace {

namespace html = audit::html;

constexpr auto kActions =
    std::to_array<std::string_view>({"/run", "/requeue", "/complete", "/discard"});

bool IsAction(std::string_view path) { return std::ranges::find(kActions, path) != kActions.end(); }

int HttpStatus(const absl::Status& error) {
  if (absl::IsNotFound(error)) return 404;
  const int code = ExitCode(error);
  if (code == 1 || absl::IsDataLoss(error)) return 503;
  return code == 2 ? 400 : 409;
}

absl::StatusOr<std::int64_t> NumberIn(const Request& request, std::string_view name,
                                      std::int64_t otherwise) {
  const std::string text = request.Parameter(name);
  std::int64_t number = otherwise;
  if (!text.empty() && (!absl::SimpleAtoi(text, &number) || number < 0)) {
    return BadInput(fmt::format("`{}` must be a whole number, such as 7", name));
  }
  return number;
}

// Whether a form is still about what its page showed: the unfinished load, or the step's doubt.
absl::Status CheckFormIsCurrent(const Request& request, const replay::State& state) {
  WL_ASSIGN(const std::int64_t load, NumberIn(request, "load", 0));
  WL_ASSIGN(const std::int64_t doubt, NumberIn(request, "doubt", 0));
  if (load == 0) return absl::OkStatus();
  const replay::StepState& step = state.Of(request.Parameter("step"));
  // Loads go on beside a step that is isolated, so its forms are about its failure.
  if (const std::string since = request.Parameter("since");
      !since.empty() && request.path != "/discard") {
    if (since == std::to_string(step.failing_since) && !step.receipt.pending)
      return absl::OkStatus();
    return Busy("the step has run again since that page was shown; nothing was done");
  }
  const Receipt& receipt = step.receipt;
  // A doubt can outlast its load, as when the journal was lost.
  const bool doubted = request.path != "/discard" && receipt.pending && receipt.load == load;
  if (!doubted && (state.unfinished() == nullptr || state.load->number != load)) {
    return Busy(fmt::format("load {} is not unfinished any more; nothing was done", load));
  }
  const replay::Planned* planned = replay::FindPlanned(*state.outline, step.id);
  const bool in_doubt = planned != nullptr && replay::IsInDoubt(*planned, step);
  if (request.parameters.contains("doubt") && doubt != (in_doubt ? receipt.counter : 0)) {
    return Busy("the step has run again since that page was shown; nothing was done");
  }
  return absl::OkStatus();
}

Response Redirect(const std::string& cookie) {
  return {.status = 303, .headers = {{"Location", "./"}, {"Set-Cookie", cookie}}};
}

struct Shown {
  std::string title;
  std::string content;
};

absl::StatusOr<Shown> Show(const Request& request, html::Visit visit, const Situation& situation) {
  visit.plan = situation.plan.get();
  visit.filter = request.Parameter("q");
  WL_ASSIGN(visit.from, NumberIn(request, "from", visit.from));
  WL_ASSIGN(visit.before, NumberIn(request, "before", visit.before));
  visit.date = std::string(absl::StripAsciiWhitespace(request.Parameter("date")));
  visit.by_data = request.Parameter("by") != "start";
  visit.state = request.Parameter("state");
  visit.by_time = request.Parameter("sort") == "time";
  visit.whole = request.Parameter("all") == "1";
  WL_TRY(visit.results.Follow(visit.reader));
  const auto titled = [](const std::string& title,
                         absl::StatusOr<std::string> content) -> absl::StatusOr<Shown> {
    WL_TRY(content.status());
    return Shown{title, *std::move(content)};
  };
  if (request.path == "/") {
    WL_ASSIGN(const audit::Evidence evidence, audit::Gather(visit.reader, situation, visit.now));
    const audit::Assessment verdict = audit::Assess(evidence, visit.now);
    return titled(verdict.headline, html::Overview(visit, evidence, verdict));
  }
  if (request.path == "/load") {
    WL_ASSIGN(const std::int64_t number, NumberIn(request, "n", visit.reader.state().highest_load));
    return titled(fmt::format("Load {}", number), html::Load(visit, number));
  }
  if (request.path == "/step") {
    return titled(request.Parameter("id"), html::Step(visit, request.Parameter("id")));
  }
  if (request.path == "/table") {
    return titled(request.Parameter("name"), html::OneTable(visit, request.Parameter("name")));
  }
  if (request.path == "/tables") return titled("Tables", html::Tables(visit));
  if (request.path == "/loads") return titled("Loads", html::Loads(visit));
  if (request.path == "/coverage") return titled("Coverage", html::Coverage(visit));
  if (request.path == "/cubes") return titled("Cubes", html::Cubes(visit));
  return absl::NotFoundError("there is no such page");
}

}  // namespace

struct Site::Exchange {
  const Request& request;
  const Situation& situation;
  const Access& access;
  Time now;
  std::optional<std::string> user;

  bool may_read() const { return user || access.open_to_read(); }

  Response Page(int status, const std::string& title, const absl::StatusOr<std::string>& content,
                bool updates = false) const {
    html::Surround surround{.title = title, .now = now, .updates = updates};
    if (may_read()) {
      surround.plan = situation.plan->name;
      surround.tabs = {{"Overview", "./", request.path == "/"},
                       {"Loads", "loads", request.path.starts_with("/load")},
                       {"Tables", "tables", request.path.starts_with("/table")},
                       {"Coverage", "coverage", request.path == "/coverage"},
                       {"Cubes", "cubes", request.path == "/cubes"}};
      surround.user = user.value_or("");
      surround.may_sign_in = access.has_token() && !user && request.path != "/sign-in";
    }
    const auto page = content.ok() ? html::Frame(surround, *content) : content;
    if (!page.ok()) return {500, MessageOf(page.status()) + "\n"};
    return {status, *page, "text/html; charset=utf-8"};
  }

  bool wants_page() const {
    return request.Header("accept").find("text/html") != std::string::npos;
  }

  // As a page for a browser, and as text for a script.
  Response Say(int status, const std::string& message) const {
    if (!wants_page())
      return {status, CompleteHints(message) + (message.ends_with('\n') ? "" : "\n")};
    const std::string title = status < 400    ? "Done"
                              : status == 404 ? "Not found"
                              : request.post  ? "That was not done"
                                              : "This cannot be shown";
    return Page(status, title, html::Message(title, message), !request.post && status == 503);
  }
  Response Say(const absl::Status& error) const { return Say(HttpStatus(error), MessageOf(error)); }

  Response AskForToken(bool wrong) const {
    Response response =
        wants_page() ? Page(401, "Sign in",
                            html::SignIn(wrong, wrong ? Redact(request.Parameter("name")) : ""))
                     : Say(401, "sign in, or send the header `Authorization: Bearer TOKEN`");
    response.headers.emplace("WWW-Authenticate", "Bearer");
    return response;
  }
};

Response Site::Answer(const Request& request) {
  const Situation situation = board_.Get();
  const Access access(*situation.plan->service, address_, loopback_, sign_outs_);
  const Time now = WallTime();
  Response response =
      access.KnowsHost(request)
          ? Route({request, situation, access, now, access.User(request, now)})
          : Response{403,
                     "this service does not go by that name; add it to `hosts` in `[serve]`\n"};
  response.headers.insert(
      {{"Cache-Control", "no-store"},
       {"Content-Security-Policy",
        "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; "
        "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"},
       {"Referrer-Policy", "same-origin"},
       {"X-Content-Type-Options", "nosniff"}});
  return response;
}

Response Site::Route(const Exchange& exchange) {
  const std::string& path = exchange.request.path;
  if (exchange.request.post) return Post(exchange);
  if (path == "/healthz") return Healthz(exchange);
  if (!exchange.may_read()) return exchange.AskForToken(false);
  if (path == "/page.js") return {200, html::Script(), "text/javascript; charset=utf-8"};
  if (path == "/sign-in" && exchange.access.has_token()) {
    return exchange.Page(200, "Sign in", html::SignIn(false, ""));
  }
  if (IsAction(path)) return {.status = 405, .body = "use POST\n", .headers = {{"Allow", "POST"}}};
  if (path != "/metrics") return View(exchange);
  const auto text = watcher_.MetricsText();
  if (!text.ok()) return exchange.Say(503, MessageOf(text.status()));
  return {200, *text, "text/plain; version=0.0.4; charset=utf-8"};
}

// Anyone may ask, so the answer is one word. Whoever may read the page also learns what is behind.
Response Site::Healthz(const Exchange& exchange) {
  const audit::Assessment verdict = HealthOf(watcher_.Look(), exchange.situation, exchange.now);
  return {verdict.well() ? 200 : 503,
          fmt::format("{}\n{}", verdict.health(), exchange.may_read() ? verdict.behind : "")};
}

Response Site::Post(const Exchange& exchange) {
  const Request& request = exchange.request;
  const Access& access = exchange.access;
  if (!access.has_token()) {
    return exchange.Say(403, "the buttons are off, since the plan's `[serve]` has no `token`");
  }
  if (access.IsCrossSite(request)) {
    return exchange.Say(403, "this request did not come from windlass's own page");
  }
  if (request.path == "/sign-out") return Redirect(access.SignOut(request, exchange.now));
  if (request.path == "/sign-in") {
    const std::string token = request.Parameter("token");
    if (access.IsToken(token) || access.IsToken(ToStd(absl::StripAsciiWhitespace(token)))) {
      return Redirect(access.SignIn(request.Parameter("name"), request, exchange.now));
    }
    log::Warning("{} tried to sign in with a wrong token", request.peer);
    return exchange.AskForToken(true);
  }
  if (!exchange.user) return exchange.AskForToken(false);
  return IsAction(request.path) ? Act(exchange) : exchange.Say(404, "there is no such action");
}

Response Site::RunNow(const Exchange& exchange, const engine::Actor& actor) {
  const audit::Assessment verdict = HealthOf(watcher_.Look(), exchange.situation, exchange.now);
  if (verdict.held) {
    return exchange.Say(
        409, fmt::format("No run was started. {}. {}", verdict.headline, verdict.advice));
  }
  log::Info("{} at {} asked for a run", actor.user, actor.host);
  scheduler_.RunNow(actor);
  return exchange.Say(202, "A run starts now, or as soon as the one under way has ended.");
}

Response Site::Act(const Exchange& exchange) {
  const Request& request = exchange.request;
  const std::string& path = request.path;
  const engine::Actor actor{*exchange.user, request.peer,
                            Redact(ToStd(absl::StripAsciiWhitespace(request.Parameter("reason"))))};
  if (path == "/run") return RunNow(exchange, actor);
  const std::string step = request.Parameter("step");
  if (path == "/complete" && (step.empty() || actor.reason.empty())) {
    return exchange.Say(400, "to complete a step by hand needs its `step` and a `reason`");
  }
  if (path == "/discard" && actor.reason.empty() && !request.Parameter("reason").empty()) {
    return exchange.Say(400,
                        "the `reason` is only spaces; say for the audit why the load is given up");
  }
  const bool confirmed = path != "/discard" || request.Parameter("yes") == "1";
  const auto done = scheduler_.Operate(
      actor, confirmed, [&](engine::Context context) -> absl::StatusOr<std::string> {
        WL_ASSIGN(const audit::Reader reader, watcher_.Look());
        WL_TRY(CheckFormIsCurrent(request, reader.state()));
        // Again under the lock: another process, or settling, may move things on meanwhile.
        context.precondition = [&request](const replay::State& state) {
          return CheckFormIsCurrent(request, state);
        };
        if (path == "/complete") return engine::Complete(context, step);
        if (path == "/discard") return engine::Discard(context, confirmed);
        return engine::Requeue(context,
                               step.empty() ? std::vector<std::string>() : std::vector{step});
      });
  if (!done.ok()) return exchange.Say(done.status());
  if (confirmed)
    log::Info("{} at {} gave the command `{}`", actor.user, actor.host, path.substr(1));
  return exchange.Say(200, *done);
}

Response Site::View(const Exchange& exchange) {
  const std::lock_guard lock(page_mutex_);
  const auto reader = watcher_.Look();
  if (!reader.ok()) return exchange.Say(503, MessageOf(reader.status()));
  const auto shown = Show(exchange.request,
                          {.reader = *reader,
                           .results = results_,
                           .now = WallTime(),
                           .may_act = exchange.user.has_value()},
                          board_.Get());
  if (!shown.ok()) return exchange.Say(shown.status());
  return exchange.Page(200, shown->title, shown->content, /*updates=*/true);
}

}  // namespace windlass::server
