// The views that people read, and the dropping of what no view needs any more.
#pragma once

#include <string>
#include <vector>

#include "cubes/catalog.h"

namespace windlass::cubes {

// Whether the table or view with the report's name exists. It is an error if that is not the one
// which windlass made for this report.
absl::StatusOr<bool> OwnObjectExists(Session& session, const Report& report);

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

// Leaves out a dimension that is not there with the build's key, so no join can double a row.
absl::StatusOr<std::vector<DimensionJoin>> JoinDimensions(Session& session, const Build& build,
                                                          const Withheld& withheld = {});

// Makes the view show the live build, touching it only if it does not already. It keeps its
// grants, and other people's views on it; where it cannot keep those, it fails. The caller saves
// the report.
absl::Status Publish(Session& session, Report& report, const Withheld& withheld = {});

// Publishes and saves every cube of the plan that joins the dimension.
absl::Status PublishCubesOf(Session& session, const std::string& dimension,
                            const Withheld& withheld = {});

// Drops the retired tables that nothing uses, without waiting. The caller saves the report.
absl::Status DropRetired(Session& session, Report& report);

}  // namespace windlass::cubes
