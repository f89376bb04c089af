#include "journal/folder.h"

#include "journal/files.h"
#include "journal/rocks.h"

namespace windlass::journal {

absl::StatusOr<std::unique_ptr<Store>> OpenStore(const std::string& folder) {
  const std::string path = JournalPath(folder);
  // SetAside was killed between its two moves.
  if (!Exists(path) && Exists(SalvagePath(folder))) WL_TRY(Move(SalvagePath(folder), path));
  WL_TRY(MakeFolder(path));
  return OpenRocks(path);
}

absl::StatusOr<std::unique_ptr<Journal>> OpenForReading(const std::string& folder) {
  // The store may move on between two of Open's reads, which looks like damage only once.
  constexpr int kTries = 3;
  for (int tried = 1;; ++tried) {
    WL_ASSIGN(auto store, OpenRocksForReading(JournalPath(folder)));
    auto journal = Journal::Open(std::move(store));
    if (!absl::IsDataLoss(journal.status()) || tried == kTries) return journal;
  }
}

absl::Status Backup(const Journal& journal, const std::string& target) {
  WL_ASSIGN(const bool vacant, IsVacant(target));
  if (!vacant) {
    return BadInput(Diagnostic{.headline = fmt::format("cannot back up into {}", target),
                               .cause = "it exists, and is not an empty folder",
                               .safe = "nothing was changed",
                               .next = "name a new folder"}
                        .Text());
  }
  const std::string partial = JournalPath(target) + ".partial";
  WL_TRY(MakeFolder(partial));
  absl::Status status = [&]() -> absl::Status {
    WL_ASSIGN(const auto store, OpenRocks(partial, kBulk));
    WL_TRY(journal.CopyTo(*store));
    return store->Compact();
  }();
  status.Update(status.ok() ? Move(partial, JournalPath(target)) : RemoveFolder(partial));
  return status;
}

}  // namespace windlass::journal
