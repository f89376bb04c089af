// What windlass keeps about a plan in its warehouse.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/receipt.h"

namespace windlass::database {

// A journal's newest event at the end of a load; a journal rewritten later cannot match it.
struct ChainHead {
  std::string journal;  // the journal's id: each host has its own
  std::int64_t event = 0;
  std::string hash;  // in hex
};

struct Receipts {
  std::string warehouse;                   // its id; empty where windlass has never written
  std::map<std::string, Receipt> by_step;  // of the connection's plan
  std::map<std::string, ChainHead> heads;  // of that plan, by journal
};

// A compare-and-set of one step's receipt.
struct ReceiptMove {
  std::string step;
  std::int64_t from_counter = 0;  // 0: there must be no receipt
  std::int64_t from_token = 0;
  Receipt to;  // one that does not exist deletes the row
};

enum class Durability : std::uint8_t {
  kNow,    // by the warehouse's own setting, and with every commit before it
  kLater,  // a crash of the warehouse may lose it, and then every later commit too
};

}  // namespace windlass::database
