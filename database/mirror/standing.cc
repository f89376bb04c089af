#include "database/mirror/standing.h"

namespace windlass::database {

Standing StandingAt(std::uint64_t position, const LogFacts& facts) {
  using enum Standing::Kind;
  if (!facts.same_source)
    return {kForeign, "the source's URL leads to another cluster or database"};
  if (facts.log_end < position) {
    return {kForeign, "the log ends before the mirror's position, so the source was restored"};
  }
  if (!facts.slot) return {kBroken, "the replication slot is gone"};
  if (!facts.slot_valid) return {kBroken, "the source has invalidated the replication slot"};
  if (*facts.slot > position)
    return {kBroken, "the replication slot is past the mirror's position"};
  if (!facts.same_publication) return {kBroken, "the publication was dropped or altered"};
  return {};
}

}  // namespace windlass::database
