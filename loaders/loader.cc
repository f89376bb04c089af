#include "loaders/loader.h"

#include <absl/strings/cord.h>
#include <absl/strings/numbers.h>

#include <algorithm>

#include "database/tables.h"
#include "loaders/checks.h"
#include "loaders/rules.h"
#include "loaders/sql/sql.h"
#include "plan/sql_habits.h"

namespace windlass::loaders {
namespace {

constexpr const char* kInDoubtPayload = "windlass/in-doubt";

bool Mentions(const plan::Plan& plan, const plan::Step& step, const std::string& table) {
  return (step.into() != nullptr && step.into()->table == table) ||
         plan::NamesTable(plan, step, step.clear, table) ||
         plan::NamesTable(plan, step, step.traits().scripts, table);
}

// Unless a later step of the same project moves them on, only the last project's rows stay.
void WarnOfSharedReplace(const plan::Plan& plan, const plan::Step& step,
                         std::vector<std::string>& warnings) {
  const plan::Destination* into = step.into();
  if (step.project != 1 || into == nullptr || into->write != plan::Write::kReplace) return;
  for (const plan::Step& later : std::span(&step + 1, plan.steps.data() + plan.steps.size())) {
    if (later.project != step.project) break;
    if (Mentions(plan, later, into->table)) return;
  }
  warnings.push_back(fmt::format(
      "`{}` replaces the rows that the project before it put in `{}`; to keep every project's, "
      "use `key`, or a `clear` that names the project",
      step.id, into->table));
}

// A step's `clear`, action and checks, one after the other.
class StepLoader final : public Loader {
 public:
  explicit StepLoader(std::vector<std::unique_ptr<Loader>> parts) : parts_(std::move(parts)) {}

  absl::Status Prepare(Attempt& attempt) const override {
    for (const std::unique_ptr<Loader>& part : parts_) WL_TRY(part->Prepare(attempt));
    return absl::OkStatus();
  }

  absl::Status Run(Attempt& attempt) const override {
    for (const std::unique_ptr<Loader>& part : parts_) {
      absl::Status status = part->Run(attempt);
      if (status.ok()) continue;
      // Outside a transaction, nothing takes back what an earlier part did.
      return attempt.step.atomic() || part == parts_.front() ? status : InDoubt(status);
    }
    return absl::OkStatus();
  }

  absl::Status Check(Attempt& attempt, std::vector<std::string>& warnings) const override {
    for (const std::unique_ptr<Loader>& part : parts_) WL_TRY(part->Check(attempt, warnings));
    WarnOfSharedReplace(attempt.plan, attempt.step, warnings);
    if (!attempt.step.atomic()) return absl::OkStatus();
    for (const std::string& target : attempt.step.targets) {
      WL_ASSIGN(const std::optional<database::Table> table,
                attempt.warehouse.tables().Describe(target));
      if (!table && !Mentions(attempt.plan, attempt.step, target)) {
        warnings.push_back(
            fmt::format("the target `{}` of `{}` is neither in the warehouse nor in the step's SQL",
                        target, attempt.step.id));
      } else if (table && table->unlogged) {
        warnings.push_back(fmt::format(
            "`{}` is UNLOGGED: a crash of the server empties it, and its receipt stays", target));
      } else if (table && !table->not_atomic.empty()) {
        warnings.push_back(
            fmt::format("`{}` can lose or double rows, whatever the receipt says: {}", target,
                        table->not_atomic));
      }
    }
    return absl::OkStatus();
  }

  std::vector<Sequence> Sequences() const override {
    std::vector<Sequence> sequences;
    for (const std::unique_ptr<Loader>& part : parts_) {
      std::ranges::move(part->Sequences(), std::back_inserter(sequences));
    }
    return sequences;
  }

  bool Plain() const override { return std::ranges::all_of(parts_, &Loader::Plain); }

 private:
  std::vector<std::unique_ptr<Loader>> parts_;
};

}  // namespace

absl::Status InDoubt(absl::Status status) {
  status.SetPayload(kInDoubtPayload, absl::Cord());
  return status;
}

bool IsInDoubt(const absl::Status& status) {
  return status.GetPayload(kInDoubtPayload).has_value();
}

std::string PlaceOf(const Sequence& sequence) {
  return sequence.file.empty() ? "" : fmt::format("{}:{}", sequence.file, sequence.line);
}

absl::Status At(absl::Status error, const Sequence& sequence) {
  std::string place = PlaceOf(sequence);
  if (size_t offset = 0;
      !place.empty() && absl::SimpleAtoi(DetailOf(error, Detail::kOffset), &offset)) {
    int line = sequence.line;
    int column = sequence.column;
    for (const char c : std::string_view{sequence.sql}.substr(0, offset)) {
      if (c == '\n') {
        ++line;
        column = 1;
      } else if (column > 0 && (static_cast<unsigned char>(c) & 0xc0) != 0x80) {
        ++column;
      }
    }
    place =
        fmt::format("{}:{}", sequence.file, line) + (column > 0 ? fmt::format(":{}", column) : "");
  }
  if (DetailOf(error, Detail::kNext).empty() && !DetailOf(error, Detail::kOffset).empty() &&
      sequence.sql.find("\u00A0") != std::string::npos) {
    error = With(std::move(error), Detail::kNext,
                 "correct the SQL; it has a no-break space, which SQL takes for a letter");
  }
  return With(With(std::move(error), Detail::kSql, sequence.sql), Detail::kPlace, place);
}

absl::StatusOr<std::unique_ptr<Loader>> WithClearAndChecks(const plan::Plan& plan,
                                                           const plan::Step& step,
                                                           std::unique_ptr<Loader> action) {
  WL_ASSIGN(std::vector<Sequence> clear, SplitScripts(plan, step, plan.warehouse, step.clear));
  WL_ASSIGN(std::vector<Sequence> checks, SplitScripts(plan, step, plan.warehouse, step.checks));
  std::vector<std::unique_ptr<Loader>> parts;
  parts.reserve(4);
  if (!clear.empty()) parts.push_back(MakeClearLoader(step, std::move(clear)));
  parts.push_back(std::move(action));
  if (step.rules) parts.push_back(MakeRulesLoader());
  if (!checks.empty()) parts.push_back(MakeChecksLoader(std::move(checks)));
  return std::make_unique<StepLoader>(std::move(parts));
}

database::Settings SettingsOf(const plan::Plan& plan, const plan::Database& database,
                              database::Role role) {
  return {.name = database.name,
          .url = database.url,
          .role = role,
          .plan = plan.name,
          .schema = database.schema,
          .timezone = database.timezone,
          .time_format = database.time_format,
          .connect_timeout = database.connect_timeout,
          .network_timeout = database.network_timeout,
          .lock_timeout = database.lock_timeout,
          .accept_row_security = database.accept_row_security};
}

}  // namespace windlass::loaders
