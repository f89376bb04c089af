// What the warehouse keeps for a Singer tap: its tables in `windlass_streams`, and its state.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "loaders/action.h"

namespace windlass::loaders::programs {

struct StreamRecord {
  std::string target;  // as Table::sql
  std::string plan;
  std::string step;
  std::string stream;
  std::string into;
  std::optional<std::int64_t> version;  // the one that is active
};

// Of every plan. Empty where windlass has yet to make the table.
absl::StatusOr<std::vector<StreamRecord>> ReadStreams(database::Connection& warehouse);
absl::Status SaveStream(database::Connection& warehouse, const StreamRecord& record);

// The state is the receipt's position. Since the journal copies positions, a state that is large or
// holds a secret goes to `windlass_states`, and the position is then its hash.
absl::StatusOr<std::optional<std::string>> ReadState(Attempt& attempt);
absl::Status SaveState(Attempt& attempt, const std::string& state);

// As ActionCode describes them.
absl::Status ResetTaps(const plan::Plan& plan, database::Connection& warehouse);
absl::Status ForgetTap(const plan::Plan& plan, const std::string& step,
                       database::Connection& warehouse);
absl::Status RenameTap(const plan::Plan& plan, const std::string& from, const std::string& to,
                       database::Connection& warehouse);
absl::Status AddTapEffects(const plan::Plan& plan, const plan::Step& step,
                           database::Connection* warehouse, sql::EffectsFinder& finder);

}  // namespace windlass::loaders::programs
