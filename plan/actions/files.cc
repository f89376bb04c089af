#include "plan/actions/files.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <array>
#include <set>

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
    {.name = "json", .places = in::kActing, .type = Type::kText,
     .meaning = "Action: the same for JSON Lines, or an array of objects.",
     .example = R"("inbox/*.jsonl")", .with = "into"},
    {.name = "parquet", .places = in::kActing, .type = Type::kText,
     .meaning = "Action: the same for Parquet.",
     .example = R"("inbox/*.parquet")", .with = "into"},
    {.name = "delimiter", .places = in::kActing, .type = Type::kCharacter,
     .meaning = "The separator. Default: the one that the header has.",
     .example = R"(";")", .with = "csv"},
    {.name = "null", .places = in::kActing, .type = Type::kAnyTexts,
     .meaning = "Spellings of NULL, besides an empty field.",
     .example = R"("NA")", .with = "csv json"},
    {.name = "decimal", .places = in::kActing, .type = Type::kChoice,
     .meaning = "The decimal mark.",
     .example = R"(",")", .with = "csv json", .choices = ". ,"},
    {.name = "date_format", .places = in::kActing, .type = Type::kText,
     .meaning = "How dates are written, as for `strptime`.",
     .example = R"("%d/%m/%Y")", .with = "csv json"},
    {.name = "encoding", .places = in::kActing, .type = Type::kText,
     .meaning = "The files' encoding, as `iconv` names it.",
     .example = R"("windows-1252")", .fallback = R"("UTF-8")", .with = "csv json"},
    {.name = "quote", .places = in::kActing, .type = Type::kAnyTexts,
     .meaning = "The character around a value, or an empty string for no quoting. Default: `\"`.",
     .example = R"("")", .with = "csv"},
    {.name = "columns", .places = in::kActing, .type = Type::kAnyTexts,
     .meaning = "The columns' names, for files with no header.",
     .example = R"(["id", "name"])", .with = "csv"},
    {.name = "skip_header", .places = in::kActing, .type = Type::kInteger,
     .meaning = "The lines to drop above the header. Default: the header is searched for.",
     .example = "2", .with = "csv", .most = 1'000'000},
    {.name = "skip_footer", .places = in::kActing, .type = Type::kInteger,
     .meaning = "The lines to drop at the end.",
     .example = "2", .with = "csv", .most = 10'000},
    {.name = "types", .places = in::kActing, .type = Type::kChoice,
     .meaning = "With `infer`, a column that is made gets a type that holds its values exactly.",
     .example = R"("infer")", .fallback = R"("text")", .with = "csv json", .choices = "text infer"},
    {.name = "rows", .places = in::kActing, .type = Type::kText,
     .meaning = "Where the array of rows is, inside an object.",
     .example = R"("data.items")", .with = "json"},
});

// Keys for all formats.
constexpr auto kBadRowKeys = std::to_array<Key>({
    {.name = "bad_rows", .places = in::kActing, .type = Type::kText,
     .meaning = "The table that gets the rows which do not fit; it is made if missing.",
     .example = R"("rejects")", .with = "csv json parquet"},
    {.name = "max_bad_rows", .places = in::kActing, .type = Type::kInteger,
     .meaning = "With more bad rows than this, an attempt fails.",
     .example = "1000", .fallback = "100", .with = "bad_rows", .most = 1'000'000},
});

constexpr Key kFileColumnKey =
    {.name = "file_column", .places = in::kActing, .type = Type::kText,
     .meaning = "The column that gets each row's file. New content then replaces a file's rows.",
     .example = R"("_file")", .with = "csv json parquet"};
// clang-format on

bool NamesFormat(const Key& key) { return key.with == "into"; }

bool IsOptionOf(const Key& key, std::string_view format) {
  return std::ranges::count(Words(key.with), format) > 0;
}

// `strptime` would take the year 1970, and pass over PM.
void CheckDateFormat(const std::string& format, int line, Mistakes& mistakes) {
  const auto has = [&format](std::string_view fields) {
    return std::ranges::any_of(Words(fields), [&format](std::string_view field) {
      return format.find(field) != std::string::npos;
    });
  };
  if (!has("%Y %y %F %D %E4Y %EY %Ey %G %s %c %x")) {
    mistakes.Add(line, "`date_format` has no year, such as %Y");
  } else if (has("%p %P") && has("%H %T %R %k")) {
    mistakes.Add(line, "`date_format` would pass over AM and PM; write the hour as %I");
  }
}

void CheckOptions(const Files& files, const Section& section, Mistakes& mistakes) {
  const auto values = [&files](const char* key) {
    const auto found = files.options.find(key);
    return found == files.options.end() ? std::vector<std::string>() : found->second;
  };
  std::vector<std::string> quote = values("quote");
  if (!section.Has("quote")) quote = {"\""};
  const bool sound_quote = quote.size() == 1 && quote[0].size() <= 1 &&
                           std::ranges::all_of(quote[0], absl::ascii_ispunct);
  if (!sound_quote) {
    mistakes.Add(section.Line("quote"), R"(`quote` is one mark, such as "'", or "" for none)");
  }
  for (const std::string& mark : values("delimiter")) {
    if (mark != "\r" && mark != "\n" && mark[0] != '\0' && quote != std::vector{mark}) continue;
    mistakes.Add(section.Line("delimiter"), "`delimiter` cannot be a quote or a line end");
  }
  for (const std::string& format : values("date_format")) {
    CheckDateFormat(format, section.Line("date_format"), mistakes);
  }
  std::set<std::string> names;
  for (const std::string& name : values("columns")) {
    if (name.empty() || names.insert(name).second) continue;
    mistakes.Add(section.Line("columns"), "`columns` names `{}` twice", name);
  }
  if (section.Has("columns") && names.empty() && files.format == "csv") {
    mistakes.Add(section.Line("columns"), "`columns` names no column");
  }
  if (!files.into.bad_rows.empty() &&
      absl::EqualsIgnoreCase(files.into.bad_rows, files.into.table)) {
    mistakes.Add(section.Line("bad_rows"), "`bad_rows` needs a table of its own");
  }
}

Action ReadFiles(Section& section, Reading& reading) {
  Files files;
  for (const Key& key : kFileKeys) {
    if (NamesFormat(key) && section.Has(key.name)) files.format = key.name;
  }
  files.pattern = section.Text(files.format);
  ReadFormatOptions(section, reading, files);
  files.into.file_column = section.Text("file_column");
  return files;
}

}  // namespace

void AddFormatKeys(std::vector<Key>& keys, std::string_view also) {
  const auto add = [&](Key key) {
    key.with = also;
    keys.push_back(key);
  };
  for (const Key& key : kFileKeys) {
    if (!NamesFormat(key)) add(key);
  }
  add(kBadRowKeys.front());
}

void ReadFormatOptions(Section& section, Reading& reading, Files& files) {
  files.into = ReadDestination(section, reading);
  files.into.bad_rows = section.Text("bad_rows");
  section.Set("max_bad_rows", files.into.max_bad_rows);
  for (const Key& key : kFileKeys) {
    if (NamesFormat(key)) continue;
    const std::span<const Value> items = section.List(key.name);
    if (!IsOptionOf(key, files.format)) {
      // Beside a format's own key, the table of keys has reported it.
      if (items.empty() || section.Has(files.format)) continue;
      reading.mistakes.Add(section.Line(key.name), "`{}` is not for {}", key.name, files.format);
      continue;
    }
    std::vector<std::string>& values = files.options[std::string(key.name)];
    for (const Value& item : items) values.push_back(FormatScalar(item.scalar));
    if (values.empty() && !key.fallback.empty()) {
      const size_t quote = key.fallback.starts_with('"') ? 1 : 0;
      values.emplace_back(key.fallback.substr(quote, key.fallback.size() - 2 * quote));
    }
  }
  CheckOptions(files, section, reading.mistakes);
}

void DescribeFormatOptions(Description& text, const Files& files) {
  for (const Key& key : kFileKeys) {
    const auto found = files.options.find(std::string(key.name));
    if (found == files.options.end() || found->second.empty()) continue;
    // Definitions from before this key have no line for it.
    if (key.name == "types" && found->second.front() == "text") continue;
    if (key.type == Type::kTexts || key.type == Type::kAnyTexts) {
      text.List(key.name, found->second);
    } else {
      text.Line(key.name, found->second.front());
    }
  }
}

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
  keys.push_back(kFileColumnKey);
  keys.insert(keys.end(), kBadRowKeys.begin(), kBadRowKeys.end());
  return {.named_by = kFormats, .keys = std::move(keys), .read = ReadFiles};
}

Traits Files::traits() const { return {.into = &into}; }

void Files::Describe(Description& text) const {
  text.Line(format, pattern);
  text.Into(into);
  DescribeFormatOptions(text, *this);
}

}  // namespace windlass::plan
