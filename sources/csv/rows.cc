#include "sources/csv/rows.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/secrets.h"
#include "sources/csv/sample.h"
#include "sources/limits.h"
#include "sources/misfit.h"
#include "sources/survey.h"

namespace windlass::sources {
namespace {

bool EndsLine(std::string_view text) { return text.ends_with('\n') || text.ends_with('\r'); }

bool NamesTotal(std::string_view text) {
  if (text.size() < 5 || (text[0] != 'T' && text[0] != 'G')) return false;
  if (text.ends_with(':')) text.remove_suffix(1);
  return std::ranges::any_of(
      std::array{"Total", "Totals", "Grand total"},
      [text](const char* word) { return absl::EqualsIgnoreCase(ToAbsl(text), word); });
}

}  // namespace

// The lines in which the header may be, and some rows more.
absl::Status CsvRows::ReadHead() {
  for (size_t bytes = 0; head_.size() < kHeaderLines + 20 && bytes < kLongestRow / 4;) {
    WL_ASSIGN(const Line line, lines_.Next());
    if (line.text.empty()) break;
    const bool empty = head_.empty() && line.text.find_first_not_of("\r\n") == std::string::npos;
    if (std::cmp_less(lines_taken_, csv_.skip_header.value_or(0)) || empty) {
      ++lines_taken_;
    } else {
      bytes += head_.emplace_back(HeldLine{std::string(line.text), line.utf8}).text.size();
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> CsvRows::ReadHeader() {
  WL_TRY(ReadHead());
  auto layout = FindLayout(file_, head_, lines_taken_, csv_, table_);
  // The wrong encoding is the likelier cause of any other error.
  const size_t above = layout.ok() && *layout ? (*layout)->first_row : head_.size();
  for (size_t i = 0; i < above; ++i) {
    if (head_[i].utf8) continue;
    const absl::Status error =
        lines_.decoder().Check(head_[i].text, lines_taken_ + static_cast<std::int64_t>(i) + 1);
    return file_.ErrorAt(lines_taken_ + static_cast<std::int64_t>(i) + 1,
                         CauseOfBadRow(error).value_or(""), DetailOf(error, Detail::kNext));
  }
  WL_TRY(layout.status());
  if (!*layout || file_.size() == 0) return false;
  layout_ = **std::move(layout);
  line_ = lines_taken_ + static_cast<std::int64_t>(layout_.header_line) + 1;
  next_in_head_ = layout_.first_row;
  lines_taken_ += static_cast<std::int64_t>(next_in_head_);
  parser_.emplace(layout_.syntax);
  for (size_t i = 0; i < layout_.names.size(); ++i) {
    const std::string& name = layout_.names[i];
    header_bytes_ += name.size();
    if (name.empty()) continue;
    named_width_ = i + 1;
    columns_.push_back({name, "text", database::Kind::kText});
    const database::Column* column = table_ == nullptr ? nullptr : table_->Find(name);
    const bool written = column != nullptr && !column->generated;
    readers_.emplace_back(csv_.spellings, written ? column->kind : database::Kind::kText)
        .DoubtPoints(layout_.doubts_points);
    all_text_ &= column == nullptr || column->kind == database::Kind::kText;
  }
  if (columns_.empty()) return file_.ErrorAt(line_, "the header has no name", "correct the file");
  return true;
}

absl::StatusOr<Line> CsvRows::NextLine() {
  ++lines_taken_;
  if (next_in_head_ == head_.size()) return lines_.Next();
  const HeldLine& line = head_[next_in_head_++];
  return Line{line.text, line.utf8};
}

std::string_view CsvRows::text() const {
  std::string_view text = row_;
  while (EndsLine(text)) text.remove_suffix(1);
  return text;
}

std::string CsvRows::ColumnAt(size_t place) const {
  const std::vector<std::string>& names = layout_.names;
  if (place >= names.size() || names[place].empty()) return fmt::format("column {}", place + 1);
  return fmt::format("column `{}`", Shorten(Redact(names[place]), 80));
}

absl::Status CsvRows::Bad(const std::string& cause, std::string_view next) const {
  return BadRow(file_.ErrorAt(line_, cause, next), cause);
}

absl::Status CsvRows::BadQuote() {
  const std::string column = ColumnAt(parser_->fields().size());
  const char* next =
      "put the whole value in quotes, and double each quote inside it; if quotes mean nothing in "
      "these files, give the step `quote = \"\"`";
  if (lines_taken_ == line_) return Bad(column + ": a quote stands inside the value", next);
  // Rows may have been swallowed, so this is no bad row to go past.
  const std::string_view before = row_.substr(0, parser_->fault_at());
  const auto lines = std::max(std::ranges::count(before, '\n'), std::ranges::count(before, '\r'));
  return file_.ErrorAt(
      line_,
      fmt::format("{}: a quote is left open, or closes too soon in line {}", column, line_ + lines),
      next);
}

// Adds lines to a row whose quote is open.
absl::StatusOr<CsvParser::Outcome> CsvRows::ReadOpenRow(bool& utf8) {
  joined_ = row_;
  while (true) {
    WL_ASSIGN(const Line line, NextLine());
    const bool over = line.text.empty() || joined_.size() + line.text.size() > kLongestRow;
    if (!over) row_ = joined_ += line.text;
    utf8 = utf8 && line.utf8;
    if (!over && !parser_->MayClose(line.text)) continue;
    const CsvParser::Outcome outcome = parser_->Split(row_ = joined_);
    if (outcome != CsvParser::Outcome::kOpenQuote) return outcome;
    if (!over) continue;
    return file_.ErrorAt(
        line_,
        fmt::format("{}: a quote is still open {}", ColumnAt(parser_->fields().size()),
                    line.text.empty() ? "at the end of the file"
                                      : fmt::format("after {} MB", kLongestRow >> 20)),
        "close the quote, or get the file anew if it is cut short");
  }
}

absl::StatusOr<bool> CsvRows::NextRecord() {
  using Outcome = CsvParser::Outcome;
  line_ = lines_taken_ + 1;
  WL_ASSIGN(const Line line, NextLine());
  row_ = line.text;
  // DOS ends a file with this character.
  if (row_.empty() || row_ == "\x1A") return false;
  bool utf8 = line.utf8;
  Outcome outcome = parser_->Split(row_);
  if (outcome == Outcome::kOpenQuote) {
    WL_ASSIGN(outcome, ReadOpenRow(utf8));
  }
  if (outcome == Outcome::kBadQuote) return BadQuote();
  if (!utf8) return lines_.decoder().Check(row_, line_);
  if (outcome == Outcome::kRow) return true;
  return Bad(fmt::format("the row has more than {} fields", kMostColumns), "correct the file");
}

// Spreadsheets write an empty row as `"","",""`. Where every column is text, those are values.
bool CsvRows::Empty(std::span<const database::Value> fields) const {
  const bool data = all_text_ && fields.size() == layout_.names.size();
  return std::ranges::all_of(fields, [data](const database::Value& field) {
    return data ? field.null() : TrimField(field.text).empty();
  });
}

// Files that were joined have one each.
absl::StatusOr<bool> CsvRows::RepeatsHeader(std::span<const database::Value> fields) {
  if (columns_.size() < 2 || fields.size() != layout_.names.size()) return false;
  const size_t mark = fields[0].text.starts_with("\uFEFF") ? 3 : 0;
  size_t bytes = 0;
  for (const database::Value& field : fields) bytes += field.text.size();
  if (bytes - mark != header_bytes_) return false;
  if (std::ranges::count(layout_.names, fields[0].text.substr(mark)) == 0) return false;
  std::vector<std::string> names;
  names.reserve(fields.size());
  for (const database::Value& field : fields) names.emplace_back(field.text);
  names[0].erase(0, mark);
  if (!std::ranges::is_permutation(names, layout_.names)) return false;
  if (names != layout_.names || csv_.skip_footer > 0) {
    return file_.ErrorAt(line_,
                         names != layout_.names
                             ? "the header comes again, in another order"
                             : "the header comes again, so a footer may stand above it",
                         "if files were joined, hand them over one by one");
  }
  if (repeated_header_ == 0) repeated_header_ = line_;
  return true;
}

absl::Status CsvRows::WrongWidth(size_t width) const {
  const size_t wanted = layout_.names.size();
  const std::string counts =
      fmt::format("the row has {} field{}, and {} has {}", width, width == 1 ? "" : "s",
                  csv_.columns.empty() ? "the header" : "`columns`", wanted);
  if (width > wanted) {
    return Bad(fmt::format("{} is one too many: {}", ColumnAt(wanted), counts),
               layout_.syntax.delimiter == ','
                   ? "put values that hold a comma in quotes; for numbers such as \"1,5\", also "
                     "give the step `decimal = \",\"`"
                   : "put values that hold the `delimiter` in quotes");
  }
  const std::string cause = fmt::format("{} is missing: {}", ColumnAt(width), counts);
  const char* next =
      "correct the file: a short row may be one that was cut off; if it is a note at the end, give "
      "the step `skip_footer`";
  // The rest of the file may be missing too.
  return EndsLine(row_) ? Bad(cause, next) : file_.ErrorAt(line_, cause, next);
}

// The fields that have a name.
absl::StatusOr<std::span<database::Value>> CsvRows::Named(std::span<database::Value> fields) {
  const std::vector<std::string>& names = layout_.names;
  const bool padded = fields.size() == layout_.padded_width && Empty(fields.subspan(names.size()));
  if (fields.size() < named_width_ || (fields.size() > names.size() && !padded)) {
    return WrongWidth(fields.size());
  }
  size_t kept = 0;
  for (size_t i = 0; i < std::min(fields.size(), names.size()); ++i) {
    if (!names[i].empty()) {
      fields[kept++] = fields[i];
    } else if (!TrimField(fields[i].text).empty() && !csv_.ignore_new_columns) {
      return Bad(ColumnAt(i) + " has a value, and no name in the header",
                 "name it, or give the step `new_columns = \"ignore\"`");
    }
  }
  return fields.first(kept);
}

absl::StatusOr<std::span<database::Value>> CsvRows::NextFields() {
  std::span<database::Value> fields;
  for (bool skipped = true; skipped;) {
    WL_ASSIGN(const bool found, NextRecord());
    if (!found) return std::span<database::Value>();
    fields = parser_->fields();
    if (Empty(fields)) {
      if (fields.size() == layout_.names.size()) ++empty_rows_;
      continue;
    }
    WL_ASSIGN(skipped, RepeatsHeader(fields));
  }
  inner_empty_rows_ = empty_rows_;
  total_ = fields.size() > 1 && NamesTotal(fields[0].text) ? line_ : 0;
  if (fields.size() == columns_.size() && fields.size() == layout_.names.size()) return fields;
  return Named(fields);
}

absl::StatusOr<bool> CsvRows::Next(std::span<database::Value> row) {
  WL_ASSIGN(const std::span<database::Value> fields, NextFields());
  if (fields.empty()) return false;
  for (size_t i = 0; i < row.size(); ++i) {
    row[i] = fields[i];
    Field& reader = readers_[i];
    if (reader.Read(row[i])) continue;
    // Only a column of the table has a kind that can refuse a value.
    const database::Column& column = *table_->Find(columns_[i].name);
    return Bad(DescribeMisfit(column, row[i], reader.why()), reader.next());
  }
  return true;
}

absl::Status CsvRows::Survey(ColumnSurvey& survey) {
  std::vector<TypeSurvey*> types;
  types.reserve(columns_.size());
  for (const database::Column& column : columns_) types.push_back(&survey.Of(column.name));
  while (true) {
    const absl::StatusOr<std::span<database::Value>> fields = NextFields();
    if (!fields.ok() && CauseOfBadRow(fields.status())) continue;
    if (!fields.ok() || fields->empty()) return fields.status();
    for (size_t i = 0; i < types.size(); ++i) {
      readers_[i].Survey((*fields)[i].text, /*numbers=*/true, *types[i]);
    }
  }
}

std::vector<std::string> CsvRows::warnings() const {
  std::vector<std::string> warnings = layout_.warnings;
  if (repeated_header_ != 0) {
    warnings.push_back(
        fmt::format("{} repeats its header, first in line {}; those lines are skipped",
                    file_.name(), repeated_header_));
  }
  if (inner_empty_rows_ != 0) {
    warnings.push_back(
        fmt::format("{} has rows without any value, which are not loaded: {} of them", file_.name(),
                    empty_rows_));
  }
  if (total_ != 0) {
    warnings.push_back(fmt::format(
        "line {} of {} is loaded as a row, and looks like a total; `skip_footer` drops such lines",
        total_, file_.name()));
  }
  CsvParser footer(layout_.syntax);
  if (columns_.size() > 1 && footer.Split(lines_.footer_end()) == CsvParser::Outcome::kRow &&
      footer.fields().size() == layout_.names.size() && LooksLikeNumber(footer.fields()[0].text) &&
      !footer.fields()[1].null()) {
    warnings.push_back(
        fmt::format("the last line of {}, which `skip_footer` drops, looks like a row; the file "
                    "may be cut short",
                    file_.name()));
  }
  return warnings;
}

}  // namespace windlass::sources
