// /metrics, in Prometheus's text format.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "audit/reader.h"
#include "replay/row_counts.h"
#include "server/situation.h"

namespace windlass::server {

// Counts the events that are written while the service runs, so history costs nothing.
// Not thread-safe.
class Metrics {
 public:
  // Counts what is new since the last call. The first call only notes where the journal ends.
  absl::Status Follow(const audit::Reader& reader);

  std::string Text(const audit::Reader& reader, const Situation& situation, Time now) const;

 private:
  struct Totals {
    std::int64_t attempts = 0;
    Duration duration = 0;
    std::int64_t rows = 0;
    std::int64_t failures = 0;
    std::int64_t retries = 0;
  };
  struct Underway {
    Time started = 0;
    replay::RowCounts rows;
  };

  void Count(const schemas::Event& event, const replay::Outline& outline);
  void CountEnd(const schemas::AttemptEnded& ended, Time time, const replay::Outline& outline);

  std::optional<journal::EventNumber> seen_;
  std::map<std::string, Totals> totals_;  // by planned step
  std::map<std::string, Underway> underway_;
  std::map<replay::LoadStatus, std::int64_t> loads_;
  std::int64_t recoveries_ = 0;
};

}  // namespace windlass::server
