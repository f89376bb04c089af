#include "sources/csv/csv.h"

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

 private:
  const CsvOptions options_;
};

std::optional<char> MarkOf(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(text.front());
}

}  // namespace

absl::StatusOr<std::unique_ptr<Format>> MakeCsvFormat(const FormatOptions& options) {
  CsvOptions csv{.delimiter = MarkOf(options.Text("delimiter")),
                 .null = options.List("null"),
                 .decimal = MarkOf(options.Text("decimal")),
                 .date_format = options.Text("date_format"),
                 .encoding = options.Text("encoding"),
                 .ignore_new_columns = options.ignore_new_columns};
  WL_TRY(CheckEncoding(csv.encoding));
  return std::make_unique<CsvFormat>(std::move(csv));
}

}  // namespace windlass::sources
