#include "plan/actions/files.h"

#include <algorithm>
#include <array>

#include "plan/action_kind.h"

namespace windlass::plan {
namespace {

// A key that needs `into` names a format of sources/formats.cc. Each other key is an option of the
// formats in its `with`, and is passed on to them as text.
// clang-format off
constexpr auto kFileKeys = std::to_array<Key>({
    {.name = "csv", .places = in::kActing, .type = Type::kText,
     .meaning = "Action: loads each file that matches this path or glob, once.",
     .example = R"("inbox/*.csv")", .with = "into"},
    {.name = "delimiter", .places = in::kActing, .type = Type::kCharacter,
     .meaning = "The separator. Default: the one that the header has.",
     .example = R"(";")", .with = "csv"},
    {.name = "null", .places = in::kActing, .type = Type::kAnyTexts,
     .meaning = "Spellings of NULL, besides an empty field.",
     .example = R"("NA")", .with = "csv"},
    {.name = "decimal", .places = in::kActing, .type = Type::kChoice,
     .meaning = "The decimal mark.",
     .example = R"(",")", .with = "csv", .choices = ". ,"},
    {.name = "date_format", .places = in::kActing, .type = Type::kText,
     .meaning = "How dates are written, as for `strptime`.",
     .example = R"("%d/%m/%Y")", .with = "csv"},
    {.name = "encoding", .places = in::kActing, .type = Type::kText,
     .meaning = "The files' encoding, as `iconv` names it.",
     .example = R"("windows-1252")", .fallback = R"("UTF-8")", .with = "csv"},
});
// clang-format on

bool NamesFormat(const Key& key) { return key.with == "into"; }

bool IsOptionOf(const Key& key, std::string_view format) {
  return std::ranges::count(Words(key.with), format) > 0;
}

Action ReadFiles(Section& section, Reading& reading) {
  Files files;
  for (const Key& key : kFileKeys) {
    if (NamesFormat(key) && section.Has(key.name)) files.format = key.name;
  }
  files.pattern = section.Text(files.format);
  files.into = ReadDestination(section, reading);
  for (const Key& key : kFileKeys) {
    if (!IsOptionOf(key, files.format)) continue;
    std::vector<std::string>& values = files.options[std::string(key.name)];
    for (const Value& item : section.List(key.name)) values.push_back(FormatScalar(item.scalar));
    if (values.empty() && !key.fallback.empty()) {
      const size_t quote = key.fallback.starts_with('"') ? 1 : 0;
      values.emplace_back(key.fallback.substr(quote, key.fallback.size() - 2 * quote));
    }
  }
  if (const Value* mark = section.Get("delimiter");
      mark != nullptr && mark->text().find_first_of("\"\r\n") == 0) {
    reading.mistakes.Add(mark->line, "`delimiter` cannot be a quote or a line end");
  }
  return files;
}

}  // namespace

ActionKind Files::Kind() {
  static const std::string kFormats = [] {
    std::string words;
    for (const Key& key : kFileKeys) {
      if (NamesFormat(key)) words.append(words.empty() ? "" : " ").append(key.name);
    }
    return words;
  }();
  std::vector<Key> keys(kFileKeys.begin(), kFileKeys.end());
  AddDestinationKeys(keys, kFormats);
  return {.named_by = kFormats, .keys = std::move(keys), .read = ReadFiles};
}

Traits Files::traits() const { return {.into = &into}; }

void Files::Describe(Description& text) const {
  text.Line(format, pattern);
  text.Into(into);
  for (const Key& key : kFileKeys) {
    const auto found = options.find(std::string(key.name));
    if (found == options.end() || found->second.empty()) continue;
    if (key.type == Type::kTexts || key.type == Type::kAnyTexts) {
      text.List(key.name, found->second);
    } else {
      text.Line(key.name, found->second.front());
    }
  }
}

}  // namespace windlass::plan
