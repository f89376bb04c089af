// SHA-256, for the journal's chain, definitions and files.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct SHA256state_st;

namespace windlass {

using Digest = std::array<std::uint8_t, 32>;

class Sha256 {
 public:
  Sha256();
  ~Sha256();
  Sha256& Add(std::string_view bytes);
  Digest SoFar() const;
  // Returns the digest of what was added, and starts afresh.
  Digest Finish();

 private:
  std::unique_ptr<SHA256state_st> context_;
};

std::string Hex(const Digest& digest);
std::string HexSha256(std::string_view bytes);

}  // namespace windlass
