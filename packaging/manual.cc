// Writes the man page and the shell completions into the working folder, from the same
// declarations that the program parses its arguments by.
#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <fmt/os.h>

#include "base/version.h"
#include "cli/parser.h"

namespace windlass::cli {
namespace {

bool IsPositional(const Option& option) { return !option.name.starts_with('-'); }
bool TakesPath(const Option& option) {
  const std::string& kind = IsPositional(option) ? option.name : option.value;
  return kind == "FILE" || kind == "DIR";
}

// The command's own, then the common ones.
std::vector<Option> AllOptions(const Command& command) {
  std::vector<Option> options = command.options;
  for (const Option& option : CommonOptions()) options.push_back(option);
  return options;
}

std::string Roff(const std::string& text) {
  return "\\&" +
         absl::StrReplaceAll(
             text, {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"`", "\\(ga"}, {"\n", "\n\\&"}});
}

std::string ManOptions(const std::vector<Option>& options) {
  std::string text;
  for (const Option& option : options) {
    std::string help = option.help + (option.required ? " (required)" : "");
    if (!option.choices.empty())
      help += fmt::format(". One of: {}", fmt::join(option.choices, ", "));
    text += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", Roff(option.name),
                        Roff(IsPositional(option) ? "" : option.value), Roff(help));
  }
  return text;
}

// Lines are kept as `--help` breaks them.
std::string ManLines(const std::string& lines) {
  return lines.empty() ? "" : fmt::format(".PP\n.nf\n{}\n.fi\n", Roff(lines));
}

std::string ManPage(const std::vector<Command>& commands) {
  std::string page = fmt::format(R"(.TH WINDLASS 1 "" "windlass {}"
.nh
.ad l
.SH NAME
windlass \- run a data warehouse's incremental loads exactly once
.SH SYNOPSIS
\fBwindlass\fR \fICOMMAND\fR [\fIOPTION\fR...]
.SH DESCRIPTION
windlass loads a warehouse window by window, as a plan says, and writes what it does to a journal
first. After any failure it finishes the failed window from the failed step, and then catches up.
Results go to standard output, and the log to standard error.
{}.SH OPTIONS
Every command takes these.
{}.SH COMMANDS
)",
                                 Version(), ManLines(HelpFooter()), ManOptions(CommonOptions()));
  for (const Command& command : commands) {
    page += fmt::format(".SS {}\n{}.\n{}{}", command.name, Roff(command.summary),
                        ManLines(command.details), ManOptions(command.options));
  }
  return page + R"(.SH FILES
.TP
\fBwindlass.toml\fR
The plan.
.TP
\fB.windlass/\fR
The state folder, beside the plan: the journal and the log.
.SH SEE ALSO
The manual in share/doc/windlass, where plan.md lists every key of a plan.
)";
}

std::string BashCompletion(const std::vector<Command>& commands) {
  std::vector<std::string> names;
  std::string cases;
  for (const Command& command : commands) {
    names.push_back(command.name);
    std::string flags = "--help";
    for (const Option& option : AllOptions(command)) {
      if (IsPositional(option)) continue;
      flags += " " + option.name;
      if (option.value.empty()) continue;
      cases += fmt::format("    {}:{}) words='{}' ;;\n", command.name, option.name,
                           fmt::join(option.choices, " "));
    }
    cases += fmt::format("    {}:*) [[ $typed == -* ]] && words='{}' ;;\n", command.name, flags);
  }
  return fmt::format(R"(_windlass() {{
  local typed=${{COMP_WORDS[COMP_CWORD]}} command='' word words=''
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    [[ -z $command && ' {0} ' == *" $word "* ]] && command=$word
  done
  case $command:${{COMP_WORDS[COMP_CWORD-1]}} in
{1}    :--*) ;;
    *) words='{0} --help --version' ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$typed")
}}
complete -o default -F _windlass windlass
)",
                     fmt::join(names, " "), cases);
}

std::string ZshCompletion(const std::vector<Command>& commands) {
  const auto quoted = [](const std::string& text) {
    return absl::StrReplaceAll(text, {{"'", "'\\''"}, {"[", "\\["}, {"]", "\\]"}, {":", "\\:"}});
  };
  std::string list;
  std::string cases;
  for (const Command& command : commands) {
    list += fmt::format("  '{}:{}'\n", command.name, quoted(command.summary));
    cases += fmt::format("  {}) _arguments '--help'", command.name);
    for (const Option& option : AllOptions(command)) {
      const std::string action = !option.choices.empty()
                                     ? fmt::format("({})", fmt::join(option.choices, " "))
                                 : TakesPath(option) ? "_files"
                                                     : " ";
      std::string spec = option.repeated ? "*" : "";
      if (IsPositional(option)) {
        spec += fmt::format(":{}:{}", quoted(option.name), action);
      } else {
        spec += fmt::format("{}[{}]", option.name, quoted(option.help));
        if (!option.value.empty()) spec += fmt::format(":{}:{}", quoted(option.value), action);
      }
      cases += fmt::format(" \\\n    '{}'", spec);
    }
    cases += " ;;\n";
  }
  return fmt::format(R"(#compdef windlass
local -a names=(
{})
if ((CURRENT == 2)); then
  _describe command names
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                     list, cases);
}

std::string FishCompletion(const std::vector<Command>& commands) {
  const auto quoted = [](const std::string& text) {
    return "'" + absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"'", "\\'"}}) + "'";
  };
  std::string text;
  for (const Command& command : commands) {
    text += fmt::format("complete -c windlass -f -n __fish_use_subcommand -a {} -d {}\n",
                        command.name, quoted(command.summary));
    for (const Option& option : AllOptions(command)) {
      if (IsPositional(option)) continue;
      const std::string value = option.value.empty() ? ""
                                : TakesPath(option)
                                    ? " -r"
                                    : fmt::format(" -x -a '{}'", fmt::join(option.choices, " "));
      text +=
          fmt::format("complete -c windlass -n '__fish_seen_subcommand_from {}' -l {}{} -d {}\n",
                      command.name, option.name.substr(2), value, quoted(option.help));
    }
  }
  return text;
}

}  // namespace
}  // namespace windlass::cli

int main() try {
  namespace cli = windlass::cli;
  const std::vector<cli::Command> commands = cli::Commands();
  for (const auto& [name, text] : {std::pair("windlass.1", cli::ManPage(commands)),
                                   std::pair("windlass.bash", cli::BashCompletion(commands)),
                                   std::pair("_windlass", cli::ZshCompletion(commands)),
                                   std::pair("windlass.fish", cli::FishCompletion(commands))}) {
    fmt::ostream file = fmt::output_file(name);
    file.print("{}", text);
    file.close();
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
