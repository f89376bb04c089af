// Which steps have become slower by one load, and since when. Only for the files of this folder.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "audit/html/pages.h"

namespace windlass::audit::html {

// It compares with the last dozen loads and with ever fewer of the older ones, so its work grows
// only with the logarithm of history.
class Trends {
 public:
  Trends(const Visit& visit, std::int64_t load) : visit_(visit), load_(load) {}

  // "since load 7 (2005-05-25 10:00:00); before, it took 1.2s", or nothing. `duration` is the
  // step's in this load.
  absl::StatusOr<std::string> Of(const std::string& id, Duration duration);

 private:
  struct Sample {
    replay::Load load;
    std::shared_ptr<const LoadResults> results;
  };
  absl::Status ReadSamples();

  const Visit& visit_;
  const std::int64_t load_;
  std::vector<Sample> samples_;  // oldest first
};

}  // namespace windlass::audit::html
