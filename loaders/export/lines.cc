// Exports as CSV and as JSON Lines.
#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/take.h"
#include "database/value_text.h"
#include "loaders/export/writers.h"
#include "sql/dialect.h"

namespace windlass::loaders::exports {
namespace {

using database::Kind;
using database::Value;

bool IsNumeric(Kind kind) {
  return kind == Kind::kInteger || kind == Kind::kDecimal || kind == Kind::kFloat;
}

// Spells the values that need no quotes in CSV. False for text, and for NULL.
bool AppendPlain(std::string& line, Kind kind, const Value& value) {
  if (value.tag == Value::Tag::kInteger) {
    // MariaDB's boolean is a small integer, so it may be any.
    if (kind == Kind::kBoolean && (value.integer == 0 || value.integer == 1)) {
      line += value.integer == 1 ? "true" : "false";
    } else {
      database::AppendInteger(line, value.integer);
    }
  } else if (value.tag == Value::Tag::kFloat) {
    database::AppendFloat(line, value.real);
  } else if (value.tag == Value::Tag::kBytes) {
    line += "\\x";
    database::AppendHex(line, value.text);
  }
  return !value.null() && value.tag != Value::Tag::kText;
}

// How a format spells its lines.
class LineFormat {
 public:
  virtual ~LineFormat() = default;
  virtual void AppendHeader(std::string& out) const = 0;
  virtual void AppendRow(std::string& out, std::span<const Value> row) const = 0;
};

class CsvLines final : public LineFormat {
 public:
  CsvLines(std::span<const database::Column> columns, bool escape, bool loose_types)
      : columns_(columns), escape_(escape), loose_types_(loose_types) {}

  void AppendHeader(std::string& out) const override {
    for (const database::Column& column : columns_) {
      AppendText(out, column.name, escape_);
      out += ',';
    }
    out.back() = '\n';
  }

  void AppendRow(std::string& out, std::span<const Value> row) const override {
    for (size_t i = 0; i < row.size(); ++i) {
      const Kind kind = columns_[i].kind;
      if (!AppendPlain(out, kind, row[i]) && !row[i].null()) {
        AppendText(out, row[i].text, escape_ && IsText(kind, row[i].text));
      }
      out += ',';
    }
    out.back() = '\n';
  }

 private:
  // Databases also send numbers and times as text, and those may begin with a minus.
  bool IsText(Kind kind, std::string_view text) const {
    const bool time = kind == Kind::kDate || kind == Kind::kTime || kind == Kind::kTimestamp ||
                      kind == Kind::kInstant;
    if (!loose_types_ && (time || IsNumeric(kind))) return false;
    return !IsNumeric(kind) || !IsJsonNumber(text);
  }

  // Quotes tell an empty text from NULL, and keep a spreadsheet from splitting at `;` or a tab.
  static void AppendText(std::string& out, std::string_view text, bool escape) {
    const size_t first = text.find_first_not_of(' ');
    const bool formula = escape && first != std::string_view::npos &&
                         std::string_view("=+-@\t\r\n").find(text[first]) != std::string_view::npos;
    const bool quoted =
        first != 0 || text.back() == ' ' || text == "\\." || std::ranges::any_of(text, [](char c) {
          return c == ',' || c == '"' || c == ';' || static_cast<unsigned char>(c) < ' ';
        });
    if (quoted) out += '"';
    if (formula) out += '\'';
    for (size_t quote = 0; quoted && (quote = text.find('"')) != std::string_view::npos;) {
      out.append(text.substr(0, quote + 1)) += '"';
      text.remove_prefix(quote + 1);
    }
    out += text;
    if (quoted) out += '"';
  }

  std::span<const database::Column> columns_;
  bool escape_;
  bool loose_types_;
};

class JsonLines final : public LineFormat {
 public:
  JsonLines(std::span<const database::Column> columns, bool loose_types)
      : columns_(columns), loose_types_(loose_types) {
    for (const database::Column& column : columns) {
      std::string& label = labels_.emplace_back(labels_.empty() ? "{" : ",");
      AppendString(label, column.name);
      label += ':';
    }
  }

  void AppendHeader(std::string& /*out*/) const override {}

  void AppendRow(std::string& out, std::span<const Value> row) const override {
    for (size_t i = 0; i < row.size(); ++i) {
      out += labels_[i];
      AppendValue(out, columns_[i].kind, row[i]);
    }
    out += "}\n";
  }

 private:
  void AppendValue(std::string& out, Kind kind, const Value& value) const {
    const size_t start = out.size();
    if (value.null()) {
      out += "null";
    } else if (value.tag == Value::Tag::kBytes ||
               (value.tag == Value::Tag::kFloat && !std::isfinite(value.real))) {
      std::string text;
      AppendPlain(text, kind, value);
      AppendString(out, text);
    } else if (AppendPlain(out, kind, value)) {
      if (value.tag == Value::Tag::kFloat) MarkAsFloat(out, start);
    } else if (IsNumeric(kind) && IsJsonNumber(value.text)) {
      out += value.text;
      if (kind == Kind::kFloat) MarkAsFloat(out, start);
    } else if (kind == Kind::kJson && (!loose_types_ || nlohmann::json::accept(value.text))) {
      // A line end in JSON can only be white space.
      for (const char c : value.text) out += c == '\n' || c == '\r' ? ' ' : c;
    } else {
      AppendString(out, value.text);
    }
  }

  // Readers choose a column's type by how its numbers look.
  static void MarkAsFloat(std::string& out, size_t start) {
    if (out.find_first_of(".eE", start) == std::string::npos) out += ".0";
  }

  static void AppendString(std::string& out, std::string_view text) {
    out += '"';
    for (const char c : text) {
      if (c == '"' || c == '\\') {
        (out += '\\') += c;
      } else if (static_cast<unsigned char>(c) >= ' ') {
        out += c;
      } else if (const size_t named = std::string_view("\n\r\t").find(c); named < 3) {
        (out += '\\') += "nrt"[named];
      } else {
        out += fmt::format("\\u{:04x}", static_cast<int>(c));
      }
    }
    out += '"';
  }

  std::span<const database::Column> columns_;
  bool loose_types_;
  std::vector<std::string> labels_;
};

}  // namespace

absl::StatusOr<std::int64_t> WriteLines(Attempt& attempt, const plan::Export& action,
                                        database::RowReader& rows, const database::Store& source,
                                        const Draft& draft) {
  constexpr size_t kPiece = size_t{1} << 18;
  const std::vector<database::Column>& columns = rows.columns();
  const bool loose_types = source.dialect->abilities().loose_types;
  std::unique_ptr<LineFormat> format;
  if (action.format == plan::Export::Format::kCsv) {
    format = std::make_unique<CsvLines>(columns, action.escape_formulas, loose_types);
  } else {
    format = std::make_unique<JsonLines>(columns, loose_types);
  }
  // With `T`, zlib writes the bytes as they are.
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file(
      gzopen(draft.path().c_str(), action.gzip ? "wbe" : "wbeT"), gzclose);
  if (file == nullptr) return draft.Fault();
  std::string out;
  const auto flush = [&] {
    const bool written = gzfwrite(out.data(), 1, out.size(), file.get()) == out.size();
    out.clear();
    return written ? attempt.watch.Check() : draft.Fault();
  };

  format->AppendHeader(out);
  std::vector<Value> row(columns.size());
  std::int64_t count = 0;
  while (true) {
    WL_ASSIGN(const bool found, rows.Next(row));
    if (!found) break;
    ++count;
    for (size_t i = 0; i < row.size(); ++i) {
      if (row[i].tag == Value::Tag::kText && !database::CountCharacters(row[i].text)) {
        return Unwritable(count, columns[i], "is not UTF-8");
      }
    }
    format->AppendRow(out, row);
    if (out.size() < kPiece) continue;
    WL_TRY(flush());
    attempt.Progress(count);
  }
  WL_TRY(flush());
  if (gzclose(file.release()) != Z_OK) return draft.Fault();
  return count;
}

}  // namespace windlass::loaders::exports
