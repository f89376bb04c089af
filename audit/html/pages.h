// The views as HTML. Each returns the inside of a page, which Frame makes whole. Whatever comes
// from a plan, a database or a request stays text.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "audit/assessment.h"
#include "audit/html/results.h"
#include "audit/reader.h"
#include "base/status.h"
#include "base/time.h"

namespace windlass::audit::html {

struct Visit {
  const Reader& reader;
  Results& results;
  const plan::Plan* plan = nullptr;  // if one is at hand
  Time now = 0;
  bool live = true;      // false for a report, which has no links and no forms
  bool may_act = false;  // shows the buttons

  std::string filter;     // keeps the steps that have this in their id, or as their state
  std::int64_t from = 0;  // how many of those to skip
  std::int64_t before = std::numeric_limits<std::int64_t>::max();  // shows the loads below it
  std::string date;      // in place of `before`: the day or time at which the loads end,
  bool by_data = true;   // as the time of their data, else as when they started
  std::string state;     // keeps the loads in this state, or those that were "recovered"
  bool by_time = false;  // lists a load's steps slowest first
  bool whole = false;    // a step's charts cover all its history
};

absl::StatusOr<std::string> Overview(const Visit& visit, const Evidence& evidence,
                                     const Assessment& verdict);
absl::StatusOr<std::string> Loads(const Visit& visit);
// These three are kNotFound for a load, a step or a table that the journal does not have.
absl::StatusOr<std::string> Load(const Visit& visit, std::int64_t number);
absl::StatusOr<std::string> Step(const Visit& visit, const std::string& id);
absl::StatusOr<std::string> OneTable(const Visit& visit, const std::string& name);
absl::StatusOr<std::string> Tables(const Visit& visit);
absl::StatusOr<std::string> Coverage(const Visit& visit);
absl::StatusOr<std::string> Cubes(const Visit& visit);
// Failed attempts and operators' commands. Unlike the others, it may read all history.
absl::StatusOr<std::string> Past(const Visit& visit);

absl::StatusOr<std::string> Message(std::string_view title, std::string_view message);
absl::StatusOr<std::string> SignIn(bool wrong_token, std::string_view name);

struct Surround {
  struct Tab {
    std::string name;
    std::string href;
    bool current = false;
  };
  std::string title;
  std::string plan;
  Time now = 0;
  std::vector<Tab> tabs;
  bool live = true;
  bool updates = false;  // loads Script() from "page.js"
  std::string user;
  bool may_sign_in = false;
};
absl::StatusOr<std::string> Frame(const Surround& surround, const std::string& content);

const std::string& Script();

// Every view in one page that needs no other file.
absl::StatusOr<std::string> Report(const Reader& reader, const Circumstances& circumstances,
                                   Time now);

}  // namespace windlass::audit::html
