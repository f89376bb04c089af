// A client's connection to the simulated warehouse.
#pragma once

#include <deque>
#include <memory>

#include "database/connection.h"
#include "tests/simulation/process.h"
#include "tests/simulation/tables.h"

namespace windlass::simulation {

// The text of a statement that makes this change over the bound window.
std::string StatementOf(Change::Kind kind, int table, std::int64_t value = 0);

class SimulatedConnection final : public database::Connection, database::ReceiptStore {
 public:
  // It is for the receipts of `plan`, or without one it leads to the source.
  SimulatedConnection(Process& process, const Watch& watch, std::string plan);
  ~SimulatedConnection() override;

  const Backend& backend() const { return *backend_; }

  const sql::Dialect& dialect() const override;
  bool alive() const override { return alive_; }
  void SetWatch(const Watch& watch) override { stop_ = watch.stop; }
  absl::StatusOr<std::int64_t> Execute(std::string_view sql, const Bindings& bindings) override;
  absl::StatusOr<database::Rows> Query(std::string_view sql, const Bindings& bindings,
                                       size_t max_rows) override;
  absl::Status Validate(std::string_view sql, const Bindings& bindings) override;
  database::Tables& tables() override { return tables_; }
  database::ReceiptStore& receipts() override { return *this; }
  std::string Qualified(std::string_view table) const override { return std::string(table); }
  absl::StatusOr<database::OpenTransactions> ReadOpenTransactions() override;
  absl::StatusOr<std::string> Install(const std::string& new_id) override;
  absl::StatusOr<database::Receipts> Read(bool lock) override;
  absl::Status Begin(std::span<const database::ReceiptMove> moves,
                     database::Durability durability) override;
  absl::Status Annotate(const std::string& step, const Receipt& receipt) override;
  absl::Status Begin(database::Durability durability) override { return Begin({}, durability); }
  absl::Status Commit() override;
  void Rollback() override;
  absl::Status Transact(std::span<const database::ReceiptMove> moves,
                        database::Durability durability,
                        std::span<const std::string_view> statements, const Bindings& bindings,
                        const StatementDone& done) override;
  bool sends_chains() const override { return !universe_.sqlite; }
  size_t SendChain(std::span<const database::WholeTransaction> chain,
                   database::Durability durability) override;
  absl::StatusOr<std::int64_t> TokenOf(const std::string& step) override;
  absl::Status Flush(const database::ChainHead& head) override;
  absl::Status Fence(const std::string& step) override;
  absl::Status Unfence(const std::string& step) override;

 private:
  // One round trip: time passes, and a fault may strike. Only a `statement` fails for its own sake.
  absl::Status Call(std::string_view what, bool statement = false);
  absl::Status Await(const std::function<bool()>& free);
  // The client sees the connection end. The server may notice much later, and first does what
  // was already sent.
  absl::Status Sever();
  Change Parse(std::string_view sql, const Bindings& bindings) const;
  Transaction Send(const database::WholeTransaction& whole, database::Durability durability) const;

  Process& process_;
  Universe& universe_;
  const std::shared_ptr<Backend> backend_;
  const std::atomic<bool>* stop_;
  const std::string plan_;
  SimulatedTables tables_;
  bool alive_ = true;
  // A whole transaction, COMMIT included, that is on its way to the server.
  std::optional<Transaction> sent_;
  // Those that follow it in a chain. While `reading_`, a Rollback comes after the server's error.
  std::deque<Transaction> behind_;
  bool reading_ = false;
};

}  // namespace windlass::simulation
