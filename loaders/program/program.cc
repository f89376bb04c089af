// The `program` action: runs a program before the step's transaction, and loads what it printed.
#include <nlohmann/json.hpp>
#include <utility>

#include "loaders/action.h"
#include "loaders/command/child.h"
#include "loaders/files/one_file.h"
#include "loaders/program/output.h"
#include "loaders/program/tap.h"
#include "loaders/program/tap_records.h"
#include "loaders/rows/target.h"

namespace windlass::loaders {
namespace programs {
namespace {

struct ProgramRun final : Preparation {
  explicit ProgramRun(Output its_output) : output(std::move(its_output)) {}
  Output output;
};

// The position lists the columns that the output has had, so that one which a whole window leaves
// out is not taken for unchanged.
constexpr std::string_view kColumnsMark = "columns ";

std::string PositionOf(const std::vector<std::string>& columns) {
  return fmt::format(
      "{}{}", kColumnsMark,
      nlohmann::json(columns).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

std::vector<std::string> ColumnsIn(std::string_view position) {
  std::vector<std::string> columns;
  if (!position.starts_with(kColumnsMark)) return columns;
  position.remove_prefix(kColumnsMark.size());
  for (const auto& name : nlohmann::json::parse(position, nullptr, /*allow_exceptions=*/false)) {
    if (name.is_string()) columns.push_back(name);
  }
  return columns;
}

// For a program whose output is one table, in a format of files.
class ProgramLoader final : public Loader {
 public:
  ProgramLoader(const plan::Destination& into, std::unique_ptr<sources::Format> format,
                Sequence shown)
      : into_(into), format_(std::move(format)), shown_(std::move(shown)) {}

  absl::Status Prepare(Attempt& attempt) const override {
    WL_ASSIGN(Output output, Output::Of(attempt, shown_));
    attempt.preparation = std::make_unique<ProgramRun>(std::move(output));
    return absl::OkStatus();
  }

  absl::Status Run(Attempt& attempt) const override {
    const Output& output = static_cast<const ProgramRun&>(*attempt.preparation).output;
    WL_ASSIGN(const auto file, output.Open(attempt.watch));
    const bool replace = into_.write == plan::Write::kReplace;
    FileWriter writer(attempt, into_, *format_);
    writer.known_columns = ColumnsIn(attempt.position);
    const absl::StatusOr<std::optional<RowCounts>> loaded = writer.Load(*file, replace);
    if (!loaded.ok()) return At(loaded.status(), shown_);
    WL_TRY(writer.Finish());
    attempt.position = PositionOf(writer.known_columns);
    // Unlike an empty file, which waits for its header, no output says that there are no rows.
    if (!loaded->has_value()) {
      WL_ASSIGN(std::optional<database::Table> table, FindTable(attempt, into_));
      if (table && replace) WL_TRY(EmptyTarget(attempt, {*std::move(table)}));
    }
    const RowCounts counts = loaded->value_or(RowCounts{.inserted = 0});
    return attempt.Ran(
        {.sql = shown_.sql,
         .place = PlaceOf(shown_),
         .rows = counts.written,
         .rows_read = counts.read,
         .note = fmt::format("{} bytes of {}", file->size_on_disk(), format_->name()),
         .inserted = counts.inserted,
         .updated = counts.updated});
  }

  absl::Status Check(Attempt& attempt, std::vector<std::string>& warnings) const override {
    CheckProgram(attempt, shown_, warnings);
    return CheckTarget(attempt, into_, {}, "", warnings);
  }

  std::vector<Sequence> Sequences() const override { return {shown_}; }

 private:
  const plan::Destination& into_;
  const std::unique_ptr<sources::Format> format_;
  const Sequence shown_;
};

absl::StatusOr<std::unique_ptr<Loader>> MakeProgramLoader(const plan::Plan& plan,
                                                          const plan::Step& step,
                                                          const Functions& /*functions*/) {
  const plan::Program& program = ProgramOf(step);
  WL_CHECK(!program.argv.empty());
  Sequence shown{ShowCommand(program.argv), plan.file, step.line};
  if (program.singer()) return MakeTapLoader(std::move(shown));
  auto format = FormatFor(program.output);
  WL_TRY(With(format.status(), Detail::kPlace, PlaceOf(shown)));
  return std::make_unique<ProgramLoader>(program.output.into, *std::move(format), std::move(shown));
}

}  // namespace
}  // namespace programs

template <>
ActionCode CodeOf<std::shared_ptr<const plan::Program>>() {
  return {.make = programs::MakeProgramLoader,
          .reset = programs::ResetTaps,
          .forget = programs::ForgetTap,
          .rename = programs::RenameTap,
          .effects = programs::AddTapEffects};
}

}  // namespace windlass::loaders
