// The front page's cards for what has gone wrong, with their buttons. Only for the files of this
// folder.
#pragma once

#include "audit/html/parts.h"

namespace windlass::audit::html {

// For problems.html.
absl::StatusOr<Object> ProblemValues(const Visit& visit, const Assessment& verdict,
                                     const Status& status);

// For streak.html; false if the step has failed at most once.
Data StreakValues(const Visit& visit, const StepStanding& step);

// The step's failure, also while it is being tried again.
std::optional<schemas::FailureT> LastFailure(const StepStanding& step);

// What the newest plan says that the step does; for a partition, its cube.
absl::StatusOr<std::string> DefinitionOf(const Reader& reader, const std::string& id);

}  // namespace windlass::audit::html
