// Turns drafts into the plan's steps: their order, ids, earlier ids and what each waits for.
#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "plan/action_kind.h"
#include "plan/cycle.h"
#include "plan/environment.h"
#include "plan/limits.h"
#include "plan/steps.h"

namespace windlass::plan {
namespace {

// Steps of one stage may wait for each other in any order; a stage waits for all earlier ones.
int StageOf(const Step& step) {
  constexpr int kAfterDimensions = static_cast<int>(Phase::kCube) + 1;
  if (step.traits().after_partitions) return kAfterDimensions;
  if (step.phase == Phase::kCube) return static_cast<int>(Phase::kDimension);
  if (step.phase == Phase::kDimension) return static_cast<int>(Phase::kCube);
  return static_cast<int>(step.phase);
}

std::string IdOf(std::string_view phase, std::string_view project, std::string_view name) {
  return project.empty() ? fmt::format("{}/{}", phase, name)
                         : fmt::format("{}/{}/{}", phase, project, name);
}

class Arranger {
 public:
  Arranger(std::vector<Draft> drafts, const std::vector<ProjectDraft>& projects, Reading& reading)
      : drafts_(std::move(drafts)),
        projects_(projects),
        reading_(reading),
        mistakes_(reading.mistakes),
        steps_(reading.plan.steps),
        links_(drafts_.size()) {}

  void Arrange() {
    IndexNames();
    for (size_t i = 0; i < drafts_.size(); ++i) ResolveAfter(i);
    DisableInEnvironment();
    SpreadDisabling();
    if (!Place()) return;
    ReportCycle(steps_, mistakes_);
    CheckEarlierIds();
  }

 private:
  struct Links {
    std::vector<size_t> awaited;  // the drafts that its `after` names
    int first = 0;                // the index of its first step
    int stride = 1;               // from one project's step to the next one's
  };

  int Copies(size_t draft) const {
    return drafts_[draft].each_project ? std::max(1, static_cast<int>(projects_.size())) : 1;
  }

  void IndexNames() {
    for (size_t i = 0; i < drafts_.size(); ++i) {
      const Step& step = drafts_[i].step;
      if (step.name.empty()) continue;
      const auto [first, added] = named_[step.phase].emplace(step.name, i);
      if (added) continue;
      mistakes_.Add(step.line, "the step `{}/{}` is already defined at line {}",
                    PhaseName(step.phase), step.name, drafts_[first->second].step.line);
    }
  }

  // "name" is sought in the step's own phase, then in the others; "phase/name" in that one.
  std::optional<size_t> FindDraft(Phase own, const std::string& written) {
    if (const auto found = named_[own].find(written); found != named_[own].end()) {
      return found->second;
    }
    const size_t slash = written.find('/');
    const bool bare = slash == std::string::npos;
    std::optional<size_t> best;
    for (const auto& [phase, names] : named_) {
      if (!bare && written.substr(0, slash) != PhaseName(phase)) continue;
      const auto found = names.find(bare ? written : written.substr(slash + 1));
      if (found != names.end() && (!best || phase < own)) best = found->second;
    }
    return best;
  }

  void ResolveAfter(size_t draft) {
    const Step& step = drafts_[draft].step;
    for (const Value& name : drafts_[draft].after) {
      const std::optional<size_t> found = FindDraft(step.phase, name.text());
      const std::string path = IdOf(PhaseName(step.phase), "", step.name) + " -> " + name.text();
      if (!found) {
        mistakes_.Add(name.line, "`after` names no step: {}{}", path,
                      mistakes_.Suggest(name.text(), std::views::keys(named_[step.phase])));
      } else if (const Step& other = drafts_[*found].step; StageOf(other) > StageOf(step)) {
        mistakes_.Add(name.line, "`after` names a step that always runs later: {}, a [[{}]]{}",
                      path, PhaseName(other.phase),
                      step.phase == Phase::kCube && other.phase == Phase::kDimension
                          ? "; a cube's partitions wait for all dimensions anyway"
                          : "");
      } else {
        links_[draft].awaited.push_back(*found);
      }
    }
  }

  // A pattern stands for a step in every project, or for one project's.
  void DisableInEnvironment() {
    for (const Value& pattern : reading_.disable) {
      bool matched = false;
      for (size_t i = 0; i < drafts_.size(); ++i) {
        Step& step = drafts_[i].step;
        const std::string_view phase = PhaseName(step.phase);
        if (Disables(pattern, IdOf(phase, "", step.name))) {
          matched = true;
          step.enabled = false;
        } else if (drafts_[i].each_project) {
          for (const Project& project : reading_.plan.projects) {
            std::string id = IdOf(phase, project.name, step.name);
            if (!Disables(pattern, id)) continue;
            matched = true;
            disabled_ids_.insert(std::move(id));
          }
        }
      }
      if (matched) continue;
      mistakes_.Add(pattern.line,
                    "`disable` has `{}`, which matches no step; write an id such as "
                    "\"fact/sales\", or a pattern such as \"mirror/*\"",
                    pattern.text());
    }
  }

  // One disabled project does not disable a step that waits for all projects.
  void SpreadDisabling() {
    const bool no_project =
        !projects_.empty() && std::ranges::none_of(projects_, &ProjectDraft::enabled);
    std::multimap<size_t, size_t> dependants;
    std::vector<size_t> disabled;
    for (size_t i = 0; i < drafts_.size(); ++i) {
      for (const size_t awaited : links_[i].awaited) dependants.emplace(awaited, i);
      if (no_project && drafts_[i].each_project) drafts_[i].step.enabled = false;
      if (!drafts_[i].step.enabled) disabled.push_back(i);
    }
    while (!disabled.empty()) {
      const auto [begin, end] = dependants.equal_range(disabled.back());
      disabled.pop_back();
      for (auto it = begin; it != end; ++it) {
        if (std::exchange(drafts_[it->second].step.enabled, false)) disabled.push_back(it->second);
      }
    }
  }

  // The drafts in running order.
  std::vector<size_t> Order() const {
    std::vector<size_t> order(drafts_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [this](size_t i) {
      return std::pair(StageOf(drafts_[i].step), drafts_[i].ordinal);
    });
    return order;
  }

  // False if the plan is too large.
  bool Place() {
    size_t total = 0;
    for (size_t i = 0; i < drafts_.size(); ++i) {
      const Step& step = drafts_[i].step;
      total += Copies(i);
      if (total > kMaxSteps) {
        mistakes_.Add(step.line, "with each project's steps, the plan passes the limit of {} steps",
                      kMaxSteps);
        return false;
      }
      if (Copies(i) > 1 && !reading_.Spend(Copies(i) * CopiedBytes(step), step.line)) return false;
    }
    const auto items = static_cast<int>(std::ranges::count(
        drafts_, Phase::kMetadata, [](const Draft& draft) { return draft.step.phase; }));
    const std::vector<size_t> order = Order();
    int next = 0;
    int item = 0;
    for (const size_t i : order) {
      // Metadata goes project by project, and every other phase step by step.
      const bool metadata = drafts_[i].step.phase == Phase::kMetadata;
      links_[i].first = next;
      links_[i].stride = metadata ? items : 1;
      next += metadata ? 1 : Copies(i);
      if (metadata && ++item == items) next += items * (Copies(i) - 1);
    }
    steps_.resize(total);
    int stage = -1;
    int stage_begin = 0;
    for (const size_t i : order) {
      if (StageOf(drafts_[i].step) != stage) stage_begin = links_[i].first;
      stage = StageOf(drafts_[i].step);
      for (int copy = 0; copy < Copies(i); ++copy) {
        if (!MakeStep(i, copy, stage_begin)) return false;
      }
    }
    return true;
  }

  static size_t CopiedBytes(const Step& step) {
    const std::string definition = Definition(step);
    // A comma may stand for an entry of a list.
    size_t bytes = definition.size() + sizeof(std::string) * std::ranges::count(definition, ',');
    bytes += step.traits().scripts.size() * sizeof(Script);
    for (const std::string& target : step.targets) bytes += sizeof(std::string) + target.size();
    return bytes + (step.clear.size() + step.checks.size()) * sizeof(Script);
  }

  bool MakeStep(size_t index, int copy, int stage_begin) {
    Draft& draft = drafts_[index];
    const int at = links_[index].first + copy * links_[index].stride;
    Step& step = steps_[at];
    if (copy + 1 == Copies(index)) {
      step = std::move(draft.step);
    } else {
      step = draft.step;
    }
    step.start = reading_.plan.start;
    std::vector<std::string> project_names = {""};  // the present one first
    if (draft.each_project && !projects_.empty()) {
      const ProjectDraft& project = projects_[copy];
      step.project = copy;
      step.enabled = step.enabled && project.enabled;
      step.start = project.start.value_or(step.start);
      if (!draft.names_source) UseProjectSource(step.action, project.source);
      project_names = {reading_.plan.projects[copy].name};
      project_names.insert(project_names.end(), project.was.begin(), project.was.end());
    }
    step.start = draft.start.value_or(step.start);
    step.id = IdOf(PhaseName(step.phase), project_names.front(), step.name);
    if (disabled_ids_.contains(step.id)) step.enabled = false;
    step.barrier = draft.has_after ? stage_begin : at;
    return AddWaits(index, step) && AddEarlierIds(draft, project_names, step);
  }

  bool AddWaits(size_t draft, Step& step) {
    for (const size_t awaited : links_[draft].awaited) {
      const Links& other = links_[awaited];
      const bool own_project = step.project >= 0 && drafts_[awaited].each_project;
      const int count = own_project ? 1 : Copies(awaited);
      if (!reading_.Spend(count * sizeof(int), step.line)) return false;
      for (int i = 0; i < count; ++i) {
        step.after.push_back(other.first + (own_project ? step.project : i) * other.stride);
      }
    }
    std::ranges::sort(step.after);
    step.after.erase(std::unique(step.after.begin(), step.after.end()), step.after.end());
    return true;
  }

  bool AddEarlierIds(const Draft& draft, const std::vector<std::string>& projects, Step& step) {
    if (draft.was.empty() && projects.size() == 1) return true;
    std::set<std::string> ids;
    bool room = true;
    const auto add = [&](std::string_view phase, std::string_view project, std::string_view name) {
      const std::string id = IdOf(phase, project, name);
      room = room && reading_.Spend(sizeof(std::string) + id.size(), step.line);
      if (room && id != step.id) ids.insert(id);
    };
    for (const std::string& project : projects) add(PhaseName(step.phase), project, step.name);
    for (const Value& was : draft.was) {
      const std::vector<std::string> parts = absl::StrSplit(was.text(), '/');
      const std::string_view phase = parts.size() == 1 ? PhaseName(step.phase) : parts.front();
      const Key* heading = FindKey(in::kTop, phase);
      if (parts.size() > 3 || heading == nullptr ||
          (heading->holds & FindKey(in::kSetup, "was")->places) == 0 ||
          !std::ranges::all_of(parts, IsName)) {
        mistakes_.Add(was.line,
                      "`was` takes a step's earlier name, or its id such as \"fact/old\"");
      } else if (parts.size() < 3) {
        for (const std::string& project : projects) add(phase, project, parts.back());
        // The plan's only project may take over what ran before it had any.
        if (parts.size() == 2 && projects_.size() == 1) add(phase, "", parts.back());
      } else if (step.project < 0 || std::ranges::count(projects, parts[1]) > 0) {
        add(phase, parts[1], parts[2]);
      }
      if (!room) return false;
    }
    step.was.assign(ids.begin(), ids.end());
    return room;
  }

  void CheckEarlierIds() {
    std::map<std::string_view, const Step*> heirs;
    for (const Step& step : steps_) {
      for (const std::string& id : step.was) {
        if (const auto [first, added] = heirs.emplace(id, &step); !added) {
          mistakes_.Add(step.line, "`{}` and `{}` both say that they were `{}`; only one can be",
                        first->second->id, step.id, id);
        }
      }
    }
    for (const Step& step : steps_) {
      if (const auto heir = heirs.find(step.id); heir != heirs.end()) {
        mistakes_.Add(heir->second->line, "`{}` says that it was `{}`, which is still in the plan",
                      heir->second->id, step.id);
      }
    }
  }

  std::vector<Draft> drafts_;
  const std::vector<ProjectDraft>& projects_;
  Reading& reading_;
  Mistakes& mistakes_;
  std::vector<Step>& steps_;
  std::vector<Links> links_;  // one for each draft
  std::map<Phase, std::map<std::string, size_t>> named_;
  std::set<std::string> disabled_ids_;
};

}  // namespace

void ArrangeSteps(std::vector<Draft> drafts, const std::vector<ProjectDraft>& projects,
                  Reading& reading) {
  Arranger(std::move(drafts), projects, reading).Arrange();
}

}  // namespace windlass::plan
