// MariaDB and MySQL through libmariadb.
#pragma once

#include <memory>

#include "database/mysql/native/address.h"
#include "database/mysql/native/libmariadb.h"
#include "database/mysql/transport.h"

namespace windlass::database::mysql {

struct HandleCloser {
  void operator()(MYSQL* handle) const { mysql_close(handle); }
};
using Handle = std::unique_ptr<MYSQL, HandleCloser>;

class Client final : public Transport {
 public:
  Client(Address address, const Settings& settings, const Watch& watch)
      : Transport(settings, watch), address_(std::move(address)) {}

  ~Client() override;

  MYSQL* handle() const { return handle_.get(); }

  void Close() override;
  absl::StatusOr<std::unique_ptr<RowReader>> Read(sql::BoundSql query) override;
  absl::StatusOr<std::unique_ptr<RowWriter>> Insert(Insertion insertion) override;

  // The server would close the connection at a packet that is larger than it allows.
  absl::Status RefuseLargePacket(size_t size) const;

  // The error that the library reports. One that leaves the connection in doubt closes it.
  absl::Status Error();
  absl::Status Error(unsigned number, const char* state, const char* words);

 private:
  absl::Status Dial() override;
  std::unique_ptr<Transport> Another(const Settings& settings, const Watch& watch) const override;
  absl::StatusOr<std::int64_t> Send(const std::string& sql, const std::vector<Scalar>& values,
                                    Rows* rows, size_t max_rows) override;
  bool HoldsResults() const override { return false; }
  void Cut() override;

  absl::StatusOr<std::int64_t> SendPrepared(const std::string& sql,
                                            const std::vector<Scalar>& values, Rows* rows,
                                            size_t max_rows);
  absl::StatusOr<std::int64_t> SendText(const std::string& sql, Rows* rows, size_t max_rows);

  Address address_;
  Handle handle_;
  int socket_ = -1;  // our own copy, since the library closes its one after an error
};

}  // namespace windlass::database::mysql
