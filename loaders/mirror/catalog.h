// The warehouse table `windlass_mirrors`: one row for each table that a mirror has made. A row
// changes in the same transaction as its table.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "database/connection.h"

namespace windlass::loaders::mirror {

struct Record {
  enum class State : std::uint8_t {
    kClaimed,  // it is about to be made, where DDL commits by itself
    kCopied,   // it holds some state of the source, which no position tells
    kKept,     // it is as the source was at the step's position
    kLeft,     // it is no longer mirrored
  };

  std::string target;  // the table, quoted for SQL
  std::string plan;    // with `step`, its mirror; both are empty after `forget`
  std::string step;
  std::string origin;  // the source's schema and table
  State state = State::kClaimed;
  std::string shape;      // see loaders/mirror/shape.h
  std::string signature;  // see database::Coverage
  std::string ranges;     // see loaders/mirror/ranges.h; empty if not known
  std::int64_t rows = 0;  // without those marked as deleted
  // The watermark that its mirror had when it was forgotten. Later steps may have come so far, so
  // `changed_column` never gets an earlier time.
  Time forgotten_at = 0;
  std::int64_t version = 0;  // grows whenever the table's rows or columns change

  bool operator==(const Record&) const = default;
};

// Of all plans, by target.
using Catalog = std::map<std::string, Record>;

// Empty in a warehouse that lacks the table.
absl::StatusOr<Catalog> ReadCatalog(database::Connection& warehouse);

// Both work in the open transaction.
absl::Status SaveRecord(database::Connection& warehouse, const Record& record);
absl::Status DeleteRecord(database::Connection& warehouse, const std::string& target);

// The tables that the step keeps now, quoted for SQL.
absl::StatusOr<std::vector<std::string>> TablesOf(database::Connection& warehouse,
                                                  const std::string& plan, const std::string& step);

}  // namespace windlass::loaders::mirror
