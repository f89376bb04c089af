// How each step fared in a load, remembered for closed loads, since a page asks again and again.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "audit/load.h"
#include "audit/reader.h"

namespace windlass::audit::html {

// The step's state, or "retried", "by_hand" or "discarded".
std::string_view StateIn(const replay::Load& load, const StepResult& step);

struct Result {
  std::string_view state;  // as StateIn gives it
  int attempts = 0;
  Duration duration = 0;
  std::int64_t rows = 0;
  std::string summary;  // of the above, in words
};

// Its memory is bounded. Not thread-safe.
class Results {
 public:
  // Steps that had nothing to do are left out.
  using ByStep = std::map<std::string, Result, std::less<>>;

  absl::StatusOr<std::shared_ptr<const ByStep>> Of(const Reader& reader, const replay::Load& load);

 private:
  struct Entry {
    std::int64_t number;
    Time started;  // tells it from the load of that number in a journal that was replaced
    std::shared_ptr<const ByStep> results;
  };
  std::deque<Entry> entries_;
  size_t size_ = 0;  // of all their results
};

}  // namespace windlass::audit::html
