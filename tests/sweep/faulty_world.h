// The real world, but for one call to the warehouse, or all from that one on.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "database/sql_receipts.h"
#include "engine/world.h"

namespace windlass::sweep {

struct Fault {
  enum class Kind : std::uint8_t { kError, kLostBefore, kLostAfter };
  int call = 0;  // from 1; 0 is never
  Kind kind = Kind::kError;
  bool for_good = false;

  int calls = 0;
  bool Strikes() { return ++calls == call || (for_good && call != 0 && calls > call); }
};

inline absl::Status LostConnection() {
  return With(absl::UnavailableError("the connection was lost"), Detail::kCode, "08006");
}

class FaultyConnection final : public database::Connection, database::ReceiptStore {
  template <typename Action>
  auto Call(const Action& action) -> decltype(action()) {
    if (lost_) return LostConnection();
    if (!fault_.Strikes()) return action();
    if (fault_.kind == Fault::Kind::kError) {
      return With(Failed("disk I/O error"), Detail::kCode, "SQLITE_IOERR");
    }
    if (fault_.kind == Fault::Kind::kLostAfter) static_cast<void>(action());
    real_->Rollback();
    lost_ = true;
    return LostConnection();
  }

 public:
  FaultyConnection(std::unique_ptr<Connection> real, Fault& fault)
      : real_(std::move(real)), fault_(fault) {}

  const sql::Dialect& dialect() const override { return real_->dialect(); }
  bool alive() const override { return !lost_ && real_->alive(); }
  void SetWatch(const Watch& watch) override { real_->SetWatch(watch); }
  database::Tables& tables() override { return real_->tables(); }
  database::ReceiptStore& receipts() override { return *this; }
  database::Witness* witness() override { return real_->witness(); }
  std::string Qualified(std::string_view table) const override {
    return real_->receipts().Qualified(table);
  }
  void Rollback() override { real_->Rollback(); }

  absl::StatusOr<std::int64_t> Execute(std::string_view sql, const Bindings& bindings) override {
    return Call([&] { return real_->Execute(sql, bindings); });
  }
  absl::StatusOr<database::Rows> Query(std::string_view sql, const Bindings& bindings,
                                       size_t max_rows) override {
    return Call([&] { return real_->Query(sql, bindings, max_rows); });
  }
  absl::Status Validate(std::string_view sql, const Bindings& bindings) override {
    return Call([&] { return real_->Validate(sql, bindings); });
  }
  absl::StatusOr<database::OpenTransactions> ReadOpenTransactions() override {
    return Call([&] { return real_->ReadOpenTransactions(); });
  }
  absl::StatusOr<std::string> Install(const std::string& new_id) override {
    return Call([&] { return real_->receipts().Install(new_id); });
  }
  absl::StatusOr<database::Receipts> Read(bool lock) override {
    return Call([&] { return real_->receipts().Read(lock); });
  }
  absl::Status Begin(std::span<const database::ReceiptMove> moves,
                     database::Durability durability) override {
    return Call([&] { return real_->receipts().Begin(moves, durability); });
  }
  absl::Status Annotate(const std::string& step, const Receipt& receipt) override {
    return Call([&] { return real_->receipts().Annotate(step, receipt); });
  }
  absl::Status Begin(database::Durability durability) override { return Begin({}, durability); }
  absl::Status Transact(std::span<const database::ReceiptMove> moves,
                        database::Durability durability,
                        std::span<const std::string_view> statements, const Bindings& bindings,
                        const StatementDone& done) override {
    return database::TransactInTurn(*this, moves, durability, statements, bindings, done);
  }
  absl::Status Commit() override {
    return Call([&] { return real_->Commit(); });
  }
  absl::StatusOr<std::int64_t> TokenOf(const std::string& step) override {
    return Call([&] { return real_->receipts().TokenOf(step); });
  }
  absl::Status Flush(const database::ChainHead& head) override {
    return Call([&] { return real_->receipts().Flush(head); });
  }
  absl::Status Fence(const std::string& step) override {
    return Call([&] { return real_->receipts().Fence(step); });
  }
  absl::Status Unfence(const std::string& step) override {
    return Call([&] { return real_->receipts().Unfence(step); });
  }

 private:
  const std::unique_ptr<Connection> real_;
  Fault& fault_;
  bool lost_ = false;
};

class FaultyWorld final : public engine::World {
 public:
  explicit FaultyWorld(Fault& fault, loaders::Functions functions = {})
      : real_(engine::MakeRealWorld(std::move(functions))), fault_(fault) {}

  absl::StatusOr<std::unique_ptr<database::Connection>> Connect(const database::Settings& settings,
                                                                const Watch& watch) override {
    if (fault_.Strikes()) return LostConnection();
    WL_ASSIGN(auto connection, real_->Connect(settings, watch));
    return std::make_unique<FaultyConnection>(std::move(connection), fault_);
  }

  Time Now() override { return real_->Now(); }
  void Sleep(Duration duration) override { real_->Sleep(duration); }
  std::int64_t Random() override { return real_->Random(); }
  absl::StatusOr<std::unique_ptr<journal::Lock>> LockFolder(const std::string& folder,
                                                            const std::string& command) override {
    return real_->LockFolder(folder, command);
  }
  absl::StatusOr<std::unique_ptr<journal::Store>> OpenStore(const std::string& folder) override {
    return real_->OpenStore(folder);
  }
  absl::StatusOr<std::unique_ptr<journal::Journal>> ReadJournal(
      const std::string& folder) override {
    return real_->ReadJournal(folder);
  }
  absl::StatusOr<std::string> SetAside(const std::string& folder) override {
    return real_->SetAside(folder);
  }
  absl::StatusOr<std::unique_ptr<loaders::Loader>> MakeLoader(const plan::Plan& plan,
                                                              const plan::Step& step) override {
    return real_->MakeLoader(plan, step);
  }
  std::unique_ptr<engine::Workers> MakeWorkers(int jobs) override {
    return real_->MakeWorkers(jobs);
  }

 private:
  const std::unique_ptr<World> real_;
  Fault& fault_;
};

}  // namespace windlass::sweep
