#include "sources/content_hash.h"

namespace windlass::sources {

void ContentHash::Add(std::string_view bytes) {
  while (!bytes.empty()) {
    std::string_view piece = bytes;
    if (sizes_ != nullptr) {
      if (sizes_->contains(size_)) beginnings_[size_] = SoFar();
      const auto next = sizes_->upper_bound(size_);
      if (next != sizes_->end()) piece = bytes.substr(0, *next - size_);
    }
    hash_.Add(piece);
    size_ += std::ssize(piece);
    bytes.remove_prefix(piece.size());
  }
}

}  // namespace windlass::sources
