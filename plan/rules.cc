#include "plan/rules.h"

#include "plan/action_kind.h"
#include "sql/names.h"

namespace windlass::plan {
namespace {

std::span<const Value> MembersOf(const Value* table) {
  return table == nullptr ? std::span<const Value>() : table->items;
}

}  // namespace

std::string DescribeRules(const Rules& rules) {
  Description description;
  description.List("unique", rules.unique);
  description.List("not_null", rules.not_null);
  for (const auto& [column, values] : rules.accepted) {
    std::vector<std::string> texts;
    texts.reserve(values.size());
    for (const Scalar& value : values) texts.push_back(FormatScalar(value));
    description.List("accepted." + column, texts);
  }
  for (const auto& [column, table, key] : rules.references) {
    description.Line("references." + column, fmt::format("{}.{}", table, key));
  }
  return std::move(description.text);
}

std::shared_ptr<const Rules> ReadRules(Section& section, Reading& reading) {
  Rules rules{.unique = ReadColumns(section, "unique", reading),
              .not_null = ReadColumns(section, "not_null", reading)};
  for (const Value& column : MembersOf(section.Get("accepted"))) {
    Rules::Accepted& accepted = rules.accepted.emplace_back(Rules::Accepted{column.key});
    for (const Value& item : ItemsOf(column)) accepted.values.push_back(item.scalar);
  }
  for (const Value& column : MembersOf(section.Get("references"))) {
    const std::string& written = column.text();
    const size_t dot = written.rfind('.');
    if (dot == std::string::npos || dot + 1 == written.size() ||
        !sql::ParseTableName(written.substr(0, dot)).ok()) {
      reading.mistakes.Add(column.line,
                           "`references` takes a table and its column, such as \"customers.id\"");
      continue;
    }
    rules.references.push_back({column.key, written.substr(0, dot), written.substr(dot + 1)});
  }
  return DescribeRules(rules).empty() ? nullptr : std::make_shared<Rules>(std::move(rules));
}

}  // namespace windlass::plan
