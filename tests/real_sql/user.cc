#include "tests/real_sql/user.h"

#include <absl/strings/str_split.h>

#include <algorithm>

#include "tests/real_sql/report.h"

namespace windlass::real_sql {
namespace {

// The commands that a message offers, without `windlass`.
std::vector<Words> AdviceIn(const std::string& message) {
  std::vector<Words> commands;
  for (const std::string& part : Words(absl::StrSplit(message, '`'))) {
    if (part.starts_with("windlass ")) commands.emplace_back(absl::StrSplit(part.substr(9), ' '));
  }
  return commands;
}

}  // namespace

User::User(std::uint64_t seed, const Place& place)
    : dice(seed),
      orders(dice),
      author(dice, !place.postgres_url.empty()),
      warehouse(place),
      oracle(design, orders, warehouse),
      hosts{Host(dice, place.folder + "/main.toml"), Host(dice, place.folder + "/other.toml")} {
  warehouse.AddOrders(orders.Values(orders.arrived));
  Publish();
}

void User::Publish() {
  for (int plan = 0; plan < 2 && design.HasPlan(plan); ++plan) {
    const Spelt spelt = SpellPlan(design, plan, warehouse.url());
    warehouse.Make(spelt.objects);
    if (!hosts[plan].SetPlan(spelt.plan)) continue;
    Trace("----- {}.toml\n{}-----", kPlans[plan], spelt.plan);
    level = false;
  }
  for (const Node& node : design.nodes) {
    const Mask fresh = orders.arrived & orders.Within({kStart, until}) & ~filed_[node.number];
    if (node.entries[0].write != Write::kFiles || fresh == 0) continue;
    Trace("# a new file in {} has the orders {}", InboxOf(node), Show(fresh));
    warehouse.WriteFile(InboxOf(node), orders.Csv(fresh));
    filed_[node.number] |= fresh;
  }
}

void User::LetTimePass() {
  until = std::min(kEnd, until + dice.Between(1, 2 * kDay / design.align) * design.align);
  Publish();
}

Outcome User::Do(int plan, const Words& words, bool may_kill) {
  const int kill_rate = may_kill ? dice.Among({0, 0, 15, 60}) : 0;
  Outcome outcome = hosts[plan].Do(words, kill_rate);
  warehouse.ForgetReceipts();
  oracle.Hear(outcome);
  if (plan == 0) level = outcome.ok() && words[0] == "run";
  return outcome;
}

Outcome User::Insist(int plan, const Words& words) {
  Outcome outcome = Do(plan, words, true);
  if (!outcome.killed) return outcome;
  Outcome again = Do(plan, words, false);
  std::ranges::move(outcome.warnings, std::back_inserter(again.warnings));
  return again;
}

Outcome User::Run(int plan, bool may_kill, bool failing) {
  Outcome outcome = Do(plan, {"run", "--until", Spell(until)}, may_kill);
  if (outcome.ok()) {
    oracle.Check(plan, until);
  } else if (!outcome.killed && !(failing && outcome.exit == 1) && !troubled && author.tidy()) {
    throw Violation{"an ordinary run was refused", outcome.said};
  }
  return outcome;
}

Outcome User::Reset(int plan, const std::vector<Step>& steps) {
  Words words{"reset"};
  for (const Step& step : steps) words.push_back(step.id);
  words.emplace_back("--yes");
  Outcome outcome = Insist(plan, words);
  if (!outcome.ok()) return outcome;
  std::vector<Step> reloaded = steps.empty() ? design.Steps() : steps;
  std::erase_if(reloaded, [plan](const Step& step) { return step.plan != plan || !step.planned; });
  oracle.Reset(reloaded);
  ++counts[steps.empty() ? "resets of a plan" : "resets of some steps"];
  return outcome;
}

// Does the first thing that the message offers and that has not been tried. False if there is none.
bool User::FollowAdvice(int plan, const std::string& message, std::vector<Words>& tried) {
  if (message.find("targets") != std::string::npos && author.NameAllTargets()) {
    Publish();
    tried.clear();
    return true;
  }
  for (const Words& words : AdviceIn(message)) {
    const bool safe = words[0] == "reconcile" || words[0] == "requeue" || words[0] == "reset";
    if (!safe || std::ranges::count(words, "--force") > 0 || std::ranges::count(tried, words) > 0)
      continue;
    tried.push_back(words);
    std::vector<Step> steps = design.Steps();
    std::erase_if(steps, [&](const Step& step) { return std::ranges::count(words, step.id) == 0; });
    const Outcome outcome = words[0] == "reset"       ? Reset(plan, steps)
                            : words[0] == "reconcile" ? Insist(plan, {"reconcile", "--yes"})
                                                      : Insist(plan, words);
    if (outcome.ok()) ++counts["refusals answered as they advise"];
    if (outcome.ok() || FollowAdvice(plan, outcome.said, tried)) return true;
  }
  return false;
}

void User::Finish(int plan) {
  std::vector<Words> tried;
  bool reset = false;
  Outcome outcome;
  for (int round = 0; round < 12; ++round) {
    outcome = Run(plan, round < 2);
    if (outcome.ok()) return;
    if (outcome.killed || FollowAdvice(plan, outcome.said, tried)) continue;
    if (author.Tidy()) {
      ++counts["refusals answered by undoing edits"];
      troubled = true;
      tried.clear();
      Publish();
      continue;
    }
    if (std::exchange(reset, true)) break;
    ++counts["refusals answered by a reset that they do not advise"];
    author.NameAllTargets();
    Publish();
    if (!Reset(plan, {}).ok()) break;
  }
  throw Violation{"there is no way on from a refusal", outcome.said};
}

void User::Finish() {
  for (int plan = 0; plan < 2 && design.HasPlan(plan); ++plan) Finish(plan);
  troubled = !author.tidy();
}

}  // namespace windlass::real_sql
