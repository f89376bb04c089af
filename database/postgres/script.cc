#include "database/postgres/script.h"

#include <memory>
#include <utility>

namespace windlass::database::postgres {

absl::StatusOr<std::vector<Result>> CollectResults(Client& client) {
  std::vector<Result> results;
  while (true) {
    WL_ASSIGN(Result result, client.Next());
    if (result == nullptr) return results;
    const ExecStatusType status = PQresultStatus(result.get());
    results.push_back(std::move(result));
    if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT) return results;
  }
}

absl::StatusOr<std::vector<Result>> RunScript(Client& client, const std::string& script) {
  WL_TRY(client.watch().Check());
  WL_TRY(client.EnterSchema());
  if (!client.alive() || PQsendQuery(client.handle(), script.c_str()) == 0) return client.Lost();
  return CollectResults(client);
}

absl::StatusOr<std::string> Literal(Client& client, std::string_view text) {
  const std::unique_ptr<char, void (*)(void*)> literal(
      PQescapeLiteral(client.handle(), text.empty() ? "" : text.data(), text.size()), PQfreemem);
  if (literal == nullptr || text.find('\0') != std::string_view::npos) {
    return Failed("PostgreSQL takes only UTF-8 text without NUL characters");
  }
  return literal.get();
}

}  // namespace windlass::database::postgres
