#include "server/http.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <arpa/inet.h>
#include <httplib.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <array>
#include <atomic>
#include <thread>
#include <vector>

#include "base/watch.h"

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

// One connection. The library's own stream limits each read, but neither their number nor their
// sum.
class BoundedStream : public httplib::Stream {
 public:
  BoundedStream(int socket, const std::atomic<bool>& stop)
      : socket_(socket), reading_{&stop, SteadyTime() + HttpServer::kReadTime}, writing_{&stop} {}

  bool is_readable() const override { return !unread_.empty() || Await(POLLIN, reading_); }
  bool is_writable() const override { return Await(POLLOUT, writing_); }

  ssize_t read(char* into, size_t size) override {
    if (unread_.empty()) {
      if (received_ >= HttpServer::kRequestBytes || !is_readable()) return -1;
      const ssize_t count = recv(socket_, buffer_.data(), buffer_.size(), 0);
      if (count <= 0) return count;
      received_ += count;
      unread_ = {buffer_.data(), static_cast<size_t>(count)};
    }
    const size_t count = unread_.copy(into, size);
    unread_.remove_prefix(count);
    return static_cast<ssize_t>(count);
  }

  ssize_t write(const char* from, size_t size) override {
    if (writing_.deadline == kNever) writing_.deadline = SteadyTime() + HttpServer::kWriteTime;
    // The library takes a short write of a response's body for a whole one.
    for (size_t sent = 0; sent < size;) {
      if (!is_writable()) return -1;
      const ssize_t count = send(socket_, from + sent, size - sent, MSG_NOSIGNAL);
      if (count < 0) return -1;
      sent += count;
    }
    return static_cast<ssize_t>(size);
  }

  // To close with bytes unread would reset the connection, and the client could lose the response.
  void Finish() {
    shutdown(socket_, SHUT_WR);
    const Watch watch{reading_.stop, SteadyTime() + kSecond};
    while (Await(POLLIN, watch) && recv(socket_, buffer_.data(), buffer_.size(), 0) > 0) {
    }
  }

  void get_remote_ip_and_port(std::string& ip, int& /*port*/) const override {
    ip = NumericHost(socket_, getpeername);
  }
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  int socket() const override { return socket_; }

 private:
  bool Await(short events, const Watch& watch) const {
    pollfd wanted{socket_, events, 0};
    while (watch.Check().ok()) {
      if (poll(&wanted, 1, Watch::kInterval / kMillisecond) > 0) return true;
    }
    return false;
  }

  const int socket_;
  const Watch reading_;
  Watch writing_;
  std::array<char, 4096> buffer_{};
  std::string_view unread_;
  size_t received_ = 0;
};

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

// The library parses and answers; accepting is done here, as its queue of connections is unbounded.
class HttpServer::Impl : public httplib::Server {
 public:
  ~Impl() override {
    if (svr_sock_ == INVALID_SOCKET) return;
    stop_ = true;
    shutdown(svr_sock_, SHUT_RDWR);
    threads_.clear();
    close(svr_sock_);
  }

  absl::Status Bind(const Address& wanted) {
    // The library's default, SO_REUSEPORT, would let two services share a port unawares.
    set_socket_options([](int socket) {
      const int yes = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
      // A browser's spare connection, on which it sends nothing, then takes no thread.
      const int seconds = kReadTime / kSecond;
      setsockopt(socket, IPPROTO_TCP, TCP_DEFER_ACCEPT, &seconds, sizeof seconds);
    });
    set_tcp_nodelay(true);
    address = wanted;
    errno = 0;
    if (wanted.port == 0) address.port = bind_to_any_port(wanted.host);
    const bool bound = wanted.port == 0 ? address.port > 0 : bind_to_port(wanted.host, wanted.port);
    if (!bound || ::listen(svr_sock_, SOMAXCONN) != 0) {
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
    for (int i = 0; i < kConnections; ++i) threads_.emplace_back([this] { Serve(); });
  }

  Address address;
  bool loopback = false;

 private:
  void Serve() {
    while (!stop_) {
      const int socket = accept4(svr_sock_, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
      if (socket < 0) {  // shut down, or out of descriptors for now
        if (!stop_) std::this_thread::sleep_for(std::chrono::microseconds(Watch::kInterval));
        continue;
      }
      BoundedStream stream(socket, stop_);
      bool closed = false;
      process_request(stream, /*close_connection=*/true, closed, Tame);
      stream.Finish();
      close(socket);
    }
  }

  std::atomic<bool> stop_ = false;
  std::vector<std::jthread> threads_;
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
