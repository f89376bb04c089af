// The step `cube/name`.
#include <algorithm>

#include "base/words.h"
#include "cubes/build.h"
#include "cubes/steps.h"
#include "cubes/views.h"

namespace windlass::cubes {
namespace {

class Definer {
 public:
  Definer(loaders::Attempt& attempt, const plan::Cube& cube)
      : attempt_(attempt), cube_(cube), session_(attempt) {}

  absl::Status Run() {
    WL_ASSIGN(report_, OpenReport(session_, attempt_.step.id));
    WL_TRY(DropRetired(session_, report_));
    WL_TRY(ChooseBuild());
    WL_TRY(TakeRewrites());
    WL_TRY(FixHighKey());
    WL_ASSIGN(partitions_, ReadPartitions(session_, report_));
    const size_t before = partitions_.size();
    WL_TRY(AddPartitions());
    if (report_.next && partitions_.empty()) WL_TRY(FinishBuild(session_, cube_, report_));
    WL_TRY(SaveReport(session_, report_));

    Strings parts = {fmt::format("{}, {} new", Counted(std::ssize(partitions_), "partition"),
                                 partitions_.size() - before)};
    if (!why_full_.empty()) parts.push_back("full build: " + why_full_);
    if (!build().design.empty()) parts.push_back(build().design);
    attempt_.parts = static_cast<std::int32_t>(partitions_.size());
    attempt_.note = DescriptionNote(Join(parts, "; "));
    return absl::OkStatus();
  }

 private:
  const Build& build() const { return report_.newest(); }

  absl::StatusOr<std::string> WhyFull(const Build& wanted) {
    if (!report_.live) return "it is new";
    if (report_.live->definition != wanted.definition) return "its definition has changed";
    if (report_.live->signature.empty()) return "it was empty or reset";
    if (report_.live->signature != wanted.signature) return "the structure of its fact has changed";
    if (attempt_.mode == plan::Mode::kFull) return "the mode is `full`";
    if (report_.next) return "the last was not finished";
    for (const std::string& table : report_.live->Tables()) {
      WL_ASSIGN(const bool exists, session_.Exists(table));
      if (!exists) return fmt::format("`{}` is gone", table);
    }
    return "";
  }

  absl::Status ChooseBuild() {
    WL_ASSIGN(const std::optional<Source> source, InspectFact(session_, cube_));
    if (!source) {
      return WithRemedy(fmt::format("the warehouse has no table or view `{}`", cube_.fact),
                        "correct the cube's `fact`, then run `windlass run`");
    }
    WL_ASSIGN(Build wanted, ResolveCube(session_, cube_, *source));
    WL_ASSIGN(why_full_, WhyFull(wanted));
    if (!why_full_.empty()) {
      WL_TRY(OwnObjectExists(session_, report_).status());
      if ((!report_.live && !report_.next) || build().signature != wanted.signature) {
        report_.high.clear();
      }
      return StartBuild(session_, cube_, std::move(wanted), report_);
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
    return Publish(session_, report_);
  }

  absl::Status UpdatePartitions(std::string_view change, std::string_view condition,
                                Bindings bindings) {
    bindings.merge(KeyOfReport(report_));
    return session_.Do(
        fmt::format("UPDATE windlass_partitions SET {} WHERE {} {}", change, kOfReport, condition),
        bindings);
  }

  // Marks one partition, or with no `number` all.
  absl::Status MarkStale(const std::string& reason, const std::string& number) {
    return UpdatePartitions("stale = :reason", number.empty() ? "" : "AND part = :part",
                            {{"reason", reason}, {"part", ToInteger(number)}});
  }

  // Taking and reading them is one statement, so a notice that commits meanwhile stays for later.
  absl::Status TakeRewrites() {
    WL_ASSIGN(
        std::vector<Strings> notices,
        session_.Select(
            fmt::format("DELETE FROM windlass_rewrites WHERE {} RETURNING part, since, by_step",
                        kOfReport),
            KeyOfReport(report_)));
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
    return fmt::format(
        fmt::runtime(session_.postgres() ? "quote_literal({})" : "nullif(quote({}), 'NULL')"),
        value);
  }

  // The table and the column for a `…_key_source`.
  absl::StatusOr<std::pair<std::string, std::string>> KeySource(const std::string& written,
                                                                const std::string& key) {
    WL_ASSIGN(const std::optional<database::Table> table, session_.Describe(written));
    const database::Column* column = table ? table->Find(key) : nullptr;
    if (column != nullptr) return std::pair(table->sql, Quote(column->name));
    return WithRemedy(
        fmt::format("the warehouse has no table `{}` with a column `{}`", written, key),
        "correct the cube's key source, then run `windlass run`");
  }

  absl::StatusOr<std::string> Highest(const std::string& table, const std::string& column,
                                      const std::string& condition = "") {
    WL_ASSIGN(const Strings row,
              session_.RunForRow(fmt::format("SELECT {} FROM {}{}",
                                             LiteralOf("max(" + column + ")"), table, condition)));
    return row[0];
  }

  absl::Status FixHighKey() {
    const std::string& key = build().processing_key;
    if (key.empty()) return absl::OkStatus();
    const std::string old = report_.high;
    session_.Set("after", old);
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
    session_.Set("upto", high);
    if (!old.empty()) return PassOverUntouched(old, from_source);
    if (from_source) {
      WL_ASSIGN(report_.high, Highest(build().fact, key, " WHERE " + key + " <= :windlass_upto"));
    }
    return absl::OkStatus();
  }

  // Looks at the new facts once, so that each partition outside their span need not. A source may
  // be ahead of the facts, and what is passed over must not include keys that are yet to come.
  absl::Status PassOverUntouched(const std::string& old, bool from_source) {
    const Build& b = build();
    WL_ASSIGN(
        const Strings span,
        session_.RunForRow(fmt::format(
            "SELECT {0}, {1}, count(*) - count({2}), {3} FROM {4} "
            "WHERE {5} > :windlass_after AND {5} <= :windlass_upto",
            KeyText(b.form, session_.postgres(), "min(" + b.partition_key + ")"),
            KeyText(b.form, session_.postgres(), "max(" + b.partition_key + ")"), b.partition_key,
            LiteralOf("max(" + b.processing_key + ")"), b.fact, b.processing_key)));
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
    }
    partitions_.back().keys = keys;
    partitions_.back().stale = report_.next ? "full build" : "new partition";
    return SavePartition(session_, report_, partitions_.back());
  }

  // The lowest key in the gap. One probe of an index finds it.
  absl::StatusOr<std::optional<std::int64_t>> LowestIn(const std::string& table,
                                                       const std::string& column,
                                                       const KeySpan& gap) {
    const KeyForm form = build().form;
    Strings terms = {column + " IS NOT NULL"};
    if (gap.from) terms.push_back(column + " >= " + KeyLiteral(form, *gap.from));
    if (gap.to) terms.push_back(column + " < " + KeyLiteral(form, *gap.to));
    WL_ASSIGN(const std::string text,
              session_.Value(fmt::format("SELECT {} FROM {} WHERE {}",
                                         KeyText(form, session_.postgres(), "min(" + column + ")"),
                                         table, Join(terms, " AND "))));
    if (text.empty()) return std::optional<std::int64_t>();
    const std::optional<std::int64_t> key = ParseKey(form, text);
    if (key && *key >= gap.from.value_or(INT64_MIN) && *key < gap.to.value_or(INT64_MAX))
      return key;
    const bool by_format = cube_.time_key && !session_.postgres();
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
              session_.Value(fmt::format("SELECT 1 FROM {} LIMIT 1", build().fact)));
    return nulls.empty() ? absl::OkStatus() : Add({});
  }

  loaders::Attempt& attempt_;
  const plan::Cube& cube_;
  Session session_;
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
