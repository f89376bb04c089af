#include "sources/csv/csv.h"

#include <utility>

#include "sources/csv/rows.h"

namespace windlass::sources {
namespace {

class CsvFormat final : public Format {
 public:
  explicit CsvFormat(CsvOptions options) : options_(std::move(options)) {}

  std::string_view name() const override { return "CSV"; }

  std::string_view MisfitAdvice() const override {
    return "correct the file or the column's type; if the value stands for no value, name it in "
           "the step's `null`";
  }

  absl::StatusOr<std::unique_ptr<FileRows>> Open(File& file,
                                                 const database::Table* table) const override {
    auto rows = std::make_unique<CsvRows>(file, options_, table);
    WL_ASSIGN(const bool found, rows->ReadHeader());
    if (!found) rows.reset();
    return rows;
  }

  bool surveys() const override { return options_.infer; }

  absl::Status Survey(File& file, const database::Table* table,
                      ColumnSurvey& survey) const override {
    CsvRows rows(file, options_, table);
    WL_ASSIGN(const bool found, rows.ReadHeader());
    return found ? rows.Survey(survey) : absl::OkStatus();
  }

 private:
  const CsvOptions options_;
};

std::optional<size_t> LineCount(const std::string& text) {
  const std::optional<std::int64_t> count = database::ParseInteger(text);
  return count ? std::optional(static_cast<size_t>(*count)) : std::nullopt;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Format>> MakeCsvFormat(const FormatOptions& options) {
  CsvOptions csv{.columns = options.List("columns"),
                 .skip_header = LineCount(options.Text("skip_header")),
                 .skip_footer = LineCount(options.Text("skip_footer")).value_or(0),
                 .spellings = Spellings::Of(options, options.Text("types") == "infer"),
                 .encoding = options.Text("encoding"),
                 .infer = options.Text("types") == "infer",
                 .ignore_new_columns = options.ignore_new_columns};
  if (const std::string mark = options.Text("delimiter"); !mark.empty()) csv.delimiter = mark[0];
  // An empty string ends in NUL.
  if (!options.List("quote").empty()) csv.quote = options.Text("quote")[0];
  if (csv.encoding.empty()) csv.encoding = "UTF-8";
  WL_TRY(CheckEncoding(csv.encoding));
  return std::make_unique<CsvFormat>(std::move(csv));
}

}  // namespace windlass::sources
