#include "base/sha256.h"

#include <absl/strings/escaping.h>
#include <openssl/evp.h>

#include "base/status.h"

namespace windlass {
namespace {

// Fetched once: OpenSSL 3 otherwise looks the algorithm up for every digest.
const EVP_MD* Algorithm() {
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  return algorithm;
}

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  WL_CHECK(context_ && EVP_DigestInit_ex2(context_.get(), Algorithm(), nullptr) == 1);
}

Sha256& Sha256::Add(std::string_view bytes) {
  WL_CHECK(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
  return *this;
}

Digest Sha256::Finish() {
  Digest digest;
  WL_CHECK(EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr) == 1);
  WL_CHECK(EVP_DigestInit_ex2(context_.get(), nullptr, nullptr) == 1);
  return digest;
}

std::string Hex(const Digest& digest) {
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

std::string HexSha256(std::string_view bytes) { return Hex(Sha256().Add(bytes).Finish()); }

}  // namespace windlass
