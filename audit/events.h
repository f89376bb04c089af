// The journal's events, field for field.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "audit/filter.h"
#include "audit/table.h"
#include "journal/journal.h"

namespace windlass::audit {

// "attempt_started" and the like, in the schema's order.
std::vector<std::string> EventTypes();

// One line: `number`, `time`, `type`, then the body's fields under the schema's names.
std::string EventJson(const schemas::Event& event);

struct EventQuery {
  // Its steps keep the events that name one; its states, those that end an attempt or a load so.
  Filter filter;
  std::vector<std::string> types;
  journal::EventNumber from = 1;  // both included; pruned events are left out
  journal::EventNumber to = INT64_MAX;
};

// Hands the events to `write` in pieces, so memory stays small. kJson is JSON Lines.
absl::Status WriteEvents(const journal::Journal& journal, const EventQuery& query, Format format,
                         const std::function<absl::Status(std::string_view)>& write);

}  // namespace windlass::audit
