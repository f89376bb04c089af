#include "audit/events.h"

#include "audit/history.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/views.h"
#include "journal/folder.h"

namespace windlass::cli {
namespace {

absl::Status ShowEvents(const Arguments& arguments) {
  audit::EventQuery query{.types = arguments.All("--type")};
  WL_ASSIGN(query.filter, FilterOf(arguments));
  WL_ASSIGN(const auto first, NumberOf(arguments, "--first"));
  WL_ASSIGN(const auto number, NumberOf(arguments, "--load"));
  query.from = first.value_or(1);
  const auto write = [&](const journal::Journal& journal) {
    return audit::WriteEvents(journal, query, FormatOf(arguments, audit::Format::kJson),
                              [](std::string_view text) { return Print(text); });
  };
  if (number || !query.filter.steps.empty()) {
    return WithJournal(arguments, [&](audit::Reader& reader, const audit::Filter& /*filter*/) {
      if (number) {
        WL_ASSIGN(const replay::Load load, audit::FindLoad(reader, *number));
        query.from = std::max(query.from, load.first_event);
        query.to = load.last_event;
      }
      return write(reader.journal());
    });
  }
  // Without a replay, a damaged journal still shows its events up to the damage.
  WL_ASSIGN(const std::string folder, arguments.StateFolder());
  const auto journal = journal::OpenForReading(folder);
  return audit::Explain(journal.ok() ? write(**journal) : journal.status(), folder);
}

}  // namespace

Command EventsCommand() {
  Command command{
      .name = "events",
      .summary = "Print the journal's events as JSON Lines",
      .details = "Reads the journal alone, also while a load runs. Times without a zone are UTC.",
      .options = {{"--load", "N", "Only the events from this load's first to its last"},
                  {"--first", "N", "Begin at this event"},
                  {.name = "--type",
                   .value = "TYPE",
                   .help = "Only events of this type",
                   .choices = audit::EventTypes(),
                   .repeated = true},
                  StepOption("events"),
                  StatusOption("the ends of attempts and loads",
                               {"completed", "failed", "interrupted", "in_doubt", "discarded"})},
      .run = ShowEvents};
  AddWhenOptions(command, "events");
  command.options.push_back(FormatOption());
  return command;
}

}  // namespace windlass::cli
