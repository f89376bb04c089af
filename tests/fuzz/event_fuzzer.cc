// Any bytes are either refused, or are events whose state can be shown and survives a snapshot.
// The input is a series of events, each after its size in two bytes; `simulation --events FILE`
// writes one to start from.
#include <cstdint>

#include "journal/format.h"
#include "replay/snapshot.h"
#include "replay/view.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  using namespace windlass;
  std::string_view rest(reinterpret_cast<const char*>(data), size);
  replay::DecodeSnapshot(rest).IgnoreError();

  journal::EventDecoder decoder;
  replay::State state;
  while (rest.size() > 2) {
    const size_t length = static_cast<std::uint8_t>(rest[0]) | static_cast<std::uint8_t>(rest[1])
                                                                   << 8;
    const std::string_view bytes = rest.substr(2, length);
    rest.remove_prefix(2 + bytes.size());
    const auto event = decoder.Decode(state.event + 1, bytes);
    if (!event.ok()) break;
    if (!replay::Apply(state, **event).ok()) return 0;
  }
  replay::Describe(state);
  const std::string snapshot = replay::EncodeSnapshot(state);
  const auto decoded = replay::DecodeSnapshot(snapshot);
  WL_CHECK(decoded.ok() && replay::EncodeSnapshot(*decoded) == snapshot);
  return 0;
}
