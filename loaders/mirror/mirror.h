// What commands other than `run` ask of mirrors. Their loader is found through loaders/action.h.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "loaders/loader.h"
#include "loaders/mirror/table_diff.h"

namespace windlass::loaders::mirror {

// Compares the mirrored tables themselves with the source as it is now, and changes nothing.
absl::StatusOr<std::vector<TableDiff>> Diff(Attempt& attempt);

// Whether a receipt's position is one in a source's log.
bool HasSlot(const std::string& position);

// The bytes of log that the source keeps for the mirror whose receipt has this position. Nothing if
// the position is not one in a log, or the slot is gone.
absl::StatusOr<std::optional<std::int64_t>> RetainedLogBytes(const plan::Plan& plan,
                                                             const std::string& position,
                                                             const Watch& watch);

// For `reconcile`: why the source does not match the position, which then stops every run. Empty
// if it does.
absl::StatusOr<std::string> WhyForeign(const plan::Plan& plan, const plan::Step& step,
                                       const std::string& position, const Watch& watch);
// The position with which the next run accepts the source as it is, and compares every table.
inline constexpr std::string_view kReconciled = "reconciled";

// For `forget`: drops the step's slot and publication. Returns lines for people.
absl::StatusOr<std::string> DropSlot(const plan::Plan& plan, const std::string& step,
                                     database::Connection& warehouse, const Watch& watch);
// For `forget`, in the open transaction: the step's tables stay, and any mirror may take them on.
absl::Status ReleaseTables(const plan::Plan& plan, const std::string& step,
                           std::optional<Time> watermark, database::Connection& warehouse);

}  // namespace windlass::loaders::mirror
