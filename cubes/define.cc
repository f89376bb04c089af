// The step `cube/name`.
#include <algorithm>

#include "base/words.h"
#include "cubes/build.h"
#include "cubes/retired.h"
#include "cubes/steps.h"
#include "cubes/unchanged.h"
#include "cubes/views.h"

namespace windlass::cubes {
namespace {

class Definer {
 public:
  Definer(loaders::Attempt& attempt, const plan::Cube& cube)
      : attempt_(attempt), cube_(cube), warehouse_(attempt) {}

  absl::Status Run() {
    // A partition that defines itself builds on another connection, which must see the definition.
    if (attempt_.part > 0 && warehouse_.ddl_commits()) {
      return warehouse_.CommitApart([this] { return OpenAndDefine(); });
    }
    return OpenAndDefine();
  }

 private:
  absl::Status OpenAndDefine() {
    WL_ASSIGN(report_, OpenReport(warehouse_, attempt_.step.id));
    WL_TRY(DropRetired(warehouse_, report_));
    const Report committed = report_;
    return CleanUpAfter(Define(), warehouse_, committed);
  }

  absl::Status Define() {
    WL_TRY(ChooseBuild());
    WL_TRY(TakeRewrites());
    WL_TRY(FixHighKey());
    WL_ASSIGN(partitions_, ReadPartitions(warehouse_, report_));
    const size_t before = partitions_.size();
    WL_TRY(AddPartitions());
    if (report_.next && partitions_.empty()) WL_TRY(FinishBuild(warehouse_, cube_, report_));
    WL_TRY(SaveReport(warehouse_, report_));

    Strings parts = {fmt::format("{}, {} new", Counted(std::ssize(partitions_), "partition"),
                                 partitions_.size() - before)};
    WL_ASSIGN(attempt_.unchanged_parts, FindUnchanged(warehouse_, cube_, report_, partitions_));
    if (!attempt_.unchanged_parts.empty()) {
      parts.back() += fmt::format(", {} unchanged", attempt_.unchanged_parts.size());
    }
    if (!why_full_.empty()) parts.push_back("full build: " + why_full_);
    if (!build().design.empty()) parts.push_back(build().design);
    attempt_.parts = static_cast<std::int32_t>(partitions_.size());
    attempt_.note = DescriptionNote(Join(parts, "; "));
    return absl::OkStatus();
  }

  const Build& build() const { return report_.newest(); }

  absl::StatusOr<std::string> WhyFull(const Build& wanted) {
    if (!report_.live) return "it is new";
    if (report_.live->definition != wanted.definition) return "its definition has changed";
    if (report_.live->signature.empty()) return "it was empty or reset";
    if (report_.live->signature != wanted.signature) return "the structure of its fact has changed";
    if (attempt_.mode == plan::Mode::kFull) return "the mode is `full`";
    if (report_.next) return "the last was not finished";
    WL_ASSIGN(const std::vector<Strings> parts,
              warehouse_.Select(
                  fmt::format("SELECT part FROM windlass_partitions WHERE {} LIMIT 1", kOfReport),
                  KeyOfReport(report_)));
    if (parts.empty()) return "the list of its partitions is gone";
    for (const std::string& table : report_.live->Tables()) {
      WL_ASSIGN(const bool exists, warehouse_.Exists(table));
      if (!exists) return fmt::format("`{}` is gone", table);
    }
    return "";
  }

  absl::Status ChooseBuild() {
    WL_ASSIGN(const std::optional<Source> source, InspectFact(warehouse_, cube_));
    if (!source) {
      return WithRemedy(fmt::format("the warehouse has no table or view `{}`", cube_.fact),
                        "correct the cube's `fact`, then run `windlass run`");
    }
    WL_ASSIGN(Build wanted, ResolveCube(warehouse_, cube_, *source));
    WL_ASSIGN(why_full_, WhyFull(wanted));
    if (!why_full_.empty()) {
      WL_TRY(OwnObjectExists(warehouse_, report_).status());
      if ((!report_.live && !report_.next) || build().signature != wanted.signature) {
        report_.high.clear();
      }
      return StartBuild(warehouse_, cube_, std::move(wanted), report_);
    }
    Build& live = *report_.live;
    traceable_ = live.plain && wanted.plain && live.identity == wanted.identity;
    std::string stale = wanted.unmergeable;
    if (attempt_.mode == plan::Mode::kRefresh) stale = "the mode is `refresh`";
    if (!stale.empty()) WL_TRY(MarkStale(stale, ""));
    live.fact = wanted.fact;
    live.null_processing_keys = wanted.null_processing_keys;
    live.null_partition_keys = wanted.null_partition_keys;
    live.reads = wanted.reads;
    live.plain = wanted.plain;
    live.identity = wanted.identity;
    live.unmergeable = wanted.unmergeable;
    return Publish(warehouse_, report_);
  }

  absl::Status UpdatePartitions(std::string_view change, std::string_view condition,
                                Bindings bindings) {
    bindings.merge(KeyOfReport(report_));
    return warehouse_.Do(
        fmt::format("UPDATE windlass_partitions SET {} WHERE {} {}", change, kOfReport, condition),
        bindings);
  }

  // Marks one partition, or with no `number` all.
  absl::Status MarkStale(const std::string& reason, const std::string& number) {
    return UpdatePartitions("stale = :reason", number.empty() ? "" : "AND part = :part",
                            {{"reason", reason}, {"part", ToInteger(number)}});
  }

  // Reads and deletes the cube's notices. One that commits meanwhile stays for the next load.
  absl::StatusOr<std::vector<Strings>> TakeNotices() {
    const std::string rows = fmt::format("FROM windlass_rewrites WHERE {}", kOfReport);
    Bindings values = KeyOfReport(report_);
    if (warehouse_.fragments().statements.delete_returns_rows) {
      return warehouse_.Select("DELETE " + rows + " RETURNING part, since, by_step", values);
    }
    // Deleting a new notice that equals one of these loses nothing: the refresh is yet to come.
    WL_ASSIGN(std::vector<Strings> notices,
              warehouse_.Select("SELECT DISTINCT part, since, by_step " + rows, values));
    const sql::Fragment& same = warehouse_.fragments().expressions.same_or_both_null;
    const auto literal = [](const std::string& number) { return number.empty() ? "NULL" : number; };
    for (const Strings& notice : notices) {
      values["by"] = notice[2];
      WL_TRY(warehouse_.Do(
          fmt::format("DELETE {} AND by_step = :by AND {} AND {}", rows,
                      same("part", literal(notice[0])), same("since", literal(notice[1]))),
          values));
    }
    return notices;
  }

  absl::Status TakeRewrites() {
    WL_ASSIGN(const std::vector<Strings> notices, TakeNotices());
    std::optional<std::int64_t> oldest;
    Strings marked;
    for (const Strings& notice : notices) {
      if (!notice[1].empty() && traceable_) {
        oldest = std::min(oldest.value_or(INT64_MAX), ToInteger(notice[1]));
      } else if (!Contains(marked, notice[0])) {
        marked.push_back(notice[0]);
        WL_TRY(MarkStale(fmt::format("`{}` may have changed old facts", notice[2]), notice[0]));
      }
    }
    if (!oldest) return absl::OkStatus();
    return UpdatePartitions("suspect = :since", "AND (suspect IS NULL OR suspect > :since)",
                            {{"since", *oldest}});
  }

  std::string LiteralOf(const std::string& value) const {
    return warehouse_.fragments().keys.literal(value);
  }

  // The table and the column for a `…_key_source`.
  absl::StatusOr<std::pair<std::string, std::string>> KeySource(const std::string& written,
                                                                const std::string& key) {
    WL_ASSIGN(const std::optional<database::Table> table, warehouse_.Describe(written));
    const database::Column* column = table ? table->Find(key) : nullptr;
    if (column != nullptr) return std::pair(table->sql, warehouse_.Quote(column->name));
    return WithRemedy(
        fmt::format("the warehouse has no table `{}` with a column `{}`", written, key),
        "correct the cube's key source, then run `windlass run`");
  }

  absl::StatusOr<std::string> Highest(const std::string& table, const std::string& column,
                                      const std::string& condition = "") {
    WL_ASSIGN(const Strings row,
              warehouse_.RunForRow(fmt::format(
                  "SELECT {} FROM {}{}", LiteralOf("max(" + column + ")"), table, condition)));
    return row[0];
  }

  absl::Status FixHighKey() {
    const std::string& key = build().processing_key;
    if (key.empty()) return absl::OkStatus();
    const std::string old = report_.high;
    warehouse_.Set("after", old);
    std::string high;
    if (!cube_.processing_key_source.empty()) {
      // A source that was emptied, as a staging table is, takes no fact out of the cube.
      WL_ASSIGN(const auto source, KeySource(cube_.processing_key_source, cube_.processing_key));
      WL_ASSIGN(high, Highest(source.first, source.second,
                              old.empty() ? "" : " WHERE " + source.second + " > :windlass_after"));
      if (high.empty()) high = old;
    }
    const bool from_source = !high.empty();
    if (!from_source) {
      WL_ASSIGN(high, Highest(build().fact, key));
    }
    report_.high = high;
    if (!build().crossed() || high == old || high.empty()) return absl::OkStatus();
    warehouse_.Set("upto", high);
    if (!old.empty()) return SkipUntouched(old, from_source);
    if (from_source) {
      WL_ASSIGN(report_.high, Highest(build().fact, key, " WHERE " + key + " <= :windlass_upto"));
    }
    return absl::OkStatus();
  }

  // Finds the range of partition keys among the new facts, and marks every partition outside it as
  // up to date. A key source may be ahead of the facts, so the mark stops at the highest fact.
  absl::Status SkipUntouched(const std::string& old, bool from_source) {
    const Build& b = build();
    WL_ASSIGN(const Strings span,
              warehouse_.RunForRow(fmt::format(
                  "SELECT {0}, {1}, count(*) - count({2}), {3} FROM {4} "
                  "WHERE {5} > :windlass_after AND {5} <= :windlass_upto",
                  KeyText(warehouse_.fragments(), b.form, "min(" + b.partition_key + ")"),
                  KeyText(warehouse_.fragments(), b.form, "max(" + b.partition_key + ")"),
                  b.partition_key, LiteralOf("max(" + b.processing_key + ")"), b.fact,
                  b.processing_key)));
    if (from_source) report_.high = span[3].empty() ? old : span[3];
    std::string condition = "AND seen_key = :old";
    if (ToInteger(span[2]) > 0) condition += " AND part <> 1";
    if (!span[0].empty()) {
      const auto lowest = ParseKey(b.form, span[0]);
      const auto highest = ParseKey(b.form, span[1]);
      if (!lowest || !highest) return absl::OkStatus();
      // Text in another spelling may sort up to a day away from the time that it stands for.
      const bool text = b.form == KeyForm::kSqlText || b.form == KeyForm::kIsoText;
      const Duration margin = text ? kDay : b.form == KeyForm::kInteger ? 0 : kSecond;
      condition +=
          fmt::format(" AND (key_to <= {} OR key_from > {})", *lowest - margin, *highest + margin);
    }
    return UpdatePartitions("seen_key = :high", condition, {{"old", old}, {"high", report_.high}});
  }

  absl::Status Add(const KeySpan& keys) {
    // A first partition that was made for NULL keys alone takes the first range.
    if (partitions_.size() != 1 || partitions_[0].keys.from) {
      if (partitions_.size() == kMostPartitions) {
        return WithRemedy(
            fmt::format("the cube would have more than {} partitions", kMostPartitions),
            "raise `partition_size`, then run `windlass run` and, to regroup the "
            "partitions that exist, `windlass prepare --mode full`");
      }
      partitions_.push_back({.number = std::ssize(partitions_) + 1});
    } else {
      // Another host may be processing it.
      WL_ASSIGN(partitions_, ReadPartitions(warehouse_, report_, 1, /*lock=*/true));
      WL_CHECK(partitions_.size() == 1);
    }
    partitions_.back().keys = keys;
    partitions_.back().stale = report_.next ? "full build" : "new partition";
    return SavePartition(warehouse_, report_, partitions_.back());
  }

  // The lowest key in the gap. One probe of an index finds it.
  absl::StatusOr<std::optional<std::int64_t>> LowestIn(const std::string& table,
                                                       const std::string& column,
                                                       const KeySpan& gap) {
    const KeyForm form = build().form;
    Strings terms = {column + " IS NOT NULL"};
    const auto literal = [&](std::int64_t key) {
      return KeyLiteral(warehouse_.fragments(), form, key);
    };
    if (gap.from) terms.push_back(AtLeast(column, literal(*gap.from), *gap.from));
    if (gap.to) terms.push_back(Below(column, literal(*gap.to), *gap.to));
    WL_ASSIGN(
        const std::string text,
        warehouse_.Value(fmt::format("SELECT {} FROM {} WHERE {}",
                                     KeyText(warehouse_.fragments(), form, "min(" + column + ")"),
                                     table, Join(terms, " AND "))));
    if (text.empty()) return std::optional<std::int64_t>();
    const std::optional<std::int64_t> key = ParseKey(form, text);
    if (key && *key >= gap.from.value_or(INT64_MIN) && *key < gap.to.value_or(INT64_MAX))
      return key;
    const bool by_format = cube_.time_key && warehouse_.dialect().abilities().loose_types;
    return WithRemedy(
        fmt::format("the partition key `{}` holds {}, which is not {}", cube_.partition_key,
                    text.substr(0, 80),
                    by_format        ? fmt::format("a time as `time_format = \"{}\"` spells it",
                                                   attempt_.plan.warehouse.time_format)
                    : cube_.time_key ? "a finite time"
                                     : "an integer that a partition can hold"),
        by_format ? "correct that fact or the warehouse's `time_format`, then run `windlass run`"
                  : "correct that fact, or give a time key a duration as its `partition_size`");
  }

  // Without `recount`, a key source that has not reached the last gap saves looking at the facts.
  absl::StatusOr<bool> MayHoldFacts(const KeySpan& gap) {
    if (cube_.partition_key_source.empty() || gap.to) return true;
    WL_ASSIGN(const auto source, KeySource(cube_.partition_key_source, cube_.partition_key));
    WL_ASSIGN(const auto key, LowestIn(source.first, source.second, gap));
    return key || cube_.recount || report_.next || attempt_.mode != plan::Mode::kIncremental;
  }

  absl::Status Fill(KeySpan gap) {
    WL_ASSIGN(const bool possible, MayHoldFacts(gap));
    while (possible && (!gap.from || gap.from != gap.to)) {
      WL_ASSIGN(const auto key, LowestIn(build().fact, build().partition_key, gap));
      if (!key) break;
      if (!cube_.auto_partition) {
        return WithRemedy(
            fmt::format("`{}` has a fact whose `{}` is {}, outside the cube's `partitions`",
                        cube_.fact, cube_.partition_key,
                        ShowKey(build().form, *key, attempt_.plan.warehouse.timezone)),
            "add a range to `partitions`, or set `auto_partition = true`; then run `windlass run`");
      }
      const KeySpan keys = PartitionFor(*key, gap, cube_.partition_size);
      WL_TRY(Add(keys));
      gap.from = keys.to;
    }
    return absl::OkStatus();
  }

  absl::Status AddPartitions() {
    if (build().partition_key.empty()) return partitions_.empty() ? Add({}) : absl::OkStatus();
    if (partitions_.empty()) {
      const std::string& zone = attempt_.plan.warehouse.timezone;
      for (const plan::KeyRange& range : cube_.partitions) {
        WL_TRY(Add({KeyOf(build().form, range.from, zone), KeyOf(build().form, range.to, zone)}));
      }
    }
    std::vector<KeySpan> taken;
    for (const Partition& partition : partitions_) {
      if (partition.keys.from) taken.push_back(partition.keys);
    }
    std::ranges::sort(taken, {}, &KeySpan::from);
    KeySpan gap;
    for (const KeySpan& keys : taken) {
      WL_TRY(Fill({gap.from, keys.from}));
      gap.from = keys.to;
    }
    WL_TRY(Fill(gap));
    if (!partitions_.empty()) return absl::OkStatus();
    WL_ASSIGN(const std::string nulls,
              warehouse_.Value(fmt::format("SELECT 1 FROM {} LIMIT 1", build().fact)));
    return nulls.empty() ? absl::OkStatus() : Add({});
  }

  loaders::Attempt& attempt_;
  const plan::Cube& cube_;
  Warehouse warehouse_;
  Report report_;
  std::vector<Partition> partitions_;
  std::string why_full_;
  bool traceable_ = false;  // the fact's rows have been in the same plain tables since last time
};

}  // namespace

absl::Status DefinePartitions(loaders::Attempt& attempt, const plan::Cube& cube) {
  return Definer(attempt, cube).Run();
}

}  // namespace windlass::cubes
