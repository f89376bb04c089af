#include "server/http.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <arpa/inet.h>
#include <fcntl.h>
#include <httplib.h>
#include <netinet/tcp.h>

#include <array>
#include <cstdlib>
#include <optional>

#include "server/switchboard.h"

namespace windlass::server {
namespace {

std::string NumericHost(int socket, decltype(&getpeername) get) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  std::array<char, NI_MAXHOST> host{};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (get(socket, generic, &size) != 0 ||
      getnameinfo(generic, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST) != 0) {
    return {};
  }
  return host.data();
}

// Gives the library a request that has arrived, and collects its response.
class MemoryStream : public httplib::Stream {
 public:
  MemoryStream(int socket, std::string_view request) : socket_(socket), unread_(request) {}

  bool is_readable() const override { return !unread_.empty(); }
  bool is_writable() const override { return true; }

  ssize_t read(char* into, size_t size) override {
    if (unread_.empty()) return -1;
    const size_t count = unread_.copy(into, size);
    unread_.remove_prefix(count);
    return static_cast<ssize_t>(count);
  }

  ssize_t write(const char* from, size_t size) override {
    response.append(from, size);
    return static_cast<ssize_t>(size);
  }

  void get_remote_ip_and_port(std::string& ip, int& /*port*/) const override {
    ip = NumericHost(socket_, getpeername);
  }
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  int socket() const override { return socket_; }

  std::string response;

 private:
  const int socket_;
  std::string_view unread_;
};

// A body that is too long is refused unread, and so is not waited for.
bool IsWholeRequest(std::string_view bytes) {
  constexpr std::string_view kEnd = "\r\n\r\n";
  constexpr std::string_view kLength = "\r\ncontent-length:";
  const size_t end = bytes.find(kEnd);
  if (end == std::string_view::npos) return false;
  const std::string head = absl::AsciiStrToLower(ToAbsl(bytes.substr(0, end)));
  const size_t field = head.find(kLength);
  const size_t length =
      field == std::string::npos ? 0 : std::strtoull(&head[field + kLength.size()], nullptr, 10);
  return length > HttpServer::kBodyBytes || bytes.size() - end - kEnd.size() >= length;
}

bool IsHealthCheck(std::string_view bytes) {
  return bytes.starts_with("GET /healthz") || bytes.starts_with("HEAD /healthz");
}

// Turns off what the library would do at a client's word, and at our cost.
void Tame(httplib::Request& request) {
  request.ranges.clear();
  const bool gzip = request.get_header_value("Accept-Encoding").find("gzip") != std::string::npos;
  request.headers.erase("Accept-Encoding");
  if (gzip) request.set_header("Accept-Encoding", "gzip");
  // Else it reads a body until the client hangs up.
  if (!request.has_header("Content-Length")) request.set_header("Content-Length", "0");
}

// For a request that is refused before its body is read.
std::optional<Response> Refusal(const httplib::Request& request) {
  if (request.method != "GET" && request.method != "HEAD" && request.method != "POST") {
    return Response{.status = 405, .headers = {{"Allow", "GET, HEAD, POST"}}};
  }
  if (request.get_header_value_count("Host") != 1) return Response{400, "send one `Host`\n"};
  if (request.has_header("Transfer-Encoding")) return Response{411, "send a `Content-Length`\n"};
  if (request.has_header("Content-Encoding") || request.is_multipart_form_data()) {
    return Response{415, "send a plain, URL-encoded form\n"};
  }
  if (request.get_header_value<std::uint64_t>("Content-Length") > HttpServer::kBodyBytes) {
    return Response{413, fmt::format("a body may have {} bytes\n", HttpServer::kBodyBytes)};
  }
  return std::nullopt;
}

Request Plain(const httplib::Request& from) {
  Request request{.post = from.method == "POST", .path = from.path, .peer = from.remote_addr};
  for (const auto& [name, value] : from.headers) {
    request.headers.emplace(absl::AsciiStrToLower(name), value);
  }
  request.parameters.insert(from.params.begin(), from.params.end());
  return request;
}

void Fill(httplib::Response& into, const Response& response) {
  into.status = response.status;
  into.set_content(response.body, response.type);
  for (const auto& [name, value] : response.headers) into.set_header(name, value);
}

std::string FieldOf(const Fields& fields, std::string_view name) {
  const auto found = fields.find(name);
  return found == fields.end() ? std::string() : found->second;
}

}  // namespace

// The library parses and answers; its own sockets would give each slow client a thread.
class HttpServer::Impl : public httplib::Server {
 public:
  ~Impl() override {
    if (svr_sock_ == INVALID_SOCKET) return;
    switchboard_.reset();
    close(svr_sock_);
  }

  absl::Status Bind(const Address& wanted) {
    // The library's default, SO_REUSEPORT, would let two services share a port unawares.
    set_socket_options([](int socket) {
      const int yes = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
      // A browser's spare connection, on which it sends nothing, then takes no place.
      const int seconds = Switchboard::kReadTime / kSecond;
      setsockopt(socket, IPPROTO_TCP, TCP_DEFER_ACCEPT, &seconds, sizeof seconds);
    });
    set_tcp_nodelay(true);
    address = wanted;
    errno = 0;
    if (wanted.port == 0) address.port = bind_to_any_port(wanted.host);
    const bool bound = wanted.port == 0 ? address.port > 0 : bind_to_port(wanted.host, wanted.port);
    if (!bound || ::listen(svr_sock_, SOMAXCONN) != 0 ||
        fcntl(svr_sock_, F_SETFL, O_NONBLOCK) != 0) {
      const bool named = errno == EADDRINUSE || errno == EACCES || errno == EADDRNOTAVAIL;
      return Failed(Diagnostic{
          .headline = fmt::format("cannot listen on {}", wanted.Text()),
          .cause = named ? std::generic_category().message(errno) : "this machine has no such name",
          .safe = "nothing was loaded",
          .next = "choose another address with `--listen HOST:PORT`",
      }
                        .Text());
    }
    loopback = IsLoopbackAddress(NumericHost(svr_sock_, getsockname));
    return absl::OkStatus();
  }

  void Start(std::function<Response(const Request&)> handler) {
    const auto answer = [handler = std::move(handler)](const httplib::Request& request,
                                                       httplib::Response& response) {
      Fill(response, handler(Plain(request)));
    };
    Post("/[a-z-]{0,32}", answer);
    set_pre_routing_handler([answer](const httplib::Request& request, httplib::Response& response) {
      if (const auto refusal = Refusal(request)) {
        Fill(response, *refusal);
      } else if (request.method == "POST") {
        return HandlerResponse::Unhandled;  // until the body is read
      } else {
        answer(request, response);
      }
      return HandlerResponse::Handled;
    });
    const auto respond = [this](int socket, std::string_view request) {
      MemoryStream stream(socket, request);
      bool closed = false;
      process_request(stream, /*close_connection=*/true, closed, Tame);
      return std::move(stream.response);
    };
    switchboard_.emplace(svr_sock_, Switchboard::Protocol{IsWholeRequest, IsHealthCheck, respond});
  }

  Address address;
  bool loopback = false;

 private:
  std::optional<Switchboard> switchboard_;
};

std::string Request::Header(std::string_view name) const { return FieldOf(headers, name); }
std::string Request::Parameter(std::string_view name) const { return FieldOf(parameters, name); }

absl::StatusOr<Address> Address::Parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  Address address{std::string(host)};
  if (colon == std::string_view::npos || host.empty() ||
      (!bracketed && host.find(':') != std::string_view::npos) ||
      !absl::SimpleAtoi(ToAbsl(text.substr(colon + 1)), &address.port) || address.port < 0 ||
      address.port > UINT16_MAX) {
    return BadInput(fmt::format(
        "`{}` is no address to listen on; write HOST:PORT, such as 127.0.0.1:8080 or [::1]:8080",
        text));
  }
  return address;
}

std::string Address::Text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

HttpServer::HttpServer(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
HttpServer::~HttpServer() = default;

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Bind(const Address& address) {
  auto impl = std::make_unique<Impl>();
  WL_TRY(impl->Bind(address));
  return std::unique_ptr<HttpServer>(new HttpServer(std::move(impl)));
}

const Address& HttpServer::address() const { return impl_->address; }
bool HttpServer::loopback() const { return impl_->loopback; }

void HttpServer::Start(std::function<Response(const Request&)> handler) {
  impl_->Start(std::move(handler));
}

bool IsIpAddress(const std::string& text) {
  in6_addr address{};
  return inet_pton(AF_INET, text.c_str(), &address) == 1 ||
         inet_pton(AF_INET6, text.c_str(), &address) == 1;
}

bool IsLoopbackAddress(const std::string& text) {
  return IsIpAddress(text) && (text.starts_with("127.") || text == "::1");
}

}  // namespace windlass::server
