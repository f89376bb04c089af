// Makes the calls of a blocking client library obey a watch and `network_timeout`.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <future>
#include <mutex>
#include <thread>
#include <utility>

#include "database/connection.h"

namespace windlass::database {

// A thread that looks after one connection's running call.
class CallGuard {
 public:
  // The guard's thread calls these, and only while a call runs.
  class Remedies {
   public:
    virtual ~Remedies() = default;
    // Asks the server to stop the statement. False if it has not answered within `limit`.
    virtual bool Cancel(const Watch& limit) = 0;
    // Whether the server shows, within `limit`, that it is at work on the statement.
    virtual bool AtWork(const Watch& limit) = 0;
    // Ends the server's side of a connection that has gone silent, so that its locks end too.
    virtual void Evict(const Watch& limit) = 0;
    // Shuts the socket down, so that the call returns.
    virtual void Cut() = 0;
  };

  // With `network_timeout` of kNever, no silence is too long. All three must outlive the guard.
  CallGuard(Remedies& remedies, const Settings& settings, const Watch& watch);
  ~CallGuard();

  // Makes `call`. An error says why the guard stepped in, and outranks the call's own outcome.
  // Without `cancel` the call is made and left to finish whatever the watch says, and is cut only
  // when the server seems stuck, or soon after a signal.
  template <typename Call>
  absl::Status Make(bool cancel, const Call& call) {
    if (cancel) WL_TRY(watch_.Check());
    Enter(cancel);
    call();
    return Leave();
  }

  // Whether the last call was cut, which ends the connection.
  bool cut() const { return cut_; }

 private:
  void Enter(bool cancel);
  absl::Status Leave();
  void Loop();
  void Stop(const absl::Status& cause);
  void Listen();
  void Cut(absl::Status cause);

  Remedies& remedies_;
  const Settings& settings_;
  const Watch& watch_;

  std::mutex mutex_;  // over all below, and over each remedy, so that none strikes a later call
  std::condition_variable closing_changed_;
  bool closing_ = false;
  bool running_ = false;
  bool cancel_ = false;
  bool cut_ = false;
  absl::Status cause_;
  Time last_sign_ = 0;  // by SteadyTime, like the next two; 0 until the guard has seen the call
  Time stopped_ = 0;
  Time next_question_ = 0;
  std::thread thread_;
};

// Runs `work`, which must own all that it uses, in a thread of its own, and waits for it while the
// watch allows. After an error the thread goes on alone, and drops its result.
template <typename Work>
auto RunDetached(const Watch& watch, Work work) -> decltype(work()) {
  WL_TRY(watch.Check());
  std::packaged_task<decltype(work())()> task(std::move(work));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  while (result.wait_for(std::chrono::microseconds(Watch::kInterval)) !=
         std::future_status::ready) {
    WL_TRY(watch.Check());
  }
  return result.get();
}

}  // namespace windlass::database
