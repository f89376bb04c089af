#include "server/delivery.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <httplib.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <nlohmann/json.hpp>

#include "base/secrets.h"
#include "base/version.h"
#include "base/watch.h"

namespace windlass::server {
namespace {

absl::Status SystemError(std::string_view what, int error) {
  return Failed(fmt::format("{}: {}", what, std::generic_category().message(error)));
}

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

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

// In a process group of its own, with no descriptors but `input` and `output`.
absl::StatusOr<pid_t> Spawn(std::vector<std::string> argv, const std::string& alert,
                            const std::string& folder, int input, int output) {
  const auto fields = nlohmann::json::parse(alert);
  std::vector<std::string> environment;
  for (const std::string name : {"id", "event", "plan", "message"}) {
    environment.push_back(
        fmt::format("WINDLASS_ALERT_{}={}", absl::AsciiStrToUpper(name), fields.value(name, "")));
  }
  for (char** entry = environ; *entry != nullptr; ++entry) environment.emplace_back(*entry);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0].c_str(), &actions, &attributes,
                                 Pointers(argv).data(), Pointers(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return SystemError("cannot start it", error);
  return child;
}

absl::Status CallCommand(const plan::Alert& target, const std::string& alert,
                         const std::string& folder, const Watch& watch) {
  // A file, unlike a pipe, takes the whole alert even if the command never reads it.
  const int input = memfd_create("alert", MFD_CLOEXEC);
  std::array<int, 2> output = {-1, -1};
  const absl::Cleanup close_all = [&] {
    for (const int descriptor : {input, output[0], output[1]}) {
      if (descriptor >= 0) close(descriptor);
    }
  };
  if (input < 0 || pwrite(input, alert.data(), alert.size(), 0) != std::ssize(alert) ||
      pipe2(output.data(), O_CLOEXEC) != 0) {
    return SystemError("cannot start it", errno);
  }
  WL_ASSIGN(const pid_t child, Spawn(target.command, alert, folder, input, output[1]));

  constexpr size_t kKept = size_t{16} * 1024;
  std::string said;
  int status = 0;
  for (bool ended = false; !ended;) {
    ended = waitpid(child, &status, WNOHANG) != 0;
    if (!ended && !watch.Check().ok()) {
      kill(-child, SIGKILL);
      waitpid(child, &status, 0);
      return GaveUp(target, watch);
    }
    pollfd readable{output[0], POLLIN, 0};
    if (poll(&readable, 1, ended ? 0 : 10) > 0) {
      std::array<char, 4096> buffer{};
      const ssize_t count = read(output[0], buffer.data(), buffer.size());
      if (count > 0 && said.size() < kKept) said.append(buffer.data(), count);
    }
  }
  if (status == 0) return absl::OkStatus();
  said = Shorten(ToStd(absl::StripAsciiWhitespace(Redact(said))), 500);
  return Failed(fmt::format("it {} {}{}{}", WIFEXITED(status) ? "exited" : "died of signal",
                            WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status),
                            said.empty() ? "" : ": ", said));
}

}  // namespace

absl::Status Deliver(const plan::Alert& target, const std::string& alert, const std::string& folder,
                     const std::atomic<bool>& stop) {
  const Watch watch{&stop, SteadyTime() + target.timeout};
  return target.command.empty() ? CallWebhook(target, alert, watch)
                                : CallCommand(target, alert, folder, watch);
}

}  // namespace windlass::server
