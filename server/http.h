// An HTTP server whose every request is bounded in size and time.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/status.h"
#include "base/time.h"

namespace windlass::server {

using Fields = std::map<std::string, std::string, std::less<>>;

struct Request {
  bool post = false;  // else GET or HEAD
  std::string path;   // decoded
  Fields headers;     // by lower-case name
  Fields parameters;  // of the query and the form
  std::string peer;   // the client's address

  // Each is empty when there is none.
  std::string Header(std::string_view name) const;
  std::string Parameter(std::string_view name) const;
};

struct Response {
  int status = 200;
  std::string body;
  std::string type = "text/plain; charset=utf-8";
  Fields headers;
};

struct Address {
  std::string host;  // an IPv6 address has no brackets
  int port = 0;      // 0 asks for any free one

  // Reads HOST:PORT or [IPV6]:PORT.
  static absl::StatusOr<Address> Parse(std::string_view text);
  std::string Text() const;
};

class HttpServer {
 public:
  static constexpr size_t kBodyBytes = size_t{8} * 1024;  // Switchboard has the other limits

  static absl::StatusOr<std::unique_ptr<HttpServer>> Bind(const Address& address);
  // Cuts connections short, and waits for the handlers that run.
  ~HttpServer();

  const Address& address() const;  // with the port that it got
  // Whether only this machine can connect.
  bool loopback() const;

  // Calls `handler` from several threads, until the server is destroyed. A request for
  // /healthz waits behind no other kind.
  void Start(std::function<Response(const Request&)> handler);

 private:
  class Impl;
  explicit HttpServer(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

// Both are false for anything but the text of an IPv4 or IPv6 address.
bool IsIpAddress(const std::string& text);
bool IsLoopbackAddress(const std::string& text);

}  // namespace windlass::server
