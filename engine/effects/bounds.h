// Warns where SQL compares a window's bound with a column that holds something else: numbers, or
// times spelt another way. Such windows miss rows without an error.
#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "database/connection.h"
#include "plan/plan.h"
#include "sql/effects/comparisons.h"

namespace windlass::engine {

// Where `scripts` compare a column with a bound as it stands.
std::vector<sql::BoundComparison> BoundComparisonsIn(const sql::Dialect& dialect,
                                                     std::span<const plan::Script> scripts,
                                                     const Bindings& vars);

// What the columns hold that `scripts` compare with a bound as it stands. It is kDates if any holds
// dates, and kUnknown if there is none or it cannot be read.
enum class Grain : std::uint8_t { kUnknown, kTimes, kDates };
Grain GrainOf(database::Connection& connection, std::span<const plan::Script> scripts,
              const Bindings& vars);

class BoundsAdvisor {
 public:
  enum class Depth : std::uint8_t {
    kNewest,  // the last rows of tables whose columns may hold anything; next to free
    kSample,  // also their first rows, views, and other databases' column types
    kCheck,   // many rows, and it counts those whose column is NULL
  };
  // Null for a database that is not to be asked. The name is a source's, or empty.
  using Connect = std::function<database::Connection*(const std::string& source)>;

  BoundsAdvisor(const plan::Plan& plan, Connect connect)
      : plan_(plan), connect_(std::move(connect)) {}

  // Each column is looked at once. One that cannot be read is left to the step to report.
  void Look(const plan::Step& step, Depth depth, std::vector<std::string>& warnings);

 private:
  void LookAt(const plan::Step& step, const std::string& source, const plan::Script& script,
              Depth depth, std::vector<std::string>& warnings);

  const plan::Plan& plan_;
  Connect connect_;
  std::set<std::string> seen_;
};

}  // namespace windlass::engine
