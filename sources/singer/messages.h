// The output of a Singer tap: its messages, checked and sorted by stream.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "sources/singer/stream.h"

namespace windlass::sources::singer {

class Messages {
 public:
  static constexpr size_t kMostStreams = 1000;

  // Records wait in a nameless file in `folder`.
  explicit Messages(std::string folder) : tapes_(std::move(folder)) {}

  // Reads `file` to its end. An error names the line.
  absl::Status Read(File& file);

  // In the order of their first messages.
  const std::deque<Stream>& streams() const { return streams_; }
  // The value of the last STATE, as JSON.
  const std::optional<std::string>& state() const { return state_; }

 private:
  absl::Status Take(std::span<const JsonField> message, std::int64_t line);
  absl::StatusOr<Stream*> StreamOf(std::span<const JsonField> message);

  TapeFile tapes_;
  std::deque<Stream> streams_;
  std::map<std::string, Stream*, std::less<>> by_name_;
  std::optional<std::string> state_;
  JsonObject records_;
};

}  // namespace windlass::sources::singer
