// What a mirror keeps as its receipt's position. The position is empty only before the first copy
// is done, and after `reset`.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "database/mirror/change_stream.h"
#include "loaders/loader.h"

namespace windlass::loaders::mirror {

// That of `method = "log"`. Any other text only says that the tables must be compared.
struct LogPlace {
  std::string slot;
  std::string position;  // the ChangeStream's own
  std::string source;    // a key of Plan::sources

  std::string Text() const;
  static std::optional<LogPlace> Parse(const std::string& text);
};

// The name of a mirror's hold on its source's log. No other warehouse, plan or step has it.
std::string SlotName(const std::string& warehouse_id, const std::string& plan,
                     const std::string& step);

// Null if the source has no log. `connection` is to the plan's source `source`.
std::unique_ptr<database::ChangeStream> OpenStream(const plan::Plan& plan,
                                                   const std::string& source,
                                                   database::Connection& connection,
                                                   const std::string& slot, const Watch& watch);

}  // namespace windlass::loaders::mirror
