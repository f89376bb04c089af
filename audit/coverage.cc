#include "audit/coverage.h"

#include <algorithm>
#include <array>
#include <memory>
#include <set>

#include "replay/dependencies.h"
#include "replay/graph.h"

namespace windlass::audit {
namespace {

struct Pieces {
  std::vector<Window> inside;
  std::vector<Window> outside;
};

// `cuts` are sorted by where they begin.
Pieces Cut(Window whole, const std::vector<Window>& cuts) {
  Pieces pieces;
  for (const Window cut : cuts) {
    const Window shared = {std::max(whole.begin, cut.begin), std::min(whole.end, cut.end)};
    if (shared.empty()) continue;
    if (whole.begin < shared.begin) pieces.outside.push_back({whole.begin, shared.begin});
    pieces.inside.push_back(shared);
    whole.begin = shared.end;
  }
  if (!whole.empty()) pieces.outside.push_back(whole);
  return pieces;
}

// The parts of `windows`, which are sorted, that the step has loaded.
std::vector<Window> LoadedOf(const replay::Planned& step, const Receipt& receipt,
                             const std::vector<Window>& windows) {
  std::vector<Window> loaded;
  for (const Window passed :
       Cut({step.start, receipt.watermark.value_or(step.start)}, windows).inside) {
    for (const Window window : Cut(passed, receipt.gaps).outside) loaded.push_back(window);
  }
  return loaded;
}

// The receipt alone knows which gaps are still open.
std::vector<CoverageSpan> SpansOf(const replay::StepState& step) {
  std::vector<Window> refilled;
  for (const schemas::CoverageT& stored : step.coverage) {
    if (stored.cover == schemas::Cover::Restated || stored.cover == schemas::Cover::ByHand) {
      refilled.push_back({stored.begin, stored.end});
    }
  }
  std::ranges::sort(refilled, {}, &Window::begin);

  std::vector<CoverageSpan> spans;
  for (const schemas::CoverageT& stored : step.coverage) {
    const auto add = [&](Window window, Cover cover) {
      spans.push_back({step.id, window, cover, stored.first_load, stored.last_load, stored.user,
                       stored.host, stored.reason});
    };
    const auto add_unknown = [&](Window window, Cover cover) {
      spans.push_back({step.id, window, cover});
    };
    const Pieces pieces = Cut({stored.begin, stored.end}, step.receipt.gaps);
    for (const Window window : pieces.inside) {
      if (stored.cover == schemas::Cover::Skipped) {
        add(window, Cover::kGap);
      } else if (stored.cover != schemas::Cover::Restated) {
        add_unknown(window, Cover::kGap);
      }
    }
    for (const Window window : pieces.outside) {
      if (stored.cover == schemas::Cover::Skipped) {
        for (const Window rest : Cut(window, refilled).outside) add_unknown(rest, Cover::kAdopted);
      } else if (stored.cover == schemas::Cover::Adopted) {
        add_unknown(window, Cover::kAdopted);
      } else if (stored.cover == schemas::Cover::ByHand) {
        add(window, Cover::kUnverified);
      } else {
        add(window, stored.cover == schemas::Cover::Restated ? Cover::kRestated : Cover::kLoaded);
      }
    }
  }
  return spans;
}

void SortEachStep(std::vector<CoverageSpan>& spans) {
  for (auto first = spans.begin(); first != spans.end();) {
    const auto end = std::find_if(first, spans.end(), [&first](const CoverageSpan& span) {
      return span.step != first->step;
    });
    std::stable_sort(first, end, [](const CoverageSpan& a, const CoverageSpan& b) {
      return a.window.begin < b.window.begin;
    });
    first = end;
  }
}

struct LoadEnd {
  std::int64_t number = 0;
  Time end = 0;
  std::shared_ptr<const replay::Load> partial;  // if it took only some steps
};

absl::StatusOr<std::vector<LoadEnd>> ReadLoadEnds(const Reader& reader) {
  std::vector<LoadEnd> ends;
  const std::optional<replay::Load>& newest = reader.state().load;
  if (!newest) return ends;
  const auto add = [&ends](const replay::Load& load) {
    if (!replay::HasNewWindow(load)) return true;
    ends.push_back({load.number, load.window_end,
                    load.partial ? std::make_shared<replay::Load>(load) : nullptr});
    return true;
  };
  WL_TRY(reader.journal().ReadLoads(1, newest->number - 1, journal::Direction::kForward, add));
  add(*newest);
  return ends;
}

}  // namespace

std::string_view Name(Cover cover) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"loaded", "restated", "unverified", "gap", "adopted", "behind", "incomplete"});
  return kNames[static_cast<size_t>(cover)];
}

std::vector<CoverageSpan> ReadCoverage(const Reader& reader, const Filter& filter) {
  const replay::State& state = reader.state();
  std::vector<CoverageSpan> spans;
  std::set<std::string_view> seen;
  const auto add = [&](const std::string& id) {
    if (!filter.TakesStep(id) || !seen.insert(id).second) return;
    for (CoverageSpan& span : SpansOf(state.Of(id))) {
      if (filter.TakesWindow(span.window) && filter.TakesState(Name(span.cover))) {
        spans.push_back(std::move(span));
      }
    }
  };
  for (const replay::Planned& planned : state.outline->steps) add(planned.id);
  for (const replay::StepState& step : state.steps) add(step.id);
  SortEachStep(spans);
  return spans;
}

std::vector<CoverageSpan> ReadBehind(const Status& status, const Filter& filter) {
  Time front = status.load ? status.load->window_end : 0;
  for (const StepStanding& step : status.steps) {
    if (step.watermark && !step.unloaded && step.state != replay::StepStatus::Disabled) {
      front = std::max(front, *step.watermark);
    }
  }
  std::vector<CoverageSpan> spans;
  for (const StepStanding& step : status.steps) {
    if (!step.standing.behind || !step.watermark) continue;
    const Window window{*step.watermark, front};
    if (window.empty() || !filter.TakesStep(step.id) || !filter.TakesWindow(window)) continue;
    spans.push_back({.step = step.id,
                     .window = window,
                     .cover = Cover::kBehind,
                     .reason = DescribeStanding(step)});
  }
  return spans;
}

std::vector<CoverageSpan> ReadIncomplete(const Reader& reader, const Filter& filter) {
  const replay::State& state = reader.state();
  std::vector<CoverageSpan> spans;
  const auto has_gaps = [](const replay::StepState& step) { return !step.receipt.gaps.empty(); };
  if (std::ranges::none_of(state.steps, has_gaps)) return spans;
  const replay::Graph graph(state);
  const std::vector<replay::Node>& nodes = graph.nodes();
  const replay::Dependencies dependencies(state, graph,
                                          {.presumed = false, .changes_in_order = false});
  for (const replay::Node& skipper : nodes) {
    const std::vector<Window>& gaps = state.Of(skipper.id).receipt.gaps;
    if (gaps.empty()) continue;
    std::vector<bool> marked(nodes.size());
    marked[&skipper - nodes.data()] = true;
    marked = dependencies.WithDownstream(std::move(marked));
    for (size_t i = 0; i < nodes.size(); ++i) {
      const replay::Planned& step = graph.PlannedOf(nodes[i]);
      if (!marked[i] || step.timeless || step.every_run || !filter.TakesStep(step.id) ||
          !replay::MayShareRows(step, graph.PlannedOf(skipper))) {
        continue;
      }
      for (const Window window : LoadedOf(step, state.Of(step.id).receipt, gaps)) {
        if (!filter.TakesWindow(window)) continue;
        spans.push_back({.step = step.id,
                         .window = window,
                         .cover = Cover::kIncomplete,
                         .reason = fmt::format("loaded without the rows of `{}`", skipper.id)});
      }
    }
  }
  return spans;
}

absl::StatusOr<std::vector<CoverageSpan>> ReadCoverageByLoad(const Reader& reader,
                                                             const Filter& filter) {
  WL_ASSIGN(const std::vector<LoadEnd> ends, ReadLoadEnds(reader));
  std::vector<CoverageSpan> spans;
  for (CoverageSpan rest : ReadCoverage(reader, filter)) {
    auto load = std::ranges::lower_bound(ends, rest.first_load, {}, &LoadEnd::number);
    for (; load != ends.end() && load->number < rest.last_load; ++load) {
      const Window window = {rest.window.begin, std::min(load->end, rest.window.end)};
      if (window.empty() || (load->partial && replay::LeavesOut(*load->partial, rest.step)))
        continue;
      if (filter.TakesWindow(window)) {
        spans.push_back({rest.step, window, rest.cover, load->number, load->number});
      }
      rest.window.begin = window.end;
    }
    rest.first_load = rest.last_load;
    if (!rest.window.empty() && filter.TakesWindow(rest.window)) spans.push_back(std::move(rest));
  }
  SortEachStep(spans);
  return spans;
}

}  // namespace windlass::audit
