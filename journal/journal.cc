#include "journal/journal.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <mutex>

#include "journal/chain.h"
#include "journal/format.h"

namespace windlass::journal {
namespace {

// The older one serves a reader who opened the journal just before the newer was taken.
constexpr size_t kSnapshotsKept = 2;

absl::Status CheckFormat(const std::string& stored) {
  int version = 0;
  if (!absl::SimpleAtoi(stored, &version) || version < 1) {
    return Damaged("its format version is unreadable");
  }
  if (version <= kFormatVersion) return absl::OkStatus();
  return NeedsOperator(
      Diagnostic{.headline = "the journal was written by a newer windlass",
                 .cause = fmt::format("it has format version {}, and this windlass reads up to {}",
                                      version, kFormatVersion),
                 .safe = "no event was changed",
                 .next = "upgrade windlass, or name another state folder with `--state`"}
          .Text());
}

absl::Status Put(Store& store, std::string_view key, std::string_view value) {
  return store.Write(std::array{Edit{key, value}});
}

}  // namespace

bool IsMarked(const schemas::Event& event) {
  if (const auto* opened = event.body_as_LoadOpened()) {
    return opened->kind() == schemas::LoadKind::Restate &&
           opened->window_begin() == opened->restate_begin();
  }
  if (const auto* settled = event.body_as_ReceiptSettled()) {
    return settled->verdict() == schemas::Verdict::Rewound ||
           settled->verdict() == schemas::Verdict::Dropped;
  }
  return event.body_type() == schemas::Body::AmendmentStarted ||
         event.body_type() == schemas::Body::AmendmentEnded;
}

struct Journal::Impl {
  std::unique_ptr<Store> store;
  bool has_format = false;
  Base base;
  EventNumber last = 0;
  Digest head = {};

  Sha256 sha;
  std::string record;  // reused by Append
  // The newest snapshots, oldest first; read at the first PutSnapshot.
  std::optional<std::deque<EventNumber>> snapshots;

  std::atomic<bool> failed = false;
  std::mutex failure_mutex;
  absl::Status failure;

  // After a failed write or sync nobody knows what is stored, so nothing may follow it.
  template <typename Action>
  absl::Status Change(const Action& action) {
    absl::Status status = failed ? absl::OkStatus() : action();
    if (status.ok() && !failed) return status;
    const std::lock_guard lock(failure_mutex);
    failure.Update(status);
    failed = true;
    return failure;
  }
  absl::Status Write(std::span<const Edit> edits) {
    return Change([&] { return store->Write(edits); });
  }
  absl::Status Compact() {
    return Change([&] { return store->Compact(); });
  }

  absl::Status FindHead() {
    last = base.event;
    head = base.hash;
    return ScanSpace(*store, Space::kEvent, base.event + 1, kHighestNumber, Direction::kBackward,
                     [this](EventNumber number, std::string_view value) -> absl::StatusOr<bool> {
                       last = number;
                       if (TakeHash(value, head)) return false;
                       return Damaged(fmt::format("event {} is cut short", number));
                     });
  }

  // What is derived from events shows when the newest of them are gone.
  absl::Status CheckTail() const {
    const auto check = [this](EventNumber reached) -> absl::StatusOr<bool> {
      if (reached <= last) return false;
      return Damaged(fmt::format("it ends at event {}, but once reached event {}", last, reached));
    };
    if (last == kHighestNumber) return Damaged("an event's number is out of range");
    if (base.event > 0) WL_TRY(check(base.event + 1).status());
    WL_TRY(ScanSpace(*store, Space::kSnapshot, last + 1, kHighestNumber, Direction::kForward,
                     [&](EventNumber number, std::string_view) { return check(number); }));
    return ScanSpace(*store, Space::kLoad, 0, kHighestNumber, Direction::kBackward,
                     [&](std::int64_t number, std::string_view value) -> absl::StatusOr<bool> {
                       WL_ASSIGN(const schemas::LoadT load, DecodeLoad(number, value));
                       return check(load.last_event);
                     });
  }

  absl::Status CheckRange(EventNumber from, EventNumber to) const {
    if (from <= base.event) {
      return absl::OutOfRangeError(
          fmt::format("event {} was pruned; the journal begins at event {}", from, base.event + 1));
    }
    if (to > last) {
      return absl::OutOfRangeError(
          fmt::format("there is no event {}; the journal ends at event {}", to, last));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> Record(EventNumber number) const {
    WL_TRY(CheckRange(number, number));
    WL_ASSIGN(auto value, Get(*store, Key(Space::kEvent, number)));
    if (!value || value->size() < sizeof(Digest)) {
      return Damaged(fmt::format("event {} is missing", number));
    }
    return *std::move(value);
  }

  absl::StatusOr<std::string> KeptPlan(EventNumber number) const {
    const std::string key = Key(Space::kKeptPlan, number);
    WL_ASSIGN(const auto value, Get(*store, key));
    const auto bytes = value ? Unseal(key, *value) : std::nullopt;
    if (bytes) return std::string(*bytes);
    return Damaged(fmt::format("the plan of event {} is missing, or fails its checksum", number));
  }
};

Journal::Journal(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Journal::~Journal() = default;

absl::StatusOr<std::unique_ptr<Journal>> Journal::Open(std::unique_ptr<Store> store) {
  auto impl = std::make_unique<Impl>();
  impl->store = std::move(store);
  WL_ASSIGN(const auto format, Get(*impl->store, kFormatKey));
  if (format) WL_TRY(CheckFormat(*format));
  impl->has_format = format.has_value();
  WL_ASSIGN(impl->base, ReadBase(*impl->store));
  WL_TRY(impl->FindHead());
  if (impl->has_format != (impl->last > 0)) {
    return Damaged(format ? "all its events are missing" : "its format version is missing");
  }
  WL_TRY(impl->CheckTail());
  return std::unique_ptr<Journal>(new Journal(std::move(impl)));
}

EventNumber Journal::first() const { return impl_->base.event + 1; }
EventNumber Journal::last() const { return impl_->last; }
const Digest& Journal::head() const { return impl_->head; }

absl::Status Journal::Read(EventNumber from, EventNumber to, const Visitor& visit) const {
  if (from > to) return absl::OkStatus();
  WL_TRY(impl_->CheckRange(from, to));
  WL_ASSIGN(const Digest hash, HashAt(from - 1));
  return ScanChain(*impl_->store, from - 1, hash, to,
                   [&](const schemas::Event& event, std::string_view) { return visit(event); });
}

absl::Status Journal::ReadPlan(EventNumber number, const Visitor& visit) const {
  const auto checked = [&](const schemas::Event& event) {
    if (event.body_type() == schemas::Body::PlanRecorded) return visit(event);
    return Damaged(fmt::format("event {} should be a plan, and is not", number));
  };
  if (number >= first()) return Read(number, number, checked);
  WL_ASSIGN(const std::string bytes, impl_->KeptPlan(number));
  EventDecoder decoder;
  WL_ASSIGN(const schemas::Event* event, decoder.Decode(number, bytes));
  return checked(*event);
}

absl::Status Journal::ReadMarks(EventNumber from, EventNumber to, Direction direction,
                                const std::function<bool(EventNumber)>& visit) const {
  return ScanSpace(*impl_->store, Space::kMark, std::max(from, first()), std::min(to, last()),
                   direction, [&](EventNumber number, std::string_view) { return visit(number); });
}

absl::Status Journal::ReadLoads(std::int64_t from, std::int64_t to, Direction direction,
                                const LoadVisitor& visit) const {
  return ScanSpace(*impl_->store, Space::kLoad, from, to, direction,
                   [&](std::int64_t number, std::string_view value) -> absl::StatusOr<bool> {
                     WL_ASSIGN(const schemas::LoadT load, DecodeLoad(number, value));
                     // A reader's store may have moved on since last() was fixed.
                     return load.last_event > last() || visit(load);
                   });
}

absl::StatusOr<Digest> Journal::HashAt(EventNumber number) const {
  if (number == impl_->base.event) return impl_->base.hash;
  if (number == last()) return head();
  WL_ASSIGN(const std::string record, impl_->Record(number));
  std::string_view value = record;
  Digest hash;
  WL_CHECK(TakeHash(value, hash));
  return hash;
}

absl::StatusOr<std::optional<std::string>> Journal::SnapshotAt(EventNumber number) const {
  std::optional<std::string> found;
  EventNumber event = 0;
  WL_TRY(ScanSpace(*impl_->store, Space::kSnapshot, first(), std::min(number, last()),
                   Direction::kBackward, [&](EventNumber at, std::string_view value) {
                     event = at;
                     found = value;
                     return false;
                   }));
  if (!found) {
    if (impl_->base.event > 0 && impl_->base.event <= number) found = impl_->base.snapshot;
    return found;
  }
  WL_ASSIGN(const Digest hash, HashAt(event));
  if (!Unseal(Bytes(hash), *found)) {
    return Damaged(fmt::format("the snapshot at event {} fails its checksum", event));
  }
  found->erase(0, sizeof(Digest));
  return found;
}

absl::StatusOr<std::vector<EventNumber>> Journal::Snapshots() const {
  std::vector<EventNumber> events;
  if (impl_->base.event > 0) events.push_back(impl_->base.event);
  WL_TRY(ScanSpace(*impl_->store, Space::kSnapshot, first(), last(), Direction::kForward,
                   [&events](EventNumber at, std::string_view) {
                     events.push_back(at);
                     return true;
                   }));
  return events;
}

absl::StatusOr<bool> Journal::IsBackup() const {
  WL_ASSIGN(const auto copied, Get(*impl_->store, kCopiedKey));
  return copied == std::to_string(last());
}

absl::Status Journal::Append(std::string_view event, const schemas::LoadT* closed) {
  Impl& impl = *impl_;
  const Digest hash = impl.sha.Add(Bytes(impl.head)).Add(event).Finish();
  impl.record.assign(Bytes(hash)).append(event);
  const std::string key = Key(Space::kEvent, impl.last + 1);

  std::array<Edit, 4> edits = {Edit{key, impl.record}};
  size_t count = 1;
  std::string version;
  if (!impl.has_format) {
    version = std::to_string(kFormatVersion);
    edits[count++] = {kFormatKey, version};
  }
  std::string mark;
  if (IsMarked(*schemas::GetEvent(event.data()))) {
    mark = Key(Space::kMark, impl.last + 1);
    edits[count++] = {mark, ""};
  }
  std::string load_key;
  std::string load;
  if (closed != nullptr) {
    load_key = Key(Space::kLoad, closed->number);
    load = EncodeLoad(*closed);
    edits[count++] = {load_key, load};
  }
  WL_TRY(impl.Write(std::span(edits).first(count)));
  impl.has_format = true;
  impl.head = hash;
  ++impl.last;
  return absl::OkStatus();
}

absl::Status Journal::Sync() {
  return impl_->Change([this] { return impl_->store->Sync(); });
}

absl::Status Journal::PutSnapshot(std::string_view snapshot) {
  if (last() < first()) return absl::OkStatus();
  if (!impl_->snapshots) {
    std::deque<EventNumber> newest;
    // Stopping early spares a walk over the markers of all that were ever removed.
    WL_TRY(ScanSpace(*impl_->store, Space::kSnapshot, first(), last(), Direction::kBackward,
                     [&newest](EventNumber at, std::string_view) {
                       newest.push_front(at);
                       return newest.size() < kSnapshotsKept;
                     }));
    impl_->snapshots = std::move(newest);
  }
  std::deque<EventNumber>& kept = *impl_->snapshots;
  if (kept.empty() || kept.back() != last()) kept.push_back(last());

  const std::string key = Key(Space::kSnapshot, last());
  const std::string value = Seal(Bytes(head()), snapshot);
  if (kept.size() <= kSnapshotsKept) return impl_->Write(std::array{Edit{key, value}});
  const std::string old = Key(Space::kSnapshot, kept.front());
  const std::string old_end = After(old);
  kept.pop_front();
  return impl_->Write(std::array{Edit{key, value}, Edit{old, std::nullopt, old_end}});
}

absl::Status Journal::Prune(EventNumber base, std::string_view snapshot, EventNumber plan_event) {
  WL_CHECK(base >= first() && base < last() && plan_event <= base);
  Impl& impl = *impl_;
  WL_ASSIGN(const Digest hash, HashAt(base));
  std::string plan;
  if (plan_event >= first()) {
    WL_ASSIGN(plan, impl.Record(plan_event));
    plan.erase(0, sizeof(Digest));
  } else if (plan_event > 0) {
    WL_ASSIGN(plan, impl.KeptPlan(plan_event));
  }

  // The journal's two ends are compacted apart: one file that spanned both would have all history
  // between them rewritten. Snapshots are a cache, so these can go first.
  const std::array stale = {Key(Space::kSnapshot, 0), Key(Space::kSnapshot, base + 1)};
  impl.snapshots.reset();
  WL_TRY(impl.Write(std::array{Edit{stale[0], std::nullopt, stale[1]}}));
  WL_TRY(impl.Compact());

  const std::array dropped = {Key(Space::kBase, 0), Key(Space::kEvent, base + 1)};
  const std::string base_key = Key(Space::kBase, base);
  const std::string base_value = EncodeBase(hash, snapshot);
  const std::string plan_key = Key(Space::kKeptPlan, plan_event);
  const std::string plan_value = Seal(plan_key, plan);
  std::vector<Edit> edits = {{dropped[0], std::nullopt, dropped[1]}, {base_key, base_value}};
  if (plan_event > 0) edits.push_back({plan_key, plan_value});
  WL_TRY(impl.Write(edits));
  impl.base = {base, hash, std::string(snapshot)};
  WL_TRY(Sync());
  WL_TRY(impl.Compact());
  const std::array marks = {Key(Space::kMark, 0), Key(Space::kMark, base + 1)};
  return impl.Write(std::array{Edit{marks[0], std::nullopt, marks[1]}});
}

absl::Status Journal::CopyTo(Store& target) const {
  if (last() == 0) return target.Sync();
  const Impl& impl = *impl_;
  // The snapshot is taken first: while a load runs, it may not outlast the copying of the events.
  std::string snapshot_key;
  std::string snapshot;
  WL_TRY(ScanSpace(*impl.store, Space::kSnapshot, first(), last(), Direction::kBackward,
                   [&](EventNumber at, std::string_view value) -> absl::StatusOr<bool> {
                     snapshot_key = Key(Space::kSnapshot, at);
                     snapshot = value;
                     return false;
                   }));
  WL_TRY(SnapshotAt(last()).status());

  if (impl.base.event > 0) {
    WL_TRY(Put(target, Key(Space::kBase, impl.base.event),
               EncodeBase(impl.base.hash, impl.base.snapshot)));
  }
  WL_TRY(ScanSpace(*impl.store, Space::kKeptPlan, 1, impl.base.event, Direction::kForward,
                   [&](EventNumber number, std::string_view value) -> absl::StatusOr<bool> {
                     WL_TRY(impl.KeptPlan(number).status());
                     WL_TRY(Put(target, Key(Space::kKeptPlan, number), value));
                     return true;
                   }));
  std::vector<EventNumber> marks;
  WL_TRY(ScanChain(*impl.store, impl.base.event, impl.base.hash, last(),
                   [&](const schemas::Event& event, std::string_view record) {
                     if (IsMarked(event)) marks.push_back(event.number());
                     return Put(target, Key(Space::kEvent, event.number()), record);
                   }));
  WL_TRY(Put(target, kFormatKey, std::to_string(kFormatVersion)));
  WL_TRY(Put(target, kCopiedKey, std::to_string(last())));
  for (const EventNumber mark : marks) WL_TRY(Put(target, Key(Space::kMark, mark), ""));
  if (!snapshot_key.empty()) WL_TRY(Put(target, snapshot_key, snapshot));
  absl::Status written;
  WL_TRY(ReadLoads(0, kHighestNumber, Direction::kBackward, [&](const schemas::LoadT& load) {
    written = Put(target, Key(Space::kLoad, load.number), EncodeLoad(load));
    return written.ok();
  }));
  WL_TRY(written);
  return target.Sync();
}

}  // namespace windlass::journal
