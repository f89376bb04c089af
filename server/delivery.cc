#include "server/delivery.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>

#include <cstdlib>
#include <memory>
#include <nlohmann/json.hpp>

#include "base/process.h"
#include "base/secrets.h"
#include "base/version.h"
#include "base/watch.h"
#include "server/libcurl.h"

namespace windlass::server {
namespace {

absl::Status GaveUp(const plan::Alert& target, const Watch& watch) {
  return Failed(*watch.stop ? "windlass is stopping"
                            : "no answer within " + FormatDuration(target.timeout));
}

template <auto& kFree>
struct CurlFree {
  template <typename T>
  void operator()(T* handle) const {
    kFree(handle);
  }
};

// In words that never hold the URL.
absl::Status WebhookError(CURLcode code) {
  switch (code) {
    case CURLE_COULDNT_CONNECT:
    case CURLE_COULDNT_RESOLVE_HOST:
      return Failed("cannot connect");
    case CURLE_PEER_FAILED_VERIFICATION:
      return Failed("its certificate is not trusted, or is for another name");
    default:
      return Failed(curl_easy_strerror(code));
  }
}

absl::Status CallWebhook(const plan::Alert& target, const std::string& alert, const Watch& watch) {
  WL_TRY(libcurl.Load());
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  const std::unique_ptr<curl_slist, CurlFree<curl_slist_free_all>> headers(
      curl_slist_append(nullptr, "Content-Type: application/json"));
  const std::unique_ptr<CURLM, CurlFree<curl_multi_cleanup>> multi(curl_multi_init());
  const std::unique_ptr<CURL, CurlFree<curl_easy_cleanup>> call(curl_easy_init());
  if (started != CURLE_OK || !headers || !multi || !call) return Failed("libcurl cannot start");
  CURLcode code = CURLE_OK;
  const auto set = [&](CURLoption option, auto value) {
    if (code == CURLE_OK) code = curl_easy_setopt(call.get(), option, value);
  };
  set(CURLOPT_URL, target.webhook.c_str());
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_PROXY, "");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_POSTFIELDS, alert.c_str());
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_USERAGENT, fmt::format("windlass/{}", Version()).c_str());
  // The body is of no use, and may be endless.
  set(
      CURLOPT_WRITEFUNCTION, +[](char*, size_t, size_t, void*) { return size_t{0}; });
  // As OpenSSL itself does.
  if (const char* file = std::getenv("SSL_CERT_FILE")) set(CURLOPT_CAINFO, file);
  if (const char* folder = std::getenv("SSL_CERT_DIR")) set(CURLOPT_CAPATH, folder);
  if (code != CURLE_OK) return WebhookError(code);

  CURLMcode progress = curl_multi_add_handle(multi.get(), call.get());
  // libcurl asks for this before either handle is freed.
  const absl::Cleanup remove = [&] { curl_multi_remove_handle(multi.get(), call.get()); };
  while (progress == CURLM_OK && watch.Check().ok()) {
    int count = 0;
    progress = curl_multi_perform(multi.get(), &count);
    long status = 0;
    if (curl_easy_getinfo(call.get(), CURLINFO_RESPONSE_CODE, &status) == CURLE_OK &&
        status >= 200) {
      return status < 300 ? absl::OkStatus() : Failed(fmt::format("it answered HTTP {}", status));
    }
    if (const CURLMsg* ended = curl_multi_info_read(multi.get(), &count)) {
      return WebhookError(ended->data.result == CURLE_OK ? CURLE_GOT_NOTHING : ended->data.result);
    }
    if (progress != CURLM_OK) break;
    progress = curl_multi_poll(multi.get(), nullptr, 0, Watch::kInterval / kMillisecond, nullptr);
  }
  return progress == CURLM_OK ? GaveUp(target, watch) : Failed(curl_multi_strerror(progress));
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
