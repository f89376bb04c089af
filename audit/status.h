// How things stand. None of these grows with history.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "audit/filter.h"
#include "audit/reader.h"
#include "replay/state.h"

namespace windlass::audit {

struct StepStanding {
  std::string id;
  replay::StepStatus state = replay::StepStatus::Queued;  // in the newest load
  std::optional<Time> watermark;
  int attempts = 0;
  int sequence = 0;  // the last that ran, or the one that failed; 0 for none
  std::optional<schemas::FailureT> failure;
  std::optional<Time> retry_at;
  std::optional<Time> last_successful;
};

struct Status {
  std::optional<replay::Load> load;  // the newest
  std::vector<StepStanding> steps;   // in running order, partitions included
  std::optional<schemas::RunT> last_run;
  std::optional<std::string> holder;  // of the lock
  bool reset_asked = false;           // the next run starts afresh
};

// Takes the filter's steps and states.
Status ReadStatus(const Reader& reader, const Filter& filter = {});

// A dimension, or a partition of a cube.
struct ReportObject {
  std::string id;
  std::string name;
  std::optional<Time> last_successful;
  std::optional<Time> last_processed;
  std::optional<int> last_status;  // 0 is success; absent if it was never processed
  std::string last_description;
  // For partitions. Keys are integers or times, and empty where there is none.
  int partition = 0;
  std::string key_from;
  std::string key_to;
  std::string last_key;
  int processing_state = 0;  // 1 while an attempt has no outcome
};

std::vector<ReportObject> ReadDimensions(const Reader& reader, const Filter& filter = {});
std::vector<ReportObject> ReadPartitions(const Reader& reader, const Filter& filter = {});

}  // namespace windlass::audit
