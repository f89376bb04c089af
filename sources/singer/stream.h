// What a Singer tap has said of one stream, in one run.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "database/tables.h"
#include "sources/file.h"
#include "sources/singer/property.h"
#include "sources/tape.h"

namespace windlass::sources::singer {

// The column for a record's `version`. Singer's other targets call it so too.
inline constexpr std::string_view kVersionColumn = "_sdc_table_version";

class Stream {
 public:
  Stream(std::string its_name, TapeFile& file) : name(std::move(its_name)), records_(file) {}

  std::string name;
  std::vector<std::string> key;           // of its last SCHEMA
  std::optional<std::int64_t> activated;  // the highest ACTIVATE_VERSION
  bool bookmarked = false;                // its last SCHEMA has `bookmark_properties`
  bool state_follows = false;             // a STATE came after its last record

  // The message of an error of these two goes on from "the schema" and "the record".
  absl::Status AddSchema(std::string_view schema);
  absl::Status AddRecord(std::string_view record, std::optional<std::int64_t> version,
                         std::int64_t line, JsonObject& parser);

  std::int64_t size() const { return records_.size(); }
  bool has_unversioned() const { return unversioned_; }

  // Those that the records give values for, with the types that new ones should get. `table` is
  // where they will go, or null if it has yet to be made.
  std::vector<database::Column> Columns(const database::Tables& tables,
                                        const database::Table* table) const;

  // The records, with a value for each of `columns`; one that a record leaves out is NULL. Errors
  // name lines of `file`. The stream and the file outlive the reader.
  std::unique_ptr<database::RowReader> Read(std::vector<database::Column> columns,
                                            const database::Table& table, const File& file) const;
  // The line of the record with this number, from 1.
  absl::StatusOr<std::int64_t> LineOf(std::int64_t record) const;

 private:
  absl::StatusOr<Property*> Find(std::string_view property);

  std::vector<Property> properties_;
  std::map<std::string, size_t, std::less<>> places_;
  size_t next_ = 0;  // the place after the property last found
  bool has_schema_ = false;
  bool versioned_ = false;
  bool unversioned_ = false;
  Tape records_;
  std::string packed_;
};

}  // namespace windlass::sources::singer
