#include "loaders/mirror/apply.h"

#include <map>

#include "sources/packed_row.h"

namespace windlass::loaders::mirror {
namespace {

absl::Status OutOfStep(const Chosen& table, std::string_view cause) {
  return With(Failed(fmt::format("`{}` was changed outside windlass: {}", table.label, cause)),
              Detail::kNext, "run `windlass run --mode refresh`, which repairs it");
}

class Applier {
 public:
  Applier(const Ends& ends, const Chosen& table, const Mirrored& mirrored)
      : ends_(ends), table_(table), mirrored_(mirrored) {}

  Tally tally;

  absl::Status Truncate() {
    WL_ASSIGN(const std::int64_t rows, mirrored_.Truncate());
    tally.deleted += rows;
    return absl::OkStatus();
  }

  absl::Status Batch(const sources::MergedRows& rows) {
    sources::TapeFile file(ends_.attempt.plan.state);
    Edits edits(file);
    // The rows that lack a large value, by the key of the row that holds it.
    std::multimap<std::string_view, const sources::MergedRow*> lacking;
    for (const auto& [key, merged] : rows) {
      tally.inserted += !merged.existed && merged.exists ? 1 : 0;
      tally.updated += merged.existed && merged.exists ? 1 : 0;
      tally.deleted += merged.existed && !merged.exists ? 1 : 0;
      if (!merged.exists && (merged.row.empty() || !mirrored_.marks_deleted())) {
        if (merged.existed) WL_TRY(edits.removed.Add(key));
      } else if (merged.omitted_from.empty()) {
        WL_TRY(TapeFor(merged, edits).Add(merged.row));
      } else {
        lacking.emplace(merged.omitted_from, &merged);
      }
    }
    if (!lacking.empty()) WL_TRY(Complete(lacking, file, edits));
    WL_TRY(mirrored_.Apply(edits));
    ends_.attempt.Progress(tally.inserted + tally.updated + tally.deleted);
    return absl::OkStatus();
  }

  absl::Status WithoutKey(sources::ChangeLog& log, size_t place) {
    sources::TapeFile file(ends_.attempt.plan.state);
    Edits edits(file);
    sources::Sorter removed(file);
    const size_t width = table_.columns.size();
    const Watch& watch = ends_.attempt.watch;
    WL_ASSIGN(const bool truncated, log.Net(place, width, watch, edits.added, removed));
    if (truncated) WL_TRY(Truncate());
    if (removed.size() > 0) {
      sources::Sorter present(file);
      WL_TRY(mirrored_.Read("", [&present](std::string_view row) { return present.Add(row); }));
      WL_TRY(removed.Sort());
      WL_TRY(present.Sort());
      const auto locate = [&](std::string_view gone, std::string_view copy) {
        if (copy.empty()) return OutOfStep(table_, "it lacks a row that the source has deleted");
        return gone.empty() ? absl::OkStatus() : edits.removed.Add(copy.substr(gone.size()));
      };
      WL_TRY(sources::PairRows(removed, present, width, watch, locate));
    }
    tally.inserted += edits.added.size();
    tally.deleted += edits.removed.size();
    return mirrored_.Apply(edits);
  }

 private:
  static sources::Tape& TapeFor(const sources::MergedRow& merged, Edits& edits) {
    if (!merged.exists) return edits.buried;
    return merged.existed ? edits.changed : edits.added;
  }

  // Takes the omitted values from the warehouse, before the batch has changed anything there.
  absl::Status Complete(const std::multimap<std::string_view, const sources::MergedRow*>& lacking,
                        sources::TapeFile& file, Edits& edits) {
    sources::Tape keys(file);
    for (const auto& [key, merged] : lacking) WL_TRY(keys.Add(key));
    size_t completed = 0;
    std::string row;
    WL_TRY(mirrored_.ReadKeys(keys, [&](std::string_view older) {
      const auto [begin, end] = lacking.equal_range(sources::FirstValues(older, table_.key_width));
      for (auto it = begin; it != end; ++it, ++completed) {
        row.clear();
        sources::FillOmitted(row, it->second->row, older);
        WL_TRY(TapeFor(*it->second, edits).Add(row));
      }
      return absl::OkStatus();
    }));
    if (completed == lacking.size()) return absl::OkStatus();
    return OutOfStep(table_, "it lacks a row that the source has updated");
  }

  const Ends& ends_;
  const Chosen& table_;
  const Mirrored& mirrored_;
};

}  // namespace

absl::StatusOr<Tally> ApplyChanges(const Ends& ends, const Chosen& table, const Mirrored& mirrored,
                                   sources::ChangeLog& log, size_t place) {
  Applier applier(ends, table, mirrored);
  applier.tally.read = log.size(place);
  const absl::Status status =
      table.key_width == 0
          ? applier.WithoutKey(log, place)
          : log.Merge(
                place, table.key_width, [&](const auto& rows) { return applier.Batch(rows); },
                [&] { return applier.Truncate(); });
  if (DetailOf(status, Detail::kCode).starts_with("23") ||
      DetailOf(status, Detail::kCode).starts_with("SQLITE_CONSTRAINT")) {
    return OutOfStep(table, MessageOf(status));
  }
  WL_TRY(status);
  return applier.tally;
}

}  // namespace windlass::loaders::mirror
