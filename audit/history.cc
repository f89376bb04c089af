#include "audit/history.h"

#include <algorithm>

#include "audit/table.h"
#include "replay/graph.h"
#include "replay/record.h"
#include "replay/view.h"

namespace windlass::audit {
namespace {

absl::StatusOr<bool> TakesLoad(const Reader& reader, const Filter& filter,
                               const replay::Load& load) {
  if (!filter.TakesState(replay::Name(load.state)) ||
      !filter.TakesWindow({load.window_begin, load.window_end}) ||
      !filter.TakesTime(load.started, load.ended != 0 ? load.ended : kNever)) {
    return false;
  }
  if (filter.steps.empty()) return true;
  bool tried = false;
  WL_TRY(reader.journal().Read(load.first_event, load.last_event, [&](const schemas::Event& event) {
    const auto* attempt = event.body_as_AttemptStarted();
    tried = tried || (attempt != nullptr && filter.TakesStep(replay::Text(attempt->step())));
    return absl::OkStatus();
  }));
  return tried;
}

// As LoadUpTo, but it also finds a load that was pruned.
absl::StatusOr<std::optional<replay::Load>> NewestUpTo(const Reader& reader, std::int64_t number) {
  std::optional<replay::Load> found = reader.state().load;
  if (!found || number < 1) return std::nullopt;
  if (number < found->number) {
    found.reset();
    WL_TRY(reader.journal().ReadLoads(1, number, journal::Direction::kBackward,
                                      [&found](const replay::Load& load) {
                                        found = load;
                                        return false;
                                      }));
  }
  return found;
}

bool AnyLoad(const replay::Load& /*load*/) { return true; }

// The highest of the loads `low` to `high` for which `holds`, or 0. It must hold for all below too.
// Loads that `counts` rejects are passed over.
template <typename Counts, typename Holds>
absl::StatusOr<std::int64_t> BisectLoads(const Reader& reader, std::int64_t low, std::int64_t high,
                                         const Counts& counts, const Holds& holds) {
  const replay::Load& newest = *reader.state().load;
  std::int64_t found = 0;
  while (low <= high) {
    const std::int64_t middle = low + (high - low) / 2;
    std::optional<replay::Load> probe;
    WL_TRY(reader.journal().ReadLoads(middle, high, journal::Direction::kForward,
                                      [&](const replay::Load& load) {
                                        if (counts(load)) probe = load;
                                        return !probe;
                                      }));
    if (!probe && newest.number >= middle && newest.number <= high && counts(newest))
      probe = newest;
    if (probe && holds(*probe)) {
      found = probe->number;
      low = found + 1;
    } else {
      high = middle - 1;
    }
  }
  return found;
}

}  // namespace

absl::StatusOr<History> ReadHistory(const Reader& reader, const Filter& filter, const Page& page) {
  History history;
  const std::optional<replay::Load>& newest = reader.state().load;
  if (!newest || page.before <= 1) return history;
  absl::Status status;
  const auto visit = [&](const replay::Load& load) {
    if (load.first_event < reader.journal().first()) return false;
    const absl::StatusOr<bool> taken = TakesLoad(reader, filter, load);
    status = taken.status();
    if (!taken.ok() || !*taken) return taken.ok();
    history.more = history.loads.size() >= page.limit;
    if (!history.more) history.loads.push_back(load);
    return !history.more;
  };
  if (newest->number >= page.before || visit(*newest)) {
    WL_TRY(reader.journal().ReadLoads(1, std::min(newest->number, page.before) - 1,
                                      journal::Direction::kBackward, visit));
  }
  WL_TRY(status);
  std::ranges::reverse(history.loads);
  return history;
}

absl::StatusOr<replay::Load> FindLoad(const Reader& reader, std::int64_t number) {
  const std::optional<replay::Load>& newest = reader.state().load;
  WL_ASSIGN(std::optional<replay::Load> found, NewestUpTo(reader, number));
  if (found && found->number != number) found.reset();
  if (found && found->first_event >= reader.journal().first()) return *std::move(found);
  return BadInput(Diagnostic{
      .headline = fmt::format("the journal holds no load {}", number),
      .cause = found     ? "it was pruned"
               : !newest ? "nothing has been loaded yet"
               : number > newest->number
                   ? fmt::format("the newest is load {}", newest->number)
                   : "loads count from 1, and those of another host or a lost journal are missing",
      .next = "`windlass history` lists the loads"}
                      .Text());
}

absl::StatusOr<std::optional<replay::Load>> LoadUpTo(const Reader& reader, std::int64_t number) {
  WL_ASSIGN(std::optional<replay::Load> found, NewestUpTo(reader, number));
  if (found && found->first_event < reader.journal().first()) return std::nullopt;
  return found;
}

absl::StatusOr<std::int64_t> LastPrunedLoad(const Reader& reader) {
  const journal::EventNumber first = reader.journal().first();
  if (first <= 1 || !reader.state().load) return 0;
  return BisectLoads(reader, 1, reader.state().load->number, AnyLoad,
                     [first](const replay::Load& load) { return load.first_event < first; });
}

absl::StatusOr<std::int64_t> LastLoadStartedBefore(const Reader& reader, Time time) {
  if (!reader.state().load) return 0;
  return BisectLoads(reader, 1, reader.state().load->number, AnyLoad,
                     [time](const replay::Load& load) { return load.started < time; });
}

absl::StatusOr<std::int64_t> LastLoadOfDataBefore(const Reader& reader, Time time) {
  if (!reader.state().load) return 0;
  // Windows rise only among the loads of one span: a new step starts them again.
  const schemas::CoverageT* nearest = nullptr;
  const auto rank = [time](const schemas::CoverageT& span) {
    return std::pair(std::min(span.end, time), -span.first_load);
  };
  for (const replay::StepState& step : reader.state().steps) {
    for (const schemas::CoverageT& span : step.coverage) {
      if (span.begin >= time || span.cover == schemas::Cover::Restated) continue;
      if (nearest == nullptr || rank(span) > rank(*nearest)) nearest = &span;
    }
  }
  if (nearest == nullptr) return 0;
  WL_ASSIGN(const std::int64_t found,
            BisectLoads(reader, nearest->first_load, nearest->last_load, replay::HasNewWindow,
                        [time](const replay::Load& load) { return load.window_begin < time; }));
  return std::max(found, nearest->first_load);
}

absl::StatusOr<std::string> DescribePruning(const Reader& reader) {
  const journal::Journal& journal = reader.journal();
  if (journal.first() <= 1 || journal.first() > journal.last()) return "";
  Time oldest = 0;
  WL_TRY(journal.Read(journal.first(), journal.first(), [&oldest](const schemas::Event& event) {
    oldest = event.time();
    return absl::OkStatus();
  }));
  WL_ASSIGN(const std::int64_t last, LastPrunedLoad(reader));
  return fmt::format("History before {} was pruned{}.", ShownCell(Stamp{oldest}),
                     last == 0 ? "" : fmt::format(", up to and including load {}", last));
}

}  // namespace windlass::audit
