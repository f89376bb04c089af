#include "server/switchboard.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "base/watch.h"

namespace windlass::server {

Switchboard::Switchboard(int listener, Protocol protocol)
    : listener_(listener),
      protocol_(std::move(protocol)),
      wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  threads_.reserve(kWorkers + 2);
  threads_.emplace_back([this](const std::stop_token& stop) { Loop(stop); });
  threads_.emplace_back([this](const std::stop_token& stop) { Work(stop, urgent_); });
  for (int i = 0; i < kWorkers; ++i) {
    threads_.emplace_back([this](const std::stop_token& stop) { Work(stop, ordinary_); });
  }
}

Switchboard::~Switchboard() {
  for (std::jthread& thread : threads_) thread.request_stop();
  eventfd_write(wake_, 1);
  threads_.clear();
  for (const Call& call : calls_) close(call.socket);
  close(wake_);
}

void Switchboard::Loop(const std::stop_token& stop) {
  constexpr int kGlanceMilliseconds = 250;  // how late a deadline may be noticed
  std::vector<pollfd> polled;
  while (!stop.stop_requested()) {
    polled = {{wake_, POLLIN, 0}, {listener_, POLLIN, 0}};
    for (const Call& call : calls_) {
      const short events = call.stage == Stage::kWriting ? POLLOUT : POLLIN;
      polled.push_back({call.stage == Stage::kAnswering ? -1 : call.socket, events, 0});
    }
    poll(polled.data(), polled.size(), kGlanceMilliseconds);  // on an error, none is ready
    eventfd_t count = 0;
    eventfd_read(wake_, &count);
    auto entry = polled.begin() + 2;
    for (Call& call : calls_) Advance(call, (entry++)->revents != 0);
    {
      const std::lock_guard lock(mutex_);
      for (Call* call : std::exchange(answered_, {})) {
        call->stage = Stage::kWriting;
        call->deadline = SteadyTime() + kWriteTime;
      }
    }
    if (polled[1].revents != 0) Accept();
    calls_.remove_if([](const Call& call) {
      if (call.stage == Stage::kClosed) close(call.socket);
      return call.stage == Stage::kClosed;
    });
  }
}

void Switchboard::Accept() {
  const auto idle = std::ranges::find_if(
      calls_, [](const Call& call) { return call.stage != Stage::kAnswering; });
  const bool full = calls_.size() >= kConnections;
  const int socket = full && idle == calls_.end()
                         ? -1
                         : accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
  if (socket < 0) {  // out of room or of descriptors for now; it waits in the kernel
    std::this_thread::sleep_for(std::chrono::microseconds(Watch::kInterval));
    return;
  }
  if (full) idle->stage = Stage::kClosed;
  calls_.push_back({.socket = socket, .deadline = SteadyTime() + kReadTime});
}

void Switchboard::Advance(Call& call, bool ready) {
  if (call.stage == Stage::kAnswering) return;
  bool over = SteadyTime() >= call.deadline;
  if (!ready && !over) return;
  if (call.stage == Stage::kWriting) {
    const ssize_t count = send(call.socket, call.bytes.data() + call.sent,
                               call.bytes.size() - call.sent, MSG_NOSIGNAL);
    if (over || (count < 0 && errno != EAGAIN)) {
      call.stage = Stage::kClosed;
      return;
    }
    call.sent += std::max<ssize_t>(count, 0);
    if (call.sent < call.bytes.size()) return;
    // To close with bytes unread would reset the connection, and the client could lose the
    // response.
    shutdown(call.socket, SHUT_WR);
    call = {call.socket, Stage::kClosing, SteadyTime() + kSecond};
    return;
  }
  std::array<char, 16384> buffer{};
  const ssize_t count = recv(call.socket, buffer.data(), buffer.size(), 0);
  over = over || count == 0 || (count < 0 && errno != EAGAIN);
  if (call.stage == Stage::kClosing) {
    if (over) call.stage = Stage::kClosed;
    return;
  }
  call.bytes.append(buffer.data(), std::max<ssize_t>(count, 0));
  if (call.bytes.size() >= kRequestBytes) {
    call.bytes.resize(kRequestBytes);
  } else if (!over && !protocol_.whole(call.bytes)) {
    return;
  }
  call.stage = Stage::kAnswering;
  const std::lock_guard lock(mutex_);
  (protocol_.urgent(call.bytes) ? urgent_ : ordinary_).push_back(&call);
  queued_.notify_all();
}

void Switchboard::Work(const std::stop_token& stop, std::deque<Call*>& queue) {
  std::unique_lock lock(mutex_);
  while (queued_.wait(lock, stop, [&queue] { return !queue.empty(); }) && !stop.stop_requested()) {
    Call* const call = queue.front();
    queue.pop_front();
    lock.unlock();
    call->bytes = protocol_.answer(call->socket, call->bytes);
    lock.lock();
    answered_.push_back(call);
    eventfd_write(wake_, 1);
  }
}

}  // namespace windlass::server
