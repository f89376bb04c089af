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
  std::string text =
      count > kOffendersShown
          ? fmt::format("a check returned over {0} rows; the first {0}:", kOffendersShown)
          : fmt::format("a check returned {} row{}:", count, count == 1 ? "" : "s");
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

class ChecksLoader final : public Loader {
 public:
  explicit ChecksLoader(std::vector<Sequence> checks) : checks_(std::move(checks)) {}

  absl::Status Run(Attempt& attempt) const override {
    for (const Sequence& check : checks_) {
      const absl::Status passed = RunCheck(attempt.warehouse, check.sql, attempt.bindings);
      if (!passed.ok()) return At(passed, check);
      WL_TRY(attempt.Ran({.sql = check.sql, .place = PlaceOf(check), .note = "check"}));
    }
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

absl::Status RunCheck(database::Connection& warehouse, std::string_view sql,
                      const Bindings& bindings) {
  WL_ASSIGN(const database::Rows rows, warehouse.Query(sql, bindings, kOffendersShown + 1));
  if (rows.values.empty()) return absl::OkStatus();
  return With(Failed(DescribeOffenders(rows)), Detail::kNext,
              "correct the data or the check, then run `windlass run`");
}

std::unique_ptr<Loader> MakeChecksLoader(std::vector<Sequence> checks) {
  return std::make_unique<ChecksLoader>(std::move(checks));
}

}  // namespace windlass::loaders
