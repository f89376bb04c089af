// Cuts a JSON file of any size into the texts of its rows.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sources/decoder.h"
#include "sources/json/object.h"

namespace windlass::sources {

// The file is a series of objects, or of arrays. With a `path` such as "data.items", it is a series
// of objects that each have an array there. All but the rows' own text is checked.
class JsonItems {
 public:
  // `file` outlives it.
  JsonItems(File& file, std::string encoding, std::string path)
      : file_(file), decoder_(file, std::move(encoding)), path_(std::move(path)) {}

  // The next row, or an empty text after the last. It holds until the next call.
  absl::StatusOr<std::string_view> Next();

  // Where the last row begins.
  std::int64_t line() const { return item_line_; }
  std::string place() const;
  // Whether the file has had anything but white space.
  bool begun() const { return begun_; }
  // Whether the rows after the last one can be told apart, even if that is no valid JSON.
  bool ends_its_line() const { return ends_line_; }

  const Decoder& decoder() const { return decoder_; }

 private:
  static constexpr int kEnd = -1;

  // An array or an object on the way to the rows.
  struct Level {
    std::string_view rest;  // of the path; empty in the rows' array
    bool first = true;
  };

  absl::StatusOr<bool> Fill();
  absl::StatusOr<int> Peek();
  absl::StatusOr<size_t> MeasureValue(bool top);
  absl::StatusOr<std::string_view> TakeValue(bool top = false);
  absl::StatusOr<std::string_view> TakeTopRow();
  absl::StatusOr<std::string_view> TakeScalar();
  absl::StatusOr<std::string> TakeKey();
  absl::StatusOr<bool> NextMember(char close, bool& first);
  absl::Status Enter(std::string_view rest);
  absl::Status Follow(std::string_view rest);
  absl::Status Skip(int depth);
  absl::Status Unexpected(int found, std::string_view wanted) const;
  absl::Status NoRows() const;

  File& file_;
  Decoder decoder_;
  const std::string path_;
  JsonObject scalars_;

  std::string text_;
  size_t start_ = 0;  // in `text_`, of what has not been taken
  std::int64_t line_ = 1;
  std::int64_t item_line_ = 1;
  std::int64_t items_ = 0;
  std::vector<Level> open_;
  bool begun_ = false;
  bool found_ = false;     // the path has led to an array in this top-level value
  bool top_rows_ = false;  // the rows are in no array
  bool by_lines_ = false;  // and one of them has had a line to itself
  bool ends_line_ = false;
};

}  // namespace windlass::sources
