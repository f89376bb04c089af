// A file format turns a file's bytes into rows.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "database/tables.h"
#include "sources/file.h"

namespace windlass::sources {

class ColumnSurvey;  // sources/survey.h

// Marks an error as that of one row, past which the reader can go on. `cause` is without the place.
absl::Status BadRow(absl::Status error, std::string_view cause);
// Nothing for any other error.
std::optional<std::string> CauseOfBadRow(const absl::Status& error);

// An error of Next names the file and the line. Next may be called on another thread than Open.
class FileRows : public database::RowReader {
 public:
  // The line where the last row begins, or before the first row, the header's. From 1.
  virtual std::int64_t line() const = 0;
  // The same, for a message.
  virtual std::string place() const { return fmt::format("line {}", line()); }
  // The last row as the file has it, also after a BadRow. Empty if the format has no such text.
  virtual std::string_view text() const { return {}; }
  // What the reader has assumed so far, and people should know, as sentences.
  virtual std::vector<std::string> warnings() const { return {}; }
};

// Immutable, so that threads can share one.
class Format {
 public:
  virtual ~Format() = default;

  // As messages name it: "CSV".
  virtual std::string_view name() const = 0;

  // The remedy for a value that its column cannot hold.
  virtual std::string_view MisfitAdvice() const = 0;

  // Reads as far as is needed to know the columns. Returns null for a file that has none yet, such
  // as an empty one. `table` is where the rows will go, or null if it has yet to be made; the
  // format may use it to find the header and to read values. All three outlive the result.
  virtual absl::StatusOr<std::unique_ptr<FileRows>> Open(File& file,
                                                         const database::Table* table) const = 0;

  // Whether the types of new columns come from Survey. Otherwise they are those that Open gives.
  virtual bool surveys() const { return false; }
  // Adds the file's columns and values to `survey`, but for its bad rows. `table` is as for Open.
  virtual absl::Status Survey(File& /*file*/, const database::Table* /*table*/,
                              ColumnSurvey& /*survey*/) const {
    return absl::OkStatus();
  }

  // Equal for files that give the same rows. `file` has been read to its end.
  virtual std::string Identity(const File& file) const { return file.Hash(); }

  // Whether each row names its own columns, and one that it leaves out is NULL.
  virtual bool sparse() const { return false; }
};

struct FormatOptions {
  // The step's keys for this format, as the plan's reader has checked them.
  std::map<std::string, std::vector<std::string>> keys;
  bool ignore_new_columns = false;
  bool add_new_columns = false;
  bool create = false;
  std::string pattern;  // of the files' names

  // The key's one value, or an empty text.
  std::string Text(const std::string& key) const;
  std::vector<std::string> List(const std::string& key) const;
};

// `name` is the plan's key for the format, such as "csv". BadInput for an option that it cannot
// use.
absl::StatusOr<std::unique_ptr<Format>> MakeFormat(std::string_view name,
                                                   const FormatOptions& options);

}  // namespace windlass::sources
