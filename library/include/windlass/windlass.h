// windlass as a library: runs a plan whose steps may be C++ functions. This header is all of it.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace windlass {

using TimePoint = std::chrono::sys_time<std::chrono::microseconds>;

// std::monostate is NULL. A query gives times, dates and exact decimals as the database's text.
using Value = std::variant<std::monostate, bool, std::int64_t, double, std::string, TimePoint>;
using Row = std::vector<Value>;
// Values for a statement's :names, without the colon.
using Parameters = std::map<std::string, Value>;

// Every failure of the library. `what` is the message that the windlass program would print.
class Error : public std::runtime_error {
 public:
  Error(const std::string& message, int exit_code)
      : std::runtime_error(message), exit_code_(exit_code) {}

  // 1: running again is safe. 2: bad plan or arguments. 3: an operator must decide. 4: another
  // windlass is at work on this plan.
  int exit_code() const { return exit_code_; }

 private:
  int exit_code_;
};

// One try at one step, inside the warehouse transaction that also holds the step's receipt. What it
// writes through Execute is kept exactly once; any other effect may happen again after a failure.
// Valid only during the call, and on its thread.
class Attempt {
 public:
  virtual ~Attempt() = default;

  virtual const std::string& step() const = 0;  // its id, such as "fact/scores"
  virtual TimePoint window_begin() const = 0;   // less the step's `lookback`
  virtual TimePoint window_end() const = 0;
  // A var of the plan, or `project`, `first_window` or `mode`. Throws Error if there is none.
  virtual Value Var(const std::string& name) const = 0;

  // Each runs one statement, which may bind `parameters` and all that a SQL step can. Each throws
  // Error if it fails or would end the transaction; the attempt then fails even if that is caught.
  //
  // Returns the number of rows changed.
  virtual std::int64_t Execute(std::string_view sql, const Parameters& parameters = {}) = 0;
  // Returns all rows, in memory.
  virtual std::vector<Row> Query(std::string_view sql, const Parameters& parameters = {}) = 0;

  // Throws Error after Plan::Stop or past the step's `timeout`. Call it in long work without SQL.
  virtual void CheckStop() = 0;
};

// One load, as `windlass history` shows it.
struct Load {
  std::int64_t number = 0;
  std::string kind;   // "regular", "catch-up", "prepare" or "restate"
  std::string state;  // "running", "completed", "failed", "interrupted" or "discarded"
  TimePoint window_begin;
  TimePoint window_end;
  TimePoint started;
  std::optional<TimePoint> ended;
  int recoveries = 0;
};

struct PlanOptions {
  std::vector<std::string> vars;  // each "name=value", as `--var`
  std::string state;              // as `--state`
};

// A plan, as it was when read. Only Stop and History may be called while another call runs.
class Plan {
 public:
  // Throws Error, listing every mistake.
  explicit Plan(const std::string& file, const PlanOptions& options = {});
  ~Plan();
  Plan(Plan&&) noexcept;
  Plan& operator=(Plan&&) noexcept;

  // Makes `function` the action of the steps that say `function = "name"`. Any exception fails the
  // step and rolls it back. With `jobs` above 1, several threads may call it at once.
  void Register(const std::string& name, std::function<void(Attempt&)> function);

  // As `windlass run`: finishes an unfinished load, then loads up to now, or to `until`. Throws
  // Error where that command would exit non-zero. The process may die at any moment of it.
  void Run(std::optional<TimePoint> until = std::nullopt);

  // Makes the Run under way, or else the next, roll back its step and throw. Safe in a signal
  // handler; the library installs none.
  void Stop();

  // The loads in the journal, oldest first.
  std::vector<Load> History() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

// From now on, writes to stderr what the windlass program would. By default the library is silent.
void LogToStderr();

}  // namespace windlass
