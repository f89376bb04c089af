// `windlass query`: asks a cube a question. It needs no journal and changes nothing.
#pragma once

#include <vector>

#include "cubes/question.h"
#include "database/column.h"
#include "engine/world.h"

namespace windlass::engine {

struct CubeAnswer {
  cubes::CubeAnswerPlan plan;
  std::vector<database::Column> columns;
  database::Rows rows;
};

// With `explain`, only the plan is filled in. BadInput for a cube that the plan lacks.
absl::StatusOr<CubeAnswer> QueryCube(World& world, const plan::Plan& plan,
                                     cubes::CubeQuestion question, bool explain);

}  // namespace windlass::engine
