// The catalog of the simulated warehouse: a table for each draft, named `t` and its number.
#pragma once

#include <algorithm>

#include "base/take.h"
#include "database/tables.h"
#include "tests/simulation/trace.h"

namespace windlass::simulation {

class SimulatedTables final : public database::Tables {
 public:
  absl::StatusOr<std::optional<database::Table>> Describe(std::string_view written) override {
    const bool of_draft =
        written.starts_with('t') && std::ranges::all_of(written.substr(1), IsDecimalDigit);
    if (!of_draft && written != "windlass_plans") return std::nullopt;
    return database::Table{.name = std::string(written), .sql = std::string(written)};
  }

  absl::StatusOr<std::vector<database::Table>> List() override { Unexpected(); }
  std::string TypeFor(const database::Column& /*column*/, bool /*in_key*/) const override {
    Unexpected();
  }
  absl::Status Define(const std::string& /*sql*/) override { Unexpected(); }
  absl::StatusOr<std::unique_ptr<database::RowReader>> Read(std::string_view /*sql*/,
                                                            const Bindings& /*bindings*/) override {
    return Failed("a simulated table has spans of time, and no rows to read");
  }
  absl::StatusOr<std::unique_ptr<database::RowWriter>> Write(
      const database::Table& /*table*/, std::vector<database::Column> /*columns*/,
      std::vector<size_t> /*key*/) override {
    Unexpected();
  }

 private:
  [[noreturn]] static void Unexpected() { Violation("the engine read or made a table itself"); }
};

}  // namespace windlass::simulation
