// The action `query` with `export`: writes a query's rows to one file for each window.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plan/traits.h"

namespace windlass::plan {

struct Export {
  enum class Format : std::uint8_t { kCsv, kJsonLines, kParquet };

  // A stretch of the file's name: `text` as it stands, or the value that `name` is bound to.
  struct Piece {
    std::string name;
    std::string text;  // with a name: how to write a time, as for strftime, or empty
  };

  Script query;
  std::string source;   // a key of Plan::sources, or empty for the warehouse
  std::string pattern;  // as written; relative to Plan::folder
  std::vector<Piece> pieces;
  Format format = Format::kCsv;
  bool gzip = false;
  bool escape_formulas = false;

  static ActionKind Kind();
  Traits traits() const;
  void Describe(Description& text) const;
};

}  // namespace windlass::plan
