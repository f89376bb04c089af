#include "tests/real_sql/warehouse.h"

#include <filesystem>
#include <fstream>

#include "database/tables.h"
#include "database/value_text.h"
#include "tests/real_sql/report.h"

namespace windlass::real_sql {
namespace {

template <typename T>
T Must(absl::StatusOr<T> result, const std::string& what) {
  if (!result.ok())
    throw Violation{"the rig's own SQL failed", what + ": " + MessageOf(result.status())};
  return *std::move(result);
}

std::unique_ptr<database::Connection> Open(const std::string& url, const std::string& plan) {
  return Must(database::Connect({.name = "warehouse", .url = url, .plan = plan}, {}), "connecting");
}

}  // namespace

Warehouse::Warehouse(const Place& place) : folder_(place.folder), url_(place.postgres_url) {
  for (const auto& entry : std::filesystem::directory_iterator(folder_))
    std::filesystem::remove_all(entry);
  const bool postgres = !url_.empty();
  if (postgres) {
    if (Numbers("SELECT 1 WHERE current_database() = 'real_sql'").empty()) {
      throw Violation{"the rig empties its database", "so that must be named real_sql"};
    }
    Execute("DROP SCHEMA public CASCADE");
    Execute("CREATE SCHEMA public");
  } else {
    url_ = fmt::format("sqlite:{}/warehouse.db", folder_);
  }
  Execute("CREATE TABLE orders " + OrderColumns(postgres));
  Execute("CREATE TABLE stop (node integer, parity integer)");
  shop_ = Open(fmt::format("sqlite:{}/shop.db", folder_), "");
  Must(shop_->Execute("CREATE TABLE orders " + OrderColumns(false), {}), "making the shop");
}

database::Connection& Warehouse::ConnectionOf(int plan) {
  if (connections_[plan] == nullptr) connections_[plan] = Open(url_, kPlans[plan]);
  return *connections_[plan];
}

void Warehouse::Execute(const std::string& sql) {
  Trace("> {};", sql);
  ForgetReceipts();
  Must(ConnectionOf(0).Execute(sql, {}), sql);
}

std::vector<std::vector<std::int64_t>> Warehouse::Numbers(const std::string& sql) {
  const database::Rows rows =
      Must(ConnectionOf(0).Query(sql, {}, database::Connection::kAllRows), sql);
  std::vector<std::vector<std::int64_t>> numbers(rows.values.size());
  for (size_t i = 0; i < numbers.size(); ++i) {
    for (const Scalar& value : rows.values[i])
      numbers[i].push_back(database::ParseInteger(FormatScalar(value)).value_or(-1));
  }
  return numbers;
}

bool Warehouse::Has(const std::string& table) {
  return Must(ConnectionOf(0).tables().Describe(table), table).has_value();
}

void Warehouse::Make(const std::vector<Object>& objects) {
  for (const Object& object : objects) {
    if (!made_.insert(object.name).second) continue;
    for (const std::string& sql : object.statements) Execute(sql);
  }
}

void Warehouse::AddOrders(const std::string& values) {
  Execute("INSERT INTO orders VALUES " + values);
  Must(shop_->Execute("INSERT INTO orders VALUES " + values, {}), "adding to the shop");
}

void Warehouse::WriteFile(const std::string& folder, const std::string& text) {
  std::filesystem::create_directory(folder_ + "/" + folder);
  std::ofstream file(fmt::format("{}/{}/{:03}.csv", folder_, folder, ++files_));
  if (!(file << text).flush()) throw Violation{"the rig cannot write a file", folder};
}

Receipt Warehouse::ReceiptOf(const Step& step) {
  std::optional<database::Receipts>& known = receipts_[step.plan];
  if (!known) known = Must(ConnectionOf(step.plan).receipts().Read(true), "reading the receipts");
  return known->by_step[step.id];
}

}  // namespace windlass::real_sql
