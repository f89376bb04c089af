#include "tests/simulation/warehouse.h"

#include <algorithm>

#include "tests/simulation/universe.h"

namespace windlass::simulation {
namespace {

void ClearRows(std::vector<Span>& rows, Window window) {
  std::vector<Span> kept;
  for (const auto& [span, origin] : rows) {
    const Window before{span.begin, std::min(span.end, window.begin)};
    const Window after{std::max(span.begin, window.end), span.end};
    if (!before.empty()) kept.push_back({before, origin});
    if (!after.empty()) kept.push_back({after, origin});
  }
  rows = std::move(kept);
}

void InsertRows(std::vector<Span>& rows, Span span) {
  const auto begin = [](const Span& other) { return other.window.begin; };
  rows.insert(std::ranges::upper_bound(rows, span.window.begin, {}, begin), span);
}

}  // namespace

bool Resets(const database::ReceiptMove& move) {
  return move.to.exists() && move.to.reset_counter == move.to.counter && DraftOf(move.step) >= 0;
}

void Contents::Apply(const Transaction& transaction) {
  if (receipts.warehouse.empty()) receipts.warehouse = transaction.new_id;
  if (transaction.head) receipts.heads[transaction.head->journal] = *transaction.head;
  for (const auto& [plan, steps] : transaction.of_others) {
    of_others[plan];
    for (const auto& [step, watermark] : steps) of_others[plan][step] = watermark;
  }
  for (const database::ReceiptMove& move : transaction.moves) {
    if (move.to.exists()) {
      receipts.by_step[move.step] = move.to;
    } else {
      receipts.by_step.erase(move.step);
    }
    if (!Resets(move)) continue;
    // An idempotent command needs no `targets`. What was done in its place counts no more.
    if (const int draft = DraftOf(move.step); transaction.errand->drafts[draft].idempotent) {
      tables[draft].rows.clear();
    }
    for (auto& [number, table] : tables) {
      if (table.staged_by == DraftOf(move.step)) table.staged_before_reset = true;
    }
  }
  for (const Change& change : transaction.changes) {
    Table& table = tables[change.table];
    switch (change.kind) {
      case Change::Kind::kClear:
        ClearRows(table.rows, change.window);
        break;
      case Change::Kind::kUpsert:
        ClearRows(table.rows, change.window);
        table.version = change.window.end;
        table.newest_version = std::max(table.newest_version, table.version);
        [[fallthrough]];
      case Change::Kind::kStage:
      case Change::Kind::kInsert:
      case Change::Kind::kUnstage:
        if (change.kind == Change::Kind::kStage) {
          tables[change.staging].staged = change.window;
          tables[change.staging].staged_by = change.table;
          tables[change.staging].staged_before_reset = false;
          tables[change.staging].staged_again = change.value == static_cast<int>(Origin::kRestated);
          tables[change.staging].staged_in = transaction.errand;
        }
        if (change.window.empty()) break;
        InsertRows(table.rows, {change.window, static_cast<Origin>(change.value)});
        ++facts;
        break;
      case Change::Kind::kSetUp:
        table.setup_version = static_cast<int>(change.value);
        break;
      case Change::Kind::kPrepare:
        table.facts_seen[static_cast<int>(change.value)] = facts;
        break;
      case Change::Kind::kEmpty:
        table = {.epoch = change.value};
        ++facts;
        break;
    }
  }
}

const Receipt& Contents::ReceiptOf(const std::string& step) const {
  static const Receipt none;
  const auto found = receipts.by_step.find(step);
  return found == receipts.by_step.end() ? none : found->second;
}

const Table& Contents::TableOf(int draft) const {
  static const Table empty;
  const auto found = tables.find(draft);
  return found == tables.end() ? empty : found->second;
}

std::shared_ptr<Backend> Warehouse::Accept() const {
  return std::make_shared<Backend>(Backend{.boot = boot_});
}

void Warehouse::Commit(Transaction transaction) {
  contents_.Apply(transaction);
  if (transaction.durability == database::Durability::kNow) durable_ = log_.size() + 1;
  log_.push_back(std::move(transaction));
}

void Warehouse::EndTransaction(Backend& backend) {
  backend.open.reset();
  std::erase_if(locks, [&backend](const auto& lock) { return lock.second == &backend; });
}

void Warehouse::Close(Backend& backend) {
  EndTransaction(backend);
  std::erase_if(fences, [&backend](const auto& fence) { return fence.second == &backend; });
  chains.erase(&backend);
  backend.closed = true;
}

void Warehouse::Restart(size_t count) {
  ++boot_;
  locks.clear();
  fences.clear();
  chains.clear();
  durable_ = count;
  if (count == log_.size()) return;
  log_.resize(count);
  contents_ = {};
  for (const Transaction& transaction : log_) contents_.Apply(transaction);
}

}  // namespace windlass::simulation
