#include "replay/move.h"

#include <algorithm>

#include "replay/graph.h"

namespace windlass::replay {
namespace {

std::vector<Window> Without(const std::vector<Window>& gaps, Window filled) {
  std::vector<Window> rest;
  for (const Window gap : gaps) {
    for (const Window part : {Window{gap.begin, std::min(gap.end, filled.begin)},
                              Window{std::max(gap.begin, filled.end), gap.end}}) {
      if (!part.empty()) rest.push_back(part);
    }
  }
  return rest;
}

}  // namespace

Receipt Moved(const StepState& step, std::int64_t token) {
  Receipt receipt = step.receipt;
  receipt.counter = step.highest_counter + 1;
  receipt.token = token;
  return receipt;
}

Receipt Begun(const StepState& step, const Load& load, Window window, std::int64_t token) {
  Receipt receipt = Moved(step, token);
  receipt.load = load.number;
  receipt.window = window;
  receipt.pending = true;
  if (load.kind == LoadKind::Restate && !window.empty()) {
    receipt.restated = {load.restate_begin, window.begin};
  }
  return receipt;
}

Receipt BegunAgain(const StepState& step, const Load& load, Window window, std::int64_t token) {
  Receipt receipt = Begun(step, load, window, token);
  receipt.restated = step.receipt.restated;
  return receipt;
}

Receipt Finished(Receipt begun, const Planned& planned) {
  Receipt receipt = std::move(begun);
  receipt.pending = false;
  ++receipt.commits;
  receipt.parts = 0;
  receipt.note.clear();
  if (planned.kind != StepKind::Windowed || planned.model) receipt.digest = planned.digest;
  if (receipt.window.empty()) return receipt;
  if (receipt.watermark < receipt.window.end) {
    receipt.watermark = receipt.window.end;
  } else {
    if (receipt.restated.end == receipt.window.begin) receipt.restated.end = receipt.window.end;
    receipt.gaps = Without(receipt.gaps, receipt.window);
  }
  return receipt;
}

Receipt Skipped(const StepState& step, const Load& load, Window window, std::int64_t token) {
  Receipt receipt = Begun(step, load, window, token);
  receipt.pending = false;
  receipt.watermark = window.end;
  if (!receipt.gaps.empty() && receipt.gaps.back().end == window.begin) {
    receipt.gaps.back().end = window.end;
  } else {
    receipt.gaps.push_back(window);
  }
  return receipt;
}

bool IsGap(const Receipt& receipt, Window window) {
  return std::ranges::any_of(receipt.gaps, [window](Window gap) {
    return gap.begin <= window.begin && window.end <= gap.end;
  });
}

std::optional<Window> GapIn(const Receipt& receipt, Window window) {
  for (const Window gap : receipt.gaps) {
    if (gap.Overlaps(window)) return gap;
  }
  return std::nullopt;
}

}  // namespace windlass::replay
