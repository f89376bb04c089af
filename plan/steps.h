// Reads the steps of a plan, and puts them in running order.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plan/section.h"

namespace windlass::plan {

// A step as the plan writes it: once, however many projects it runs for. Its spans point into the
// document.
struct Draft {
  Step step;  // without id, project, start, was, barrier and after
  int ordinal = 0;
  bool each_project = false;
  std::optional<Time> start;
  bool names_source = false;
  bool has_after = false;
  std::span<const Value> after;
  std::span<const Value> was;
};

// What a project passes on to its steps.
struct ProjectDraft {
  std::string source;
  bool enabled = true;
  std::optional<Time> start;
  std::vector<std::string> was;
};

// `retry` with the table's keys over it.
Retry ReadRetry(const Value& table, Retry retry, Reading& reading);

// The source that the section names, or nothing for the warehouse.
std::string ReadSourceName(Section& section, Reading& reading);

// The steps of every phase, in the file's order within each.
std::vector<Draft> ReadSteps(Section& top, Reading& reading);

// Fills Plan::steps. `projects` matches Plan::projects.
void ArrangeSteps(std::vector<Draft> drafts, const std::vector<ProjectDraft>& projects,
                  Reading& reading);

}  // namespace windlass::plan
