#include "database/receipt_row.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/sha256.h"

namespace windlass::database {
namespace {

Scalar BoundOf(Window window, Time bound) {
  return window == Window{} ? Scalar() : Scalar(Instant{bound});
}

// As ISO 8601 intervals, "begin/end", with spaces between them.
std::string FormatGaps(const std::vector<Window>& gaps) {
  std::string text;
  for (const Window& gap : gaps) {
    text +=
        fmt::format("{}{}/{}", text.empty() ? "" : " ", FormatTime(gap.begin), FormatTime(gap.end));
  }
  return text;
}

// Takes a row's values in order, and remembers a column that made no sense.
class ReceiptFields {
 public:
  explicit ReceiptFields(std::span<const Scalar> row) : row_(row) {}

  std::string_view bad_column() const { return bad_column_; }

  std::string Text() { return FormatScalar(row_[next_++]); }

  std::int64_t Integer() {
    const Scalar& value = row_[next_++];
    if (const auto* flag = std::get_if<bool>(&value)) return *flag ? 1 : 0;
    if (const auto* held = std::get_if<std::int64_t>(&value)) return *held;
    std::int64_t integer = 0;
    Expect(absl::SimpleAtoi(FormatScalar(value), &integer));
    return integer;
  }

  std::optional<Time> Moment() {
    const Scalar& value = row_[next_++];
    if (std::holds_alternative<std::monostate>(value)) return std::nullopt;
    const std::optional<Time> time = ParseTime(FormatScalar(value));
    Expect(time.has_value());
    return time;
  }

  Window Span() { return {Moment().value_or(0), Moment().value_or(0)}; }

  std::vector<Window> Gaps() {
    std::vector<Window> gaps;
    const std::string text = Text();
    for (const absl::string_view gap : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
      const std::pair<std::string, std::string> bounds = absl::StrSplit(gap, '/');
      const std::optional<Time> begin = ParseTime(bounds.first);
      const std::optional<Time> end = ParseTime(bounds.second);
      Expect(begin && end);
      gaps.push_back({begin.value_or(0), end.value_or(0)});
    }
    return gaps;
  }

  // Of the column last taken.
  void Expect(bool sound) {
    if (!sound) bad_column_ = ReceiptColumns()[next_ - 1].name;
  }

 private:
  std::span<const Scalar> row_;
  size_t next_ = 0;
  std::string_view bad_column_;
};

}  // namespace

std::span<const OwnColumn> ReceiptColumns() {
  static const std::vector<OwnColumn> kColumns = [] {
    std::vector<OwnColumn> columns;
    for (const Migration& migration : Migrations()) {
      if (migration.table != "windlass_receipts") continue;
      columns.insert(columns.end(), migration.columns.begin(), migration.columns.end());
    }
    return columns;
  }();
  return std::span(kColumns).subspan(2);
}

bool IsAddedLater(const OwnColumn& column) {
  return std::ranges::count(Migrations().front().columns, column.name, &OwnColumn::name) == 0;
}

std::vector<Scalar> ReceiptToRow(const Receipt& receipt) {
  return {receipt.counter,
          receipt.token,
          receipt.commits,
          receipt.watermark ? Scalar(Instant{*receipt.watermark}) : Scalar(),
          receipt.load,
          BoundOf(receipt.window, receipt.window.begin),
          BoundOf(receipt.window, receipt.window.end),
          receipt.pending,
          FormatGaps(receipt.gaps),
          BoundOf(receipt.restated, receipt.restated.begin),
          BoundOf(receipt.restated, receipt.restated.end),
          receipt.digest,
          std::int64_t{receipt.parts},
          receipt.note,
          receipt.reset_counter,
          receipt.position};
}

absl::StatusOr<Receipt> ReceiptFromRow(std::string_view step, std::span<const Scalar> row) {
  WL_CHECK(row.size() == ReceiptColumns().size());
  ReceiptFields fields(row);
  Receipt receipt;
  receipt.counter = fields.Integer();
  fields.Expect(receipt.counter > 0);
  receipt.token = fields.Integer();
  receipt.commits = fields.Integer();
  receipt.watermark = fields.Moment();
  receipt.load = fields.Integer();
  receipt.window = fields.Span();
  receipt.pending = fields.Integer() != 0;
  receipt.gaps = fields.Gaps();
  receipt.restated = fields.Span();
  receipt.digest = fields.Text();
  receipt.parts = static_cast<std::int32_t>(fields.Integer());
  receipt.note = fields.Text();
  receipt.reset_counter = fields.Integer();
  receipt.position = fields.Text();
  if (fields.bad_column().empty()) return receipt;
  return With(
      NeedsOperator(fmt::format("the receipt of `{}` in `windlass_receipts` has a `{}` that "
                                "windlass did not write",
                                step, fields.bad_column())),
      Detail::kNext, "put the value back; `windlass status` shows what the journal holds");
}

absl::Status ReceiptChanged(std::string_view step) {
  return absl::AbortedError(
      fmt::format("the receipt of `{}` is not as this run last saw it", step));
}

std::int64_t LockKey(std::string_view plan, std::string_view name) {
  const std::string hex = HexSha256(fmt::format("windlass\n{}\n{}", plan, name));
  std::int64_t key = 0;
  std::from_chars(hex.data(), hex.data() + 15, key, 16);
  return key;
}

}  // namespace windlass::database
