#include "journal/format.h"

#include <algorithm>
#include <cstring>

namespace windlass::journal {
namespace {

constexpr size_t kKeySize = 9;

std::int64_t NumberIn(std::string_view key) {
  std::uint64_t bits = 0;
  for (const char byte : key.substr(1)) bits = bits << 8 | static_cast<std::uint8_t>(byte);
  return static_cast<std::int64_t>(key[0] == static_cast<char>(Space::kLoad) ? ~bits : bits);
}

// Null unless `bytes` are a sound buffer of that table.
template <typename Table>
const Table* Verified(std::string_view bytes, std::vector<std::uint64_t>& aligned) {
  if (bytes.size() < 2 * sizeof(flatbuffers::uoffset_t) ||
      bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) {
    return nullptr;
  }
  const auto* data = reinterpret_cast<const std::uint8_t*>(bytes.data());
  if (reinterpret_cast<std::uintptr_t>(data) % alignof(std::uint64_t) != 0) {
    aligned.resize(bytes.size() / sizeof(std::uint64_t) + 1);
    std::memcpy(aligned.data(), bytes.data(), bytes.size());
    data = reinterpret_cast<const std::uint8_t*>(aligned.data());
  }
  // No table is smaller than four bytes, unless one is shared to blow the work up.
  const auto most_tables = static_cast<flatbuffers::uoffset_t>(bytes.size() / 4);
  flatbuffers::Verifier verifier(data, bytes.size(), 16, most_tables);
  return verifier.VerifyBuffer<Table>(nullptr) ? flatbuffers::GetRoot<Table>(data) : nullptr;
}

}  // namespace

absl::Status Damaged(std::string_view what) { return absl::DataLossError(ToAbsl(what)); }

std::string Key(Space space, std::int64_t number) {
  auto bits = static_cast<std::uint64_t>(space == Space::kLoad ? ~number : number);
  std::string key(kKeySize, static_cast<char>(space));
  for (size_t i = kKeySize - 1; i > 0; --i, bits >>= 8) key[i] = static_cast<char>(bits & 0xff);
  return key;
}

absl::Status ScanSpace(const Store& store, Space space, std::int64_t from, std::int64_t to,
                       Direction direction, const EntryVisitor& visit) {
  from = std::max<std::int64_t>(from, 0);
  if (from > to) return absl::OkStatus();
  if (space == Space::kLoad) {
    std::swap(from, to);
    direction = direction == Direction::kForward ? Direction::kBackward : Direction::kForward;
  }
  absl::Status status;
  WL_TRY(store.Scan(Key(space, from), After(Key(space, to)), direction,
                    [&](std::string_view key, std::string_view value) {
                      const absl::StatusOr<bool> more = key.size() == kKeySize
                                                            ? visit(NumberIn(key), value)
                                                            : Damaged("a key is malformed");
                      if (!more.ok()) status = more.status();
                      return more.ok() && *more;
                    }));
  return status;
}

absl::StatusOr<std::optional<std::string>> Get(const Store& store, std::string_view key) {
  std::optional<std::string> found;
  WL_TRY(store.Scan(key, After(key), Direction::kForward,
                    [&found](std::string_view, std::string_view value) {
                      found = value;
                      return false;
                    }));
  return found;
}

bool TakeHash(std::string_view& value, Digest& hash) {
  if (value.size() < hash.size()) return false;
  std::memcpy(hash.data(), value.data(), hash.size());
  value.remove_prefix(hash.size());
  return true;
}

std::string Seal(std::string_view context, std::string_view content) {
  std::string value(Bytes(Sha256().Add(context).Add(content).Finish()));
  return value.append(content);
}

std::optional<std::string_view> Unseal(std::string_view context, std::string_view value) {
  Digest seal;
  if (!TakeHash(value, seal) || seal != Sha256().Add(context).Add(value).Finish()) return {};
  return value;
}

std::string EncodeLoad(const schemas::LoadT& load) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schemas::Load::Pack(builder, &load));
  return Seal(Key(Space::kLoad, load.number),
              {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()});
}

absl::StatusOr<schemas::LoadT> DecodeLoad(std::int64_t number, std::string_view value) {
  std::vector<std::uint64_t> aligned;
  const auto bytes = Unseal(Key(Space::kLoad, number), value);
  const auto* stored = bytes ? Verified<schemas::Load>(*bytes, aligned) : nullptr;
  if (stored == nullptr || stored->number() != number) {
    return Damaged(fmt::format("the index's entry for load {} fails its checksum", number));
  }
  schemas::LoadT load;
  stored->UnPackTo(&load);
  return load;
}

std::string EncodeBase(const Digest& hash, std::string_view snapshot) {
  return std::string(Bytes(hash)) + Seal(Bytes(hash), snapshot);
}

absl::StatusOr<Base> ReadBase(const Store& store) {
  Base base;
  WL_TRY(ScanSpace(store, Space::kBase, 1, kHighestNumber, Direction::kBackward,
                   [&base](std::int64_t number, std::string_view value) -> absl::StatusOr<bool> {
                     const auto snapshot = TakeHash(value, base.hash)
                                               ? Unseal(Bytes(base.hash), value)
                                               : std::nullopt;
                     if (!snapshot) return Damaged("the pruning base fails its checksum");
                     base.event = number;
                     base.snapshot = *snapshot;
                     return false;
                   }));
  return base;
}

absl::StatusOr<const schemas::Event*> EventDecoder::Decode(std::int64_t number,
                                                           std::string_view bytes) {
  const auto* event = Verified<schemas::Event>(bytes, aligned_);
  if (event == nullptr || event->body() == nullptr || event->body_type() == schemas::Body::NONE ||
      event->body_type() > schemas::Body::MAX) {
    return Damaged(fmt::format("event {} is malformed, or of an unknown kind", number));
  }
  if (event->number() != number) {
    return Damaged(fmt::format("event {} is in the place of event {}", event->number(), number));
  }
  return event;
}

}  // namespace windlass::journal
