// Which steps the next load takes, and up to when, where steps go at different paces.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "replay/dependencies.h"
#include "replay/goal.h"
#include "replay/graph.h"
#include "replay/staged.h"
#include "replay/standing.h"

namespace windlass::replay {

// False if every enabled step may simply take part in every load.
bool StepsGoApart(const plan::Plan& plan, const State& state, const Goal& goal);

// A picture of one state between loads, for a goal that has its target. Its arguments outlive it.
//
// A load takes steps that stand at one watermark to one end. First come the steps whose window is
// fixed, since they have failed in it or it is staged for them. Then, with `on_failure =
// "isolate"`, those that are furthest ahead, so that they stay fresh; else those furthest behind.
class Casting {
 public:
  Casting(const plan::Plan& plan, const State& state, const Goal& goal,
          const StagingRecords& records);
  Casting(const Casting&) = delete;
  Casting& operator=(const Casting&) = delete;

  // Fills in the window and the steps of `load`. False if the goal needs no further load.
  bool Choose(schemas::LoadOpenedT& load) const;

  struct Wait {
    int step = 0;  // in the outline
    Standing standing;
  };
  // The enabled steps that stay short of the target, or with work left undone, and why.
  std::vector<Wait> Waits() const;

 private:
  enum class Stuck : std::uint8_t { kNo, kNotSelected, kFailed, kBarred };
  struct Part {
    const Planned* planned = nullptr;
    const StepState* state = nullptr;
    bool timed = false;  // it is enabled, and has a watermark
    Time watermark = 0;
    Stuck stuck = Stuck::kNo;
    int barred_by = -1;                // the reader whose window it would overwrite
    std::optional<Time> fixed;         // the end that its next window must have
    std::vector<const Planned*> pace;  // the steps on whose boundaries its windows end
  };
  struct Cast {
    Window window;
    std::vector<bool> moves;  // by node
  };

  void FindParts();
  std::optional<Time> FixedEnd(int node) const;
  void TieStagingSteps();
  void TieRewritingSteps();
  void Tie(int writer, int reader);
  // Whether a later step of the same run empties a staging table that it fills.
  bool IsTakenOver(int writer) const;
  void FindLimits();
  void FindStopped();
  // Whether the tables that it makes are missing until its first commit, which is yet to come.
  bool HasYetToMake(int node) const;

  bool CanMove(int node) const {
    return parts_[node].timed && limits_[node].to > parts_[node].watermark;
  }
  Time Floor(int node, Time time) const;
  // Where its next window would end at the latest, or with `cut` at the next higher watermark.
  Time LongestEnd(int node, bool cut) const;
  // The reader whose staged window a run of `node` up to `end` would overwrite, or -1.
  int Overwritten(int node, Time end) const;
  // The step that would have to stage that window again for `node`.
  std::optional<Restage> Restaging(int node, Time end) const;

  std::optional<Cast> NextCast() const;
  // Takes the steps at `level` to `end`. Without a level it is the last resort: it takes steps from
  // any watermark, cuts fixed windows, and leaves it to the load to guard the staging tables.
  std::optional<Cast> TryCast(std::optional<Time> level, Time end) const;
  // Whether it may do what work it has apart from new time.
  bool MayRefresh(int node) const;
  bool HasOtherWork(int node) const;
  void List(const Cast& cast, schemas::LoadOpenedT& load) const;

  const plan::Plan& plan_;
  const State& state_;
  const Goal& goal_;
  const Time target_;
  const Graph graph_;
  const Staging staging_;
  const Staged staged_;
  const Dependencies dependencies_;

  std::vector<Part> parts_;  // by node, like the next two
  std::vector<Reach> limits_;
  std::vector<int> stopped_by_;  // a step whose work it must not go without, or -1
  Dependencies::Ties ties_;
  std::vector<Time> levels_;  // the watermarks, sorted
};

}  // namespace windlass::replay
