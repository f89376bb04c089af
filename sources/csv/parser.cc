#include "sources/csv/parser.h"

#include <csv.h>

#include "base/status.h"

namespace windlass::sources {

CsvParser::CsvParser(char delimiter)
    : delimiter_(delimiter), parser_(std::make_unique<csv_parser>()) {
  WL_CHECK(csv_init(parser_.get(), CSV_STRICT | CSV_EMPTY_IS_NULL) == 0);
  csv_set_delim(parser_.get(), static_cast<unsigned char>(delimiter));
  csv_set_space_func(parser_.get(), [](unsigned char) { return 0; });  // spaces are data
  csv_set_blk_size(parser_.get(), size_t{64} << 10);
}

CsvParser::~CsvParser() { csv_free(parser_.get()); }

// A line without quotes is its own fields, so nothing need be copied.
void CsvParser::SplitBare(std::string_view line) {
  while (line.ends_with('\n') || line.ends_with('\r')) line.remove_suffix(1);
  const char* const end = line.data() + line.size();
  for (const char* start = line.data();;) {
    const char* stop = start;
    while (stop < end && *stop != delimiter_) ++stop;
    fields_.push_back(stop == start ? database::Value() : database::Value::Text({start, stop}));
    if (stop == end) return;
    start = stop + 1;
  }
}

CsvParser::Outcome CsvParser::Feed(std::string_view line) {
  if (!in_row_) {
    fields_.clear();
    row_size_ = 0;
    if (line.find('"') == std::string_view::npos) {
      SplitBare(line);
      return Outcome::kRow;
    }
    bytes_.clear();
    ends_.clear();
    in_row_ = true;
  }
  row_size_ += line.size();
  const auto parse = [this](std::string_view text) {
    const auto on_field = [](void* data, size_t size, void* context) {
      auto& self = *static_cast<CsvParser*>(context);
      self.fields_.push_back(data == nullptr ? database::Value() : database::Value::Text(""));
      if (size > 0) self.bytes_.append(static_cast<const char*>(data), size);
      self.ends_.push_back(self.bytes_.size());
    };
    const auto on_row = [](int, void* context) {
      static_cast<CsvParser*>(context)->in_row_ = false;
    };
    return csv_parse(parser_.get(), text.data(), text.size(), on_field, on_row, this) ==
           text.size();
  };
  const bool ended = line.ends_with('\n') || line.ends_with('\r');
  if (!parse(line) || (!ended && !parse("\n"))) return Outcome::kBadQuote;
  if (in_row_) return Outcome::kOpenQuote;
  size_t start = 0;
  for (size_t i = 0; i < fields_.size(); start = ends_[i++]) {
    fields_[i].text = std::string_view(bytes_).substr(start, ends_[i] - start);
  }
  return Outcome::kRow;
}

}  // namespace windlass::sources
