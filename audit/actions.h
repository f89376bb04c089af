// What operators did, and why.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "audit/filter.h"
#include "audit/reader.h"

namespace windlass::audit {

struct OperatorAction {
  journal::EventNumber event = 0;
  Time time = 0;
  std::string action;  // the command's name; "rename" for `was`, "reset-done" once a run has reset
  std::string user;
  std::string host;
  std::string reason;
  std::int64_t load = 0;  // that it dealt with, or 0
  std::vector<std::string> steps;
  std::string note;
  std::optional<bool> applied;  // absent while its fate is unknown
};

// The action that the event begins, if it is an operator's.
std::optional<OperatorAction> ActionOf(const schemas::Event& event);

// The newest `limit`, which is at least 1, that the filter's steps and `when` take, oldest first.
// It reads only marked events.
absl::StatusOr<std::vector<OperatorAction>> ReadActions(const Reader& reader,
                                                        const Filter& filter = {},
                                                        size_t limit = SIZE_MAX);

// A later load that loaded a part of a load's window again.
struct Restatement {
  std::int64_t load = 0;
  Window window;  // the part
  std::vector<std::string> steps;
  OperatorAction action;  // who and why
};

// Those that have committed since the last `reset`, oldest first.
absl::StatusOr<std::vector<Restatement>> ReadRestatements(const Reader& reader,
                                                          const replay::Load& load);

// An id that a step had before `was` renamed it.
struct FormerId {
  std::string id;
  journal::EventNumber until = 0;
};

// The renames in one journal.
class Renames {
 public:
  // Reads the operators' commands since the last call.
  absl::Status Follow(const Reader& reader);
  // Newest first.
  std::vector<FormerId> Of(const std::string& id) const;

 private:
  std::map<std::string, std::vector<FormerId>> by_id_;  // by the new id, oldest first
  std::map<std::string, FormerId> started_;             // in an amendment that has not ended
  journal::EventNumber followed_ = 0;
};

}  // namespace windlass::audit
