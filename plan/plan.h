// A plan as plain, validated values. Paths are absolute, and names are resolved.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/scalar.h"
#include "base/time.h"
#include "plan/actions.h"

namespace windlass::plan {

enum class Phase : std::uint8_t {
  kSetup,
  kMirror,
  kConfiguration,
  kMetadata,
  kFact,
  kModel,
  kProcedure,
  kDimension,
  kCube
};

struct Database {
  std::string name;       // "warehouse", or the source's name
  std::string url;        // with ${VAR} filled in; a SQLite path is absolute. Never shown.
  std::string shown_url;  // as written, with ${VAR} left and any password masked
  std::string schema;     // warehouse only: a plain word in lower case, or empty for its default
  std::string timezone = "UTC";
  std::string time_format = "sql";  // or "iso", "unix", "unix_ms"
  bool hold_back = true;
  bool accept_row_security = false;
  Duration connect_timeout = 10 * kSecond;
  // How long the server may stay silent, even when asked on a second connection.
  Duration network_timeout = 60 * kSecond;
  // How long to wait for the receipts, or for a SQLite file, while someone else holds them.
  Duration lock_timeout = 30 * kSecond;
  // Warehouse only: commits inside a load may return before they are on disk.
  bool async_commit = true;
};

struct Retry {
  int retries = 3;
  Duration interval = 5 * kSecond;
  // SQLSTATEs or their classes, SQLite code names, "exit:N", "timeout".
  std::vector<std::string> errors = {"08",    "57P01",       "57P02",        "57P03",
                                     "53300", "40001",       "40P01",        "55P03",
                                     "HYT00", "SQLITE_BUSY", "SQLITE_LOCKED"};
};

struct Step {
  std::string id;  // "phase/name" or "phase/project/name"
  Phase phase = Phase::kFact;
  std::string name;
  int project = -1;  // index into Plan::projects
  int line = 0;      // in the plan
  // False also when its project is disabled, or its `after` names a disabled step.
  bool enabled = true;
  Time start = 0;  // its own, else its project's, else the plan's
  // Ids that it may have had, from its own and its project's `was`.
  std::vector<std::string> was;

  // It waits for Plan::steps[0, barrier), and for the steps at the indexes in `after`. A step
  // without the key `after` has its own index as barrier. The graph has no cycle.
  int barrier = 0;
  std::vector<int> after;

  Action action;
  std::vector<Script> clear;
  std::vector<Script> checks;
  std::shared_ptr<const struct Rules> rules;      // see plan/rules.h; null if it has none
  bool warns_on_check = false;                    // a failed check or rule does not fail it
  std::vector<std::string> targets;               // `targets` and `into`, as written
  bool names_targets = false;                     // it has the key `targets`, even if that is empty
  std::optional<std::vector<std::string>> reads;  // as written
  Duration lookback = 0;
  Duration align = 0;  // its own; 0 if it has none
  std::optional<Duration> timeout;
  std::shared_ptr<const Retry> retry;  // the plan's with the step's keys over it; never null
  bool idempotent = false;
  bool rerun_on_change = false;

  bool has_watermark() const { return phase != Phase::kSetup && phase < Phase::kDimension; }
  // The result points into the step.
  Traits traits() const { return TraitsOf(action); }
  const Destination* into() const { return traits().into; }
  bool atomic() const { return traits().atomic; }
  // The one table that its rules are for, as written; empty if it has none, or several.
  std::string RuledTable() const;
  bool restatable() const { return has_watermark() && traits().restatable; }
};

struct Project {
  std::string name;
  Bindings vars;  // `[vars]`, then the project's, then `--var`
};

struct Plan {
  // Owns its receipts, records, journal and slots: "shop", or "shop/dev" in an environment.
  std::string name;
  std::string file;    // as the user named it, for messages
  std::string folder;  // of the plan
  std::string state;   // the state folder

  Time start = 0;
  std::string timezone = "UTC";
  Duration lag = 10 * kSecond;
  Duration align = kSecond;
  std::optional<Duration> max_window;
  Duration max_hold_back = kHour;
  int jobs = 1;
  bool manual_resume = false;
  bool isolate = false;  // a failed step holds back only those that depend on it
  Retry retry;
  std::vector<std::string> follows;  // other plans, each as its Plan::name in this environment

  std::string environment;  // `--env`; empty for the default one
  bool has_environments = false;
  // In an environment: the plan as each other one has it whose URL leads to the same warehouse.
  std::vector<std::shared_ptr<const Plan>> neighbours;

  Database warehouse;
  std::map<std::string, Database> sources;
  Bindings vars;  // `[vars]`, then `--var`
  // Every var as the journal may show it, by "name" or "project.name": ${VAR} is left as written.
  std::map<std::string, std::string> shown_vars;
  std::vector<Project> projects;

  // One for each project where it runs for each, in running order: the phases up to the
  // procedures, the cubes (which define their partitions), the dimensions, the virtual cubes.
  // Partitions are steps that only a load knows; they run between the last two groups.
  std::vector<Step> steps;

  // `[schedule]`, `[serve]` and `[[alerts]]`; see plan/service.h. Never null in a plan read.
  std::shared_ptr<const struct Service> service;

  const Bindings& VarsOf(const Step& step) const {
    return step.project < 0 ? vars : projects[step.project].vars;
  }
};

std::string_view PhaseName(Phase phase);

// The parts of a Plan::name. The environment is empty for the default one.
inline std::string_view PlanPartOf(std::string_view name) { return name.substr(0, name.find('/')); }
inline std::string_view EnvironmentOf(std::string_view name) {
  return name.find('/') == std::string_view::npos ? "" : name.substr(name.find('/') + 1);
}

// What the step does, as text for people: its `clear`, action and checks. Redact it before it is
// shown. Two steps that do the same have the same text, wherever they stand in the plan.
std::string Definition(const Step& step);

}  // namespace windlass::plan
