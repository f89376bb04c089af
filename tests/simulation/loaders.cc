#include "tests/simulation/loaders.h"

#include <algorithm>
#include <span>

#include "database/mirror/standing.h"
#include "tests/simulation/connection.h"
#include "tests/simulation/promises.h"
#include "tests/simulation/trace.h"

namespace windlass::simulation {
namespace {

class SimulatedLoader : public loaders::Loader {
 public:
  SimulatedLoader(Process& process, int index)
      : process_(process),
        universe_(process.universe()),
        index_(index),
        draft_(universe_.author.drafts()[index]) {}

  absl::Status Check(loaders::Attempt& /*attempt*/,
                     std::vector<std::string>& /*warnings*/) const override {
    Violation("a command that loads has checked a step");
  }
  std::vector<loaders::Sequence> Sequences() const override { return {}; }

 protected:
  Process& process_;
  Universe& universe_;
  const int index_;
  const Draft& draft_;
};

class StatementLoader : public SimulatedLoader {
 public:
  using SimulatedLoader::SimulatedLoader;

  bool Plain() const override { return draft_.plain && !draft_.copies; }

  std::vector<loaders::Sequence> Sequences() const override {
    using Kind = Change::Kind;
    if (draft_.work == Work::kSetup) return {{StatementOf(Kind::kSetUp, index_, draft_.version)}};
    std::vector<loaders::Sequence> sequences;
    if (draft_.clears) sequences.push_back({StatementOf(Kind::kClear, index_)});
    const Kind kind = draft_.work == Work::kStage     ? Kind::kStage
                      : draft_.work == Work::kUpsert  ? Kind::kUpsert
                      : draft_.work == Work::kUnstage ? Kind::kUnstage
                                                      : Kind::kInsert;
    sequences.push_back({StatementOf(kind, index_)});
    return sequences;
  }

  absl::Status Run(loaders::Attempt& attempt) const override {
    if (draft_.copies && universe_.source_down) {
      return With(Failed("the source is down"), Detail::kCode, "08006");
    }
    for (const loaders::Sequence& sequence : Sequences()) {
      WL_TRY(attempt.warehouse.Execute(sequence.sql, attempt.bindings).status());
      WL_TRY(attempt.Ran({.sql = sequence.sql, .rows = 1}));
    }
    return absl::OkStatus();
  }
};

// Also follows a source's log, as a mirror does. Its position is "place draft".
class FollowingLoader final : public StatementLoader {
 public:
  using StatementLoader::StatementLoader;

  absl::Status Run(loaders::Attempt& attempt) const override {
    SourceLog& log = universe_.logs[index_];
    if (!attempt.position.empty()) {
      const std::uint64_t from = std::stoull(attempt.position);
      const bool sound = database::StandingAt(from, {.log_end = log.end, .slot = log.slot}).kind ==
                         database::Standing::Kind::kSound;
      if (sound && log.slot > from)
        Violation("a step has skipped changes that its slot had dropped");
      ++counts[sound ? "logs followed" : "logs repaired"];
    }
    const std::uint64_t to = ++log.end;
    attempt.position = fmt::format("{} {}", to, index_);
    attempt.on_durable = [this, &log, to, position = attempt.position] {
      if (process_.dead()) return Failed("killed");
      if (process_.errand()->restores == universe_.restores && !IsDurable(position)) {
        Violation("a source was told of a position that a crash of the warehouse could lose");
      }
      log.slot = std::max(log.slot, to);
      return absl::OkStatus();
    };
    return StatementLoader::Run(attempt);
  }

 private:
  bool IsDurable(const std::string& position) const {
    const auto sets_it = [&](const auto& move) { return move.to.position == position; };
    return std::ranges::any_of(
        std::span(universe_.warehouse.log()).first(universe_.warehouse.durable()),
        [&](const Transaction& commit) { return std::ranges::any_of(commit.moves, sets_it); });
  }
};

class ReportLoader final : public SimulatedLoader {
 public:
  using SimulatedLoader::SimulatedLoader;

  absl::Status Run(loaders::Attempt& attempt) const override {
    const std::string sql = StatementOf(Change::Kind::kPrepare, index_, attempt.part);
    WL_TRY(attempt.warehouse.Execute(sql, attempt.bindings).status());
    if (draft_.work == Work::kCube && attempt.part == 0) {
      // Their number may also shrink, as after a changed definition.
      attempt.parts = universe_.dice.Below(4);
      attempt.note = "partitions";
      const Contents& contents = universe_.warehouse.contents();
      for (const auto& [part, facts] : contents.TableOf(index_).facts_seen) {
        if (part == 0 || part > attempt.parts || facts != contents.facts || index_ % 2 == 0)
          continue;
        ++counts["partitions found unchanged"];
        attempt.unchanged_parts.push_back(part);
      }
    }
    return attempt.Ran({.sql = sql});
  }
};

class CommandLoader final : public SimulatedLoader {
 public:
  using SimulatedLoader::SimulatedLoader;

  absl::Status Run(loaders::Attempt& attempt) const override {
    if (process_.dead()) return loaders::InDoubt(Failed("killed"));
    const Warehouse& warehouse = universe_.warehouse;
    // A restore that takes the pending receipt back takes the command's effect with it.
    const Errand& errand = *process_.errand();
    if (errand.restores != universe_.restores &&
        warehouse.contents().ReceiptOf(attempt.step.id).token !=
            errand.attempted.at(attempt.step.id)) {
      return loaders::InDoubt(Watch{.stop = &process_.stop, .deadline = 0}.Check());
    }
    Execution begun{.draft = index_,
                    .window = draft_.windowed() ? attempt.window : Window{0, 1},
                    .epoch = warehouse.contents().TableOf(index_).epoch,
                    .backend = &static_cast<SimulatedConnection&>(attempt.warehouse).backend(),
                    .began_at = warehouse.log().size()};
    // It dates from its pending receipt.
    const auto names_step = [&](const auto& move) { return move.step == attempt.step.id; };
    while (begun.began_at > 0 &&
           std::ranges::none_of(warehouse.log()[begun.began_at - 1].moves, names_step)) {
      --begun.began_at;
    }
    WL_TRACE("    {}: command {} begins on {}", process_.name(), attempt.step.id,
             Show(begun.window));
    CheckBeforeCommand(universe_, errand, begun);
    Execution& execution = universe_.executions.emplace_back(begun);
    ++counts["commands run"];

    const Fault fault = process_.Spend(universe_.dice.Between(1, 2000) * kMillisecond);
    const bool cut_short = process_.stop || fault == Fault::kLostConnection;
    const bool failed = fault == Fault::kFatalError || fault == Fault::kRetryableError ||
                        universe_.broken.contains(index_);
    execution.backend = nullptr;

    execution.effective = cut_short ? universe_.dice.OneIn(2) : !failed;
    execution.harmless = !cut_short && failed;
    WL_TRACE("    {}: command {} {}, {} effect", process_.name(), attempt.step.id,
             cut_short ? "is cut short" : "ends", execution.effective ? "with" : "without");
    if (cut_short) {
      return loaders::InDoubt(Watch{.stop = &process_.stop, .deadline = 0}.Check());
    }
    if (failed) {
      return With(Failed("the command failed"), Detail::kCode,
                  fault == Fault::kFatalError ? "exit:1" : "exit:75");
    }
    // The work is done, whether or not the journal can say so.
    const absl::Status journaled = attempt.Ran({.sql = "command"});
    return journaled.ok() ? journaled : loaders::InDoubt(journaled);
  }
};

}  // namespace

std::unique_ptr<loaders::Loader> MakeSimulatedLoader(Process& process, int draft) {
  const Draft& chosen = process.universe().author.drafts()[draft];
  if (chosen.work == Work::kCommand) return std::make_unique<CommandLoader>(process, draft);
  if (chosen.report()) return std::make_unique<ReportLoader>(process, draft);
  // Only some, since each makes the commits before it durable.
  if (chosen.work == Work::kInsert && !chosen.plain && draft % 2 == 0) {
    return std::make_unique<FollowingLoader>(process, draft);
  }
  return std::make_unique<StatementLoader>(process, draft);
}

}  // namespace windlass::simulation
