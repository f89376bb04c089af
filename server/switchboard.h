// A listening socket's connections. One thread does all their reading and writing, so a slow client
// holds up nobody else. Each connection carries one request.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/time.h"

namespace windlass::server {

class Switchboard {
 public:
  // Past this many, the one that has been silent or slow for longest gives way.
  static constexpr size_t kConnections = 256;
  static constexpr int kWorkers = 8;
  static constexpr size_t kRequestBytes = size_t{64} * 1024;
  static constexpr Duration kReadTime = 5 * kSecond;  // for the whole request
  static constexpr Duration kWriteTime = 30 * kSecond;

  struct Protocol {
    // Whether these bytes are all of a request.
    std::function<bool(std::string_view)> whole;
    // Whether the request has a worker kept for it, and waits behind no other.
    std::function<bool(std::string_view)> urgent;
    // The response. It also gets a request that ended early, came too slowly or is too long.
    std::function<std::string(int socket, std::string_view)> answer;
  };

  // `listener` does not block, and outlives this.
  Switchboard(int listener, Protocol protocol);
  // Cuts connections short, and waits for the answers that are being made.
  ~Switchboard();

 private:
  enum class Stage { kReading, kAnswering, kWriting, kClosing, kClosed };
  struct Call {
    int socket = -1;
    Stage stage = Stage::kReading;
    Time deadline = 0;  // of that stage, by SteadyTime
    std::string bytes;  // the request, and then the response
    size_t sent = 0;
  };

  void Loop(const std::stop_token& stop);
  void Accept();
  void Advance(Call& call, bool ready);
  void Work(const std::stop_token& stop, std::deque<Call*>& queue);

  const int listener_;
  const Protocol protocol_;
  const int wake_;         // an eventfd, for the loop
  std::list<Call> calls_;  // the loop's own, but for the bytes of one that is being answered

  std::mutex mutex_;
  std::condition_variable_any queued_;
  std::deque<Call*> ordinary_;
  std::deque<Call*> urgent_;
  std::vector<Call*> answered_;
  std::vector<std::jthread> threads_;
};

}  // namespace windlass::server
