#include "cli/parser.h"

#include <absl/strings/str_join.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/version.h"
#include "cli/output.h"

namespace windlass::cli {
namespace {

constexpr const char* kFooter =
    R"(Start with `windlass init`, then `windlass run`. `windlass COMMAND --help` says more.

Exit codes:
  0  done, or nothing to do
  1  a step failed or something was unreachable; running again is safe
  2  bad plan or arguments; nothing was done
  3  an operator must decide; the message names the command
  4  another windlass is at work on this plan)";

CLI::Option* Declare(CLI::App& app, const Option& option) {
  const bool positional = !option.name.starts_with('-');
  if (!positional && option.value.empty()) {
    return app.add_flag(option.name)->description(option.help)->disable_flag_override();
  }
  CLI::Option* declared = app.add_option(option.name)->description(option.help);
  declared->type_name(positional ? "" : option.value)->required(option.required);
  if (option.repeated) {
    declared->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    if (positional) declared->expected(1, -1)->allow_extra_args();
  }
  if (!option.bare.empty()) declared->expected(0, 1)->default_str(option.bare);
  if (!option.choices.empty()) declared->transform(CLI::IsMember(option.choices, CLI::ignore_case));
  return declared;
}

}  // namespace

std::vector<Option> CommonOptions() {
  return {
      {.name = "--plan", .value = "FILE", .help = "The plan (default: windlass.toml)"},
      {.name = "--state", .value = "DIR", .help = "The state folder, in place of the plan's"},
      {.name = "--var",
       .value = "NAME=VALUE",
       .help = "Set a var, over the plan's",
       .repeated = true},
      {.name = "--log-level",
       .value = "LEVEL",
       .help = "How much goes to stderr",
       .choices = {"debug", "info", "warning", "error"}},
      {.name = "--log-format",
       .value = "FORMAT",
       .help = "The log's lines",
       .choices = {"text", "json"}},
  };
}

std::string HelpFooter() { return kFooter; }

absl::StatusOr<std::optional<Invocation>> Parse(const std::vector<Command>& commands,
                                                std::span<const char* const> argv) {
  CLI::App app("windlass runs a warehouse's incremental loads, each window exactly once.",
               "windlass");
  app.set_version_flag("--version", fmt::format("windlass {}", Version()));
  app.require_subcommand(0, 1);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  std::vector<std::pair<Option, CLI::Option*>> declared;
  // The common options may also stand before the command.
  for (const Option& option : CommonOptions()) declared.emplace_back(option, Declare(app, option));
  for (const Command& command : commands) {
    CLI::App& sub = *app.add_subcommand(command.name, command.summary);
    sub.group("Commands")->footer(command.details);
    for (const Option& option : command.options)
      declared.emplace_back(option, Declare(sub, option));
    for (const Option& option : CommonOptions()) {
      declared.emplace_back(option, Declare(sub, option)->group("Options of every command"));
    }
  }
  app.footer(kFooter);

  const auto help_command = [&app] {
    const auto chosen = app.get_subcommands();
    return chosen.empty() ? std::string("windlass") : "windlass " + chosen.front()->get_name();
  };
  try {
    app.parse(static_cast<int>(argv.size()), argv.data());
  } catch (const CLI::CallForHelp&) {
    WL_TRY(Print(app.help()));
    return std::nullopt;
  } catch (const CLI::CallForVersion& version) {
    WL_TRY(Print(fmt::format("{}\n", version.what())));
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    return BadInput(
        Diagnostic{.headline = error.what(), .next = fmt::format("see `{} --help`", help_command())}
            .Text());
  }
  if (app.get_subcommands().empty()) return BadInput("a command is needed\n\n" + app.help());

  std::map<std::string, std::vector<std::string>, std::less<>> given;
  for (const auto& [option, parsed] : declared) {
    if (parsed->count() == 0) continue;
    std::vector<std::string>& values = given[option.name];
    for (const std::string& value : parsed->results()) {
      values.push_back(value.empty() ? option.bare : value);
    }
  }
  const auto command =
      std::ranges::find(commands, app.get_subcommands().front()->get_name(), &Command::name);
  return Invocation{&*command, Arguments(std::move(given))};
}

}  // namespace windlass::cli
