// The history's own way into the databases and the files, past windlass's engine.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "database/connection.h"
#include "tests/real_sql/spelling.h"

namespace windlass::real_sql {

// Where histories run. Each empties the folder, and the schema `public` of a PostgreSQL database.
struct Place {
  std::string folder;
  std::string postgres_url;  // empty for SQLite
};

// An error of its own SQL is a Violation.
class Warehouse {
 public:
  explicit Warehouse(const Place& place);

  const std::string& url() const { return url_; }

  void Execute(const std::string& sql);
  // Every value is a whole number; NULL reads as -1.
  std::vector<std::vector<std::int64_t>> Numbers(const std::string& sql);
  bool Has(const std::string& table);

  // Makes those that have not been made.
  void Make(const std::vector<Object>& objects);
  void CountAsMade(const std::string& name) { made_.insert(name); }

  // Adds orders to the source, both in the warehouse and in the shop's own database.
  void AddOrders(const std::string& values);
  void WriteFile(const std::string& folder, const std::string& text);

  // Empty for a step that has none.
  Receipt ReceiptOf(const Step& step);
  // Call it after each command, which may have moved them.
  void ForgetReceipts() { receipts_ = {}; }
  Time WatermarkOf(const Step& step) { return ReceiptOf(step).watermark.value_or(kStart); }

 private:
  database::Connection& ConnectionOf(int plan);

  const std::string folder_;
  std::string url_;
  std::array<std::unique_ptr<database::Connection>, 2> connections_;  // by plan
  std::array<std::optional<database::Receipts>, 2> receipts_;         // likewise, as last read
  std::unique_ptr<database::Connection> shop_;
  std::set<std::string> made_;
  int files_ = 0;
};

}  // namespace windlass::real_sql
