#include "scaffold/survey.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>

#include "database/tables.h"
#include "plan/keys.h"
#include "scaffold/odd_values.h"
#include "sql/dialect.h"

namespace windlass::scaffold {
namespace {

// What a time column's name suggests, from the least to the most useful.
enum class TimeRole : std::uint8_t { kUnrelated, kEvent, kCreation, kChange };

TimeRole GuessTimeRole(const std::string& column) {
  const std::string name = absl::AsciiStrToLower(column);
  const auto mentions = [&name](std::string_view words) {
    return std::ranges::any_of(plan::Words(words), [&name](std::string_view word) {
      return name.find(word) != std::string::npos;
    });
  };
  if (mentions("updat modif changed edited mtime")) return TimeRole::kChange;
  if (mentions("creat insert added logged recorded received loaded")) return TimeRole::kCreation;
  const bool unrelated = mentions(
      "birth born dob death expir due until valid deadline schedul planned return delet cancel "
      "releas found hire start begin end next last first effective");
  return unrelated ? TimeRole::kUnrelated : TimeRole::kEvent;
}

bool NamedLikeTime(const std::string& column) {
  const std::string name = absl::AsciiStrToLower(column);
  return GuessTimeRole(name) >= TimeRole::kCreation || name == "at" || name == "ts" ||
         name == "day" || name.ends_with("_at") || name.ends_with("_ts") ||
         name.find("date") != std::string::npos || name.find("time") != std::string::npos;
}

struct TimeColumn {
  const database::Column* column = nullptr;
  TimeRole role = TimeRole::kUnrelated;
  bool date_only = false;
  bool zoneless = true;
  std::string format;  // with loose types: the `time_format` that it needs; empty if any will do
};

// With loose types, only a value tells how times are stored. False if no `time_format` compares
// rightly.
bool ReadTimeFormat(const Scalar& sample, TimeColumn& time) {
  if (const auto* number = std::get_if<std::int64_t>(&sample)) {
    time.zoneless = false;
    time.format = FormatOfNumber(*number);
    return !time.format.empty();
  }
  constexpr size_t kDate = std::string_view("2005-05-25").size();
  const auto* text = std::get_if<std::string>(&sample);
  if (text == nullptr || text->size() < kDate || !ParseTime(*text)) return false;
  time.date_only = text->size() == kDate;
  time.zoneless = !text->ends_with('Z') && !text->ends_with("+00:00");
  time.format = time.date_only ? "date" : (*text)[kDate] == 'T' ? "iso" : "sql";
  return !time.zoneless || text->find_first_of("+-", kDate) == std::string::npos;
}

// From a column's lowest and highest values. Times that are spelt in two ways do not sort by time.
bool ReadTimeFormat(const Scalar& lowest, const Scalar& highest, TimeColumn& time) {
  TimeColumn low = time;
  if (!ReadTimeFormat(lowest, low) || !ReadTimeFormat(highest, time)) return false;
  if (low.format == time.format) return true;
  // A date alone sorts with either spelling of text.
  if (low.format.starts_with("unix") || (!low.date_only && !time.date_only)) return false;
  if (time.date_only) time = low;
  return true;
}

class Surveyor {
 public:
  Surveyor(database::Connection& source, Time now) : source_(source), now_(now) {}

  absl::StatusOr<SourceSurvey> Survey() {
    WL_ASSIGN(std::vector<database::Table> tables, source_.tables().List());
    SourceSurvey survey;
    std::vector<std::vector<TimeColumn>> times(tables.size());
    std::map<std::string, int> votes = {{"sql", 0}};
    for (size_t i = 0; i < tables.size(); ++i) {
      TableCopy& copy = survey.tables.emplace_back(TableCopy{tables[i].schema, tables[i].name});
      WL_TRY(Open(tables[i], copy));
      if (copy.query.empty()) continue;
      WL_ASSIGN(times[i], TimeColumns(tables[i]));
      if (times[i].empty() || times[i][0].format.empty()) continue;
      ++votes[times[i][0].date_only ? "sql" : times[i][0].format];
    }
    for (const auto& [format, count] : votes) {
      if (count > votes[survey.time_format]) survey.time_format = format;
    }
    for (size_t i = 0; i < tables.size(); ++i) {
      if (survey.tables[i].query.empty()) continue;
      WL_TRY(ChooseKey(tables[i], survey.tables[i]));
      WL_ASSIGN(const std::vector<OddColumn> odd,
                FindOddColumns(source_, tables[i], survey.tables[i].key, survey.time_format));
      SelectOddColumns(tables[i], odd, survey.tables[i]);
      WL_TRY(ChooseWindow(tables[i], times[i], odd, survey.time_format, survey.tables[i]));
    }
    return survey;
  }

 private:
  std::string Quote(const std::string& column) const { return source_.tables().Quote(column); }

  absl::StatusOr<bool> AnyRow(const database::Table& table, const std::string& condition) {
    const std::string sql = fmt::format("SELECT 1 FROM {} WHERE {}", table.sql, condition);
    WL_ASSIGN(const database::Rows rows,
              source_.Query(sql + std::string(source_.dialect().FirstRowOnly()),
                            {{"now", Instant{now_}}}, 1));
    return !rows.values.empty();
  }

  // Fills in the table's columns and the plain query, or says why it is left out.
  absl::Status Open(database::Table& table, TableCopy& copy) {
    if (table.view) {
      copy.remarks.emplace_back("it is a view");
      return absl::OkStatus();
    }
    absl::Status readable =
        source_.Query(fmt::format("SELECT * FROM {} WHERE 1 = 0", table.sql), {}, 1).status();
    if (absl::IsUnavailable(readable) || absl::IsCancelled(readable)) return readable;
    if (!readable.ok()) {
      copy.remarks.push_back(MessageOf(readable));
      return absl::OkStatus();
    }
    WL_ASSIGN(std::optional<database::Table> described, source_.tables().Describe(table.sql));
    if (!described || described->columns.empty()) {
      copy.remarks.emplace_back("it has no columns");
      return absl::OkStatus();
    }
    table = *std::move(described);
    copy.query = "SELECT * FROM " + table.sql;
    return absl::OkStatus();
  }

  // The likeliest first.
  absl::StatusOr<std::vector<TimeColumn>> TimeColumns(const database::Table& table) {
    using database::Kind;
    std::vector<TimeColumn> found;
    for (const database::Column& column : table.columns) {
      TimeColumn time{&column, GuessTimeRole(column.name), column.kind == Kind::kDate,
                      column.kind != Kind::kInstant};
      bool usable = time.date_only || column.kind == Kind::kTimestamp || !time.zoneless;
      if (source_.dialect().abilities().loose_types && (usable || NamedLikeTime(column.name))) {
        WL_ASSIGN(
            const database::Rows sample,
            source_.Query(fmt::format("SELECT min({0}), max({0}) FROM {1} HAVING count({0}) > 0",
                                      Quote(column.name), table.sql),
                          {}, 1));
        if (!sample.values.empty())
          usable = ReadTimeFormat(sample.values[0][0], sample.values[0][1], time);
      }
      if (usable && time.role != TimeRole::kUnrelated) found.push_back(std::move(time));
    }
    std::ranges::stable_sort(found, std::greater(), [](const TimeColumn& time) {
      return std::tuple(time.role, !time.date_only, !time.column->nullable);
    });
    return found;
  }

  absl::Status ChooseKey(const database::Table& table, TableCopy& copy) {
    const auto nullable = [&table](const std::string& name) {
      const database::Column* column = table.Find(name);
      return column == nullptr || column->nullable;
    };
    copy.key = table.primary_key;
    // SQLite lets a primary key hold NULL.
    for (const std::string& column : table.primary_key) {
      if (!nullable(column)) continue;
      WL_ASSIGN(const bool has_null, AnyRow(table, Quote(column) + " IS NULL"));
      if (!has_null) continue;
      copy.key.clear();
      copy.remarks.push_back(
          fmt::format("Its primary key has a NULL in {}, so it is no key.", column));
    }
    for (const std::vector<std::string>& unique : table.unique_keys) {
      if (!copy.key.empty() || std::ranges::any_of(unique, nullable)) continue;
      copy.key = unique;
      copy.remarks.emplace_back("A unique index stands in for the primary key.");
    }
    return absl::OkStatus();
  }

  void SelectOddColumns(const database::Table& table, const std::vector<OddColumn>& odd,
                        TableCopy& copy) const {
    if (odd.empty()) return;
    std::vector<std::string> list;
    for (const database::Column& column : table.columns) {
      const auto found = std::ranges::find(odd, column.name, &OddColumn::name);
      list.push_back((found == odd.end() ? "" : found->value + " AS ") + Quote(column.name));
      if (found != odd.end()) copy.remarks.push_back(found->remark);
    }
    copy.query = fmt::format("SELECT {}\nFROM {}", fmt::join(list, ", "), table.sql);
  }

  absl::Status ChooseWindow(const database::Table& table, const std::vector<TimeColumn>& times,
                            const std::vector<OddColumn>& odd, const std::string& format,
                            TableCopy& copy) {
    const auto replace = [&copy](const std::string& reason) {
      copy.replace = true;
      copy.remarks.push_back(reason + ", so every load replaces all rows.");
      return absl::OkStatus();
    };
    if (times.empty()) return replace("No column looks like the time of a row's last change");
    const TimeColumn& time = times.front();
    const std::string& name = time.column->name;
    const std::string column = Quote(name);
    if (!time.format.empty() &&
        (time.date_only ? format.starts_with("unix") : time.format != format)) {
      return replace(name + " is not stored in the source's time_format");
    }
    const auto oddity = std::ranges::find(odd, name, &OddColumn::name);
    if (oddity != odd.end() && (!oddity->still_time || copy.key.empty())) {
      return replace("Not every " + name + " is a time");
    }
    if (copy.key.empty()) {
      if (time.role == TimeRole::kChange) return replace("Its rows change and it has no key");
      if (time.date_only) return replace("It has no key, and " + name + " has no time of day");
      WL_ASSIGN(const bool stray, AnyRow(table, fmt::format("{0} IS NULL OR {0} > :now", column)));
      if (stray) return replace("It has no key, and " + name + " is NULL or ahead in some rows");
      copy.query += fmt::format(
          "\nWHERE (:first_window OR {0} >= :window_begin) AND {0} < :window_end", column);
      copy.remarks.push_back(fmt::format(
          "It has no key, so rows are appended by {0}: one that comes with an earlier or NULL {0} "
          "is missed, and so is any edit.",
          name));
    } else {
      copy.query += fmt::format("\nWHERE :first_window OR {} >= :window_begin", column);
      if (time.column->nullable || oddity != odd.end()) {
        copy.query += fmt::format(" OR {} IS NULL", oddity == odd.end() ? column : oddity->value);
      }
      // Any zone's clock is within a day of UTC.
      if (time.zoneless) copy.lookback = time.date_only ? "2d" : "1d";
      if (time.role != TimeRole::kChange) {
        copy.remarks.push_back(
            fmt::format("Rows are taken by {}, so later edits of a row may be missed.", name));
      }
    }
    std::vector<std::string> others;
    for (size_t i = 1; i < times.size(); ++i) others.push_back(times[i].column->name);
    if (!others.empty()) {
      copy.remarks.push_back(fmt::format("Chose {} over {}.", name, fmt::join(others, ", ")));
    }
    return absl::OkStatus();
  }

  database::Connection& source_;
  Time now_;
};

}  // namespace

absl::StatusOr<SourceSurvey> SurveySource(database::Connection& source, Time now) {
  return Surveyor(source, now).Survey();
}

}  // namespace windlass::scaffold
