#include "plan/keys.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <string>

#include "plan/action_kind.h"

namespace windlass::plan {
namespace {

// clang-format off
constexpr auto kKeys = std::to_array<Key>({
    {.name = "name", .places = in::kTop, .type = Type::kName,
     .meaning = "Names the plan's receipts; several plans may share one warehouse.",
     .example = R"("rentals")", .required = true},
    {.name = "start", .places = in::kTop, .type = Type::kTime,
     .meaning = "Where the first window begins.",
     .example = "2005-05-01", .required = true},
    {.name = "state", .places = in::kTop, .type = Type::kText,
     .meaning = "The folder of the journal and the log.",
     .example = R"("state")", .fallback = R"(".windlass")"},
    {.name = "timezone", .places = in::kTop, .type = Type::kZone,
     .meaning = "The zone of days in `align`, of `cron`, and of the plan's zoneless times.",
     .example = R"("Europe/Paris")", .fallback = R"("UTC")"},
    {.name = "lag", .places = in::kTop, .type = Type::kDuration,
     .meaning = "How far behind the present a run stops, for slow commits and clock skew.",
     .example = R"("5m")", .fallback = R"("10s")"},
    {.name = "align", .places = in::kTop, .type = Type::kDuration,
     .meaning = "A run's target is rounded down to this. Date-only columns need `1d`.",
     .example = R"("1d")", .fallback = R"("1s")", .least = 1},
    {.name = "max_window", .places = in::kTop, .type = Type::kDuration,
     .meaning = "The longest window of one load.",
     .example = R"("7d")", .least = 1},
    {.name = "max_hold_back", .places = in::kTop, .type = Type::kDuration,
     .meaning = "How long an open transaction may hold the target back before a run exits 1.",
     .example = R"("2h")", .fallback = R"("1h")"},
    {.name = "jobs", .places = in::kTop, .type = Type::kInteger,
     .meaning = "How many steps run at once.",
     .example = "4", .fallback = "1", .least = 1, .most = 1024},
    {.name = "on_failure", .places = in::kTop, .type = Type::kChoice,
     .meaning = "With `isolate`, a failed step holds back only the steps that depend on it.",
     .example = R"("isolate")", .fallback = R"("stop")", .choices = "stop isolate"},
    {.name = "resume", .places = in::kTop, .type = Type::kChoice,
     .meaning = "With `manual`, nothing runs after a failed or interrupted load until an "
                "operator acts.",
     .example = R"("manual")", .fallback = R"("auto")", .choices = "auto manual"},
    {.name = "follows", .places = in::kTop, .type = Type::kTexts,
     .meaning = "Plans in the same warehouse. This one loads no time that they have not loaded.",
     .example = R"(["ingest"])"},
    {.name = "vars", .places = in::kTop, .type = Type::kVars,
     .meaning = "Values that SQL binds as `:name`.",
     .example = "{ store = 1 }"},
    {.name = "warehouse", .places = in::kTop, .type = Type::kTable,
     .meaning = "The database that is loaded.",
     .holds = in::kWarehouse},
    {.name = "sources", .places = in::kTop, .type = Type::kTablesByName,
     .meaning = "The databases that copies read.",
     .holds = in::kSource},
    {.name = "projects", .places = in::kTop, .type = Type::kTables,
     .meaning = "Metadata steps run for each project, or once if there is none.",
     .holds = in::kProject},
    {.name = "retry", .places = in::kTop, .type = Type::kTable,
     .meaning = "Which failures are tried again.",
     .holds = in::kRetry},
    {.name = "schedule", .places = in::kTop, .type = Type::kTable,
     .meaning = "When `serve` runs the plan.",
     .holds = in::kSchedule},
    {.name = "serve", .places = in::kTop, .type = Type::kTable,
     .meaning = "The web page of `serve`.",
     .holds = in::kServe},
    {.name = "alerts", .places = in::kTop, .type = Type::kTables,
     .meaning = "Who is told when something changes.",
     .holds = in::kAlert},
    {.name = "env", .places = in::kTop, .type = Type::kTablesByName,
     .meaning = "What `--env NAME` changes.",
     .holds = in::kEnvironment},
    {.name = "setup", .places = in::kTop, .type = Type::kTables,
     .meaning = "Steps that run once ever, before all others.",
     .holds = in::kSetup},
    {.name = "mirror", .places = in::kTop, .type = Type::kTables,
     .meaning = "Steps that keep tables equal to a source's, in every run.",
     .holds = in::kMirror},
    {.name = "configuration", .places = in::kTop, .type = Type::kTables,
     .meaning = "Steps that run before the metadata, in each load.",
     .holds = in::kConfiguration},
    {.name = "metadata", .places = in::kTop, .type = Type::kTables,
     .meaning = "Steps that run for each project, project by project.",
     .holds = in::kMetadata},
    {.name = "fact", .places = in::kTop, .type = Type::kTables,
     .meaning = "Steps that run after all metadata.",
     .holds = in::kFact},
    {.name = "model", .places = in::kTop, .type = Type::kTables,
     .meaning = "SELECTs in files, from which views and tables are built after the facts.",
     .holds = in::kModel},
    {.name = "procedure", .places = in::kTop, .type = Type::kTables,
     .meaning = "Steps that run after the facts, and in `prepare`.",
     .holds = in::kProcedure},
    {.name = "dimension", .places = in::kTop, .type = Type::kTables,
     .meaning = "Tables of members that cubes join.",
     .holds = in::kDimension},
    {.name = "cube", .places = in::kTop, .type = Type::kTables,
     .meaning = "Aggregates of a fact table, kept up to date.",
     .holds = in::kCube},
    {.name = "url", .places = in::kWarehouse, .type = Type::kText,
     .meaning = "`sqlite:PATH`, `postgresql://…`, `mysql://…`, `duckdb:PATH` or `odbc:…`. "
                "Takes `${VAR}`.",
     .example = R"("sqlite:dw.db")", .fallback = R"("sqlite:warehouse.db")"},
    {.name = "schema", .places = in::kWarehouse, .type = Type::kName,
     .meaning = "Where the receipts, and tables named without a schema, are made and found. It is "
                "made if missing. Not on SQLite.",
     .example = R"("dev")"},
    {.name = "url", .places = in::kSource, .type = Type::kText,
     .meaning = "As the warehouse's.",
     .example = R"("sqlite:shop.db")", .required = true},
    {.name = "timezone", .places = in::kDatabase, .type = Type::kZone,
     .meaning = "The zone of the database's zoneless times.",
     .example = R"("Europe/Paris")", .fallback = R"("UTC")"},
    {.name = "time_format", .places = in::kDatabase, .type = Type::kChoice,
     .meaning = "SQLite only: how times are stored. `sql` is `2005-05-25 10:00:00`; `iso` has "
                "a `T`.",
     .example = R"("unix")", .fallback = R"("sql")", .choices = "sql iso unix unix_ms"},
    {.name = "hold_back", .places = in::kDatabase, .type = Type::kBool,
     .meaning = "On PostgreSQL, keeps the target behind other clients' open transactions.",
     .example = "false", .fallback = "true"},
    {.name = "accept_row_security", .places = in::kDatabase, .type = Type::kBool,
     .meaning = "On PostgreSQL, goes on where row-level security hides rows from a copy.",
     .example = "true", .fallback = "false"},
    {.name = "connect_timeout", .places = in::kDatabase, .type = Type::kDuration,
     .meaning = "How long connecting may take.",
     .example = R"("3s")", .fallback = R"("10s")", .least = 1},
    {.name = "network_timeout", .places = in::kDatabase, .type = Type::kDuration,
     .meaning = "How long the server may stay silent before the connection counts as lost.",
     .example = R"("5m")", .fallback = R"("60s")", .least = 1},
    {.name = "lock_timeout", .places = in::kDatabase, .type = Type::kDuration,
     .meaning = "How long to wait for the receipts, or a SQLite file, that someone else holds.",
     .example = R"("5m")", .fallback = R"("30s")", .least = 1},
    {.name = "async_commit", .places = in::kWarehouse, .type = Type::kBool,
     .meaning = "Commits inside a load may return before they are on disk; a completed load "
                "always is.",
     .example = "false", .fallback = "true"},
    {.name = "name", .places = in::kProject, .type = Type::kName,
     .meaning = "Part of its steps' ids.",
     .example = R"("north")", .required = true},
    {.name = "source", .places = in::kProject, .type = Type::kName,
     .meaning = "The default source of its copies.",
     .example = R"("shop")"},
    {.name = "vars", .places = in::kProject, .type = Type::kVars,
     .meaning = "Its own vars, over `[vars]`.",
     .example = "{ store = 2 }"},
    {.name = "enabled", .places = in::kProject, .type = Type::kBool,
     .meaning = "`false` disables its steps.",
     .example = "false", .fallback = "true"},
    {.name = "start", .places = in::kProject, .type = Type::kTime,
     .meaning = "Where its steps begin, in place of the plan's `start`.",
     .example = "2006-01-01"},
    {.name = "was", .places = in::kProject, .type = Type::kTexts,
     .meaning = "Its earlier names, so that its steps keep their receipts.",
     .example = R"("east")"},
    {.name = "retries", .places = in::kRetry, .type = Type::kInteger,
     .meaning = "Further attempts after the first.",
     .example = "5", .fallback = "3", .most = 1'000'000},
    {.name = "interval", .places = in::kRetry, .type = Type::kDuration,
     .meaning = "The wait before each.",
     .example = R"("1m")", .fallback = R"("5s")"},
    {.name = "errors", .places = in::kRetry, .type = Type::kTexts,
     .meaning = "SQLSTATEs or their classes, SQLite code names, `exit:N`, `timeout`.",
     .example = R"(["40", "exit:75"])",
     .fallback = R"(["08", "57P01", "57P02", "57P03", "53300", "40001", "40P01", )"
                 R"("55P03", "HYT00", "SQLITE_BUSY", "SQLITE_LOCKED"])"},
    {.name = "every", .places = in::kSchedule, .type = Type::kDuration,
     .meaning = "The time between runs.",
     .example = R"("15m")", .without = "cron", .least = 1},
    {.name = "cron", .places = in::kSchedule, .type = Type::kText,
     .meaning = "Minute, hour, day, month and weekday, in the plan's `timezone`.",
     .example = R"("30 2 * * *")"},
    {.name = "stale_after", .places = in::kSchedule, .type = Type::kDuration,
     .meaning = "Data older than this is stale: `/healthz` fails and alerts go out.",
     .example = R"("26h")", .least = 1},
    {.name = "keep", .places = in::kSchedule, .type = Type::kDuration,
     .meaning = "`serve` prunes history older than this.",
     .example = R"("90d")", .least = 1},
    {.name = "listen", .places = in::kServe, .type = Type::kText,
     .meaning = "`HOST:PORT`. Any address but loopback needs `token`.",
     .example = R"("127.0.0.1:9000")", .fallback = R"("127.0.0.1:8080")"},
    {.name = "token", .places = in::kServe, .type = Type::kText,
     .meaning = "Turns the page's buttons on, and guards them. Takes `${VAR}`.",
     .example = R"("a-long-random-text")"},
    {.name = "hosts", .places = in::kServe, .type = Type::kTexts,
     .meaning = "Further names allowed in a request's `Host`, such as a proxy's.",
     .example = R"(["loads.example.com"])"},
    {.name = "webhook", .places = in::kAlert, .type = Type::kText,
     .meaning = "An `http` or `https` URL that gets a JSON POST. Takes `${VAR}`.",
     .example = R"("https://example.com/hook")"},
    {.name = "command", .places = in::kAlert, .type = Type::kAnyTexts,
     .meaning = "A program: a list is argv, a string goes to `sh -c`.",
     .example = R"(["notify", "loads"])"},
    {.name = "on", .places = in::kAlert, .type = Type::kChoices,
     .meaning = "What it is told of.",
     .example = R"(["failure"])", .fallback = R"(["failure", "operator", "stale", "recovery", "warning"])",
     .choices = "failure operator stale recovery warning"},
    {.name = "timeout", .places = in::kAlert, .type = Type::kDuration,
     .meaning = "How long one delivery may take.",
     .example = R"("3s")", .fallback = R"("10s")", .least = 1},
    {.name = "warehouse", .places = in::kEnvironment, .type = Type::kTable,
     .meaning = "Overrides the plan's, key by key.",
     .holds = in::kWarehouse},
    {.name = "sources", .places = in::kEnvironment, .type = Type::kTablesByName,
     .meaning = "Overrides each source, key by key.",
     .holds = in::kSource},
    {.name = "vars", .places = in::kEnvironment, .type = Type::kVars,
     .meaning = "Overrides `[vars]`, key by key.",
     .example = "{ store = 1 }"},
    {.name = "start", .places = in::kEnvironment, .type = Type::kTime,
     .meaning = "In place of the plan's `start`.",
     .example = "2006-01-01"},
    {.name = "follows", .places = in::kEnvironment, .type = Type::kTexts,
     .meaning = "In place of the plan's `follows`.",
     .example = "[]"},
    {.name = "schedule", .places = in::kEnvironment, .type = Type::kTable,
     .meaning = "Overrides the plan's, key by key. `every` replaces `cron`, and `cron` `every`.",
     .holds = in::kSchedule},
    {.name = "serve", .places = in::kEnvironment, .type = Type::kTable,
     .meaning = "Overrides the plan's, key by key.",
     .holds = in::kServe},
    {.name = "alerts", .places = in::kEnvironment, .type = Type::kTables,
     .meaning = "Its only alerts: it inherits none.",
     .holds = in::kAlert},
    {.name = "disable", .places = in::kEnvironment, .type = Type::kTexts,
     .meaning = "Ids or patterns of the steps that are disabled in it.",
     .example = R"(["mirror/*"])"},
    {.name = "name", .places = in::kStep, .type = Type::kName,
     .meaning = "The last part of its id. A dimension's table and a cube's view have this name.",
     .example = R"("daily")", .required = true},
    {.name = "enabled", .places = in::kStep | in::kModel, .type = Type::kBool,
     .meaning = "`false` leaves it out, with every step whose `after` names it.",
     .example = "false", .fallback = "true"},
    {.name = "ordinal", .places = in::kStep, .type = Type::kInteger,
     .meaning = "Within a phase, lower runs first; equals keep the file's order.",
     .example = "10", .fallback = "0", .least = -1'000'000'000, .most = 1'000'000'000},
    {.name = "after", .places = in::kStep | in::kModel, .type = Type::kTexts,
     .meaning = "The only steps of its phase that it waits for. Without it, it waits for every "
                "earlier step.",
     .example = "[]"},
    {.name = "timeout", .places = in::kStep | in::kModel, .type = Type::kDuration,
     .meaning = "An attempt that takes longer is cancelled and fails.",
     .example = R"("30m")", .least = 1},
    {.name = "retry", .places = in::kStep | in::kModel, .type = Type::kTable,
     .meaning = "Overrides `[retry]`, key by key.",
     .holds = in::kRetry},
    {.name = "checks", .places = in::kStep | in::kModel, .type = Type::kTexts,
     .meaning = "Queries run after its action and before `COMMIT`; any row fails the step.",
     .example = R"(["SELECT 1 FROM daily WHERE total < 0"])"},
    {.name = "unique", .places = in::kRuled, .type = Type::kTexts,
     .meaning = "A rule for its one table, checked before `COMMIT`: no two rows agree in all these "
                "columns.",
     .example = R"(["id"])"},
    {.name = "not_null", .places = in::kRuled, .type = Type::kTexts,
     .meaning = "A rule: these columns hold no NULL.",
     .example = R"(["id"])"},
    {.name = "accepted", .places = in::kRuled, .type = Type::kValuesByName,
     .meaning = "A rule: each column holds only these values, or NULL.",
     .example = R"({ status = ["open", "paid"] })"},
    {.name = "references", .places = in::kRuled, .type = Type::kTextByName,
     .meaning = "A rule: each column's values, NULL aside, are in that table's column.",
     .example = R"({ customer_id = "customers.id" })"},
    {.name = "on_check", .places = in::kRuled, .type = Type::kChoice,
     .meaning = "With `warn`, a failed check or rule is reported, and the step commits.",
     .example = R"("warn")", .fallback = R"("fail")", .choices = "fail warn"},
    {.name = "targets", .places = in::kStep & ~in::kMirror, .type = Type::kTexts,
     .meaning = "The tables that it fills, which `reset` empties; `[]` says none.",
     .example = R"(["daily"])"},
    {.name = "reads", .places = in::kStep | in::kModel, .type = Type::kTexts,
     .meaning = "The tables that it reads, where windlass cannot see them; `[]` says none.",
     .example = R"(["sales"])"},
    {.name = "clear", .places = in::kStep & ~in::kMirror, .type = Type::kTexts,
     .meaning = "SQL run before its action, in its transaction.",
     .example = R"("DELETE FROM daily")"},
    {.name = "was", .places = in::kActing | in::kMirror, .type = Type::kTexts,
     .meaning = "Its earlier names or ids, so that it keeps its receipt.",
     .example = R"("old-name")"},
    {.name = "start", .places = in::kWindowed | in::kMirror | in::kModel, .type = Type::kTime,
     .meaning = "Where it begins, in place of its project's or the plan's `start`.",
     .example = "2006-01-01"},
    {.name = "align", .places = in::kWindowed | in::kMirror | in::kModel, .type = Type::kDuration,
     .meaning = "Its windows end only on these boundaries, whatever `max_window` says.",
     .example = R"("1d")", .least = 1},
    {.name = "lookback", .places = in::kWindowed, .type = Type::kDuration,
     .meaning = "Moves `:window_begin` this much earlier, for late rows.",
     .example = R"("3d")", .with = "clear key"},
    {.name = "each_project", .places = in::kFact, .type = Type::kBool,
     .meaning = "Runs it for every project before the next step starts.",
     .example = "true", .fallback = "false"},
    {.name = "rerun", .places = in::kSetup, .type = Type::kChoice,
     .meaning = "Whether it runs again when its text has changed; `never` warns instead.",
     .example = R"("on_change")", .fallback = R"("never")", .choices = "never on_change"},
});
// clang-format on

// The keys above, and then those of the actions.
class KeyTable {
 public:
  KeyTable() : keys_(kKeys.begin(), kKeys.end()) {
    // The reference lists the keys that choose an action before those that adjust one.
    for (const bool choosing : {true, false}) {
      for (const ActionKind& kind : ActionKinds()) {
        for (const Key& key : kind.keys) {
          if ((std::ranges::count(Words(kind.named_by), key.name) > 0) == choosing) Add(key);
        }
      }
    }
  }

  std::span<const Key> keys() const { return keys_; }

 private:
  void Add(const Key& key) {
    const auto same = std::ranges::find_if(keys_, [&key](const Key& known) {
      return known.name == key.name && (known.places & key.places) != 0;
    });
    if (same == keys_.end()) return keys_.push_back(key);
    same->with = Join(same->with, key.with);
    same->without = Join(same->without, key.without);
  }

  // In the order of the table.
  std::string_view Join(std::string_view some, std::string_view more) {
    std::vector<std::string_view> words = Words(some);
    std::ranges::copy(Words(more), std::back_inserter(words));
    std::ranges::sort(words, {}, [this](std::string_view word) {
      return std::ranges::find(keys_, word, &Key::name);
    });
    return texts_.emplace_back(fmt::format("{}", fmt::join(words, " ")));
  }

  std::vector<Key> keys_;
  std::deque<std::string> texts_;
};

}  // namespace

std::span<const Key> Keys() {
  static const KeyTable kTable;
  return kTable.keys();
}

const Key* FindKey(Places place, std::string_view name) {
  for (const Key& key : Keys()) {
    if ((key.places & place) != 0 && key.name == name) return &key;
  }
  return nullptr;
}

std::string OneOf(Places place) {
  if (place == in::kAlert) return "webhook command";
  std::string words;
  for (const ActionKind& kind : ActionKinds()) {
    if ((kind.places & place) != 0) words += (words.empty() ? "" : " ") + kind.named_by;
  }
  return words;
}

std::string_view PlaceName(Places place) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"the top of the plan", "[warehouse]", "[sources.NAME]", "[[projects]]", "[retry]",
       "[schedule]", "[serve]", "[[alerts]]", "[[setup]]", "[[configuration]]", "[[metadata]]",
       "[[fact]]", "[[procedure]]", "[[dimension]]", "[[cube]]", "[[mirror]]", "[[model]]",
       "[env.NAME]"});
  return kNames.at(std::countr_zero(place));
}

std::vector<std::string_view> Words(std::string_view words) {
  std::vector<std::string_view> result;
  while (!words.empty()) {
    result.push_back(words.substr(0, words.find(' ')));
    words.remove_prefix(std::min(words.size(), result.back().size() + 1));
  }
  return result;
}

}  // namespace windlass::plan
