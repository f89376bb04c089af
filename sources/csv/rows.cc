#include "sources/csv/rows.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>

#include "base/secrets.h"
#include "sources/misfit.h"

namespace windlass::sources {
namespace {

// More columns than any database allows; a line that has more is not looked through.
constexpr size_t kMostFields = 32767;

std::string_view TrimField(std::string_view text) {
  return ToStd(absl::StripAsciiWhitespace(ToAbsl(text)));
}

}  // namespace

std::optional<CsvRows::Header> CsvRows::AsHeader(size_t line, char delimiter) const {
  if (static_cast<size_t>(std::ranges::count(ahead_[line], delimiter)) > kMostFields)
    return std::nullopt;
  CsvParser parser(delimiter);
  if (parser.Feed(ahead_[line]) != CsvParser::Outcome::kRow) return std::nullopt;
  Header header{line, delimiter};
  std::set<const database::Column*> found;
  for (const database::Value& field : parser.fields()) {
    const std::string& name = header.names.emplace_back(TrimField(field.text));
    if (name.empty()) continue;
    if (table_ == nullptr) ++header.matches;
    if (table_ != nullptr && table_->Find(name) != nullptr) found.insert(table_->Find(name));
  }
  header.matches += found.size();
  return header.matches == 0 ? std::nullopt : std::optional(header);
}

// A title may name a column too, so the line that names the most of them wins.
absl::Status CsvRows::Weigh(size_t line, std::optional<Header>& best) const {
  const std::string delimiters = csv_.delimiter        ? std::string(1, *csv_.delimiter)
                                 : csv_.decimal == ',' ? ";,\t|"
                                                       : ",;\t|";
  for (const char delimiter : delimiters) {
    std::optional<Header> header = AsHeader(line, delimiter);
    if (!header) continue;
    if (table_ == nullptr && best && best->names.size() > 1 && header->names.size() > 1) {
      return file_.ErrorAt(
          static_cast<std::int64_t>(line) + 1,
          "the header can be split in two ways, and there is no table to tell which",
          "give the step a `delimiter`");
    }
    if (!best || std::pair(header->matches, header->names.size()) >
                     std::pair(best->matches, best->names.size())) {
      best = std::move(header);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> CsvRows::ReadHeader() {
  WL_TRY(lines_.Start());
  std::optional<Header> best;
  bool blank = true;
  for (size_t bytes = 0; ahead_.size() < kHeaderLines && bytes < Lines::kLongestRow / 4;) {
    WL_ASSIGN(const std::string_view line, lines_.Next());
    if (line.empty() && blank) return false;
    if (line.empty()) break;
    bytes += ahead_.emplace_back(line).size();
    if (line.find_first_not_of(",;| \t\r\n") == std::string_view::npos) continue;
    blank = false;
    WL_TRY(Weigh(ahead_.size() - 1, best));
    if (table_ == nullptr || (best && best->matches == table_->columns.size())) break;
  }
  if (!best && table_ == nullptr) {
    return file_.ErrorAt(std::ssize(ahead_), "the line is no header", "correct its quotes");
  }
  if (!best) {
    const auto name = [](std::string* out, const database::Column& column) { *out += column.name; };
    return file_.ErrorAt(
        1,
        fmt::format("no header names a column of `{}` ({}) in the first {} lines", table_->name,
                    Shorten(absl::StrJoin(table_->columns, ", ", name), 200), kHeaderLines),
        "give the file a header; for a separator other than comma, semicolon, tab or `|`, give the "
        "step a `delimiter`");
  }
  line_ = lines_taken_ = static_cast<std::int64_t>(best->line) + 1;
  ahead_.erase(ahead_.begin(), ahead_.begin() + lines_taken_);
  names_ = std::move(best->names);
  delimiter_ = best->delimiter;
  parser_ = std::make_unique<CsvParser>(delimiter_);
  for (const std::string& name : names_) {
    if (name.empty()) continue;
    columns_.push_back({name, "text", database::Kind::kText});
    const database::Column* column = table_ == nullptr ? nullptr : table_->Find(name);
    const bool written = column != nullptr && !column->generated;
    readers_.emplace_back(csv_, written ? column->kind : database::Kind::kText);
    all_text_ &= column == nullptr || column->kind == database::Kind::kText;
  }
  return true;
}

absl::StatusOr<std::string_view> CsvRows::NextLine() {
  ++lines_taken_;
  if (ahead_.empty()) return lines_.Next();
  current_ = std::move(ahead_.front());
  ahead_.pop_front();
  return current_;
}

std::string CsvRows::ColumnAt(size_t place) const {
  if (place >= names_.size() || names_[place].empty()) return fmt::format("column {}", place + 1);
  return fmt::format("column `{}`", Redact(names_[place]));
}

absl::StatusOr<bool> CsvRows::NextRecord() {
  line_ = lines_taken_ + 1;
  for (bool open = false;; open = true) {
    WL_ASSIGN(const std::string_view line, NextLine());
    if (line.empty() && !open) return false;
    if (line.size() > kMostFields && !open && line.find('"') == std::string_view::npos &&
        static_cast<size_t>(std::ranges::count(line, delimiter_)) > kMostFields) {
      return WrongWidth(std::ranges::count(line, delimiter_) + 1);
    }
    const auto outcome = line.empty() ? CsvParser::Outcome::kOpenQuote : parser_->Feed(line);
    if (outcome == CsvParser::Outcome::kRow) return true;
    const std::string column = ColumnAt(parser_->fields().size());
    if (outcome == CsvParser::Outcome::kBadQuote) {
      return file_.ErrorAt(
          line_,
          open ? fmt::format("{}: a quote is left open, or closes too soon in line {}", column,
                             lines_taken_)
               : column + ": a quote stands inside the value",
          "put the whole value in quotes, and double each quote inside it");
    }
    if (line.empty() || parser_->row_size() > Lines::kLongestRow) {
      return file_.ErrorAt(
          line_,
          fmt::format("{}: a quote is still open {}", column,
                      line.empty() ? "at the end of the file"
                                   : fmt::format("after {} MB", Lines::kLongestRow >> 20)),
          "close the quote");
    }
  }
}

// Spreadsheets write an empty row as `"","",""`. Where every column is text, those are values.
bool CsvRows::Empty(std::span<const database::Value> fields) const {
  const bool data = all_text_ && fields.size() == names_.size();
  return std::ranges::all_of(fields, [data](const database::Value& field) {
    return data ? field.null() : TrimField(field.text).empty();
  });
}

absl::Status CsvRows::WrongWidth(size_t width) const {
  const std::string counts = fmt::format("the row has {} field{}, and the header has {}", width,
                                         width == 1 ? "" : "s", names_.size());
  if (width < names_.size()) {
    return file_.ErrorAt(line_, fmt::format("{} is missing: {}", ColumnAt(width), counts),
                         "correct the file: a short row may be one that was cut off");
  }
  return file_.ErrorAt(
      line_, fmt::format("{} is one too many: {}", ColumnAt(names_.size()), counts),
      delimiter_ == ','
          ? "put values that hold a comma in quotes; for numbers such as \"1,5\", also "
            "give the step `decimal = \",\"`"
          : "put values that hold the `delimiter` in quotes");
}

absl::StatusOr<std::span<database::Value>> CsvRows::NextFields() {
  std::span<database::Value> fields;
  do {
    WL_ASSIGN(const bool found, NextRecord());
    if (!found) return std::span<database::Value>();
    fields = parser_->fields();
  } while (Empty(fields));
  if (fields.size() != names_.size()) return WrongWidth(fields.size());
  if (columns_.size() == names_.size()) return fields;

  size_t kept = 0;
  for (size_t i = 0; i < fields.size(); ++i) {
    if (!names_[i].empty()) {
      fields[kept++] = fields[i];
    } else if (!TrimField(fields[i].text).empty() && !csv_.ignore_new_columns) {
      return file_.ErrorAt(line_, ColumnAt(i) + " has a value, and no name in the header",
                           "name it, or give the step `new_columns = \"ignore\"`");
    }
  }
  return fields.first(kept);
}

absl::StatusOr<bool> CsvRows::Next(std::span<database::Value> row) {
  WL_ASSIGN(const std::span<database::Value> fields, NextFields());
  if (fields.empty()) return false;
  for (size_t i = 0; i < row.size(); ++i) {
    row[i] = fields[i];
    CsvField& reader = readers_[i];
    if (reader.Read(row[i])) continue;
    // Only a column of the table has a kind that can refuse a value.
    const database::Column& column = *table_->Find(columns_[i].name);
    return file_.ErrorAt(line_, DescribeMisfit(column, row[i], reader.why()), reader.next());
  }
  return true;
}

}  // namespace windlass::sources
