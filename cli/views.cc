#include "cli/views.h"

#include <absl/strings/numbers.h>

#include <filesystem>

#include "audit/table.h"

namespace windlass::cli {
namespace {

absl::StatusOr<Window> SpanOf(const Arguments& arguments, std::string_view begin_name,
                              std::string_view end_name) {
  WL_ASSIGN(const auto begin, arguments.GetTime(begin_name));
  WL_ASSIGN(const auto end, arguments.GetTime(end_name));
  const Window span = {begin.value_or(audit::kAllTime.begin), end.value_or(audit::kAllTime.end)};
  if (!span.empty()) return span;
  return BadInput(fmt::format("`{}` must be later than `{}`: the span ends just before {}",
                              end_name, begin_name, FormatTime(span.end)));
}

}  // namespace

Option StepOption(std::string_view what) {
  return {.name = "--step",
          .value = "STEP",
          .help = fmt::format("Only the {} of this step: its id, its name, or a phase", what),
          .repeated = true};
}

Option StatusOption(std::string_view what, std::vector<std::string> states) {
  return {.name = "--status",
          .value = "STATE",
          .help = fmt::format("Only {} in this state", what),
          .choices = std::move(states),
          .repeated = true};
}

void AddWindowOptions(Command& command, std::string_view what) {
  command.options.push_back(
      {"--from", "TIME", fmt::format("Only {} that cover data of this time or later", what)});
  command.options.push_back(
      {"--to", "TIME", fmt::format("Only {} that cover data before this time", what)});
}

void AddWhenOptions(Command& command, std::string_view what) {
  command.options.push_back(
      {"--since", "TIME", fmt::format("Only {} that happened at this time or later", what)});
  command.options.push_back(
      {"--until", "TIME", fmt::format("Only {} that happened before this time", what)});
}

absl::StatusOr<audit::Filter> FilterOf(const Arguments& arguments) {
  audit::Filter filter{.steps = arguments.All("--step"), .states = arguments.All("--status")};
  WL_ASSIGN(filter.window, SpanOf(arguments, "--from", "--to"));
  WL_ASSIGN(filter.when, SpanOf(arguments, "--since", "--until"));
  return filter;
}

absl::StatusOr<std::optional<std::int64_t>> NumberOf(const Arguments& arguments,
                                                     std::string_view name) {
  if (!arguments.Has(name)) return std::optional<std::int64_t>();
  const std::string text = arguments.Get(name);
  std::int64_t number = 0;
  if (absl::SimpleAtoi(text, &number) && number > 0) return std::optional(number);
  return BadInput(
      fmt::format("`{}` takes a whole number from 1, not `{}`", name, audit::Printable(text)));
}

audit::Circumstances CircumstancesOf(const Arguments& arguments, const audit::Reader& reader) {
  std::error_code missing;
  if (arguments.Has("--as-of") || !std::filesystem::exists(arguments.PlanFile(), missing))
    return {};
  absl::StatusOr<plan::Plan> plan = arguments.ReadPlan(/*need_environment=*/false);
  if (!plan.ok()) return {.plan_error = MessageOf(plan.status())};
  const std::string& owner = reader.state().binding.plan;
  if (!owner.empty() && owner != plan->name) return {};
  return {.plan = std::make_shared<const plan::Plan>(*std::move(plan))};
}

absl::Status WithJournal(const Arguments& arguments, const View& view) {
  WL_ASSIGN(const audit::Filter filter, FilterOf(arguments));
  WL_ASSIGN(const std::optional<Time> as_of, arguments.GetTime("--as-of"));
  WL_ASSIGN(const std::string folder, arguments.StateFolder());
  WL_ASSIGN(audit::Reader reader, audit::Reader::Open(folder, as_of));
  const std::string& owner = reader.state().binding.plan;
  if (arguments.Has("--env") && !owner.empty() &&
      plan::EnvironmentOf(owner) != arguments.Get("--env")) {
    return BadInput(fmt::format("the journal in {} is that of `{}`, not of the environment `{}`",
                                folder, owner, arguments.Get("--env")));
  }
  if (reader.has_plan()) WL_TRY(filter.CheckSteps(reader.state()));
  return audit::Explain(view(reader, filter), folder);
}

}  // namespace windlass::cli
