// Whether a source's log can go on from a position. The server skips ahead without an error.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace windlass::database {

struct Standing {
  enum class Kind : std::uint8_t {
    kSound,
    kBroken,   // changes may be missing: start again, and compare
    kForeign,  // this is another source, or an older state of it
  };
  Kind kind = Kind::kSound;
  std::string why;
};

// What the source says. Places in its log are numbers that grow.
struct LogFacts {
  bool same_source = true;
  std::uint64_t log_end = 0;
  std::optional<std::uint64_t> slot;  // the place before which it sends nothing; none if it is gone
  bool slot_valid = true;
  bool same_publication = true;
};

Standing StandingAt(std::uint64_t position, const LogFacts& facts);

}  // namespace windlass::database
