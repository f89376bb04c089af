#include "cubes/catalog.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <type_traits>

#include "base/sha256.h"

namespace windlass::cubes {
namespace {

// Values are stored as their fields in order, escaped, with tabs between; a list as its length
// and its items. Each Fields names them for writing and reading alike.
constexpr std::string_view kRecordVersion = "1";

void Fields(auto& each, ByColumn& v) { each(v.name, v.collate); }
void Fields(auto& each, Measure& v) { each(v.name, v.kind, v.column, v.type, v.collate); }
void Fields(auto& each, RollUp& v) { each(v.table, v.columns, v.rows); }
void Fields(auto& each, plan::CubeDimension& v) { each(v.name, v.columns, v.key); }
void Fields(auto& each, Extent& v) { each(v.rows, v.folded); }
void Fields(auto& each, Build& v) {
  each(v.signature, v.definition, v.table, v.by, v.measures, v.dimensions, v.roll_ups, v.design,
       v.members, v.fact, v.processing_key, v.partition_key, v.key_number, v.form,
       v.null_processing_keys, v.null_partition_keys, v.reads, v.plain, v.identity, v.unmergeable);
}

struct RecordWriter {
  std::string text{kRecordVersion};

  void operator()(auto&... values) { (Put(values), ...); }
  void Put(std::string& value) { text += "\t" + absl::Utf8SafeCEscape(value); }
  template <typename T>
  void Put(std::vector<T>& values) {
    text += fmt::format("\t{}", values.size());
    for (T& value : values) Put(value);
  }
  template <typename T>
  void Put(T& value) {
    if constexpr (std::is_class_v<T>) {
      Fields(*this, value);
    } else {
      text += fmt::format("\t{}", static_cast<std::int64_t>(value));
    }
  }
};

struct RecordReader {
  Strings fields;
  size_t next = 1;
  bool ok = true;

  void operator()(auto&... values) { (Take(values), ...); }
  void Take(std::string& value) {
    ok = ok && next < fields.size() && absl::CUnescape(fields[next++], &value);
  }
  template <typename T>
  void Take(std::vector<T>& values) {
    size_t count = 0;
    Take(count);
    while (ok && values.size() < count) Take(values.emplace_back());
  }
  template <typename T>
  void Take(T& value) {
    if constexpr (std::is_class_v<T>) {
      Fields(*this, value);
    } else {
      std::int64_t number = 0;
      ok = ok && next < fields.size() && absl::SimpleAtoi(fields[next++], &number);
      value = static_cast<T>(number);
    }
  }
};

template <typename T>
std::string EncodeRecord(T value) {
  RecordWriter writer;
  writer(value);
  return writer.text;
}

template <typename T>
absl::Status DecodeRecord(const std::string& text, const std::string& step, T& value) {
  RecordReader reader{absl::StrSplit(text, '\t')};
  reader(value);
  if (reader.fields[0] == kRecordVersion && reader.ok && reader.next == reader.fields.size()) {
    return absl::OkStatus();
  }
  return WithRemedy(
      fmt::format("the warehouse's record of `{}` is damaged, or from a newer windlass", step),
      "upgrade windlass; or drop the object and delete its row of `windlass_reports`, and it is "
      "built afresh");
}

absl::StatusOr<std::vector<Report>> SelectReports(Warehouse& warehouse, std::string_view rest,
                                                  const Bindings& bindings) {
  std::vector<Report> reports;
  WL_ASSIGN(const std::vector<Strings> rows,
            warehouse.Select(fmt::format("SELECT plan, step, builds, live, next_build, view_query, "
                                         "retired, high_key FROM windlass_reports {}",
                                         rest),
                             bindings));
  for (const Strings& row : rows) {
    Report& report = reports.emplace_back(Report{.plan = row[0],
                                                 .step = row[1],
                                                 .builds = ToInteger(row[2]),
                                                 .view = row[5],
                                                 .high = row[7]});
    if (!row[3].empty()) WL_TRY(DecodeRecord(row[3], report.step, report.live.emplace()));
    if (!row[4].empty()) WL_TRY(DecodeRecord(row[4], report.step, report.next.emplace()));
    WL_TRY(DecodeRecord(row[6], report.step, report.retired));
  }
  return reports;
}

std::optional<std::int64_t> IntegerOrNull(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(ToInteger(text));
}

Scalar OrNull(const std::optional<std::int64_t>& value) {
  return value ? Scalar(*value) : Scalar();
}

// The clause that makes an INSERT update these columns of the row with its key.
std::string OrUpdate(const Warehouse& warehouse, std::string_view key, Strings columns) {
  const sql::CubeSql::Statements& statements = warehouse.fragments().statements;
  for (std::string& column : columns) column = statements.take_new(column);
  return statements.on_conflict(key, Join(columns));
}

// Safe beside another transaction that does the same.
absl::Status InstallCatalog(Warehouse& warehouse) {
  WL_ASSIGN(const bool has_reports, warehouse.Exists("windlass_reports"));
  WL_ASSIGN(const bool has_partitions, warehouse.Exists("windlass_partitions"));
  if (has_reports && has_partitions) return absl::OkStatus();
  if (const std::string lock = warehouse.dialect().LockNewTable("windlass_reports");
      !lock.empty()) {
    WL_TRY(warehouse.Do(lock));
  }
  const database::Tables& tables = warehouse.connection().tables();
  const database::Column text{.kind = database::Kind::kText};
  // `windlass_reports` comes last, so that the others exist if it does.
  for (const char* table :
       {"windlass_rewrites (plan {0} NOT NULL, step {0} NOT NULL, by_step {1} NOT NULL, "
        "part bigint, since bigint)",
        "windlass_partitions (plan {0} NOT NULL, step {0} NOT NULL, part bigint NOT NULL, "
        "key_from bigint, key_to bigint, last_key {1} NOT NULL, seen_key {1} NOT NULL, "
        "facts bigint NOT NULL, batch bigint NOT NULL, stale {1} NOT NULL, suspect bigint, "
        "extents {1} NOT NULL, key_sum bigint NOT NULL, PRIMARY KEY (plan, step, part))",
        "windlass_reports (plan {0} NOT NULL, step {0} NOT NULL, builds bigint NOT NULL, "
        "live {1} NOT NULL, next_build {1} NOT NULL, view_query {1} NOT NULL, "
        "retired {1} NOT NULL, high_key {1} NOT NULL, PRIMARY KEY (plan, step))"}) {
    WL_TRY(warehouse.Define("CREATE TABLE IF NOT EXISTS " +
                            fmt::format(fmt::runtime(table), tables.TypeFor(text, /*in_key=*/true),
                                        tables.TypeFor(text, /*in_key=*/false)) +
                            warehouse.fragments().statements.table_options()));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Report>> SelectReport(Warehouse& warehouse, const std::string& step,
                                                   bool lock) {
  WL_ASSIGN(std::vector<Report> found,
            SelectReports(warehouse,
                          fmt::format("WHERE {}{}", kOfReport,
                                      lock ? warehouse.fragments().statements.lock_rows() : ""),
                          {{"plan", warehouse.plan().name}, {"step", step}}));
  if (found.empty()) return std::optional<Report>();
  return std::optional(std::move(found[0]));
}

}  // namespace

Strings Build::Tables() const {
  Strings tables;
  if (!table.empty() && members.empty()) tables.push_back(table);
  for (const RollUp& roll_up : roll_ups) tables.push_back(roll_up.table);
  return tables;
}

std::string Report::Tag() const {
  std::string readable = Lower(name()).substr(0, 20);
  for (char& c : readable) c = absl::ascii_isalnum(c) ? c : '_';
  return fmt::format("windlass_{}_{}", readable, HexSha256(plan + "\n" + step).substr(0, 10));
}

absl::StatusOr<std::optional<Report>> FindReport(Warehouse& warehouse, const std::string& step,
                                                 bool lock) {
  WL_ASSIGN(const bool installed, warehouse.Exists("windlass_reports"));
  return installed ? SelectReport(warehouse, step, lock) : std::optional<Report>();
}

absl::StatusOr<std::vector<Report>> AllReports(Warehouse& warehouse) {
  WL_ASSIGN(const bool installed, warehouse.Exists("windlass_reports"));
  return installed ? SelectReports(warehouse, "ORDER BY plan, step", {}) : std::vector<Report>();
}

absl::StatusOr<Report> OpenReport(Warehouse& warehouse, const std::string& step) {
  WL_TRY(InstallCatalog(warehouse));
  WL_ASSIGN(std::optional<Report> report, SelectReport(warehouse, step, /*lock=*/true));
  if (!report) report = Report{.plan = warehouse.plan().name, .step = step};
  WL_TRY(warehouse.Reserve(report->Tag()));
  return *std::move(report);
}

Bindings KeyOfReport(const Report& report) {
  return {{"plan", report.plan}, {"step", report.step}};
}

absl::Status SaveReport(Warehouse& warehouse, const Report& report) {
  Bindings values = KeyOfReport(report);
  values.insert({{"builds", report.builds},
                 {"live", report.live ? EncodeRecord(*report.live) : ""},
                 {"next", report.next ? EncodeRecord(*report.next) : ""},
                 {"view", report.view},
                 {"retired", EncodeRecord(report.retired)},
                 {"high", report.high}});
  return warehouse.Do(
      "INSERT INTO windlass_reports VALUES (:plan, :step, :builds, :live, :next, :view, :retired, "
      ":high)" +
          OrUpdate(warehouse, "plan, step",
                   {"builds", "live", "next_build", "view_query", "retired", "high_key"}),
      values);
}

absl::StatusOr<std::vector<Partition>> ReadPartitions(Warehouse& warehouse, const Report& report,
                                                      std::optional<std::int64_t> number,
                                                      bool lock) {
  Bindings bindings = KeyOfReport(report);
  bindings["part"] = OrNull(number);
  WL_ASSIGN(
      const std::vector<Strings> rows,
      warehouse.Select(
          fmt::format("SELECT part, key_from, key_to, last_key, seen_key, facts, batch, "
                      "stale, suspect, extents, key_sum FROM windlass_partitions WHERE {} {}{}",
                      kOfReport, number ? "AND part = :part" : "ORDER BY part",
                      lock ? warehouse.fragments().statements.lock_rows() : ""),
          bindings));
  std::vector<Partition> partitions;
  for (const Strings& row : rows) {
    partitions.push_back({.number = ToInteger(row[0]),
                          .keys = {IntegerOrNull(row[1]), IntegerOrNull(row[2])},
                          .last = row[3],
                          .seen = row[4],
                          .facts = ToInteger(row[5]),
                          .key_sum = ToInteger(row[10]),
                          .batch = ToInteger(row[6]),
                          .stale = row[7],
                          .suspect = IntegerOrNull(row[8])});
    WL_TRY(DecodeRecord(row[9], report.step, partitions.back().extents));
  }
  return partitions;
}

absl::Status SavePartition(Warehouse& warehouse, const Report& report, const Partition& partition) {
  Bindings values = KeyOfReport(report);
  values.insert({{"part", partition.number},
                 {"from", OrNull(partition.keys.from)},
                 {"to", OrNull(partition.keys.to)},
                 {"last", partition.last},
                 {"seen", partition.seen},
                 {"facts", partition.facts},
                 {"key_sum", partition.key_sum},
                 {"batch", partition.batch},
                 {"stale", partition.stale},
                 {"suspect", OrNull(partition.suspect)},
                 {"extents", EncodeRecord(partition.extents)}});
  return warehouse.Do(
      "INSERT INTO windlass_partitions VALUES (:plan, :step, :part, :from, :to, :last, :seen, "
      ":facts, :batch, :stale, :suspect, :extents, :key_sum)" +
          OrUpdate(warehouse, "plan, step, part",
                   {"key_from", "key_to", "last_key", "seen_key", "facts", "batch", "stale",
                    "suspect", "extents", "key_sum"}),
      values);
}

}  // namespace windlass::cubes
