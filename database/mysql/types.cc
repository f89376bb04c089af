#include "database/mysql/types.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <array>

#include "base/status.h"
#include "database/value_text.h"

namespace windlass::database::mysql {
namespace {

struct KnownType {
  std::string_view name;
  Kind kind;
  Form form = Form::kPlain;
  int bits = 64;
};

constexpr auto kKnownTypes = std::to_array<KnownType>({
    {"tinyint", Kind::kInteger, Form::kPlain, 8},
    {"smallint", Kind::kInteger, Form::kPlain, 16},
    {"mediumint", Kind::kInteger, Form::kPlain, 24},
    {"int", Kind::kInteger, Form::kPlain, 32},
    {"integer", Kind::kInteger, Form::kPlain, 32},
    {"bigint", Kind::kInteger},
    {"year", Kind::kInteger, Form::kYear, 16},
    {"decimal", Kind::kDecimal},
    {"float", Kind::kFloat, Form::kPlain, 32},
    {"double", Kind::kFloat},
    {"date", Kind::kDate},
    {"time", Kind::kTime, Form::kDuration},
    {"datetime", Kind::kTimestamp},
    {"timestamp", Kind::kTimestamp},
    {"json", Kind::kJson, Form::kDoubles},
    {"uuid", Kind::kUuid},
    {"inet4", Kind::kOther},
    {"inet6", Kind::kOther},
    {"enum", Kind::kOther, Form::kEnum},
    {"set", Kind::kOther, Form::kSet},
    {"bit", Kind::kBytes, Form::kBitField},
    {"binary", Kind::kBytes, Form::kPadded},
    {"varbinary", Kind::kBytes},
    // These are read and written in the server's own format.
    {"vector", Kind::kBytes},
    {"geometry", Kind::kBytes},
    {"point", Kind::kBytes},
    {"linestring", Kind::kBytes},
    {"polygon", Kind::kBytes},
    {"multipoint", Kind::kBytes},
    {"multilinestring", Kind::kBytes},
    {"multipolygon", Kind::kBytes},
    {"geometrycollection", Kind::kBytes},
    {"geomcollection", Kind::kBytes},
});

KnownType TypeNamed(std::string_view name) {
  const auto* known = std::ranges::find(kKnownTypes, name, &KnownType::name);
  if (known != kKnownTypes.end()) return *known;
  if (name.ends_with("char") || name.ends_with("text")) return {name, Kind::kText};
  if (name.ends_with("blob")) return {name, Kind::kBytes};
  return {name, Kind::kOther, Form::kUnknown};
}

// Of "('a','it''s')".
std::vector<Column> MembersIn(std::string_view list) {
  std::vector<Column> members;
  for (size_t at = list.find('\''); at < list.size(); at = list.find('\'', at + 1)) {
    std::string& name = members.emplace_back().name;
    for (++at; at + 1 < list.size(); ++at) {
      if (list[at] == '\'' && list[at + 1] != '\'') break;
      const bool escaped = list[at] == '\\';
      if (escaped || list[at] == '\'') ++at;
      const size_t place = escaped ? std::string_view("0nr").find(list[at]) : std::string::npos;
      name += place == std::string::npos ? list[at] : "\0\n\r"[place];
    }
  }
  return members;
}

// Of "(12,2) unsigned"; -1 for each that is missing.
std::array<int, 2> NumbersIn(std::string_view list) {
  std::array<int, 2> numbers = {-1, -1};
  for (int& number : numbers) {
    if (!list.starts_with('(') && !list.starts_with(',')) break;
    const size_t end = std::min(list.find_first_of(",)", 1), list.size());
    number = static_cast<int>(ParseInteger(list.substr(1, end - 1)).value_or(-1));
    list.remove_prefix(end);
  }
  return numbers;
}

}  // namespace

void ClassifyType(Column& column) {
  const std::string_view spelt = column.type;
  const KnownType type = TypeNamed(spelt.substr(0, spelt.find_first_of("( ")));
  const std::string_view rest = spelt.substr(type.name.size());
  column.kind = type.kind;
  column.form = type.form;
  column.bits = type.bits;
  if (type.form == Form::kEnum || type.form == Form::kSet) {
    column.parts = MembersIn(rest);
    return;
  }
  column.is_unsigned |= absl::StrContains(ToAbsl(rest), " unsigned");
  const auto [first, second] = NumbersIn(rest);
  if (type.form == Form::kBitField) {
    if (first > 0) column.bits = first;
    if (first == 1) column.kind = Kind::kBoolean;
  } else if (spelt == "tinyint(1)") {
    column.kind = Kind::kBoolean;
  } else if (type.kind == Kind::kTime || type.kind == Kind::kTimestamp) {
    column.scale = std::max({first, column.scale, 0});
  } else if (second >= 0) {
    column.precision = first;
    column.scale = second;
  } else if (first >= 0 && (type.kind == Kind::kText || type.name.ends_with("binary"))) {
    column.length = first;
  }
}

std::string TypeHolding(const Column& column, bool in_key) {
  switch (column.kind) {
    case Kind::kBoolean:
      return "boolean";
    case Kind::kInteger:
      return column.is_unsigned ? "bigint unsigned" : "bigint";
    case Kind::kDecimal: {
      // SQLite's are integers and doubles, which a KindSurvey has tried in this type.
      if (column.affinity == Affinity::kNumeric) return "decimal(65,30)";
      const int scale = std::max(column.scale, 0);
      const int precision = std::max(column.precision - column.scale, 0) + scale;
      if (column.precision < 0 || precision > 65 || scale > 30) return "";
      return fmt::format("decimal({},{})", precision, scale);
    }
    case Kind::kFloat:
      return "double";
    case Kind::kBytes:
      if (column.form == Form::kBitField) return fmt::format("bit({})", column.bits);
      return in_key ? "varbinary(255)" : "longblob";
    case Kind::kDate:
      return "date";
    case Kind::kTime:
      return "time(6)";
    case Kind::kTimestamp:
    case Kind::kInstant:
      return "datetime(6)";
    default:
      return "";
  }
}

void ReadAttributes(std::string_view creation, Table& table) {
  for (Column& column : table.columns) {
    for (const char quote : {'`', '"'}) {
      const std::string start =
          fmt::format("\n  {} {}", sql::QuoteWith(quote, column.name), column.type);
      const size_t found = creation.find(start);
      if (found == std::string_view::npos) continue;
      std::string_view rest = creation.substr(found + start.size());
      rest = rest.substr(0, rest.find('\n'));
      if (rest.ends_with(',')) rest.remove_suffix(1);
      column.attributes = rest.empty() ? "NULL" : rest.substr(1);
    }
  }
}

std::string RetypeSql(const Table& table, const Column& column, const Column& wider) {
  std::string type = TypeHolding(wider, false);
  if (wider.kind == Kind::kText || (wider.kind == Kind::kBytes && wider.form == Form::kPlain)) {
    // An index takes 3,072 bytes at most, and a row must hold all its `varchar` columns.
    const bool in_key = table.InUniqueKey(column);
    const bool fits = wider.length >= 0 && wider.length <= 4000;
    const bool text = wider.kind == Kind::kText;
    type = fits || in_key ? fmt::format("{}({})", text ? "varchar" : "varbinary",
                                        wider.length >= 0 ? wider.length : 768)
           : text         ? "longtext"
                          : "longblob";
  } else if (column.type.starts_with("timestamp")) {
    type = "timestamp(6)";
  }
  // MODIFY drops whatever it does not repeat.
  if (type.empty() || column.attributes.empty()) return "";
  return fmt::format("ALTER TABLE {} MODIFY {} {} {}", table.sql, sql::QuoteWith('`', column.name),
                     type, column.attributes);
}

}  // namespace windlass::database::mysql
