// The steps as people see them: in running order, with the states that follow from the graph.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "replay/standing.h"
#include "replay/state.h"

namespace windlass::replay {

// Points into the state that it was made from.
struct StepView {
  std::string id;
  const Planned* planned = nullptr;  // for a partition, its cube's
  const StepState* state = nullptr;  // never null
  int part = 0;                      // N of `cube/name/N`, else 0
  // In the newest load. A step with nothing to do there is completed; one that joined the plan
  // after that load was closed is queued.
  StepStatus status = StepStatus::Queued;
  int attempts = 0;  // in the newest load
  // The receipt's, else the step's start; absent for steps that have none.
  std::optional<Time> watermark;
};

// Every step of the newest plan, and every partition. Linear in their number.
// A caller that has the Standings passes them, which spares working them out again.
std::vector<StepView> Describe(const State& state,
                               const std::vector<Standing>* standings = nullptr);

// The design's words: "in_doubt", "catch-up", "incremental".
std::string_view Name(StepStatus status);
std::string_view Name(LoadStatus status);
std::string_view Name(LoadKind kind);
std::string_view Name(schemas::Mode mode);

}  // namespace windlass::replay
