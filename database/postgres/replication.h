// A connection in PostgreSQL's logical replication mode. It takes the replication commands and
// plain SQL, but no parameters.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "database/postgres/client.h"
#include "database/postgres/pgoutput.h"

namespace windlass::database::postgres {

std::string FormatLsn(Lsn lsn);
std::optional<Lsn> ParseLsn(std::string_view text);

// Errors are as those of Connection.
class Replication {
 public:
  static absl::StatusOr<Replication> Open(const Settings& settings, const Watch& watch);

  bool alive() const { return client_->alive(); }
  int server_version() const { return PQserverVersion(client_->handle()); }

  // Returns the first row of the last statement that gave any, with NULL as empty text.
  absl::StatusOr<std::vector<std::string>> Run(const std::string& script);

  // Streams the transactions whose commits lie in [from, to), and gives `take` each message between
  // a Begin and its Commit. It answers the server's keepalives, and confirms nothing. Afterwards
  // the connection can only be closed.
  using Take = std::function<absl::Status(char type, Fields& fields)>;
  absl::Status Stream(const std::string& slot, const std::string& publication, Lsn from, Lsn to,
                      const Take& take);

 private:
  explicit Replication(std::unique_ptr<Client> client) : client_(std::move(client)) {}

  absl::StatusOr<std::string_view> NextMessage();
  absl::Status Answer(Lsn received);

  std::unique_ptr<Client> client_;
  std::unique_ptr<char, void (*)(void*)> message_{nullptr, PQfreemem};
};

}  // namespace windlass::database::postgres
