#include "plan/service_reader.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <algorithm>

#include "base/secrets.h"
#include "plan/url.h"
#include "plan/vars.h"

namespace windlass::plan {
namespace {

void ReadSchedule(const Value& table, Service& service, Reading& reading) {
  Section section(table, in::kSchedule, reading);
  section.Set("every", service.every);
  section.Set("stale_after", service.stale_after);
  section.Set("keep", service.keep);
  if (const Value* text = section.Get("cron")) {
    if (absl::StatusOr<Cron> cron = Cron::Parse(text->text()); cron.ok()) {
      service.cron = *std::move(cron);
    } else {
      reading.mistakes.Add(text->line, "`cron` cannot be read: {}", MessageOf(cron.status()));
    }
  }
}

void ReadServe(const Value& table, Service& service, Reading& reading) {
  Section section(table, in::kServe, reading);
  section.Set("hosts", service.hosts);
  section.Set("listen", service.listen);
  const size_t colon = service.listen.rfind(':');
  if (unsigned port = 0; colon == std::string::npos || colon == 0 ||
                         !absl::SimpleAtoi(service.listen.substr(colon + 1), &port) ||
                         port > UINT16_MAX) {
    reading.mistakes.Add(section.Line("listen"),
                         "`listen` must be HOST:PORT, such as \"127.0.0.1:8080\"");
  }
  const Value* written = section.Get("token");
  if (const auto token = written == nullptr ? std::nullopt : FillIn(*written, reading)) {
    service.token = *token;
    RegisterSecret(service.token, "***");
    if (token->empty() && reading.need_environment) {
      reading.mistakes.Add(written->line, "`token` is empty, so it would guard nothing");
    }
  }
}

// A webhook's path is often its password, so only the scheme and the host are shown.
std::string WebhookOrigin(const std::string& url) {
  const size_t slashes = url.find("://");
  const size_t begin = slashes == std::string::npos ? 0 : slashes + 3;
  const std::string masked = MaskPasswords(url);
  const std::string authority = masked.substr(begin, masked.find_first_of("/?#", begin) - begin);
  return url.substr(0, begin) + authority.substr(authority.rfind('@') + 1);
}

Alert ReadAlert(const Value& table, Reading& reading) {
  Section section(table, in::kAlert, reading);
  Alert alert;
  alert.command = section.Argv("command");
  if (!alert.command.empty()) alert.shown = alert.command.front();
  if (const Value* written = section.Get("webhook")) {
    alert.shown = WebhookOrigin(written->text());
    const std::optional<std::string> url = FillIn(*written, reading);
    alert.webhook = url.value_or(written->text());
    RegisterSecret(alert.webhook, alert.shown);
    RegisterPasswords(alert.webhook);
    if (url && (!(url->starts_with("http://") || url->starts_with("https://")) ||
                !std::ranges::all_of(*url, absl::ascii_isgraph))) {
      reading.mistakes.Add(written->line,
                           "`webhook` must be an http:// or https:// URL, without spaces");
    }
  }
  section.SetDuration("timeout", alert.timeout);
  if (const Value* on = section.Get("on")) {
    // The choices are in the order of Alert::On.
    const std::vector<std::string_view> names = Words(FindKey(in::kAlert, "on")->choices);
    alert.on.clear();
    for (const Value& name : ItemsOf(*on)) {
      alert.on.insert(
          static_cast<Alert::On>(std::ranges::find(names, name.text()) - names.begin()));
    }
    if (alert.on.empty()) reading.mistakes.Add(on->line, "`on` is empty, so nothing would be sent");
  }
  return alert;
}

}  // namespace

Service ReadService(Section& top, Reading& reading) {
  Service service;
  if (const Value* table = top.Get("schedule")) ReadSchedule(*table, service, reading);
  if (const Value* table = top.Get("serve")) ReadServe(*table, service, reading);
  for (const Value& table : top.List("alerts")) service.alerts.push_back(ReadAlert(table, reading));
  return service;
}

}  // namespace windlass::plan
