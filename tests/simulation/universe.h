// All that exists in one history, and outlives its processes.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "schemas/journal_generated.h"
#include "tests/simulation/dice.h"
#include "tests/simulation/disk.h"
#include "tests/simulation/plans.h"
#include "tests/simulation/scheduler.h"
#include "tests/simulation/warehouse.h"

namespace windlass::simulation {

enum class Fault : std::uint8_t {
  kNone,
  // These befall the process or the world, at any call.
  kKill,
  kPowerCut,
  kSignal,
  kStall,
  kClockJump,
  kWarehouseCrash,
  kFailover,
  // These fail one call, if it is of the right kind.
  kFullDisk,
  kLostConnection,
  kRetryableError,
  kFatalError,
};

// A journal's newest load, as read from its events without the help of replay/.
struct LoadMark {
  size_t write = 0;  // of the disk, from which on this holds
  std::int64_t number = 0;
  schemas::LoadKind kind = schemas::LoadKind::Regular;
  Window window;
  // It was completed or given up, or another host has overtaken it.
  bool over = true;
  // An operator has queued or completed steps since it last ran.
  bool released = false;
  std::shared_ptr<const plan::Plan> plan;  // when it was opened
  std::int64_t restores = 0;               // likewise
  std::int64_t token = 0;
  std::vector<std::string> readers;  // if it is no restate, and takes only these steps
  bool partial = false;
  bool unchecked = false;
  std::set<int> only;  // the drafts in its two lists, partitions aside
  std::set<int> left_out;

  bool LeavesOut(int draft) const {
    return left_out.contains(draft) || (!only.empty() && !only.contains(draft));
  }
};

struct Host {
  std::string name;
  Disk disk;
  std::vector<LoadMark> marks = {{}};
  bool locked = false;
  bool old_journal = false;  // put back or salvaged, which `verify` may rightly report
  Duration skew = 0;
  std::set<std::int64_t> adopted;  // the tokens of those receipts
};

// What a process was started for. Its transactions may outlive it.
struct Errand {
  std::string_view command;
  std::shared_ptr<const plan::Plan> plan;
  std::vector<Draft> drafts;  // as that plan has them
  Host* host = nullptr;
  Time until = kNever;
  std::set<int> unselected;  // the drafts that its `--select` cannot mean
  bool selects = false;
  mutable Time latest_clock = 0;
  // The counts of these before it.
  std::int64_t restores = 0;
  std::int64_t crashes = 0;
  // For `complete`: the draft and partition whose work the operator has done.
  int by_hand = -1;
  int by_hand_part = 0;
  // Its load's end, once it has settled and its next commit is the completion.
  mutable std::optional<Time> completed_to;

  // The number of Universe::upheavals that came before it or were its own commits.
  mutable std::int64_t upheavals = 0;
  // By load and step.
  mutable std::map<std::pair<std::int64_t, std::string>, int> retries;
  // By step: the token of its newest attempt, and those of its moves that the warehouse committed.
  mutable std::map<std::string, std::int64_t> attempted;
  mutable std::set<std::pair<std::string, std::int64_t>> committed;

  // Its newest load. Once the process has ended, its host may go on, or lose the journal.
  const LoadMark& load() const { return last_load ? *last_load : host->marks.back(); }
  mutable std::optional<LoadMark> last_load;
};

// The steps of each other plan in the warehouse.
inline constexpr std::array<std::string_view, 2> kOthersSteps = {"fact/first", "fact/second"};

// One run of a command step.
struct Execution {
  int draft = 0;
  Window window;
  std::int64_t epoch = 0;
  const Backend* backend = nullptr;  // while it runs
  bool effective = false;
  // It failed plainly, or an operator has found that it had no effect.
  bool harmless = false;
  // A restore to fewer commits than these takes back its pending receipt, and its effect.
  size_t began_at = 0;
};

// The log of changes that a step follows, as its source has it.
struct SourceLog {
  std::uint64_t end = 0;
  std::uint64_t slot = 0;  // the source has dropped the changes before this place
};

struct Universe {
  explicit Universe(std::uint64_t seed);

  Time Clock(const Host& host) const { return clock_offset + scheduler.now() + host.skew; }
  void JumpClock();
  // Loses any tail of the commits that are not durable.
  void CrashWarehouse();
  // Puts the warehouse, and what commands did, back to its first `commits`.
  void Restore(size_t commits);
  // Loses any tail of the writes that are not synced.
  void CutPower(Host& host);
  // The followed plan loads some, or with `all` as far as anyone will ask. Where the plan is in an
  // environment, so do both plans in the default one.
  void RunOtherPlans(bool all = false);
  // Checks the transaction against the promises, and commits it.
  void Commit(Transaction transaction);

  // Whether anyone but the errand's own process has changed the warehouse since it began.
  bool Disturbed(const Errand& errand) const { return errand.upheavals != upheavals; }
  // The runs of a command that count, given the resets so far.
  std::vector<Execution*> ExecutionsOf(int draft);

  Dice dice;
  Scheduler scheduler{dice};
  const bool sqlite;
  Author author{dice, sqlite};
  Warehouse warehouse;
  std::array<Host, 2> hosts;
  std::deque<Execution> executions;
  std::map<int, SourceLog> logs;  // by draft

  // Only some kinds of fault occur in one history, so that each gets its chance to go deep.
  std::vector<Fault> faults;
  std::int64_t snapshot_interval = 0;
  Duration sync_interval = 0;
  int chain_after = 0;
  Time clock_offset = 0;
  // Another client's transaction has been open since then.
  std::optional<Time> open_since;
  std::int64_t upheavals = 0;  // commits and restores
  std::int64_t restores = 0;
  std::int64_t crashes = 0;
  std::map<int, std::int64_t> reset_at;  // by draft: the upheaval that last reset it
  std::set<int> broken;                  // these drafts fail in every attempt
  bool source_down = false;
  Time source_asked = 0;          // the last time that the source vouched for
  std::set<Time> load_ends;       // of all loads so far, in any journal
  std::map<Time, Time> tried_to;  // by the beginning of an attempt's window, the latest end
  // By draft: the windows of its attempts, since they were last cleared.
  std::map<int, std::vector<Window>> attempts;
  int attempts_failed = 0;  // likewise
  bool reset_asked = false;
  // No journal has had to adopt a receipt, or to rewind to one.
  bool one_account = true;
  std::set<int> redone;  // the drafts for which another host has replaced a lost commit
  // A whole transaction has reached the server only after its client had gone.
  bool late_request = false;
};

}  // namespace windlass::simulation
