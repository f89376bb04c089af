#include "server/delivery.h"

#include <absl/strings/ascii.h>
#include <httplib.h>

#include <future>
#include <nlohmann/json.hpp>

#include "base/process.h"
#include "base/secrets.h"
#include "base/version.h"
#include "base/watch.h"

namespace windlass::server {
namespace {

absl::Status GaveUp(const plan::Alert& target, const Watch& watch) {
  return Failed(*watch.stop ? "windlass is stopping"
                            : "no answer within " + FormatDuration(target.timeout));
}

std::unique_ptr<httplib::Client> ClientFor(const plan::Alert& target, std::string& path) {
  const std::string url = target.webhook.substr(0, target.webhook.find('#'));
  const size_t begin = url.find("://") + 3;
  const size_t end = std::min(url.find_first_of("/?", begin), url.size());
  path = (url[end] == '/' ? "" : "/") + url.substr(end);
  const std::string authority = url.substr(begin, end - begin);
  const size_t at = authority.rfind('@');
  auto client = std::make_unique<httplib::Client>(absl::AsciiStrToLower(url.substr(0, begin)) +
                                                  authority.substr(at + 1));
  if (at != std::string::npos) {
    const size_t colon = std::min(authority.find(':'), at);
    const std::string password = colon == at ? "" : authority.substr(colon + 1, at - colon - 1);
    client->set_basic_auth(httplib::detail::decode_url(authority.substr(0, colon), false),
                           httplib::detail::decode_url(password, false));
  }
  const std::chrono::microseconds timeout(target.timeout);
  client->set_connection_timeout(timeout);
  client->set_read_timeout(timeout);
  client->set_write_timeout(timeout);
  client->set_url_encode(false);
  return client;
}

absl::Status Post(httplib::Client& client, httplib::Request request) {
  int status = 0;
  request.response_handler = [&status](const httplib::Response& response) {
    status = response.status;
    return false;  // the body is of no use, and may be endless
  };
  const httplib::Result result = client.send(request);
  if (result) status = result->status;
  if (status / 100 == 2) return absl::OkStatus();
  if (status != 0) return Failed(fmt::format("it answered HTTP {}", status));
  switch (result.error()) {
    case httplib::Error::Connection:
    case httplib::Error::ConnectionTimeout:
      return Failed("cannot connect");
    case httplib::Error::SSLServerVerification:
      return Failed("its certificate is not trusted, or is for another name");
    case httplib::Error::SSLConnection:
      return Failed("the TLS handshake failed");
    default:
      return Failed("the connection ended without an answer");
  }
}

absl::Status CallWebhook(const plan::Alert& target, const std::string& alert, const Watch& watch) {
  httplib::Request request;
  const auto client = ClientFor(target, request.path);
  request.method = "POST";
  request.body = alert;
  request.set_header("Content-Type", "application/json");
  request.set_header("User-Agent", fmt::format("windlass/{}", Version()));
  // The library limits each read, not the whole exchange.
  auto result = std::async(std::launch::async, [&] { return Post(*client, request); });
  while (result.wait_for(std::chrono::microseconds(Watch::kInterval)) !=
         std::future_status::ready) {
    if (!watch.Check().ok()) client->stop();
  }
  const absl::Status status = result.get();
  return !status.ok() && !watch.Check().ok() ? GaveUp(target, watch) : status;
}

absl::Status CallCommand(const plan::Alert& target, const std::string& alert,
                         const std::string& folder, const Watch& watch) {
  Program program{.argv = target.command, .folder = folder, .input = alert, .may_detach = true};
  const auto fields = nlohmann::json::parse(alert);
  for (const std::string name : {"id", "event", "plan", "message"}) {
    program.variables.push_back(
        fmt::format("WINDLASS_ALERT_{}={}", absl::AsciiStrToUpper(name), fields.value(name, "")));
  }
  constexpr size_t kKept = size_t{16} << 10;
  std::string said;
  WL_ASSIGN(const Exit exit, RunProgram(program, watch, [&said](std::string_view output) {
              if (said.size() < kKept) said += output;
            }));
  if (!exit.stopped.ok()) return GaveUp(target, watch);
  if (exit.code == 0 && exit.signal == 0) return absl::OkStatus();
  said = Shorten(ToStd(absl::StripAsciiWhitespace(Redact(said))), 500);
  return Failed(fmt::format("it {} {}{}{}", exit.signal == 0 ? "exited" : "died of signal",
                            exit.signal == 0 ? exit.code : exit.signal, said.empty() ? "" : ": ",
                            said));
}

}  // namespace

absl::Status Deliver(const plan::Alert& target, const std::string& alert, const std::string& folder,
                     const std::atomic<bool>& stop) {
  const Watch watch{&stop, SteadyTime() + target.timeout};
  return target.command.empty() ? CallWebhook(target, alert, watch)
                                : CallCommand(target, alert, folder, watch);
}

}  // namespace windlass::server
