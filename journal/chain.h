// Reads stored events, and checks them against the chain.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "base/sha256.h"
#include "base/status.h"
#include "journal/store.h"
#include "schemas/journal_generated.h"

namespace windlass::journal {

// Visits the events after `previous` up to `to`, or up to the newest if that is kHighestNumber.
// `hash` is the chain's at `previous`, and `record` the stored value. All events before any damage
// are visited, and none after it. The store and `visit` are called on this thread alone.
using ChainVisitor = std::function<absl::Status(const schemas::Event&, std::string_view record)>;
absl::Status ScanChain(const Store& store, std::int64_t previous, const Digest& hash,
                       std::int64_t to, const ChainVisitor& visit);

}  // namespace windlass::journal
