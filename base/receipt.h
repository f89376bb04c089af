// A step's row in the warehouse table `windlass_receipts`, as a plain value.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"

namespace windlass {

// Holds all that the step needs to go on exactly once, so a journal can be lost.
struct Receipt {
  // Grows with every move and is never reused; 0 stands for "no receipt".
  std::int64_t counter = 0;
  // Random and positive for each move: two hosts may propose the same counter.
  std::int64_t token = 0;
  // How often the step's work was committed, done by hand or reset.
  std::int64_t commits = 0;
  // Absent for steps without one, before the first window, and after a reset.
  std::optional<Time> watermark;
  // The load and the window of the last move.
  std::int64_t load = 0;
  Window window;
  // Work outside a transaction has begun on `window`, and its outcome is not recorded.
  bool pending = false;
  // Spans below the watermark that `discard` skipped: sorted, and not touching.
  std::vector<Window> gaps;
  // The part of an unfinished `restate` that is done; empty when there is none.
  Window restated;
  // The digest of the step's definition, for steps without a watermark.
  std::string digest;
  // For `cube/name`: the steps `cube/name/1` to `cube/name/<parts>` exist.
  std::int32_t parts = 0;
  // The loader's own record of the last commit; opaque to the engine.
  std::string note;
  // The counter of its last `reset`, by which a journal that missed one can tell.
  std::int64_t reset_counter = 0;
  // How far the step has read a source that is not ordered by time, such as a change log. Only its
  // loader knows what it means. It stays until the loader sets another, or until a `reset`.
  std::string position;

  bool exists() const { return counter != 0; }
  bool SameMove(const Receipt& other) const {
    return counter == other.counter && token == other.token;
  }
  bool operator==(const Receipt&) const = default;
};

}  // namespace windlass
