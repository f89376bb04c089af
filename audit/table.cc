#include "audit/table.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <cmath>

#include "audit/text.h"
#include "base/status.h"
#include "base/take.h"

namespace windlass::audit {
namespace {

// Longer cells push their own line's later columns aside, and not every line's.
constexpr size_t kWidestColumn = 60;

bool IsNumber(const Cell& cell) {
  if (const auto* real = std::get_if<double>(&cell)) return std::isfinite(*real);
  if (const auto* decimal = std::get_if<Decimal>(&cell)) return IsJsonNumber(decimal->digits);
  return std::holds_alternative<std::int64_t>(cell) || std::holds_alternative<Elapsed>(cell);
}

struct Spelling {
  std::string operator()(std::monostate) const { return {}; }
  std::string operator()(bool value) const { return value ? "true" : "false"; }
  std::string operator()(std::int64_t value) const { return std::to_string(value); }
  std::string operator()(double value) const { return fmt::format("{}", value); }
  std::string operator()(const std::string& value) const { return value; }
  std::string operator()(Instant value) const { return FormatTime(value.time); }
  std::string operator()(Stamp value) const { return FormatTime(value.time); }
  std::string operator()(const Decimal& value) const { return value.digits; }
  std::string operator()(Elapsed value) const {
    return fmt::format("{:.6f}", static_cast<double>(value.duration) / kSecond);
  }
};

std::string CsvText(std::string_view raw) {
  std::string text = Escape(raw, Escaping::kCsv);
  const size_t start = text.find_first_not_of(' ');
  if (start != std::string::npos && std::string_view("=+-@\t\r\n").find(text[start]) != text.npos) {
    text.insert(0, "'");
  }
  // Where a spreadsheet splits at semicolons or tabs, quotes keep a formula from starting a cell.
  if (!text.empty() && text.find_first_of(",;\t\"\r\n") == std::string::npos) return text;
  return '"' + absl::StrReplaceAll(text, {{"\"", "\"\""}}) + '"';
}

std::string RenderCsv(const Table& table) {
  std::string out;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    out.append(i > 0 ? "," : "").append(CsvText(table.columns[i]));
  }
  out += '\n';
  for (const Row& row : table.rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      if (i > 0) out += ',';
      if (std::holds_alternative<std::monostate>(row[i])) continue;
      const std::string text = std::visit(Spelling(), row[i]);
      out += IsNumber(row[i]) ? text : CsvText(text);
    }
    out += '\n';
  }
  return out;
}

std::string RenderJson(const Table& table) {
  if (table.rows.empty()) return "[]\n";
  std::string out = "[";
  for (const Row& row : table.rows) {
    out.append(out.size() > 1 ? ",\n  " : "\n  ").append(JsonObject(table.columns, row));
  }
  return out + "\n]\n";
}

std::string RenderText(const Table& table) {
  const size_t count = table.columns.size();
  std::vector<std::vector<std::string>> lines(1);
  std::vector<bool> numeric(count, false);
  for (const std::string& column : table.columns) lines[0].push_back(ShownCell(column));
  for (const Row& row : table.rows) {
    auto& line = lines.emplace_back();
    for (size_t i = 0; i < count; ++i) {
      line.push_back(ShownCell(row[i]));
      if (IsNumber(row[i])) numeric[i] = true;
    }
  }
  std::vector<size_t> widths(count, 0);
  for (const auto& line : lines) {
    for (size_t i = 0; i < count; ++i) {
      widths[i] = std::max(widths[i], std::min(Width(line[i]), kWidestColumn));
    }
  }
  std::string out;
  for (const auto& line : lines) {
    for (size_t i = 0; i < count; ++i) {
      const size_t padding = widths[i] - std::min(widths[i], Width(line[i]));
      if (i > 0) out += "  ";
      if (numeric[i]) out.append(padding, ' ');
      out += line[i];
      if (!numeric[i] && i + 1 < count) out.append(padding, ' ');
    }
    out += '\n';
  }
  return out;
}

}  // namespace

Cell ToCell(const Scalar& value) {
  return std::visit([](const auto& held) { return Cell(held); }, value);
}

Cell TextOrNull(std::string_view text) { return text.empty() ? Cell() : std::string(text); }

Cell TimeOrNull(std::optional<Time> time) { return time ? Instant{*time} : Cell(); }

Cell StampOrNull(std::optional<Time> time) { return time ? Stamp{*time} : Cell(); }

std::string Render(const Table& table, Format format) {
  for (const Row& row : table.rows) WL_CHECK(row.size() == table.columns.size());
  if (format == Format::kJson) return RenderJson(table);
  return format == Format::kCsv ? RenderCsv(table) : RenderText(table);
}

std::string ShownCell(const Cell& cell) {
  if (const auto* elapsed = std::get_if<Elapsed>(&cell)) return FormatDuration(elapsed->duration);
  if (const auto* stamp = std::get_if<Stamp>(&cell))
    return FormatTime(stamp->time / kSecond * kSecond);
  if (std::holds_alternative<std::monostate>(cell)) return "-";
  return Escape(std::visit(Spelling(), cell), Escaping::kLine);
}

std::string JsonValue(const Cell& cell) {
  if (std::holds_alternative<std::monostate>(cell)) return "null";
  std::string text = std::visit(Spelling(), cell);
  if (IsNumber(cell) || std::holds_alternative<bool>(cell)) return text;
  return '"' + Escape(text, Escaping::kJson) + '"';
}

std::string JsonObject(const std::vector<std::string>& columns, const Row& row) {
  std::string out = "{";
  for (size_t i = 0; i < columns.size(); ++i) {
    out.append(i > 0 ? ", " : "").append(JsonValue(columns[i])).append(": ");
    out += JsonValue(row[i]);
  }
  return out + "}";
}

std::string Printable(std::string_view text) { return Escape(text, Escaping::kLines); }

}  // namespace windlass::audit
