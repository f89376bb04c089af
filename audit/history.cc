#include "audit/history.h"

#include <algorithm>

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
  std::optional<replay::Load> found;
  if (newest && newest->number == number) {
    found = newest;
  } else if (newest && number < newest->number) {
    WL_TRY(reader.journal().ReadLoads(number, number, journal::Direction::kForward,
                                      [&found](const replay::Load& load) {
                                        found = load;
                                        return false;
                                      }));
  }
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

}  // namespace windlass::audit
