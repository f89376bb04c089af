#include "tests/simulation/connection.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <charconv>

#include "database/sql_receipts.h"
#include "sql/dialects/dialects.h"
#include "tests/simulation/promises.h"
#include "tests/simulation/trace.h"

namespace windlass::simulation {
namespace {

constexpr Duration kLockTimeout = 30 * kSecond;

absl::Status LostConnection() {
  return With(absl::UnavailableError("the connection was lost"), Detail::kCode, "08006");
}

// The numbers in the engine's own SQL, which name tables.
std::vector<int> TablesIn(std::string_view sql) {
  std::vector<int> tables;
  while (!sql.empty()) {
    const std::string_view digits = TakeDigits(sql);
    if (digits.empty()) {
      sql.remove_prefix(1);
    } else {
      tables.push_back(std::stoi(std::string(digits)));
    }
  }
  return tables;
}

// The server's side of Begin. It must not touch the client, which may be gone.
absl::Status TakeReceipts(Universe& universe, Backend& backend, Transaction transaction) {
  Warehouse& warehouse = universe.warehouse;
  for (const database::ReceiptMove& move : transaction.moves) {
    const bool free = universe.scheduler.Await(
        [&] { return !warehouse.Serves(backend) || !warehouse.locks.contains(move.step); },
        kLockTimeout);
    if (!warehouse.Serves(backend)) return LostConnection();
    const Receipt& held = warehouse.contents().ReceiptOf(move.step);
    if (!free || held.counter != move.from_counter || held.token != move.from_token) {
      warehouse.EndTransaction(backend);
      ++counts[free ? "receipts lost to another" : "lock time-outs"];
      return free ? absl::AbortedError("the receipt has moved") : Busy("the receipt is held");
    }
    warehouse.locks[move.step] = &backend;
  }
  backend.open = std::move(transaction);
  return absl::OkStatus();
}

void CommitOnServer(Universe& universe, Backend& backend) {
  universe.Commit(std::move(*backend.open));
  universe.warehouse.EndTransaction(backend);
}

// What a backend does after its client has gone.
void Linger(Universe& universe, Backend& backend, std::deque<Transaction> sent) {
  Warehouse& warehouse = universe.warehouse;
  const Duration longest = universe.dice.Among({kMillisecond, 3 * kSecond, 45 * kSecond});
  do {
    universe.scheduler.Sleep(universe.dice.Between(0, longest));
    if (sent.empty() || !warehouse.Serves(backend) || universe.dice.OneIn(3)) break;
    const bool in_chain = warehouse.chains.contains(&backend);
    if (backend.open) backend.open = sent.front();
    universe.late_request |= !backend.open && !in_chain;
    if (!backend.open && !TakeReceipts(universe, backend, sent.front()).ok()) break;
    sent.pop_front();
    if (!sent.empty()) warehouse.chains.insert(&backend);
    ++counts[in_chain ? "commits of a chain after its client had gone"
                      : "commits after their client had gone"];
    WL_TRACE("  ! a backend without a client commits");
    CommitOnServer(universe, backend);
  } while (!sent.empty());
  warehouse.Close(backend);
}

}  // namespace

std::string StatementOf(Change::Kind kind, int table, std::int64_t value) {
  return fmt::format("{} {} {}", static_cast<int>(kind), table, value);
}

SimulatedConnection::SimulatedConnection(Process& process, const Watch& watch, std::string plan)
    : process_(process),
      universe_(process.universe()),
      backend_(universe_.warehouse.Accept()),
      stop_(watch.stop),
      plan_(std::move(plan)) {}

SimulatedConnection::~SimulatedConnection() {
  if (process_.dead()) Sever().IgnoreError();
  if (alive_) universe_.warehouse.Close(*backend_);
}

const sql::Dialect& SimulatedConnection::dialect() const {
  return universe_.sqlite ? sql::Sqlite() : sql::Postgres();
}

absl::Status SimulatedConnection::Sever() {
  if (alive_) {
    alive_ = false;
    if (sent_) behind_.push_front(*std::move(sent_));
    universe_.scheduler.Spawn([&universe = universe_, backend = backend_, sent = behind_] {
      Linger(universe, *backend, sent);
    });
  }
  sent_.reset();
  behind_.clear();
  return LostConnection();
}

absl::Status SimulatedConnection::Call(std::string_view what, bool statement) {
  if (!alive_) return LostConnection();
  WL_TRACE("    {}: {}", process_.name(), what);
  const Fault fault = process_.Spend(universe_.dice.Between(1, 50) * kMillisecond);
  if (process_.dead() || !universe_.warehouse.Serves(*backend_)) return Sever();
  if (fault == Fault::kLostConnection) {
    process_.Note("lost connections");
    return Sever();
  }
  if (!statement) return absl::OkStatus();
  if (fault == Fault::kRetryableError) {
    process_.Note("retryable errors");
    return With(Failed("deadlock detected"), Detail::kCode, "40P01");
  }
  if (fault == Fault::kFatalError) {
    process_.Note("fatal errors");
    if (universe_.dice.OneIn(3)) return Watch{.deadline = 0}.Check();
    return With(Failed("no such column"), Detail::kCode, "42703");
  }
  absl::Status stopped = Watch{.stop = stop_}.Check();
  if (!stopped.ok() && !behind_.empty()) Sever().IgnoreError();
  return stopped;
}

absl::Status SimulatedConnection::Await(const std::function<bool()>& free) {
  const auto gone = [this] { return process_.dead() || !universe_.warehouse.Serves(*backend_); };
  const bool ended = universe_.scheduler.Await([&] { return gone() || free(); }, kLockTimeout);
  if (gone()) return Sever();
  return ended ? absl::OkStatus() : Busy("a lock is held");
}

Change SimulatedConnection::Parse(std::string_view sql, const Bindings& bindings) const {
  std::int64_t words[3] = {};
  const char* next = sql.begin();
  for (std::int64_t& word : words) next = std::from_chars(next, sql.end(), word).ptr + 1;
  Change change{static_cast<Change::Kind>(words[0]), static_cast<int>(words[1]), words[2]};
  if (change.kind > Change::Kind::kUnstage) return change;
  change.window = BoundWindow(bindings);
  // `lookback` may reach back before the first row.
  const Draft& draft = universe_.author.drafts()[change.table];
  if (draft.lookback > 0) change.window.begin = std::max(change.window.begin, draft.start);
  change.staging = draft.staging;
  change.found = universe_.warehouse.contents().TableOf(draft.staging).staged;
  change.found_by = universe_.warehouse.contents().TableOf(draft.staging).staged_by;
  change.served_first = !process_.errand()->host->marks.back().readers.empty();
  const bool restaged =
      draft.work == Work::kStage && draft.clears &&
      (change.window.empty() || change.window.end <= WatermarkOf(universe_, change.table));
  if (restaged && change.kind == Change::Kind::kStage && !process_.restating())
    ++counts["windows staged again"];
  if (process_.restating() || restaged) change.value = static_cast<int>(Origin::kRestated);
  return change;
}

absl::StatusOr<std::int64_t> SimulatedConnection::Execute(std::string_view sql,
                                                          const Bindings& bindings) {
  WL_TRY(Call("execute", true));
  if (!backend_->open) Violation("a statement ran outside the transaction of its receipt");
  if (!sql.starts_with("TRUNCATE ") && !sql.starts_with("DELETE FROM ")) {
    const Change change = Parse(sql, bindings);
    if (universe_.broken.contains(change.table))
      return With(Failed("the feed is down"), Detail::kCode, "40P01");
    backend_->open->changes.push_back(change);
    return 1;
  }
  for (const int table : TablesIn(sql)) {
    backend_->open->changes.push_back({Change::Kind::kEmpty, table, process_.Random()});
  }
  return 1;
}

absl::StatusOr<database::Rows> SimulatedConnection::Query(std::string_view sql,
                                                          const Bindings& bindings,
                                                          size_t /*max_rows*/) {
  // The cubes' code asks whether its catalog exists, and here it never does.
  const auto name = bindings.find("name");
  if (name != bindings.end() && FormatScalar(name->second) == "windlass_reports")
    return database::Rows();
  // No step here is a model, so `forget` finds none of their tables.
  if (sql.starts_with("SELECT target FROM windlass_models ")) return database::Rows();
  if (sql == "SELECT plan, roster FROM windlass_plans") {
    WL_TRY(Call("read the rosters"));
    database::Rows rosters;
    for (const auto& [other, steps] : universe_.warehouse.contents().of_others) {
      rosters.values.push_back({other, fmt::format("{0}\t{2}\n{1}\t{2}\n", kOthersSteps[0],
                                                   kOthersSteps[1], kPlanStart)});
    }
    return rosters;
  }
  constexpr std::string_view kAnyRow = "SELECT 1 FROM ";
  if (!sql.starts_with(kAnyRow))
    Violation(fmt::format("the engine ran a query of its own: {}", sql));
  WL_TRY(Call("look for a row"));
  const int table = TablesIn(sql.substr(kAnyRow.size())).front();
  database::Rows rows;
  if (!universe_.warehouse.contents().TableOf(table).rows.empty()) rows.values.emplace_back();
  return rows;
}

absl::Status SimulatedConnection::Validate(std::string_view /*sql*/, const Bindings& /*bindings*/) {
  Violation("the engine validated a statement");
}

absl::StatusOr<database::OpenTransactions> SimulatedConnection::ReadOpenTransactions() {
  WL_TRY(Call("read open transactions"));
  if (plan_.empty()) {
    universe_.source_asked = std::max(universe_.source_asked, process_.errand()->latest_clock);
    return database::OpenTransactions();
  }
  return database::OpenTransactions{.oldest_start = universe_.open_since, .oldest = "a client"};
}

absl::StatusOr<std::string> SimulatedConnection::Install(const std::string& new_id) {
  WL_TRY(Call("install"));
  const std::string& id = universe_.warehouse.contents().receipts.warehouse;
  if (id.empty()) universe_.Commit({.errand = process_.errand(), .new_id = new_id});
  WL_TRY(Call("install: reply"));
  return id;
}

absl::StatusOr<database::Receipts> SimulatedConnection::Read(bool lock) {
  WL_TRY(Call(lock ? "lock and read receipts" : "read receipts"));
  const Warehouse& warehouse = universe_.warehouse;
  if (lock) WL_TRY(Await([&] { return warehouse.locks.empty() && warehouse.chains.empty(); }));
  const Contents& contents = universe_.warehouse.contents();
  if (plan_ == process_.errand()->plan->name) return contents.receipts;
  database::Receipts others{.warehouse = contents.receipts.warehouse};
  if (const auto found = contents.of_others.find(plan_); found != contents.of_others.end()) {
    for (const auto& [step, watermark] : found->second) {
      others.by_step[step] = {.counter = 1, .commits = 1, .watermark = watermark};
    }
  }
  return others;
}

absl::Status SimulatedConnection::Begin(std::span<const database::ReceiptMove> moves,
                                        database::Durability durability) {
  WL_TRY(Call("begin", true));
  WL_CHECK(!backend_->open);
  if (plan_ != process_.errand()->plan->name) Violation("a plan wrote the receipts of " + plan_);
  const absl::Status taken =
      TakeReceipts(universe_, *backend_,
                   {.errand = process_.errand(),
                    .durability = durability,
                    .moves = {moves.begin(), moves.end()},
                    .sent_at = sent_ ? sent_->sent_at : universe_.upheavals});
  return process_.dead() || absl::IsUnavailable(taken) ? Sever() : taken;
}

absl::Status SimulatedConnection::Annotate(const std::string& step, const Receipt& receipt) {
  WL_TRY(Call("annotate", true));
  auto& moves = backend_->open->moves;
  const auto move = std::ranges::find(moves, step, &database::ReceiptMove::step);
  WL_CHECK(move != moves.end());
  move->to.parts = receipt.parts;
  move->to.note = receipt.note;
  move->to.position = receipt.position;
  return absl::OkStatus();
}

absl::Status SimulatedConnection::Commit() {
  if (!alive_ || process_.dead()) return Sever();
  WL_CHECK(backend_->open);
  CheckBeforeSending(*backend_->open);
  sent_ = backend_->open;
  if (absl::Status refused = Call("commit", true); !refused.ok()) {
    Rollback();
    return refused;
  }
  sent_.reset();
  CommitOnServer(universe_, *backend_);
  return Call("commit: reply");
}

void SimulatedConnection::Rollback() {
  if (!reading_ && !behind_.empty()) Sever().IgnoreError();
  sent_.reset();
  behind_.clear();
  if (alive_) universe_.warehouse.chains.erase(backend_.get());
  if (!alive_ || !backend_->open) return;
  if (Call("rollback").ok()) universe_.warehouse.EndTransaction(*backend_);
}

// A pipeline: all is sent at once, and may run whatever becomes of the client.
Transaction SimulatedConnection::Send(const database::WholeTransaction& whole,
                                      database::Durability durability) const {
  Transaction sent{.errand = process_.errand(),
                   .durability = durability,
                   .moves = {whole.moves.begin(), whole.moves.end()},
                   .sent_at = universe_.upheavals};
  for (const std::string_view sql : whole.statements) {
    sent.changes.push_back(Parse(sql, *whole.bindings));
    if (sent.changes.back().kind == Change::Kind::kUnstage) {
      Violation("a reader's COMMIT was sent before it had seen what its staging table holds");
    }
  }
  CheckBeforeSending(sent);
  return sent;
}

size_t SimulatedConnection::SendChain(std::span<const database::WholeTransaction> chain,
                                      database::Durability durability) {
  WL_CHECK(behind_.empty());
  // A real connection may also take only some.
  if (universe_.dice.OneIn(8)) chain = chain.first(universe_.dice.Below(chain.size()));
  if (!alive_ || process_.dead() || process_.stop || chain.size() < 2) return 0;
  for (const database::WholeTransaction& whole : chain) {
    ++counts["steps sent in a chain"];
    behind_.push_back(Send(whole, durability));
  }
  WL_TRACE("    {}: a chain of {}", process_.name(), chain.size());
  return chain.size();
}

absl::StatusOr<std::int64_t> SimulatedConnection::TokenOf(const std::string& step) {
  WL_TRY(Call("read a token", true));
  return universe_.warehouse.contents().ReceiptOf(step).token;
}

absl::Status SimulatedConnection::Transact(std::span<const database::ReceiptMove> moves,
                                           database::Durability durability,
                                           std::span<const std::string_view> statements,
                                           const Bindings& bindings, const StatementDone& done) {
  if (universe_.sqlite)
    return database::TransactInTurn(*this, moves, durability, statements, bindings, done);
  if (!alive_ || process_.dead()) return Sever();
  if (behind_.empty()) {
    sent_ = Send({moves, statements, &bindings}, durability);
  } else {
    WL_CHECK(behind_.front().moves.front().step == moves.front().step);
    sent_ = std::move(behind_.front());
    behind_.pop_front();
  }
  reading_ = true;
  const absl::Cleanup read = [this] { reading_ = false; };
  absl::Status status = Begin(moves, durability);
  if (status.ok()) universe_.warehouse.chains.erase(backend_.get());
  if (status.ok() && !behind_.empty()) universe_.warehouse.chains.insert(backend_.get());
  for (size_t index = 0; status.ok() && index < statements.size(); ++index) {
    status = Execute(statements[index], bindings).status();
    if (!status.ok()) {
      status = With(status, Detail::kSequence, std::to_string(index + 1));
    } else if (status = done(1); !status.ok()) {
      Sever().IgnoreError();
    }
  }
  if (status.ok()) return Commit();
  Rollback();
  return status;
}

absl::Status SimulatedConnection::Flush(const database::ChainHead& head) {
  WL_TRY(Call("flush", true));
  universe_.Commit({.errand = process_.errand(), .head = head});
  return Call("flush: reply");
}

absl::Status SimulatedConnection::Fence(const std::string& step) {
  WL_TRY(Call("fence", true));
  auto& fences = universe_.warehouse.fences;
  WL_TRY(Await([&] { return !fences.contains(step) || fences[step] == backend_.get(); }));
  fences[step] = backend_.get();
  return absl::OkStatus();
}

absl::Status SimulatedConnection::Unfence(const std::string& step) {
  WL_TRY(Call("unfence"));
  auto& fences = universe_.warehouse.fences;
  if (fences.contains(step) && fences[step] == backend_.get()) fences.erase(step);
  return absl::OkStatus();
}

}  // namespace windlass::simulation
