// Moves rows that wait in a stage into their table: inserts them, or upserts them by a key.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "database/postgres/client.h"
#include "database/tables.h"

namespace windlass::database::postgres {

class Merge {
 public:
  static constexpr std::string_view kStage = "pg_temp.windlass_stage";

  // `columns`, `key` and `newest` are those of Tables::Write and Tables::WriteNewest.
  Merge(Client& client, const Tables& tables, const Table& table, std::span<const Column> columns,
        std::span<const size_t> key, std::optional<size_t> newest = {});

  // Whether From takes nothing but kStage.
  bool needs_stage() const { return way_ == Way::kStepByStep; }

  // `rows` is a table expression with the columns and `windlass_row`, which numbers its `count`
  // rows from 1. Returns the number written. An error that one row has caused sets `refused` to it.
  absl::StatusOr<std::int64_t> From(std::string_view rows, std::int64_t count,
                                    std::int64_t& refused);

  // After From, as RowWriter::inserted.
  std::optional<std::int64_t> inserted() const { return inserted_; }

 private:
  enum class Way : std::uint8_t {
    kAppend,
    kOnConflict,  // a unique index finds the rows
    kOneQuery,    // an UPDATE in a WITH finds them
    kStepByStep,  // rules allow neither, or the UPDATE passes over newer rows
  };

  absl::Status CheckIdentities(const std::string& last, std::int64_t& refused) const;
  absl::StatusOr<std::int64_t> OnConflict(const std::string& last);
  absl::StatusOr<std::string> WithoutIndex(std::string_view rows, const std::string& last) const;

  Client& client_;
  std::string table_;
  ColumnLists lists_;
  ColumnLists updated_;  // its rest is what an UPDATE sets
  Way way_;
  bool has_rules_;
  std::string insert_;
  std::string collated_key_;
  std::string version_;  // the quoted column that tells which row is newest, if there is one
  std::vector<std::string> identities_;  // quoted; outside the key
  std::optional<std::int64_t> inserted_;
};

}  // namespace windlass::database::postgres
