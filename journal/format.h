// The keys and values of a journal's store; docs/format.md describes them.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/sha256.h"
#include "base/status.h"
#include "journal/store.h"
#include "schemas/journal_generated.h"

namespace windlass::journal {

inline constexpr int kFormatVersion = 1;
inline constexpr std::string_view kFormatKey = "f";
// In a backup: the number of the event at which it was taken, in decimal.
inline constexpr std::string_view kCopiedKey = "g";

// A key is its space's letter and a big-endian number. Loads sort newest first, so that all that a
// run writes lies side by side, and RocksDB never has to rewrite the files of older history.
enum class Space : char {
  kBase = 'b',      // the last pruned event: its hash, then the sealed snapshot after it
  kKeptPlan = 'd',  // a pruned PlanRecorded, sealed
  kEvent = 'e',     // the chain's hash, then the event
  kMark = 'i',      // an event for which IsMarked holds; the value is empty
  kSnapshot = 'k',  // sealed together with its event's hash
  kLoad = 'l',      // sealed
};

inline constexpr std::int64_t kHighestNumber = std::numeric_limits<std::int64_t>::max();

std::string Key(Space space, std::int64_t number);
// The lowest key above `key`.
inline std::string After(std::string_view key) { return std::string(key) + '\0'; }

// Visits the entries numbered `from` to `to`, both included, until `visit` returns false or fails.
using EntryVisitor = std::function<absl::StatusOr<bool>(std::int64_t number, std::string_view)>;
absl::Status ScanSpace(const Store& store, Space space, std::int64_t from, std::int64_t to,
                       Direction direction, const EntryVisitor& visit);
absl::StatusOr<std::optional<std::string>> Get(const Store& store, std::string_view key);

inline std::string_view Bytes(const Digest& digest) {
  return {reinterpret_cast<const char*>(digest.data()), digest.size()};
}
// Takes the hash off the front of `value`. False if it is too short to hold one.
bool TakeHash(std::string_view& value, Digest& hash);

// A sealed value is SHA-256(context, content), then the content.
std::string Seal(std::string_view context, std::string_view content);
std::optional<std::string_view> Unseal(std::string_view context, std::string_view value);

std::string EncodeLoad(const schemas::LoadT& load);
absl::StatusOr<schemas::LoadT> DecodeLoad(std::int64_t number, std::string_view value);

// Where a pruned journal begins.
struct Base {
  std::int64_t event = 0;
  Digest hash = {};
  std::string snapshot;
};
std::string EncodeBase(const Digest& hash, std::string_view snapshot);
// Event 0, with a hash of zeros, if nothing was pruned.
absl::StatusOr<Base> ReadBase(const Store& store);

// Checks stored events. What it returns is valid until the next call, and as long as `bytes`.
class EventDecoder {
 public:
  absl::StatusOr<const schemas::Event*> Decode(std::int64_t number, std::string_view bytes);

 private:
  std::vector<std::uint64_t> aligned_;  // RocksDB's values are not
};

absl::Status Damaged(std::string_view what);

}  // namespace windlass::journal
