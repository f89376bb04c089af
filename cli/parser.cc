#include "cli/parser.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/version.h"
#include "cli/output.h"
#include "plan/mistakes.h"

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

// Takes a choice in any letter case, and gives it as declared.
CLI::Validator OneOf(const std::vector<std::string>& choices) {
  const auto choose = [choices](std::string& value) {
    const std::string lower = absl::AsciiStrToLower(value);
    if (std::ranges::find(choices, lower) == choices.end()) {
      return fmt::format("`{}` is not one of {}", value, absl::StrJoin(choices, ", "));
    }
    value = lower;
    return std::string();
  };
  return {choose, ""};
}

CLI::Option* Declare(CLI::App& app, const Option& option) {
  const bool positional = !option.name.starts_with('-');
  if (!positional && option.value.empty()) {
    return app.add_flag(option.name)->description(option.help)->disable_flag_override();
  }
  CLI::Option* declared = app.add_option(option.name)->description(option.help);
  declared->type_name(positional ? "" : option.value)->required(option.required);
  if (option.repeated) {
    declared->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    if (positional || option.several) declared->expected(1, -1)->allow_extra_args();
  }
  if (!option.bare.empty()) declared->expected(0, 1)->default_str(option.bare);
  if (!option.choices.empty()) {
    declared->transform(OneOf(option.choices))
        ->description(
            fmt::format("{}\nOne of: {}", option.help, absl::StrJoin(option.choices, ", ")));
  }
  return declared;
}

// Names the first argument that `app` had no use for, and the nearest thing that it knows.
std::string Unexpected(const CLI::App& app) {
  const std::string typed = app.remaining(true).front();
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  const plan::Mistakes spelling("");
  std::vector<std::string> known;
  if (typed.starts_with('-')) {
    for (const CLI::Option* option : (chosen.empty() ? &app : chosen.front())->get_options()) {
      if (option->nonpositional()) known.push_back(option->get_name());
    }
    const std::string name = typed.substr(0, typed.find('='));
    return fmt::format("unknown option `{}`{}", name, spelling.Suggest(name, known));
  }
  if (!chosen.empty()) return fmt::format("unexpected argument `{}`", typed);
  for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
  return fmt::format("unknown command `{}`{}", typed, spelling.Suggest(typed, known));
}

}  // namespace

std::vector<Option> CommonOptions() {
  return {
      {.name = "--plan", .value = "FILE", .help = "The plan (default: windlass.toml)"},
      {.name = "--env", .value = "NAME", .help = "Work in the plan's [env.NAME]"},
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
    const bool extras =
        dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr && !app.remaining(true).empty();
    return BadInput(Diagnostic{.headline = extras ? Unexpected(app) : error.what(),
                               .next = fmt::format("see `{} --help`", help_command())}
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
  // As from an unset shell variable, which must not lead to the default environment.
  if (given.contains("--env") && std::ranges::count(given["--env"], "") > 0) {
    return BadInput("`--env` is empty; give it a name, or leave it out");
  }
  // An empty `--state` means the plan's own folder, for every command alike.
  if (given.contains("--state") && given["--state"].back().empty()) given.erase("--state");
  const auto command =
      std::ranges::find(commands, app.get_subcommands().front()->get_name(), &Command::name);
  return Invocation{&*command, Arguments(std::move(given))};
}

}  // namespace windlass::cli
