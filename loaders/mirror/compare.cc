#include "loaders/mirror/compare.h"

#include <algorithm>
#include <map>

#include "loaders/mirror/packer.h"
#include "sources/misfit.h"
#include "sources/packed_row.h"
#include "sources/sorter.h"

namespace windlass::loaders::mirror {
namespace {

class Comparison {
 public:
  // With `edits`, it also says what would remove the differences.
  Comparison(const Ends& ends, const Chosen& table, const Mirrored& mirrored, Edits* edits)
      : ends_(ends),
        table_(table),
        mirrored_(mirrored),
        edits_(edits),
        file_(ends.attempt.plan.state),
        source_(file_),
        mirror_(file_) {}

  absl::StatusOr<Differences> OfAll() {
    WL_TRY(mirrored_.Read("", [this](std::string_view row) { return mirror_.Add(row); }));
    WL_TRY(ReadSource(""));
    return Pair();
  }

  // Nothing, before any edit, if either end has other rows in these ranges than its hashes say.
  absl::StatusOr<std::optional<Differences>> OfRanges(const Ranges& before, const Ranges& after,
                                                      const std::set<std::int64_t>& wanted) {
    std::map<std::int64_t, std::int64_t> counts;
    WL_TRY(mirrored_.Read(WarehouseCondition(ends_, mirrored_.columns()[0], after, wanted),
                          [&](std::string_view row) {
                            const std::optional<std::int64_t> range = after.RangeOf(row);
                            if (!range || !wanted.contains(*range)) return absl::OkStatus();
                            ++counts[*range];
                            return mirror_.Add(row);
                          }));
    std::int64_t expected = 0;
    for (const std::int64_t range : wanted) {
      if (counts[range] != before.RowsIn(range)) return std::nullopt;
      expected += after.RowsIn(range);
    }
    WL_TRY(ReadSource(SourceCondition(ends_, table_, after, wanted)));
    if (source_.size() != expected) return std::nullopt;
    return Pair();
  }

 private:
  std::string WhichRow(std::span<const database::Value> row) const {
    std::string text;
    for (size_t i = 0; i < table_.key_width; ++i) {
      text += fmt::format("{} {} = {}", i == 0 ? ", in the row with" : ",", table_.columns[i].name,
                          row[i].null() ? "NULL" : sources::ShowValue(row[i]));
    }
    return text;
  }

  absl::Status ReadSource(const std::string& condition) {
    WL_ASSIGN(const auto reader,
              ends_.source->connection().tables().Read(SourceQuery(ends_, table_, condition), {}));
    Packer packer(ends_, reader->columns(), ends_.source_store, mirrored_.columns());
    std::vector<database::Value> row(table_.columns.size());
    std::string packed;
    while (true) {
      WL_ASSIGN(const bool found, reader->Next(row));
      if (!found) return absl::OkStatus();
      packed.clear();
      if (!packer.Pack(row, {}, packed) && edits_ != nullptr) {
        return CannotHold(table_.origin, packer.misfit() + WhichRow(row));
      }
      const auto key = std::span(row).first(table_.key_width);
      if (edits_ != nullptr && std::ranges::any_of(key, &database::Value::null)) {
        return CannotHold(table_.origin, "its primary key is NULL" + WhichRow(row));
      }
      WL_TRY(source_.Add(packed));
      if (source_.size() % 1024 != 0) continue;
      WL_TRY(ends_.attempt.watch.Check());
      ends_.attempt.Progress(source_.size());
    }
  }

  absl::StatusOr<Differences> Pair() {
    WL_TRY(source_.Sort());
    WL_TRY(mirror_.Sort());
    found_ = {source_.size(), mirror_.size()};
    const size_t width = table_.key_width > 0 ? table_.key_width : table_.columns.size();
    WL_TRY(sources::PairRows(source_, mirror_, width, ends_.attempt.watch,
                             [&](std::string_view ours, std::string_view copy) {
                               return ours.empty() ? Extra(copy, width) : Present(ours, copy);
                             }));
    return found_;
  }

  absl::Status Extra(std::string_view copy, size_t width) {
    ++found_.extra;
    if (edits_ == nullptr) return absl::OkStatus();
    const std::string_view key = sources::FirstValues(copy, width);
    return edits_->removed.Add(table_.key_width > 0 ? key : copy.substr(key.size()));
  }

  absl::Status Present(std::string_view row, std::string_view copy) {
    if (table_.key_width > 0 && edits_ != nullptr) {
      const std::string_view key = sources::FirstValues(row, table_.key_width);
      if (key == last_key_) {
        return With(Failed(fmt::format("two rows of `{}` would have the same key in the warehouse",
                                       table_.origin)),
                    Detail::kNext, "correct them in the source, or name the table in `exclude`");
      }
      last_key_ = key;
    }
    if (copy.starts_with(row)) return absl::OkStatus();
    ++(copy.empty() ? found_.missing : found_.different);
    if (edits_ == nullptr) return absl::OkStatus();
    return (copy.empty() ? edits_->added : edits_->changed).Add(row);
  }

  const Ends& ends_;
  const Chosen& table_;
  const Mirrored& mirrored_;
  Edits* edits_;
  sources::TapeFile file_;
  sources::Sorter source_;
  sources::Sorter mirror_;
  Differences found_;
  std::string last_key_;
};

}  // namespace

absl::StatusOr<Differences> CountDifferences(const Ends& ends, const Chosen& table,
                                             const Mirrored& mirrored) {
  return Comparison(ends, table, mirrored, nullptr).OfAll();
}

absl::StatusOr<Compared> Equalize(const Ends& ends, const Chosen& table, const Mirrored& mirrored,
                                  std::optional<Ranges>& ranges) {
  WL_ASSIGN(const Mirrored::Count count, mirrored.CountRows());
  std::optional<Ranges> known = std::move(ranges);
  Compared compared{.rows = count.living};
  if (known && known->rows() != count.living) known.reset();
  WL_ASSIGN(ranges, HashRanges(ends, table, known));
  if (count.all == 0) {
    WL_ASSIGN(compared.rows, mirrored.Copy());
    compared.tally = {.read = compared.rows, .inserted = compared.rows};
    return compared;
  }

  sources::TapeFile file(ends.attempt.plan.state);
  Edits edits(file);
  std::optional<Differences> found;
  if (known) {
    const std::set<std::int64_t> changed = ChangedRanges(*known, *ranges);
    if (changed.empty()) return compared;
    if (ranges->kind != Ranges::Kind::kWhole) {
      WL_ASSIGN(found,
                Comparison(ends, table, mirrored, &edits).OfRanges(*known, *ranges, changed));
    }
  }
  if (!found) {
    WL_ASSIGN(found, Comparison(ends, table, mirrored, &edits).OfAll());
  }
  WL_TRY(mirrored.Apply(edits));
  compared.tally = {found->source_rows, found->missing, found->different, found->extra};
  compared.rows += found->missing - found->extra;
  return compared;
}

}  // namespace windlass::loaders::mirror
