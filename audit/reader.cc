#include "audit/reader.h"

#include "journal/folder.h"
#include "replay/identity.h"
#include "replay/record.h"
#include "replay/snapshot.h"

namespace windlass::audit {

const replay::Planned* PlanVersion::Find(std::string_view id) const {
  return replay::FindPlanned(outline, id);
}

std::string_view PlanVersion::DefinitionOf(std::string_view id) const {
  const auto found = definitions.find(replay::Identify(outline, id).planned_id);
  return found != definitions.end() ? found->second : std::string_view();
}

absl::Status Explain(const absl::Status& status, const std::string& folder) {
  if (!absl::IsDataLoss(status)) return status;
  return Reworded(status, Diagnostic{.headline = "the journal is damaged",
                                     .place = folder,
                                     .cause = MessageOf(status),
                                     .safe = "nothing was changed, and the receipts in the "
                                             "warehouse still say what is loaded",
                                     .next = "run `windlass reconcile` to see what can be kept"}
                              .Text());
}

absl::StatusOr<journal::EventNumber> EventAt(const journal::Journal& journal, Time time) {
  journal::EventNumber low = journal.first() - 1;
  journal::EventNumber high = journal.last();
  while (low < high) {
    const journal::EventNumber middle = high - (high - low) / 2;
    WL_TRY(journal.Read(middle, middle, [&](const schemas::Event& event) {
      if (event.time() <= time) {
        low = middle;
      } else {
        high = middle - 1;
      }
      return absl::OkStatus();
    }));
  }
  return low;
}

absl::StatusOr<Reader> Reader::Open(const std::string& folder, std::optional<Time> as_of) {
  const auto open = [&]() -> absl::StatusOr<Reader> {
    // A run that ends or begins while the journal is read has not died.
    WL_ASSIGN(auto holder, journal::LockHolder(folder));
    WL_ASSIGN(auto journal, journal::OpenForReading(folder));
    if (!holder) {
      WL_ASSIGN(holder, journal::LockHolder(folder));
    }
    return Of(std::move(journal), std::move(holder), as_of);
  };
  absl::StatusOr<Reader> reader = open();
  // A `prune` may have taken events from under the first try.
  if (absl::IsDataLoss(reader.status())) reader = open();
  if (!reader.ok()) return Explain(reader.status(), folder);
  return reader;
}

absl::StatusOr<Reader> Reader::Of(std::unique_ptr<journal::Journal> journal,
                                  std::optional<std::string> holder, std::optional<Time> as_of) {
  Reader reader;
  journal::EventNumber last = journal->last();
  if (as_of) {
    WL_ASSIGN(last, EventAt(*journal, *as_of));
  }
  WL_ASSIGN(reader.state_, replay::Restore(*journal, last));
  if (as_of && last > 0 && reader.state_.time > *as_of) {
    return BadInput(fmt::format("the history of {} was pruned; the earliest time left is {}",
                                FormatTime(*as_of), FormatTime(reader.state_.time)));
  }
  bool died = !holder;
  if (last < journal->last()) {
    holder.reset();
    WL_TRY(journal->Read(last + 1, last + 1, [&died](const schemas::Event& next) {
      died = next.body_type() == schemas::Body::RunStarted;
      return absl::OkStatus();
    }));
  }
  if (died) replay::Abandon(reader.state_);
  reader.journal_ = std::move(journal);
  reader.holder_ = std::move(holder);
  return reader;
}

void Reader::Assume(const plan::Plan& plan) {
  if (has_plan()) return;
  flatbuffers::FlatBufferBuilder builder;
  const std::string_view bytes = replay::Encode(builder, 0, 0, replay::Pack(plan));
  state_.outline = std::make_shared<replay::Outline>(
      replay::Unpack(*schemas::GetEvent(bytes.data())->body_as_PlanRecorded()));
}

absl::StatusOr<std::shared_ptr<const PlanVersion>> Reader::PlanAt(
    journal::EventNumber event) const {
  if (last_plan_ && last_plan_->event == event) return last_plan_;
  auto version = std::make_shared<PlanVersion>();
  version->event = event;
  if (event == 0) return version;
  WL_TRY(journal_->ReadPlan(event, [&version](const schemas::Event& stored) {
    const schemas::PlanRecorded& plan = *stored.body_as_PlanRecorded();
    version->outline = replay::Unpack(plan);
    if (plan.steps() != nullptr) {
      for (const auto* step : *plan.steps()) {
        version->definitions.emplace(replay::Text(step->id()), replay::Text(step->definition()));
      }
    }
    if (plan.settings() != nullptr) {
      for (const auto* setting : *plan.settings()) {
        version->settings.emplace(replay::Text(setting->name()), replay::Text(setting->value()));
      }
    }
    return absl::OkStatus();
  }));
  last_plan_ = std::move(version);
  return last_plan_;
}

absl::Status Reader::ReadMarked(journal::EventNumber from, journal::Direction direction,
                                const std::function<bool(const schemas::Event&)>& visit) const {
  absl::Status read;
  bool more = true;
  WL_TRY(journal_->ReadMarks(from, state_.event, direction, [&](journal::EventNumber number) {
    read = journal_->Read(number, number, [&](const schemas::Event& event) {
      more = visit(event);
      return absl::OkStatus();
    });
    return read.ok() && more;
  }));
  return read;
}

}  // namespace windlass::audit
