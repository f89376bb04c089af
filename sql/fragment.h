#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

namespace windlass::sql {

// A piece of a dialect's SQL, in which `{0}`, `{1}` and so on stand for SQL that the caller fills
// in. It has no default, so a dialect that leaves one out does not compile.
class Fragment {
 public:
  constexpr Fragment(const char* pattern) : pattern_(pattern) {}  // NOLINT(*-explicit-constructor)

  bool empty() const { return pattern_.empty(); }

  template <typename... Parts>
  std::string operator()(const Parts&... parts) const {
    return fmt::format(fmt::runtime(pattern_), parts...);
  }

 private:
  std::string_view pattern_;
};

}  // namespace windlass::sql
