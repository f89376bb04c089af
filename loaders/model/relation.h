// The view or table of a model, and all the DDL on it.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "database/column.h"
#include "loaders/loader.h"
#include "sql/model_sql.h"

namespace windlass::loaders::model {

enum class Sort : std::uint8_t { kMissing, kView, kTable };

// Where DDL commits, call what changes it outside a transaction, and one process at a time.
class Relation {
 public:
  // `table` is as plan::Model::table. The connection outlives the result.
  static absl::StatusOr<Relation> Find(database::Connection& warehouse, const std::string& table);

  Sort sort() const { return sort_; }
  const std::string& sql() const { return sql_; }
  // Part of the names of the tables and indexes that windlass makes for it.
  const std::string& tag() const { return tag_; }
  // `table`, `schema` and `name`, as fragments about a table bind them.
  const Bindings& names() const { return names_; }

  // Runs a statement that begins with the given `CREATE … AS `.
  using Make = std::function<absl::Status(const std::string& head)>;

  // Puts what `make` makes in its place, at once for readers. A table may be made from the old
  // one. Grants, indexes and other views stay, as far as the new `columns` allow.
  absl::Status Replace(Attempt& attempt, Sort sort, const std::vector<database::Column>& columns,
                       const Make& make);

  absl::Status Drop();

 private:
  struct Attachment {
    std::string view;  // that it belongs to; empty for this relation
    std::string role;
    std::string drop;
    std::string make;
  };

  Relation(database::Connection& warehouse, std::string table)
      : warehouse_(&warehouse),
        fragments_(warehouse.dialect().models()),
        table_(std::move(table)) {}

  absl::Status Do(const std::string& statement);
  absl::Status DoOrUndo(const std::function<absl::Status()>& work);
  absl::StatusOr<Relation> Beside(std::string_view purpose) const;
  std::string Head(Sort sort) const;
  absl::Status MakeSchema();
  absl::StatusOr<std::vector<Attachment>> ReadAttachments(
      const std::string& aside, Sort sort, const std::vector<database::Column>& columns);
  absl::Status Attach(Attempt& attempt, const std::vector<Attachment>& attachments);
  absl::StatusOr<bool> MakeViewAgain(Attempt& attempt, const Attachment& view);
  absl::Status Swap(Attempt& attempt, Sort sort, const std::vector<database::Column>& columns,
                    const Make& make);

  database::Connection* warehouse_;
  const sql::ModelSql* fragments_;
  std::string table_;
  std::string sql_;
  std::string tag_;
  Bindings names_;
  Sort sort_ = Sort::kMissing;
};

}  // namespace windlass::loaders::model
