#include <absl/strings/ascii.h>

#include "base/hint.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "engine/engine.h"

namespace windlass::cli {
namespace {

using Answer = absl::StatusOr<std::string>;
using Operation = std::function<Answer(const engine::Context&, const Arguments&)>;

Option ReasonOption(bool required = false) {
  return {.name = "--reason", .value = "TEXT", .help = "Why, for the audit", .required = required};
}

Option YesOption() {
  return {.name = "--yes", .help = "Do it; without this, only show what it would do"};
}

Option ForceOption() {
  return {.name = "--force", .help = "Go on although some rows may be loaded twice"};
}

// For commands that need no confirmation, so that a script may confirm them all alike.
Option NeedlessYesOption() {
  return {.name = "--yes", .help = "Accepted; this command acts without it"};
}

std::function<absl::Status(const Arguments&)> Operating(Operation operation,
                                                        bool previews = false) {
  return [operation = std::move(operation), previews](const Arguments& arguments) {
    WL_ASSIGN(const plan::Plan plan, arguments.ReadPlan());
    if (!previews || arguments.Has("--yes")) WL_TRY(LogToStateFolder(plan));
    const std::string reason = arguments.Get("--reason");
    WL_ASSIGN(const std::string answer,
              operation({plan, ProcessWorld(), engine::LocalActor(reason)}, arguments));
    return Print(audit::Printable(CompleteHints(answer)));
  };
}

}  // namespace

Command RequeueCommand() {
  return {
      .name = "requeue",
      .summary = "Queue failed, interrupted or in-doubt steps again",
      .details = "Their stopped dependants are queued with them. `windlass run` then carries on.",
      .options = {{.name = "STEP", .help = "The steps (default: all)", .repeated = true},
                  ReasonOption(),
                  NeedlessYesOption()},
      .run = Operating([](const engine::Context& context, const Arguments& arguments) {
        return engine::Requeue(context, arguments.All("STEP"));
      })};
}

Command CompleteCommand() {
  return {
      .name = "complete",
      .summary = "Count a step as done by hand, without running it",
      .details =
          "It moves the step's receipt and watermark; the audit marks the span unverified.\n\n"
          "  windlass complete fact/payments --reason \"loaded from the vendor's dump\"",
      .options = {{.name = "STEP", .help = "The step", .required = true},
                  {.name = "--force",
                   .help = "Vouch for a staging table's rows, or for files that came late"},
                  ReasonOption(true),
                  NeedlessYesOption()},
      .run = Operating([](const engine::Context& context, const Arguments& arguments) -> Answer {
        if (absl::StripAsciiWhitespace(context.actor.reason).empty()) {
          return BadInput("`--reason` is empty; say for the audit how the step was done");
        }
        return engine::Complete(context, arguments.Get("STEP"), arguments.Has("--force"));
      })};
}

Command DiscardCommand() {
  return {.name = "discard",
          .summary = "Give the unfinished load up; its undone steps skip that window",
          .details = "`windlass coverage` shows the gaps until `windlass restate` fills them.",
          .options = {YesOption(), ReasonOption()},
          .run = Operating(
              [](const engine::Context& context, const Arguments& arguments) {
                return engine::Discard(context, arguments.Has("--yes"));
              },
              true)};
}

Command ResetCommand() {
  return {.name = "reset",
          .summary = "Have the next run empty the targets and load from the start",
          .details =
              "With steps, it takes just those, and the steps that depend on them. History\n"
              "stays, and setup steps do not run again.",
          .options = {{.name = "STEP", .help = "The steps (default: all)", .repeated = true},
                      YesOption(),
                      ForceOption(),
                      ReasonOption()},
          .run = Operating(
              [](const engine::Context& context, const Arguments& arguments) {
                return engine::Reset(context, arguments.Has("--yes"),
                                     {arguments.All("STEP"), arguments.Has("--force")});
              },
              true)};
}

Command RestateCommand() {
  return {
      .name = "restate",
      .summary = "Run steps again over a range that they have passed",
      .details =
          "A step needs `clear`, unless the range is a gap, or the step upserts, stages\n"
          "or is `idempotent`. The range is widened to `align`.\nAfter a failure or a kill, the "
          "same command resumes.\n\n"
          "  windlass restate fact/daily --from 2005-05-25 --to 2005-05-27",
      .options =
          {{.name = "STEP", .help = "The steps", .required = true, .repeated = true},
           {.name = "--from", .value = "TIME", .help = "Where the range begins", .required = true},
           {.name = "--to", .value = "TIME", .help = "Where it ends (default: the watermark)"},
           {.name = "--restart", .help = "Begin at --from even if an earlier restate got further"},
           {.name = "--downstream", .help = "Also restate the steps that depend on them"},
           ForceOption(),
           ReasonOption(),
           NeedlessYesOption()},
      .run = Operating([](const engine::Context& context, const Arguments& arguments) -> Answer {
        const std::string& zone = context.plan.timezone;
        WL_ASSIGN(const std::optional<Time> from, arguments.GetTime("--from", zone));
        WL_ASSIGN(const std::optional<Time> to, arguments.GetTime("--to", zone));
        return engine::Restate(context,
                               {arguments.All("STEP"), *from, to, arguments.Has("--restart"),
                                arguments.Has("--downstream"), arguments.Has("--force")});
      })};
}

Command AcceptCommand() {
  return {.name = "accept",
          .summary = "Let steps go on into their tables as they are",
          .details = "For a step whose table has changed or is missing, or whose receipt is lost.",
          .options = {{.name = "STEP", .help = "The steps", .required = true, .repeated = true},
                      ForceOption(),
                      ReasonOption(),
                      NeedlessYesOption()},
          .run = Operating([](const engine::Context& context, const Arguments& arguments) {
            return engine::Accept(context, arguments.All("STEP"), arguments.Has("--force"));
          })};
}

Command ForgetCommand() {
  return {.name = "forget",
          .summary = "Drop the receipt of a step that has left the plan",
          .details =
              "For a dimension or a cube, it also drops the tables and views made for it.\n"
              "For a mirror, even one in the plan, it drops the slot and the publication.\n"
              "`windlass forget reset` calls off a reset that no run has carried out.",
          .options = {{.name = "STEP", .help = "The old step", .required = true},
                      ReasonOption(),
                      {.name = "--yes", .help = "Do it; only a mirror needs this"}},
          .run = Operating([](const engine::Context& context, const Arguments& arguments) {
            return engine::Forget(context, arguments.Get("STEP"), arguments.Has("--yes"));
          })};
}

Command ReconcileCommand() {
  return {.name = "reconcile",
          .summary = "Go on from the receipts after a restore, a swap or a damaged journal",
          .details = "The next run reloads whatever the warehouse has lost.",
          .options = {YesOption(),
                      {.name = "--force",
                       .help = "Reload from the start even into targets that hold rows"},
                      ReasonOption()},
          .run = Operating(
              [](const engine::Context& context, const Arguments& arguments) {
                return engine::Reconcile(context, arguments.Has("--yes"), arguments.Has("--force"));
              },
              true)};
}

}  // namespace windlass::cli
