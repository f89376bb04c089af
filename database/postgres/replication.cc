#include "database/postgres/replication.h"

#include <algorithm>
#include <charconv>

#include "database/postgres/script.h"

namespace windlass::database::postgres {

std::string FormatLsn(Lsn lsn) { return fmt::format("{:X}/{:X}", lsn >> 32, lsn & 0xFFFFFFFF); }

std::optional<Lsn> ParseLsn(std::string_view text) {
  const char* const end = text.data() + text.size();
  std::uint32_t high = 0;
  std::uint32_t low = 0;
  const auto first = std::from_chars(text.data(), end, high, 16);
  if (first.ec != std::errc() || first.ptr == end || *first.ptr != '/') return std::nullopt;
  const auto second = std::from_chars(first.ptr + 1, end, low, 16);
  if (second.ec != std::errc() || second.ptr != end) return std::nullopt;
  return Lsn{high} << 32 | low;
}

absl::StatusOr<Replication> Replication::Open(const Settings& settings, const Watch& watch) {
  WL_ASSIGN(std::unique_ptr<Client> client, Client::OpenForReplication(settings, watch));
  WL_ASSIGN(const std::string zone, Literal(*client, settings.timezone));
  Replication replication(std::move(client));
  // Values are spelt as CopyReader has them. A mark must reach the source's own disk, and need not
  // wait for a standby.
  WL_TRY(replication
             .Run(fmt::format("SET TimeZone = {}; SET DateStyle = ISO; SET bytea_output = hex; "
                              "SET IntervalStyle = postgres; SET extra_float_digits = 3; "
                              "SET synchronous_commit = local; SET statement_timeout = 0; "
                              "SET default_transaction_read_only = off; "
                              "SET idle_in_transaction_session_timeout = 0",
                              zone))
             .status());
  // The process of a killed windlass must not go on waiting to make a slot. Windows cannot check.
  const absl::Status checked =
      replication.Run("SET client_connection_check_interval = 500").status();
  if (!replication.alive()) return checked;
  return replication;
}

absl::StatusOr<std::vector<std::string>> Replication::Run(const std::string& script) {
  WL_ASSIGN(const std::vector<Result> results, RunScript(*client_, script));
  std::vector<std::string> row;
  for (const Result& result : results) {
    if (PQntuples(result.get()) == 0) continue;
    row.clear();
    for (int i = 0; i < PQnfields(result.get()); ++i) {
      row.emplace_back(PQgetvalue(result.get(), 0, i));
    }
  }
  return row;
}

absl::StatusOr<std::string_view> Replication::NextMessage() {
  while (true) {
    char* data = nullptr;
    const int size = PQgetCopyData(client_->handle(), &data, /*async=*/1);
    message_.reset(data);
    if (size > 0) return std::string_view(data, size);
    // The server ends a stream by itself only with an error, or to shut down.
    if (size == -1) WL_TRY(client_->Next().status());
    if (size < 0) return client_->Lost();
    WL_TRY(client_->AwaitInput());
  }
}

// A standby status update. Its flushed and applied positions are 0, which leaves the slot alone.
absl::Status Replication::Answer(Lsn received) {
  constexpr Time kPostgresEpoch = 946'684'800 * kSecond;
  std::string update = "r";
  for (const Lsn field :
       {received, Lsn{0}, Lsn{0}, static_cast<Lsn>(WallTime() - kPostgresEpoch)}) {
    for (int shift = 56; shift >= 0; shift -= 8) update += static_cast<char>(field >> shift);
  }
  update += '\0';  // no reply is wanted
  return client_->PutCopyData(update);
}

absl::Status Replication::Stream(const std::string& slot, const std::string& publication, Lsn from,
                                 Lsn to, const Take& take) {
  const std::string start = fmt::format(
      "START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', publication_names '{}', "
      "messages 'true')",
      slot, FormatLsn(from), publication);
  if (PQsendQuery(client_->handle(), start.c_str()) == 0) return client_->Lost();
  WL_TRY(client_->Next().status());

  bool inside = false;  // a transaction
  Lsn received = from;
  Time answered = SteadyTime();
  for (std::int64_t count = 1;; ++count) {
    WL_ASSIGN(const std::string_view message, NextMessage());
    Fields fields(message);
    const char kind = fields.Letter();
    bool asked = false;
    if (kind == 'k') {
      received = std::max(received, fields.Number(8));
      fields.Number(8);  // the server's clock
      asked = fields.Letter() != 0;
      if (!inside && received >= to) return absl::OkStatus();
    } else if (kind == 'w') {
      fields.Bytes(24);  // two positions and the server's clock
      const char type = fields.Letter();
      if (type == 'B' && fields.Number(8) >= to) return absl::OkStatus();
      if (type == 'B' || type == 'C') {
        inside = type == 'B';
      } else if (inside) {
        WL_TRY(take(type, fields));
      }
    }
    if (!fields.ok()) return Failed("the source's log has a message that ends too early");
    // A keepalive waits behind the rows that were sent before it, so some answers go unasked.
    if (!asked && count % 256 != 0) continue;
    WL_TRY(client_->watch().Check());
    if (!asked && SteadyTime() - answered < 250 * kMillisecond) continue;
    answered = SteadyTime();
    WL_TRY(Answer(received));
  }
}

}  // namespace windlass::database::postgres
