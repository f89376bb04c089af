#include "database/postgres/connection.h"

#include <functional>
#include <utility>

#include "database/errors.h"
#include "database/postgres/activity.h"
#include "database/postgres/client.h"
#include "database/postgres/receipts.h"
#include "database/postgres/tables.h"
#include "database/postgres/transactions.h"
#include "database/postgres/witness.h"
#include "sql/dialects/dialects.h"

namespace windlass::database::postgres {
namespace {

class PostgresConnection final : public Connection {
 public:
  explicit PostgresConnection(std::unique_ptr<Client> client)
      : client_(std::move(client)),
        transactions_(*client_),
        tables_(MakeTables(*client_)),
        receipts_(MakeReceipts(*this, *client_, transactions_)) {}

  absl::Status Start() {
    if (client_->settings().role == Role::kSource) return absl::OkStatus();
    WL_TRY(transactions_.Survey());
    return transactions_.Recover();
  }

  const sql::Dialect& dialect() const override { return sql::Postgres(); }
  bool alive() const override { return client_->alive(); }
  void SetWatch(const Watch& watch) override { client_->SetWatch(watch); }
  Tables& tables() override { return *tables_; }
  Witness* witness() override { return witness_.get(); }
  ReceiptStore& receipts() override { return *receipts_; }

  absl::StatusOr<OpenTransactions> ReadOpenTransactions() override {
    return FindOpenTransactions(*client_);
  }

  absl::StatusOr<std::int64_t> Execute(std::string_view sql, const Bindings& bindings) override {
    WL_TRY(transactions_.Announce(sql));
    std::int64_t rows = 0;
    WL_TRY(Stream(sql, bindings, [&rows](PGresult* result) { CountRows(result, rows); }));
    return rows;
  }

  absl::StatusOr<Rows> Query(std::string_view sql, const Bindings& bindings,
                             size_t max_rows) override {
    Rows rows;
    WL_TRY(Stream(sql, bindings, [&](PGresult* result) {
      const int width = PQnfields(result);
      if (!IsOneRow(result)) {
        for (int i = 0; i < width; ++i) rows.columns.emplace_back(PQfname(result, i));
      } else if (rows.values.size() < max_rows) {
        std::vector<Scalar>& row = rows.values.emplace_back();
        for (int i = 0; i < width; ++i) row.push_back(ValueAt(result, 0, i));
      }
    }));
    return rows;
  }

  absl::Status Validate(std::string_view sql, const Bindings& bindings) override {
    WL_ASSIGN(const Request request, MakeRequest(sql, bindings));
    absl::Status status = client_->Prepare("", request);
    const std::string code = DetailOf(status, Detail::kCode);
    // A table, a column, a function, a type or a schema.
    for (const char* missing : {"42P01", "42703", "42883", "42704", "3F000"}) {
      if (code == missing) return AsNotFound(status);
    }
    return status;
  }

  absl::Status Begin(Durability durability) override { return receipts_->Begin({}, durability); }
  absl::Status Commit() override { return transactions_.Commit(); }
  void Rollback() override { transactions_.Rollback(); }

 private:
  // Runs one statement, whose rows come one at a time.
  absl::Status Stream(std::string_view sql, const Bindings& bindings,
                      const std::function<void(PGresult*)>& take) {
    WL_ASSIGN(Request request, MakeRequest(sql, bindings));
    if (const std::string& mark = transactions_.fence_mark(); !mark.empty()) {
      request.sql.insert(0, mark);
      for (Request::Shift& shift : request.shifts) shift.bound += mark.size();
      request.shifts.insert(request.shifts.begin(), {mark.size(), 0});
    }
    const bool commits = !client_->in_transaction();
    const int warnings = client_->warnings();
    WL_TRY(client_->Send(request));
    PQsetSingleRowMode(client_->handle());
    while (true) {
      WL_ASSIGN(const Result result, client_->Next(&request));
      if (!result) break;
      const ExecStatusType kind = PQresultStatus(result.get());
      if (kind == PGRES_COPY_IN || kind == PGRES_COPY_OUT) {
        client_->Abandon();
        return Failed("COPY has no STDIN or STDOUT in a step");
      }
      take(result.get());
    }
    return commits && client_->warnings() != warnings ? transactions_.Recover() : absl::OkStatus();
  }

  std::unique_ptr<Client> client_;
  Transactions transactions_;
  std::unique_ptr<Tables> tables_;
  std::unique_ptr<Witness> witness_ = MakeWitness(*this);
  std::unique_ptr<ReceiptStore> receipts_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Connection>> Connect(const Settings& settings, const Watch& watch) {
  WL_ASSIGN(std::unique_ptr<Client> client, Client::Open(settings, watch));
  auto connection = std::make_unique<PostgresConnection>(std::move(client));
  WL_TRY(connection->Start());
  return connection;
}

}  // namespace windlass::database::postgres
