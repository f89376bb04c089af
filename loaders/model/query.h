// A model's SELECT, as a part of the statements that windlass writes around it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "database/column.h"
#include "loaders/loader.h"

namespace windlass::loaders::model {

// SQL that holds a model's query. An error inside the query gets its place in the model's file.
struct AroundQuery {
  std::string head;
  std::string tail;
  std::string makes;  // the table that the statement creates, if any

  std::string Text(std::string_view query) const { return head + std::string(query) + tail; }
  absl::Status Place(absl::Status error, const Sequence& query) const;
};

// `head` and `tail` around the query as a derived table named `m`.
AroundQuery FromQuery(const std::string& head, const std::string& tail = "");

Sequence QueryOf(const plan::Model& model);

// Asks the warehouse, without running the query. An error if two columns have one name.
absl::StatusOr<std::vector<database::Column>> ColumnsOf(Attempt& attempt, const Sequence& query,
                                                        const AroundQuery& around = {});

enum class Counts : std::uint8_t { kAsWritten, kAsRead };

// Runs the statement and journals it, with the number of its rows, which it returns.
absl::StatusOr<std::int64_t> RunQuery(Attempt& attempt, const plan::Model& model,
                                      const AroundQuery& around,
                                      Counts counts = Counts::kAsWritten);

// `sql` with spaces in place of the schema before each of `tables`, so that a CTE can stand for it.
std::string WithoutSchemas(const sql::Dialect& dialect, std::string sql,
                           const std::vector<std::string>& tables);

// `sql` with further CTEs, such as "a AS (…), b AS (…)", before any of its own.
std::string WithCtes(const sql::Dialect& dialect, std::string_view ctes, std::string_view sql);

// The query with each var as a literal, for a view, in which nothing can be bound.
absl::StatusOr<std::string> WithLiterals(Attempt& attempt, const plan::Model& model);

}  // namespace windlass::loaders::model
