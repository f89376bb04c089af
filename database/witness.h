// What a warehouse can tell of steps' effects: its catalog, and what it saw a step do.
#pragma once

#include <memory>
#include <set>
#include <string>

#include "base/effects.h"
#include "base/status.h"
#include "sql/effects/catalog.h"

namespace windlass::database {

// It lives as long as its connection, and its errors are that connection's.
class Witness {
 public:
  virtual ~Witness() = default;

  // Takes no lock on a table. Where a catalog holds only some schemas, `schemas` are among them.
  virtual absl::StatusOr<std::shared_ptr<const sql::Catalog>> ReadCatalog(
      const std::set<std::string>& schemas) = 0;

  // Begins to watch the connection's statements. False if the database cannot, at all or outside a
  // transaction. After true, call Finish or Cancel before the transaction ends.
  virtual absl::StatusOr<bool> Start(bool /*in_transaction*/) { return false; }

  // What the statements since Start have done, or were compiled to do. An upsert shows as an insert
  // and an update, and a DELETE of all rows as one of some. It also takes back a role or a search
  // path that they set.
  virtual absl::StatusOr<Effects> Finish(const sql::Catalog& /*catalog*/) {
    return Effects{.reads_unknown = true, .writes_unknown = true};
  }

  virtual void Cancel() {}

  // In the open transaction: sees to it that no later table gets the identity of one that exists.
  virtual absl::Status ReserveIdentities() { return absl::OkStatus(); }
};

}  // namespace windlass::database
