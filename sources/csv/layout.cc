#include "sources/csv/layout.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "base/secrets.h"
#include "sources/csv/sample.h"
#include "sources/limits.h"

namespace windlass::sources {
namespace {

using Fields = std::span<const database::Value>;

// The file's rows under one delimiter.
struct Splitting {
  CsvSyntax syntax;
  std::vector<RowShape> rows;
  size_t header = 0;  // in `rows`
};

// Without the spaces around it, no-break ones too, and the byte-order mark of a file saved twice.
std::string HeaderName(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    text = TrimField(text);
    for (const std::string_view mark : {"\u00A0", "\uFEFF"}) {
      if (text.starts_with(mark)) text.remove_prefix(mark.size());
      if (text.ends_with(mark)) text.remove_suffix(mark.size());
    }
  }
  return std::string(text);
}

class LayoutFinder {
 public:
  LayoutFinder(const File& file, std::span<const HeldLine> head, size_t skipped,
               const CsvOptions& csv, const database::Table* table)
      : file_(file), head_(head), skipped_(skipped), csv_(csv), table_(table) {}

  absl::StatusOr<std::optional<CsvLayout>> Find() && {
    std::vector<Splitting> ways = Split();
    std::erase_if(ways, [](const Splitting& way) { return way.rows.empty(); });
    if (ways.empty() && csv_.columns.empty()) return std::nullopt;
    if (ways.empty()) {
      layout_.syntax = {csv_.delimiter.value_or(','), csv_.quote};
      layout_.names = csv_.columns;
      layout_.first_row = head_.size();
      return std::move(layout_);
    }
    for (const Splitting& way : ways) {
      if (!way.rows.front().too_wide) continue;
      return At(way.rows.front(), fmt::format("the line has more than {} columns", kMostColumns),
                "split the file, or see that its lines have their ends");
    }
    WL_ASSIGN(const Splitting way, !csv_.columns.empty() ? ByNames(ways)
                                   : table_ != nullptr   ? ByTable(ways)
                                                         : ByShape(ways));
    ReadNames(way);
    LookAtRows(way.rows[way.header]);
    return std::move(layout_);
  }

 private:
  size_t NumberOf(const RowShape& row) const { return skipped_ + row.line + 1; }

  absl::Status At(const RowShape& row, std::string_view cause, std::string_view next) const {
    return file_.ErrorAt(static_cast<std::int64_t>(NumberOf(row)), cause, next);
  }

  absl::Status TwoHeaders(const RowShape& one, const RowShape& other) const {
    return At(one, fmt::format("the header could be this line, or line {}", NumberOf(other)),
              fmt::format("give the step the number of lines above the header: `skip_header = {}` "
                          "or `skip_header = {}`",
                          NumberOf(one) - 1, NumberOf(other) - 1));
  }

  absl::Status TwoDelimiters(const RowShape& row) const {
    return At(row, "the header can be split in two ways, and nothing tells which",
              "give the step a `delimiter`");
  }

  std::vector<Splitting> Split() const {
    std::string delimiters = csv_.spellings.decimal == ',' ? ";,\t|" : ",;\t|";
    // Excel reads and writes a first line such as `sep=;`.
    std::string first = head_.empty() ? "" : head_.front().text;
    std::erase_if(first, [](char c) { return c == '"' || c == '\r' || c == '\n'; });
    const bool stated = first.size() >= 5 && absl::StartsWithIgnoreCase(first, "sep=") &&
                        absl::ascii_isascii(first[4]) &&
                        first.find_first_not_of(first[4], 4) == std::string::npos;
    if (stated) delimiters = first[4];
    if (csv_.delimiter) delimiters = *csv_.delimiter;

    std::set<std::string> known;
    if (table_ != nullptr) {
      for (const auto& column : table_->columns) known.insert(absl::AsciiStrToLower(column.name));
    }
    const RowVisitor count_matches = [&](RowShape& row, Fields fields) {
      std::set<const database::Column*> found;
      for (const database::Value& field : fields) {
        const std::string name(database::CutName(HeaderName(field.text), table_->name_limit));
        if (known.contains(absl::AsciiStrToLower(name))) found.insert(table_->Find(name));
      }
      row.matches = found.size() - found.count(nullptr);
    };
    std::vector<Splitting> ways;
    for (const char delimiter : delimiters) {
      const CsvSyntax syntax{delimiter, csv_.quote};
      ways.push_back({syntax, SampleRows(head_, stated ? 1 : 0, syntax,
                                         table_ == nullptr ? RowVisitor() : count_matches)});
    }
    return ways;
  }

  // The plan has the names, so the delimiter is the one that gives as many fields.
  absl::StatusOr<Splitting> ByNames(const std::vector<Splitting>& ways) const {
    const size_t width = csv_.columns.size();
    const auto fitting = [width](const Splitting& way) {
      return std::ranges::count_if(way.rows, [width](const RowShape& row) {
        return row.width >= width && row.used <= width;
      });
    };
    if (width == 1) return ways.front();
    const Splitting& best = *std::ranges::max_element(ways, {}, fitting);
    if (fitting(best) > 0 && std::ranges::count(ways, fitting(best), fitting) > 1) {
      return At(best.rows.front(), "the rows can be split in two ways, and nothing tells which",
                "give the step a `delimiter`");
    }
    return best;
  }

  // A title may name a column too, so the line that names the most of them wins.
  absl::StatusOr<Splitting> ByTable(const std::vector<Splitting>& ways) const {
    const Splitting* best = nullptr;
    size_t place = 0;
    const auto rank = [](const RowShape& row) {
      return std::tuple(row.matches, row.width, kHeaderLines - row.line);
    };
    for (const Splitting& way : ways) {
      for (size_t i = 0; i < (csv_.skip_header ? 1 : way.rows.size()); ++i) {
        const RowShape& row = way.rows[i];
        if (row.matches == 0 || row.line >= kHeaderLines) continue;
        if (best != nullptr && rank(row) <= rank(best->rows[place])) continue;
        best = &way;
        place = i;
      }
    }
    if (best == nullptr) return NoHeader(ways.front().rows.front());
    // A line above it that is as full is a header or a row, and must not be dropped unseen.
    const RowShape& header = best->rows[place];
    for (const RowShape& above : std::span(best->rows).first(place)) {
      const bool full = above.filled > 1 && above.filled * 2 > header.filled &&
                        above.width >= header.used && above.used <= header.width;
      const bool plain =
          header.matches == header.filled && (above.matches == 0 || header.after_gap);
      if (full && !plain) return TwoHeaders(above, header);
    }
    return Splitting{best->syntax, best->rows, place};
  }

  absl::Status NoHeader(const RowShape& first) const {
    const auto name = [](std::string* out, const database::Column& column) { *out += column.name; };
    return At(first,
              fmt::format("no header names a column of `{}` ({}) {}", table_->name,
                          Shorten(absl::StrJoin(table_->columns, ", ", name), 200),
                          csv_.skip_header ? "in this line"
                                           : fmt::format("in the first {} lines", kHeaderLines)),
              "give the file a header, or the step the names in `columns`; for a separator other "
              "than comma, semicolon, tab or `|`, give the step a `delimiter`");
  }

  // With no table to go by, the delimiter is the one that gives most rows the same width.
  absl::StatusOr<Splitting> ByShape(const std::vector<Splitting>& ways) {
    const auto rank = [](const Splitting& way) {
      const size_t width = UsualWidth(way.rows);
      if (width == 0) return std::pair(std::ptrdiff_t{0}, false);
      return std::pair(std::ranges::count(way.rows, width, &RowShape::width),
                       way.rows.front().width > 1);
    };
    Splitting best = *std::ranges::max_element(ways, {}, rank);
    if (rank(best).second && std::ranges::count(ways, rank(best), rank) > 1) {
      return TwoDelimiters(best.rows.front());
    }
    if (!csv_.skip_header) {
      WL_ASSIGN(best.header, BelowTitles(best.rows));
    }
    if (best.header == 0 && best.rows.front().width <= 1) {
      // Its rows hold this delimiter, and the header does not.
      const auto splits = [](const Splitting& way) { return way.rows.front().width > 1; };
      if (std::ranges::count_if(ways, splits) > 1) return TwoDelimiters(best.rows.front());
      const auto other = std::ranges::find_if(ways, splits);
      best = other == ways.end() ? ways.front() : *other;
    }
    const RowShape& header = best.rows[best.header];
    if (header.width == 0) return At(header, "the line is no header", "correct its quotes");
    if (best.header > 0) {
      layout_.warnings.push_back(
          fmt::format("line {} of {} is taken for the header, and the lines above it for a title; "
                      "`skip_header = {}` says so",
                      NumberOf(header), file_.name(), NumberOf(header) - 1));
    } else if (header.numbers > 0 && !csv_.skip_header) {
      layout_.warnings.push_back(fmt::format(
          "line {} of {} is taken for the header, and holds a number or a date; if the file has no "
          "header, drop the table, give the step the names in `columns`, and reset it",
          NumberOf(header), file_.name()));
    }
    return best;
  }

  // The place of the header among `rows`.
  absl::StatusOr<size_t> BelowTitles(std::span<const RowShape> rows) const {
    const size_t width = UsualWidth(rows);
    size_t used = 0;
    for (const RowShape& row : rows) {
      if (row.width == width) used = std::max(used, row.used);
    }
    // A header may leave some columns without a name.
    const auto fits = [&](const RowShape& row) {
      return row.width >= used && row.used <= width && row.used > 1 &&
             (row.used == used || (row.filled * 2 > used && row.numbers == 0));
    };
    const RowShape& first = rows.front();
    if (used < 2 || (fits(first) && first.numbers == 0)) return 0;
    const auto heads_rows = [&](size_t i) {
      return rows[i].numbers == 0 && i + 1 < rows.size() && rows[i + 1].numbers > 0;
    };
    if (fits(first)) {
      for (size_t i = 1; i < rows.size(); ++i) {
        if (rows[i].after_gap && fits(rows[i]) && heads_rows(i)) return TwoHeaders(first, rows[i]);
      }
      return 0;
    }
    const auto found = std::ranges::find_if(rows, fits);
    if (found == rows.end()) return 0;
    const auto place = static_cast<size_t>(found - rows.begin());
    const auto fitting = static_cast<size_t>(std::ranges::count_if(rows, fits));
    const bool usual = fitting * 2 > rows.size();
    const bool padded = first.width >= used;
    const bool set_apart =
        found->after_gap || padded || heads_rows(place) || (first.filled == 1 && used > 2 && usual);
    if (found->numbers == 0 && set_apart && (usual || padded || found->after_gap || place == 1)) {
      return place;
    }
    // Under a header of several names, rows that do not fit it are refused anyway.
    if (padded || (first.filled == 1 && usual)) return TwoHeaders(first, *found);
    return 0;
  }

  void ReadNames(const Splitting& way) {
    const RowShape& header = way.rows[way.header];
    layout_.syntax = way.syntax;
    layout_.header_line = header.line;
    layout_.first_row = header.end;
    SampleRows(head_.first(header.end), header.line, way.syntax, [&](RowShape&, Fields fields) {
      for (const database::Value& field : fields) layout_.names.push_back(HeaderName(field.text));
    });
    if (csv_.columns.empty()) return;
    const bool has_header = std::ranges::equal(
        layout_.names, csv_.columns,
        [](const auto& one, const auto& other) { return absl::EqualsIgnoreCase(one, other); });
    if (!has_header) layout_.first_row = header.line;
    layout_.names = csv_.columns;
  }

  // Finds the habits that most rows have.
  void LookAtRows(const RowShape& header) {
    const std::vector<std::string>& names = layout_.names;
    const auto holds_numbers = [&](size_t place) {
      if (table_ == nullptr) return true;
      const database::Column* column = place < names.size() ? table_->Find(names[place]) : nullptr;
      return column != nullptr &&
             (column->kind == database::Kind::kDecimal || column->kind == database::Kind::kFloat);
    };
    bool points = false;
    bool split_numbers = true;  // each row could have a number with a decimal comma
    const auto visit = [&](RowShape&, Fields fields) {
      bool pair = false;
      for (size_t i = 0; i < fields.size() && !points; ++i) {
        const std::string_view text = TrimField(fields[i].text);
        points = Field::ShowsDecimalPoint(text) && holds_numbers(i);
        pair = pair || (i > 0 && i + 1 < fields.size() && database::ParseInteger(text) &&
                        database::ParseInteger(fields[i + 1].text) && holds_numbers(i));
      }
      split_numbers = split_numbers && pair;
    };
    const std::vector<RowShape> rows = SampleRows(head_, layout_.first_row, layout_.syntax, visit);
    const auto most = [&rows](const auto& habit) {
      return std::ranges::count_if(rows, habit) * 2 > std::ssize(rows);
    };
    const char delimiter = layout_.syntax.delimiter;
    layout_.doubts_points = delimiter == ';' && !csv_.spellings.decimal && !points;
    layout_.syntax.spaced = header.spaced && delimiter != ' ' &&
                            most([](const RowShape& row) { return row.spaced || row.used == 1; });
    const size_t width = UsualWidth(rows);
    const auto padded = [&](const RowShape& row) {
      return row.width == width && row.used <= names.size();
    };
    if (width <= names.size() || !most(padded)) return;
    layout_.padded_width = width;
    if (delimiter != ',' || points || !split_numbers) return;
    layout_.warnings.push_back(fmt::format(
        "the rows of {} end in a comma that the header lacks, which is passed over; if they hold "
        "numbers such as 1,5 instead, these need quotes",
        file_.name()));
  }

  const File& file_;
  const std::span<const HeldLine> head_;
  const size_t skipped_;
  const CsvOptions& csv_;
  const database::Table* table_;
  CsvLayout layout_;
};

}  // namespace

absl::StatusOr<std::optional<CsvLayout>> FindLayout(const File& file,
                                                    std::span<const HeldLine> head, size_t skipped,
                                                    const CsvOptions& csv,
                                                    const database::Table* table) {
  return LayoutFinder(file, head, skipped, csv, table).Find();
}

}  // namespace windlass::sources
