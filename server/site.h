// The service's addresses: who gets which page, and what each button does.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "audit/html/pages.h"
#include "server/http.h"
#include "server/scheduler.h"
#include "server/sign_outs.h"
#include "server/situation.h"
#include "server/watcher.h"

namespace windlass::server {

class Site {
 public:
  Site(Address address, bool loopback, Board& board, Watcher& watcher, Scheduler& scheduler)
      : address_(std::move(address)),
        loopback_(loopback),
        board_(board),
        watcher_(watcher),
        scheduler_(scheduler),
        sign_outs_(board.Get().plan->state) {}

  // Thread-safe.
  Response Answer(const Request& request);

 private:
  struct Exchange;

  Response Route(const Exchange& exchange);
  Response Healthz(const Exchange& exchange);
  Response Post(const Exchange& exchange);
  Response RunNow(const Exchange& exchange, const engine::Actor& actor);
  Response Act(const Exchange& exchange);
  Response View(const Exchange& exchange);

  const Address address_;
  const bool loopback_;
  Board& board_;
  Watcher& watcher_;
  Scheduler& scheduler_;
  SignOuts sign_outs_;

  // Pages are made one at a time, so visitors take at most one core from the loads.
  std::mutex page_mutex_;
  audit::html::Results results_;
};

}  // namespace windlass::server
