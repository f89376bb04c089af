// The views that people read.
#pragma once

#include <string>
#include <vector>

#include "cubes/catalog.h"

namespace windlass::cubes {

// Whether the table or view with the report's name exists. It is an error if that is not the one
// which windlass made for this report.
absl::StatusOr<bool> OwnObjectExists(Warehouse& warehouse, const Report& report);

// A dimension, as a cube is joined to it.
struct DimensionJoin {
  struct Attribute {
    std::string name;   // in the cube: its own, or `<dimension>_<own>` if that is taken
    std::string value;  // as SQL
  };
  std::string sql;  // " LEFT JOIN … ON …", to the cube's rows under the alias `windlass_cube`
  Strings columns;  // of `by`
  std::vector<Attribute> attributes;
};

// Columns of a dimension that are about to go. With none listed, all of it is.
struct Withheld {
  std::string dimension;
  Strings columns;
};

// Leaves out a dimension that is missing, or lacks a unique index on the build's key, so that no
// join can double a row.
absl::StatusOr<std::vector<DimensionJoin>> JoinDimensions(Warehouse& warehouse, const Build& build,
                                                          const Withheld& withheld = {});

// Makes the view show the live build, touching it only if it does not already. It keeps its
// grants, and other people's views on it; where it cannot keep those, it fails. The caller saves
// the report.
absl::Status Publish(Warehouse& warehouse, Report& report, const Withheld& withheld = {});

// Publishes and saves every cube of the plan that joins the dimension.
absl::Status PublishCubesOf(Warehouse& warehouse, const std::string& dimension,
                            const Withheld& withheld = {});

// As Publish, for the report's own step, whose checks must pass first where DDL commits.
absl::Status PublishChecked(Warehouse& warehouse, Report& report);

// Whether Publish would leave the view as it is.
absl::StatusOr<bool> IsPublished(Warehouse& warehouse, const Report& report);

}  // namespace windlass::cubes
