// libduckdb as a reader and writer of files, whatever the warehouse is.
#pragma once

#include <memory>
#include <string>

#include "database/connection.h"

namespace windlass::database {

// A database of its own, which goes with the connection.
absl::StatusOr<std::unique_ptr<Connection>> ConnectFileEngine(const std::string& timezone,
                                                              const Watch& watch);

// For a RowReader whose rows any DuckDB in this process can select. A DuckDB warehouse then reads
// them itself.
class Selectable {
 public:
  virtual ~Selectable() = default;

  virtual std::string Select() const = 0;
  // Rewords an error of a statement that holds Select().
  virtual absl::Status Explain(const absl::Status& error) const = 0;
};

}  // namespace windlass::database
