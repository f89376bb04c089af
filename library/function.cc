#include "library/function.h"

#include <algorithm>

#include "base/secrets.h"

namespace windlass::library {
namespace {

TimePoint ConvertTime(Instant instant) { return ToTimePoint(instant.time); }
Instant ConvertTime(TimePoint time) { return Instant{time.time_since_epoch().count()}; }

// Converts between Scalar and Value, which differ only in their type for times.
template <typename To, typename From>
To ConvertValue(From from) {
  return std::visit(
      []<typename T>(T& held) -> To {
        if constexpr (std::is_same_v<T, Instant> || std::is_same_v<T, TimePoint>) {
          return ConvertTime(held);
        } else {
          return std::move(held);
        }
      },
      from);
}

class FunctionAttempt final : public Attempt {
 public:
  explicit FunctionAttempt(loaders::Attempt& attempt) : attempt_(attempt) {}

  const std::string& step() const override { return attempt_.step.id; }
  TimePoint window_begin() const override { return ToTimePoint(attempt_.window.begin); }
  TimePoint window_end() const override { return ToTimePoint(attempt_.window.end); }

  Value Var(const std::string& name) const override {
    const auto found = attempt_.bindings.find(name);
    if (found == attempt_.bindings.end()) throw Error("the plan has no var `" + name + "`", 1);
    return ConvertValue<Value>(found->second);
  }

  std::int64_t Execute(std::string_view sql, const Parameters& parameters) override {
    Tally& tally = Admit(sql);
    const absl::StatusOr<std::int64_t> rows = attempt_.warehouse.Execute(sql, Bind(parameters));
    Require(rows.status(), sql);
    tally.rows += *rows;
    return *rows;
  }

  std::vector<Row> Query(std::string_view sql, const Parameters& parameters) override {
    Tally& tally = Admit(sql);
    absl::StatusOr<database::Rows> found =
        attempt_.warehouse.Query(sql, Bind(parameters), database::Connection::kAllRows);
    Require(found.status(), sql);
    std::vector<Row> rows;
    rows.reserve(found->values.size());
    for (std::vector<Scalar>& values : found->values) {
      Row& row = rows.emplace_back();
      for (Scalar& value : values) row.push_back(ConvertValue<Value>(std::move(value)));
    }
    tally.rows_read += std::ssize(rows);
    return rows;
  }

  void CheckStop() override { Require(attempt_.watch.Check(), ""); }

  // The first error of a statement comes before what the function made of it, since it has the
  // code by which the engine retries.
  absl::Status Finish(const absl::Status& thrown) {
    WL_TRY(failure_);
    WL_TRY(thrown);
    for (const Tally& tally : tallies_) {
      const std::string note = tally.calls == 1 ? "" : fmt::format("ran {} times", tally.calls);
      WL_TRY(attempt_.Ran({Redact(tally.sql), "", tally.rows, tally.rows_read, note}));
    }
    return absl::OkStatus();
  }

 private:
  static constexpr size_t kMostTallies = 100;

  struct Tally {
    std::string sql;
    std::int64_t calls = 0;
    std::int64_t rows = 0;
    std::int64_t rows_read = 0;
  };

  void Require(const absl::Status& status, std::string_view sql) {
    if (failure_.ok() && !status.ok()) {
      failure_ = sql.empty() ? status : With(status, Detail::kSql, Redact(sql));
    }
    if (!failure_.ok()) throw Error(MessageOf(failure_), 1);
  }

  // Nothing runs after an error: the database may have ended the transaction.
  Tally& Admit(std::string_view sql) {
    CheckStop();
    auto tally = std::ranges::find(tallies_, sql, &Tally::sql);
    if (tally == tallies_.end()) {
      const auto statements = sql::Split(attempt_.warehouse.dialect(), sql);
      if (!statements.ok()) Require(Failed(MessageOf(statements.status())), sql);
      if (statements->size() != 1) Require(Failed("a call takes exactly one statement"), sql);
      if (tallies_.size() < kMostTallies) {
        tallies_.push_back({std::string(sql)});
      } else if (tallies_.size() == kMostTallies) {
        tallies_.push_back({"-- all further statements"});
      }
      tally = tallies_.end() - 1;
    }
    ++tally->calls;
    return *tally;
  }

  Bindings Bind(const Parameters& parameters) const {
    Bindings bindings = attempt_.bindings;
    for (const auto& [name, value] : parameters) bindings[name] = ConvertValue<Scalar>(value);
    return bindings;
  }

  loaders::Attempt& attempt_;
  std::vector<Tally> tallies_;
  absl::Status failure_;
};

}  // namespace

absl::Status CallFunction(const std::function<void(Attempt&)>& function,
                          loaders::Attempt& attempt) {
  FunctionAttempt wrapped(attempt);
  absl::Status thrown;
  try {
    function(wrapped);
  } catch (const std::exception& error) {
    thrown = Failed("the function threw: " + Redact(error.what()));
  } catch (...) {
    thrown = Failed("the function threw what is not a std::exception");
  }
  return wrapped.Finish(thrown);
}

}  // namespace windlass::library
