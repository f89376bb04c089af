#include "sources/content_hash.h"

#include <openssl/evp.h>

#include "base/sha256.h"
#include "base/status.h"

namespace windlass::sources {

ContentHash::ContentHash() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  WL_CHECK(context_ && EVP_DigestInit_ex2(context_.get(), EVP_sha256(), nullptr) == 1);
}

void ContentHash::Add(std::string_view bytes) {
  while (!bytes.empty()) {
    std::string_view piece = bytes;
    if (sizes_ != nullptr) {
      if (sizes_->contains(size_)) beginnings_[size_] = SoFar();
      const auto next = sizes_->upper_bound(size_);
      if (next != sizes_->end()) piece = bytes.substr(0, *next - size_);
    }
    WL_CHECK(EVP_DigestUpdate(context_.get(), piece.data(), piece.size()) == 1);
    size_ += std::ssize(piece);
    bytes.remove_prefix(piece.size());
  }
}

std::string ContentHash::SoFar() const {
  const Context copy(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  Digest digest;
  WL_CHECK(copy && EVP_MD_CTX_copy_ex(copy.get(), context_.get()) == 1 &&
           EVP_DigestFinal_ex(copy.get(), digest.data(), nullptr) == 1);
  return Hex(digest);
}

}  // namespace windlass::sources
