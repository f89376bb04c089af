// Checks a journal against itself and against the warehouse. Changes nothing, and raises no false
// alarm while a load runs, after a kill, or for a backup.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/status.h"
#include "engine/engine.h"
#include "journal/journal.h"
#include "replay/state.h"

namespace windlass::engine {

struct Observation {
  enum class Result : std::uint8_t { kOk, kNote, kFault };

  // "chain", "snapshots", "index", "tiling", "receipts", "staging", "restate", "tables" or "anchor"
  std::string check;
  Result result = Result::kOk;
  std::string detail;
};

// Faults are in the answer; an error says that the checks could not be made.
absl::StatusOr<std::vector<Observation>> Verify(const Context& context);
// Without plan or warehouse, and so with only the first four checks.
absl::StatusOr<std::vector<Observation>> VerifyFolder(const std::string& folder);

// What a replay of the whole journal shows.
struct Inspection {
  std::vector<Observation> observations;
  bool replayed = false;  // to its end; otherwise the rest means nothing
  replay::State state;
  // The first event of the newest completed load since the warehouse was bound or reconciled, or
  // 0. The warehouse must hold a head from there on.
  journal::EventNumber anchor_due = 0;
  bool reconciled = false;  // since the newest completed load
};
absl::StatusOr<Inspection> InspectJournal(const journal::Journal& journal);

}  // namespace windlass::engine
