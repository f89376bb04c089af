// Notices when someone else changes a staging table between its staging step and a reader.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "loaders/loader.h"
#include "replay/staged.h"

namespace windlass::engine {

// Steps are indexes into Plan::steps. Any thread may call Concerns and AfterWork; the rest is for
// the command's own thread, while no attempt runs. The warehouse has windlass's tables.
class StagingWatch {
 public:
  // Notes how far other plans have come with their staging tables.
  absl::Status Start(database::Connection& warehouse, const std::string& plan);
  // Call it whenever the steps' effects have changed.
  void Follow(const replay::Staging& staging);

  // Takes back what `records` say of a table that another plan stages in too, or that has been
  // emptied. A reader that is behind then has its window staged again.
  absl::Status Doubt(database::Connection& warehouse, const plan::Plan& plan,
                     const replay::State& state, replay::StagingRecords& records) const;

  bool Concerns(int step) const { return parts_.contains(step); }
  // Before the step commits. Fails a reader if another plan has filled its table since Start, and
  // notes in a staging step's record that the table holds rows.
  absl::Status AfterWork(int step, loaders::Attempt& attempt) const;

 private:
  struct Part {
    std::vector<std::string> reads;
    std::map<std::string, std::string> fills;  // tables, by the id of their record
  };

  std::map<int, Part> parts_;
  // By record id: the other plans that have one, each with its last move.
  std::map<std::string, std::map<std::string, std::string>> others_;
};

}  // namespace windlass::engine
