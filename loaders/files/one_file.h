// Loads the rows of one file after another, of any format, into a step's table.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "loaders/files/rejects.h"
#include "loaders/rows/sink.h"
#include "sources/format.h"

namespace windlass::loaders {

// The format that `files` names. BadInput for an option or a table's name that cannot be used.
absl::StatusOr<std::unique_ptr<sources::Format>> FormatFor(const plan::Files& files);

// For one attempt. The arguments outlive it.
class FileWriter {
 public:
  FileWriter(Attempt& attempt, const plan::Destination& into, const sources::Format& format)
      : attempt_(attempt), into_(into), format_(format), rejects_(attempt, into) {}

  // Opens one after another the files that may follow the present one; null past the last.
  using Following = std::function<absl::StatusOr<std::unique_ptr<sources::File>>()>;

  // Reads `file` to its end. With `replace`, it first empties the table. New columns get types that
  // suit the `following` files too. Returns nothing, and changes nothing, for a file that has no
  // columns yet.
  absl::StatusOr<std::optional<RowCounts>> Load(sources::File& file, bool replace,
                                                const Following& following = {});

  // The first few go to the attempt, and the rest to the log alone.
  void Warn(std::string warning);

  // Call it last. It makes the table of `bad_rows`, and warns of the rows that went there.
  absl::Status Finish();

  // The table's columns that earlier files have had. Load keeps it up to date.
  std::vector<std::string> known_columns;

 private:
  // A file's rows, with the columns that it does not have itself.
  class Rows;

  absl::StatusOr<std::unique_ptr<Rows>> Open(sources::File& file,
                                             const std::optional<database::Table>& table) const;
  absl::StatusOr<std::optional<Target>> Define(sources::File& file,
                                               const std::optional<database::Table>& table,
                                               const Following& following);
  absl::Status Reject(const sources::File& file, const Rows& rows,
                      std::span<const database::Value> row, const std::string& cause);
  absl::StatusOr<RowCounts> WriteNothing(const sources::File& file, Rows& rows);
  absl::StatusOr<RowCounts> Write(const sources::File& file, Rows& rows, const Target& target,
                                  const std::optional<database::Table>& table);
  absl::Status Blamed(const sources::File& file, const Rows& rows,
                      const std::optional<database::Table>& table, const absl::Status& error,
                      const RowFault& fault) const;
  void NoteColumns(const sources::File& file, const Rows& rows, const Target& target);

  Attempt& attempt_;
  const plan::Destination& into_;
  const sources::Format& format_;
  Rejects rejects_;
  int warnings_ = 0;
};

// For `check`: matches the file's columns to the table.
absl::Status CheckFile(Attempt& attempt, const plan::Destination& into,
                       const sources::Format& format, sources::File& file,
                       std::vector<std::string>& warnings);

// The words that tell the user to add the `file_column` of this name to the table.
std::string AddFileColumnAdvice(const database::Tables& tables, const database::Table& table,
                                const std::string& name);

}  // namespace windlass::loaders
