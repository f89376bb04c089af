// The SHA-256 of a file's content, and of chosen beginnings of it, all in one pass.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "base/sha256.h"

namespace windlass::sources {

class ContentHash {
 public:
  // Before the first Add: the sizes of the beginnings to hash. The set outlives the object.
  void NoteBeginnings(const std::set<std::int64_t>& sizes) { sizes_ = &sizes; }
  void Add(std::string_view bytes);

  // Of all that was added so far, in hex.
  std::string SoFar() const { return Hex(hash_.SoFar()); }
  // The hashes of those beginnings that more bytes have followed, by size.
  const std::map<std::int64_t, std::string>& beginnings() const { return beginnings_; }

 private:
  Sha256 hash_;
  std::int64_t size_ = 0;
  const std::set<std::int64_t>* sizes_ = nullptr;
  std::map<std::int64_t, std::string> beginnings_;
};

}  // namespace windlass::sources
