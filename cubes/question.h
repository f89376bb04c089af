// Turns a question about a cube into SQL over the smallest table that can answer it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "loaders/loader.h"

namespace windlass::cubes {

// Columns are the cube's `by` columns, or its dimensions' other columns.
struct CubeQuestion {
  struct Filter {
    std::string column;
    std::optional<std::string> value;  // absent for NULL
  };
  std::string cube;
  std::vector<std::string> by;
  std::vector<Filter> filters;  // on each column, at least one filter must hold
};

struct CubeAnswerPlan {
  struct Read {
    std::string cube;
    std::string table;
    bool roll_up = false;
    std::vector<std::string> by;
    std::int64_t rows = 0;
    std::int64_t cube_rows = 0;  // of the main table
  };
  std::string sql;  // gives the question's `by` columns, in order, then the measures
  Bindings bindings;
  std::vector<Read> reads;  // one for each cube
};

// Uses the cube as it was last built. BadInput for a column that it lacks.
absl::StatusOr<CubeAnswerPlan> PlanCubeAnswer(const plan::Plan& plan, const CubeQuestion& question,
                                              database::Connection& connection);

}  // namespace windlass::cubes
