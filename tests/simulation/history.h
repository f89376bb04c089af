// One life of one plan: runs, faults, edits and operators, then calm and the final reckoning.
#pragma once

#include <cstdint>
#include <string>

namespace windlass::simulation {

// Returns, or reports a Violation. The seed fixes all that happens. Unless `events_file` is
// empty, the first host's events are written there, as tests/fuzz/event_fuzzer.cc reads them.
void SimulateHistory(std::uint64_t seed, const std::string& events_file);

}  // namespace windlass::simulation
