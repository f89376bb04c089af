#include "loaders/checks.h"

#include <algorithm>

#include "base/secrets.h"
#include "loaders/sql/sql.h"

namespace windlass::loaders {
namespace {

constexpr size_t kOffendersShown = 10;
constexpr size_t kOffenderValueBytes = 100;
constexpr size_t kOffenderRowBytes = 600;

std::string DescribeOffenders(const database::Rows& rows) {
  const size_t count = rows.values.size();
  std::string text = count > kOffendersShown
                         ? fmt::format("over {0} rows; the first {0}:", kOffendersShown)
                         : fmt::format("{} row{}:", count, count == 1 ? "" : "s");
  for (size_t i = 0; i < std::min(count, kOffendersShown); ++i) {
    std::string line;
    for (size_t column = 0; column < rows.columns.size(); ++column) {
      const Scalar& value = rows.values[i][column];
      const bool null = std::holds_alternative<std::monostate>(value);
      line +=
          fmt::format("{}{}={}", column == 0 ? "" : ", ", Redact(rows.columns[column]),
                      null ? "NULL" : Shorten(Redact(FormatScalar(value)), kOffenderValueBytes));
    }
    // A value can neither fake a line of the message nor steer the terminal.
    std::ranges::replace_if(
        line, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
    text += "\n  " + Shorten(line, kOffenderRowBytes);
  }
  return text;
}

absl::Status CheckFailure(std::string_view what, std::string_view offenders) {
  return With(Failed(fmt::format("{} returned {}", what, offenders)), Detail::kNext,
              "correct the data or the check, then run `windlass run`");
}

class ChecksLoader final : public Loader {
 public:
  explicit ChecksLoader(std::vector<Sequence> checks) : checks_(std::move(checks)) {}

  absl::Status Run(Attempt& attempt) const override {
    for (const Sequence& check : checks_) WL_TRY(RunCheck(attempt, check, attempt.bindings));
    return absl::OkStatus();
  }

  absl::Status Check(Attempt& attempt, std::vector<std::string>& warnings) const override {
    return CheckSequences(checks_, attempt, warnings);
  }

  std::vector<Sequence> Sequences() const override { return checks_; }

 private:
  std::vector<Sequence> checks_;
};

}  // namespace

absl::StatusOr<std::string> FindOffenders(database::Connection& warehouse, std::string_view sql,
                                          const Bindings& bindings) {
  WL_ASSIGN(const database::Rows rows, warehouse.Query(sql, bindings, kOffendersShown + 1));
  return rows.values.empty() ? "" : DescribeOffenders(rows);
}

absl::Status RunCheck(database::Connection& warehouse, std::string_view sql,
                      const Bindings& bindings) {
  WL_ASSIGN(const std::string offenders, FindOffenders(warehouse, sql, bindings));
  return offenders.empty() ? absl::OkStatus() : CheckFailure("a check", offenders);
}

absl::Status RunCheck(Attempt& attempt, const Sequence& check, const Bindings& bindings,
                      std::string_view what) {
  const absl::StatusOr<std::string> offenders =
      FindOffenders(attempt.warehouse, check.sql, bindings);
  if (!offenders.ok()) return At(offenders.status(), check);
  std::string note = "check";
  if (!offenders->empty()) {
    const absl::Status failure = CheckFailure(what, *offenders);
    if (!attempt.step.warns_on_check) return At(failure, check);
    note = "warning: " + attempt.warnings.emplace_back(MessageOf(failure));
  }
  return attempt.Ran({.sql = check.sql, .place = PlaceOf(check), .note = note});
}

std::unique_ptr<Loader> MakeChecksLoader(std::vector<Sequence> checks) {
  return std::make_unique<ChecksLoader>(std::move(checks));
}

}  // namespace windlass::loaders
