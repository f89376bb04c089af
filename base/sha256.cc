#include "base/sha256.h"

#include <absl/strings/escaping.h>
#include <openssl/sha.h>

namespace windlass {
// OpenSSL 3 deprecates these calls for those of EVP, which take a millisecond to start and double
// the cost of hashing an event.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

Sha256::Sha256() : context_(std::make_unique<SHA256_CTX>()) { SHA256_Init(context_.get()); }

Sha256::~Sha256() = default;

Sha256& Sha256::Add(std::string_view bytes) {
  SHA256_Update(context_.get(), bytes.data(), bytes.size());
  return *this;
}

Digest Sha256::SoFar() const {
  SHA256_CTX copy = *context_;
  Digest digest;
  SHA256_Final(digest.data(), &copy);
  return digest;
}

Digest Sha256::Finish() {
  const Digest digest = SoFar();
  SHA256_Init(context_.get());
  return digest;
}

#pragma GCC diagnostic pop

std::string Hex(const Digest& digest) {
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

std::string HexSha256(std::string_view bytes) { return Hex(Sha256().Add(bytes).Finish()); }

}  // namespace windlass
