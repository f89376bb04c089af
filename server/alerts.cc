#include "server/alerts.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <future>
#include <nlohmann/json.hpp>
#include <random>

#include "base/hint.h"
#include "base/log.h"
#include "base/secrets.h"
#include "base/sha256.h"
#include "plan/plan.h"
#include "server/delivery.h"

namespace windlass::server {
namespace {

using Json = nlohmann::json;
using On = plan::Alert::On;

struct Mailbox {
  // By subject, the open problems: each one's event and steps.
  std::map<std::string, std::set<std::string>> told;
  std::vector<Json> queue;
  bool operator==(const Mailbox&) const = default;
  NLOHMANN_DEFINE_TYPE_INTRUSIVE(Mailbox, told, queue)
};
using Mailboxes = std::map<std::string, Mailbox>;  // by TargetKey

class OpenFile {
 public:
  OpenFile(const std::string& path, int flags)
      : descriptor_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() {
    if (descriptor_ < 0) return;
    flock(descriptor_, LOCK_UN);  // a child that is being spawned shares it for a moment
    close(descriptor_);
  }

  bool Lock(int how) const { return descriptor_ >= 0 && flock(descriptor_, how) == 0; }
  bool Sync() const { return descriptor_ >= 0 && fsync(descriptor_) == 0; }
  bool Write(std::string_view bytes) const {
    while (descriptor_ >= 0 && !bytes.empty()) {
      const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
      if (count < 0) break;
      bytes.remove_prefix(count);
    }
    return bytes.empty();
  }

 private:
  const int descriptor_;
};

absl::Status CannotKeep(const std::string& path) {
  return Failed(
      fmt::format("cannot keep alerts in {}: {}", path, std::generic_category().message(errno)));
}

// A database's words need not be UTF-8.
std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// Stays the same when the plan's alerts are reordered, and shows no secret.
std::string TargetKey(const plan::Alert& target) {
  return HexSha256(Dump({target.webhook, target.command, target.on})).substr(0, 12);
}

// Lets `change` edit the file's content, and replaces the file if it did.
absl::StatusOr<int> EditMailboxes(const plan::Plan& plan,
                                  const std::function<void(Mailboxes&)>& change) {
  const std::string path = plan.state + "/alerts.json";
  const OpenFile lock(plan.state + "/alerts.lock", O_RDWR | O_CREAT);
  if (!lock.Lock(LOCK_EX)) return CannotKeep(path);
  Mailboxes before;
  bool damaged = false;
  if (std::ifstream file(path); file) {
    try {
      Json::parse(file).get_to(before);
    } catch (const Json::exception&) {
      log::Warning("{} is damaged, and starts afresh: open problems are reported again", path);
      before.clear();
      damaged = true;
    }
  } else if (errno != ENOENT) {
    return CannotKeep(path);
  }
  Mailboxes after = before;
  change(after);
  if (damaged || after != before) {
    const std::string draft = path + ".new";
    const OpenFile file(draft, O_WRONLY | O_CREAT | O_TRUNC);
    if (!file.Write(Dump(after) + "\n") || !file.Sync() ||
        rename(draft.c_str(), path.c_str()) != 0 || !OpenFile(plan.state, O_RDONLY).Sync()) {
      return CannotKeep(path);
    }
  }
  size_t waiting = 0;
  for (const auto& [key, mailbox] : after) waiting += mailbox.queue.size();
  return static_cast<int>(waiting);
}

std::string_view EventName(On on) {
  constexpr std::array<std::string_view, 5> kNames = {"failure", "operator", "stale", "recovery",
                                                      "warning"};
  return kNames.at(static_cast<size_t>(on));
}

void Enqueue(Mailbox& mailbox, const plan::Plan& plan, const plan::Alert& target,
             const Problem& problem, Time now) {
  if (!target.on.contains(problem.on)) return;
  if (mailbox.queue.size() >= kLongestQueue) {
    log::Warning("{} alerts wait for {}; the oldest is dropped", kLongestQueue, target.shown);
    mailbox.queue.erase(mailbox.queue.begin());
  }
  const std::string message = Shorten(CompleteHints(problem.message), 4000);
  // Chat services show `text`, and would take "<!channel>" in a row for their own markup.
  const std::string text = absl::StrReplaceAll(fmt::format("windlass {}: {}", plan.name, message),
                                               {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
  std::random_device random;
  mailbox.queue.push_back({{"id", fmt::format("{:08x}{:08x}", random(), random())},
                           {"event", EventName(problem.on)},
                           {"plan", plan::PlanPartOf(plan.name)},
                           {"env", plan.environment.empty() ? Json() : Json(plan.environment)},
                           {"time", FormatTime(now)},
                           {"load", problem.load == 0 ? Json() : Json(problem.load)},
                           {"steps", problem.steps},
                           {"message", message},
                           {"text", text}});
}

// In `told`, stands for a failure of the run that the isolated steps do not explain.
constexpr const char* kOtherCause = "other cause";

// The recovery of a part of what was `told`, while `problem` goes on with the rest.
std::optional<Problem> PartMended(const std::set<std::string>& told,
                                  const std::set<std::string>& news, const Problem& problem) {
  Problem mended{.on = On::kRecovery, .load = problem.load};
  for (const std::string& item : told) {
    if (item.find('/') != std::string::npos && !news.contains(item)) mended.steps.push_back(item);
  }
  if (mended.steps.empty() && (!told.contains(kOtherCause) || problem.other_cause))
    return std::nullopt;
  mended.message =
      fmt::format("recovered in part: {}\nstill failing: {}",
                  mended.steps.empty() ? "runs go on again" : absl::StrJoin(mended.steps, ", "),
                  absl::StrJoin(problem.steps, ", "));
  return mended;
}

// Names the newly failed steps first, since the message may begin with one that was `told` already.
Problem WithNewsFirst(const std::set<std::string>& told, Problem problem) {
  std::vector<std::string> fresh = problem.steps;
  std::erase_if(fresh, [&told](const std::string& step) { return told.contains(step); });
  if (problem.isolated && !fresh.empty() && fresh.size() < problem.steps.size()) {
    problem.message =
        fmt::format("now failing too: {}\n{}", absl::StrJoin(fresh, ", "), problem.message);
  }
  return problem;
}

// A step that was told under a former id has not recovered, nor is its failure news.
void FollowRenames(const plan::Plan& plan, std::set<std::string>& ids) {
  for (const plan::Step& step : plan.steps) {
    for (const std::string& former : step.was) {
      if (ids.erase(former) > 0) ids.insert(step.id);
    }
  }
}

void Tell(Mailbox& mailbox, const plan::Plan& plan, const plan::Alert& target,
          const Findings& findings, Time now) {
  const bool troubled = !mailbox.told.empty();
  // A target hears of the end of what it was told, or of anything if that is all it asks for.
  const bool only_recovery = target.on == std::set{On::kRecovery};
  for (const auto& [subject, problem] : findings) {
    if (!problem) {
      mailbox.told.erase(subject);
    } else if (only_recovery || target.on.contains(problem->on)) {
      std::set<std::string> news(problem->steps.begin(), problem->steps.end());
      news.emplace(EventName(problem->on));
      if (problem->other_cause) news.emplace(kOtherCause);
      std::set<std::string>& told = mailbox.told[subject];
      FollowRenames(plan, told);
      FollowRenames(plan, news);
      const bool is_news = !std::ranges::includes(told, news);
      const std::optional<Problem> mended =
          problem->isolated && !problem->steps.empty() && !only_recovery
              ? PartMended(told, news, *problem)
              : std::nullopt;
      if (mended) Enqueue(mailbox, plan, target, *mended, now);
      if (is_news) Enqueue(mailbox, plan, target, WithNewsFirst(told, *problem), now);
      // A step whose checks pass again is forgotten, so that their next failure is news.
      if (is_news || mended || problem->on == On::kWarning) told = std::move(news);
    }
  }
  if (troubled && mailbox.told.empty()) {
    Enqueue(mailbox, plan, target, {On::kRecovery, "recovered: what was reported is over"}, now);
  }
}

absl::Status Drain(const plan::Plan& plan, const plan::Alert& target, const std::string& key,
                   const std::vector<Json>& queue, const std::atomic<bool>& stop) {
  for (const Json& alert : queue) {
    const std::string event = alert.value("event", "");
    const absl::Status sent = Deliver(target, Dump(alert), plan.folder, stop);
    if (!sent.ok()) {
      log::Warning("the {} alert did not reach {}, and will be sent again: {}", event, target.shown,
                   MessageOf(sent));
      break;
    }
    log::Info("Sent the {} alert to {}", event, target.shown);
    WL_TRY(
        EditMailboxes(plan, [&](Mailboxes& all) { std::erase(all[key].queue, alert); }).status());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<int> QueueAlerts(const plan::Plan& plan, Time now,
                                const std::function<Findings()>& find) {
  if (plan.service->alerts.empty()) return 0;
  return EditMailboxes(plan, [&](Mailboxes& mailboxes) {
    const Findings findings = find();
    Mailboxes planned;  // a target that has left the plan is owed nothing
    for (const plan::Alert& target : plan.service->alerts) {
      const std::string key = TargetKey(target);
      Tell(planned.emplace(key, mailboxes[key]).first->second, plan, target, findings, now);
    }
    mailboxes = std::move(planned);
  });
}

absl::StatusOr<int> SendAlerts(const plan::Plan& plan, const std::atomic<bool>& stop) {
  if (plan.service->alerts.empty()) return 0;
  const OpenFile sender(plan.state + "/alerts.sending", O_RDWR | O_CREAT);
  const bool alone = sender.Lock(LOCK_EX | LOCK_NB);
  if (!alone && errno != EWOULDBLOCK) return CannotKeep(plan.state);
  Mailboxes owed;
  WL_ASSIGN(const int waiting, EditMailboxes(plan, [&](Mailboxes& all) { owed = all; }));
  if (waiting == 0 || !alone) return waiting;

  std::vector<std::future<absl::Status>> drains;
  for (const plan::Alert& target : plan.service->alerts) {
    auto mailbox = owed.extract(TargetKey(target));
    if (!mailbox || mailbox.mapped().queue.empty()) continue;
    drains.push_back(std::async(std::launch::async, Drain, std::cref(plan), std::cref(target),
                                mailbox.key(), mailbox.mapped().queue, std::cref(stop)));
  }
  for (auto& drain : drains) WL_TRY(drain.get());
  return EditMailboxes(plan, [](Mailboxes&) {});
}

void SendUnkept(const plan::Plan& plan, const Problem& problem, Time now) {
  const std::atomic<bool> never = false;
  for (const plan::Alert& target : plan.service->alerts) {
    Mailbox mailbox;
    Enqueue(mailbox, plan, target, problem, now);
    for (const Json& alert : mailbox.queue) {
      if (const absl::Status sent = Deliver(target, Dump(alert), plan.folder, never); !sent.ok()) {
        log::Warning("the alert did not reach {}: {}", target.shown, MessageOf(sent));
      }
    }
  }
}

}  // namespace windlass::server
