// The commands that write: each locks the state folder, replays the journal, settles it against the
// receipts, and does its work. Each is safe to kill at any moment.
//
// An error's ExitCode is the command's, and its message is complete; the caller shows it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "base/time.h"
#include "plan/plan.h"

namespace windlass::replay {
struct State;
}

namespace windlass::engine {

class World;  // engine/world.h

// Who gave a command, for the journal.
struct Actor {
  std::string user;
  std::string host;
  std::string reason;
};

// This process's user and host.
Actor LocalActor(std::string_view reason = {});

struct Context {
  const plan::Plan& plan;
  World& world;
  Actor actor;
  // If set, an operator's command changes nothing unless this accepts the settled state. A form on
  // the page may be older than the load that is unfinished now.
  std::function<absl::Status(const replay::State&)> precondition;
};

struct RunOptions {
  std::optional<Time> until;
  plan::Mode mode = plan::Mode::kIncremental;
  bool prepare = false;             // in place of new windows, one load of the last three phases
  std::vector<std::string> select;  // the words of `--select`; none stands for all steps
};

// Finishes an unfinished load, then loads up to the target.
absl::Status Run(const Context& context, const RunOptions& options);

// What Run would do if every step succeeded. Takes no lock and changes nothing.
struct Forecast {
  struct Attempt {
    std::int64_t load = 0;
    std::string kind;  // of the load, or "recovery"
    Window load_window;
    std::string step;
    std::optional<Window> window;  // as it would be bound
    std::string intent;            // what a model would do at its first attempt, and why
    std::string why;               // it would run; empty if there simply is new time
  };
  struct Wait {
    std::string step;
    std::optional<Time> watermark;
    std::string why;
  };
  struct Sequence {
    std::string place;
    std::string sql;
  };
  std::vector<Attempt> attempts;
  std::vector<Wait> waits;  // the enabled steps that would be left short of the target
  std::map<std::string, std::vector<Sequence>> sequences;  // by step
  bool cut = false;  // more loads would follow than are worth listing
};
absl::StatusOr<Forecast> DryRun(const Context& context, const RunOptions& options);

// Validates the connections and every enabled step's SQL, changing nothing. Returns warnings.
absl::StatusOr<std::vector<std::string>> Check(const Context& context);

// Whether the error says that the journal could not be written, so that a service must exit.
bool IsJournalFailure(const absl::Status& status);

// The operator's commands return what they did, or without `confirmed` would do, as lines for
// people. A step is named by its id, or by a last part of it that only one step has.
absl::StatusOr<std::string> Requeue(const Context& context, const std::vector<std::string>& steps);
// `force` takes the operator's word for a staging table's rows, and for files that came late.
absl::StatusOr<std::string> Complete(const Context& context, const std::string& step,
                                     bool force = false);
absl::StatusOr<std::string> Discard(const Context& context, bool confirmed);
struct ResetOptions {
  std::vector<std::string> steps;  // with those that depend on them; none stands for all
  bool force = false;              // go on although some rows may be loaded twice
};
absl::StatusOr<std::string> Reset(const Context& context, bool confirmed,
                                  const ResetOptions& options = {});
// `force` lets a step without a receipt append to tables that hold rows.
absl::StatusOr<std::string> Accept(const Context& context, const std::vector<std::string>& steps,
                                   bool force = false);
// Only a step that has made something outside its receipt, such as a mirror, needs `confirmed`.
absl::StatusOr<std::string> Forget(const Context& context, const std::string& step,
                                   bool confirmed = true);
// `force` reloads from the start even into targets that hold rows.
absl::StatusOr<std::string> Reconcile(const Context& context, bool confirmed, bool force);

struct RestateOptions {
  std::vector<std::string> steps;
  Time from = 0;
  std::optional<Time> to;   // by default the steps' lowest watermark
  bool restart = false;     // begin at `from` even if an earlier restate from there was cut short
  bool downstream = false;  // also restate the steps that depend on them
  bool force = false;       // go on although some rows may be loaded twice
};
absl::StatusOr<std::string> Restate(const Context& context, const RestateOptions& options);

}  // namespace windlass::engine
