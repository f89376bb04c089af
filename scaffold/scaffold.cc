#include "scaffold/scaffold.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <set>
#include <system_error>

#include "base/hint.h"
#include "base/words.h"
#include "database/tables.h"
#include "plan/reader.h"
#include "plan/section.h"
#include "plan/text_file.h"
#include "scaffold/mirror_survey.h"
#include "scaffold/survey.h"
#include "sql/url.h"

namespace windlass::scaffold {
namespace {

constexpr std::string_view kExampleSteps = R"toml(
# Runs once ever.
[[setup]]
name = "tables"
sql = "CREATE TABLE loaded_windows (window_begin timestamp, window_end timestamp)"

# Runs exactly once for each window of time, whatever fails in between.
[[fact]]
name = "windows"
targets = ["loaded_windows"]
sql = "INSERT INTO loaded_windows VALUES (:window_begin, :window_end)"

# A copy from another database looks like this; `windlass init --from URL` writes one for each table.
#
# [sources.shop]
# url = "${SHOP_URL}"
#
# [[fact]]
# name = "orders"
# source = "shop"
# query = "SELECT * FROM orders WHERE ordered_at >= :window_begin AND ordered_at < :window_end"
# into = "orders"
# create = true
)toml";

constexpr std::string_view kSourceAdvice =
    R"(# Times without a zone count as UTC. If this database keeps local times, name their zone before
# the first run. `lookback` below only makes up for an unknown zone, or for a date without a time.
# timezone = "Europe/Paris"

# The first load takes every row. Later ones take what is new, and do not see deleted rows,
# except where they replace the table.
)";

// As a TOML string; one of several lines stays readable.
std::string TomlString(std::string_view text) {
  const auto plain = [](char c) { return c == '\n' || !absl::ascii_iscntrl(c); };
  const bool literal =
      text.find('\'') == std::string_view::npos && std::ranges::all_of(text, plain);
  if (literal && text.find('\n') != std::string_view::npos) return fmt::format("'''\n{}'''", text);
  if (literal && text.find_first_of("\"\\") != std::string_view::npos) {
    return fmt::format("'{}'", text);
  }
  std::string result = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    result += absl::ascii_iscntrl(c) ? fmt::format("\\u{:04x}", int{c}) : std::string(1, c);
  }
  return result + '"';
}

std::string TomlComment(std::string text) {
  constexpr size_t kWidth = 100;
  std::ranges::replace_if(text, absl::ascii_iscntrl, ' ');
  std::string result;
  std::string line = "#";
  for (const absl::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    if (line.size() + word.size() >= kWidth) result += std::exchange(line, "#") + '\n';
    line.append(" ").append(ToStd(word));
  }
  return result + line + '\n';
}

// A database's URL as the command line gave it, and as the plan will.
struct GivenUrl {
  plan::Database database;
  std::string lines;     // of the plan
  std::string reminder;  // for the user, where the plan needs a variable
};

absl::StatusOr<GivenUrl> ReadGivenUrl(const std::string& option, const std::string& url,
                                      const std::string& variable, bool plan_is_here) {
  // A relative path is the working folder's, as in any argument.
  absl::StatusOr<plan::Plan> probe =
      plan::Parse("name = 'p'\nstart = 2000-01-01\nwarehouse.url = " + TomlString(url), "plan");
  if (!probe.ok()) {
    const std::string message = MessageOf(probe.status());
    constexpr std::string_view kPlace = "plan:3: ";
    const size_t place = message.rfind(kPlace);
    return BadInput(
        fmt::format("{} cannot be used: {}", option,
                    place == std::string::npos ? message : message.substr(place + kPlace.size())));
  }
  GivenUrl given{probe->warehouse};
  std::string written = url;
  if (given.database.shown_url != url) {
    written = "${" + variable + "}";
    given.lines = TomlComment(fmt::format("It has a password, so it comes from the environment: {}",
                                          given.database.shown_url));
    given.reminder =
        fmt::format("The password is in no file: set {} to the URL of {}.\n", variable, option);
  } else if (sql::AddressOf(url) == sql::Address::kFile && url.find("${") == std::string::npos &&
             !plan_is_here) {
    written = given.database.url;
  }
  given.lines += fmt::format("url = {}\n", TomlString(written));
  return given;
}

// A name for the step and for its table that no other has, in any letter case.
std::string FreeName(const TableCopy& table, std::set<std::string>& taken) {
  for (int attempt = 0;; ++attempt) {
    std::string name = attempt == 0   ? table.name
                       : attempt == 1 ? table.schema + "_" + table.name
                                      : fmt::format("{}_{}", table.name, attempt);
    if (!plan::IsName(name)) {
      const auto unfit = [](char c) { return c == '/' || c == ' ' || absl::ascii_iscntrl(c); };
      std::ranges::replace_if(name, unfit, '_');
    }
    if (taken.insert(absl::AsciiStrToLower(name)).second) return name;
  }
}

std::string CopyStepText(const TableCopy& table, const std::string& name) {
  std::string text = "\n";
  for (const std::string& remark : table.remarks) text += TomlComment(remark);
  const bool bare = !absl::ascii_isdigit(name[0]) && std::ranges::all_of(name, [](char c) {
    return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '_';
  });
  text += fmt::format("[[fact]]\nname = {}\nsource = \"source\"\nquery = {}\ninto = {}\n",
                      TomlString(name), TomlString(table.query),
                      TomlString(bare ? name : sql::QuoteWith('"', name)));
  std::vector<std::string> key;
  std::ranges::transform(table.key, std::back_inserter(key), TomlString);
  if (!key.empty()) text += fmt::format("key = [{}]\n", fmt::join(key, ", "));
  if (table.replace) text += "write = \"replace\"\n";
  if (!table.lookback.empty()) text += fmt::format("lookback = \"{}\"\n", table.lookback);
  return text + "create = true\n";
}

std::string TimeFormatLine(const SourceSurvey& survey) {
  if (survey.time_format == "sql") return "";
  return fmt::format("time_format = \"{}\"  # as most of its tables store times\n",
                     survey.time_format);
}

absl::Status NothingToRead() {
  return BadInput("the source has no table that can be read; nothing was written");
}

// This and the next append the source's last keys and its steps to `text`. They return the end of
// a sentence that says what the steps do.
absl::StatusOr<std::string> AddMirror(database::Connection& source, std::string& text) {
  WL_ASSIGN(const MirrorSurvey survey, SurveyForMirror(source));
  if (survey.tables == 0) return NothingToRead();
  if (source.dialect().abilities().loose_types) {
    WL_ASSIGN(const SourceSurvey times, SurveySource(source, WallTime()));
    text += TimeFormatLine(times);
  }
  text +=
      "\n# After each run, the warehouse's tables equal the source's.\n"
      "[[mirror]]\nname = \"source\"\nsource = \"source\"\n";
  if (survey.has_log) {
    text += "# method = \"log\"  # reads only the changes; `windlass check` says what that needs\n";
  }
  std::vector<std::string> names;
  for (const auto& [name, why] : survey.left_out) {
    text += TomlComment(fmt::format("Left out {}: {}", name, why));
    names.push_back(TomlString(name));
  }
  if (!names.empty()) text += fmt::format("exclude = [{}]\n", fmt::join(names, ", "));
  std::string said = fmt::format("mirrors {}.{}\n", Counted(survey.tables, "table"),
                                 names.empty() ? "" : " Its comments say which are left out.");
  if (survey.secrets.empty()) return said;
  names.clear();
  std::ranges::transform(survey.secrets, std::back_inserter(names), TomlString);
  text += fmt::format(
      "# These columns look like secrets. To keep them out, remove the `#` before the first run.\n"
      "# exclude_columns = [{}]\n",
      fmt::join(names, ", "));
  return fmt::format(
      "{}These columns look like secrets: {}.\nThe plan shows how to leave them out.\n", said,
      fmt::join(names, ", "));
}

absl::StatusOr<std::string> AddCopies(database::Connection& source, std::string& text) {
  WL_ASSIGN(const SourceSurvey survey, SurveySource(source, WallTime()));
  text += TimeFormatLine(survey);
  text += kSourceAdvice;
  std::set<std::string> taken;
  for (const TableCopy& table : survey.tables) {
    text += table.query.empty()
                ? "\n" + TomlComment(fmt::format("Left out {}: {}", table.name, table.remarks[0]))
                : CopyStepText(table, FreeName(table, taken));
  }
  if (taken.empty()) return NothingToRead();
  return fmt::format("copies {}. Its comments say what was chosen.\n",
                     Counted(taken.size(), "table"));
}

absl::Status WriteNewFile(const std::string& path, const std::string& text) {
  FILE* file = std::fopen(path.c_str(), "wxe");
  const bool written = file != nullptr && std::fputs(text.c_str(), file) >= 0;
  if (file != nullptr && std::fclose(file) == 0 && written) return absl::OkStatus();
  const std::string cause = std::generic_category().message(errno);
  const bool left = file != nullptr && std::remove(path.c_str()) != 0;
  return Failed(fmt::format("cannot write {}: {}{}", path, cause, left ? "; delete it" : ""));
}

}  // namespace

absl::StatusOr<std::string> Scaffold(const ScaffoldOptions& options, const Watch& watch) {
  if (access(options.file.c_str(), F_OK) == 0) {
    return BadInput(fmt::format(
        "{} already exists, and is left alone; name a new file with `--plan`", options.file));
  }
  const std::string folder =
      plan::AbsolutePath("", options.file.substr(0, options.file.rfind('/') + 1));
  const bool here = folder == plan::AbsolutePath("", "");
  const std::string name = folder.substr(folder.rfind('/') + 1);
  // A mirror brings all of a table's past, which a model that is added later must not leave out.
  const std::string start = options.mirror ? "1971-01-01" : FormatTime(WallTime() - kDay);
  std::string text = fmt::format(
      "name = {}\nstart = {}  # where the first window begins\n"
      "on_failure = \"isolate\"  # a failed step holds back only those that depend on it\n",
      TomlString(plan::IsName(name) ? name : "loads"), start.substr(0, start.find('T')));

  GivenUrl warehouse{
      .database = {.url = "sqlite:" + plan::AbsolutePath(folder, "warehouse.db")},
      .lines =
          "url = \"sqlite:warehouse.db\"  # or postgresql://…, mysql://…, duckdb:… or odbc:…\n"};
  if (!options.warehouse.empty()) {
    WL_ASSIGN(warehouse, ReadGivenUrl("--warehouse", options.warehouse, "WAREHOUSE_URL", here));
  }
  text += "\n[warehouse]\n" + warehouse.lines;

  std::string summary = fmt::format("Wrote {}.\n", options.file);
  if (options.from.empty()) {
    text += kExampleSteps;
  } else {
    WL_ASSIGN(const GivenUrl from, ReadGivenUrl("--from", options.from, "SOURCE_URL", here));
    if (from.database.url == warehouse.database.url) {
      return BadInput(
          "the source would also be the warehouse; name another with `--warehouse URL`");
    }
    const database::Settings settings{.name = "source",
                                      .url = from.database.url,
                                      .role = database::Role::kSource,
                                      .accept_row_security = true};
    WL_ASSIGN(const auto source, database::Connect(settings, watch));
    text += "\n[sources.source]\n" + from.lines;
    WL_ASSIGN(const std::string does, (options.mirror ? AddMirror : AddCopies)(*source, text));
    summary = fmt::format("Wrote {}, which {}{}", options.file, does, from.reminder);
  }
  WL_TRY(plan::Parse(text, options.file, {.need_environment = false}).status());
  WL_TRY(WriteNewFile(options.file, text));
  const std::string flag =
      options.file == "windlass.toml" ? "" : " --plan " + ShellWord(options.file);
  return fmt::format("{}{}Next: `windlass run{}`, then `windlass status{}`.\n", summary,
                     warehouse.reminder, flag, flag);
}

}  // namespace windlass::scaffold
