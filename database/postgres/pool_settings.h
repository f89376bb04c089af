// Undoes a step's settings behind a pooler. RESET ALL would also undo those that the pooler gave
// the server's connection, for each client that gets it next. So the settings are noted on that
// connection before the step, and only those that differ afterwards are put back.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "database/postgres/client.h"

namespace windlass::database::postgres {

class PoolSettings {
 public:
  // Call it for each statement of a step, before it runs. The server lists no setting with a dot
  // in its name that users have made up, so those are learnt from the statements. True if this one
  // has a new name, which must then be noted too.
  bool Notice(std::string_view sql);

  // Notes all settings. It must run before any SET LOCAL, which looks like a lasting one.
  Order NoteAll() const;
  // Adds the names that Notice has found since.
  Order NoteMore() const;

  // They do nothing on a server's connection where nothing was noted.
  static std::vector<Order> Restoration();

 private:
  std::set<std::string> names_ = {"role", "session_authorization"};
};

}  // namespace windlass::database::postgres
