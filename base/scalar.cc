#include "base/scalar.h"

#include <fmt/core.h>

#include <type_traits>

namespace windlass {

std::string FormatScalar(const Scalar& value) {
  return std::visit(
      []<typename T>(const T& held) {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return std::string();
        } else if constexpr (std::is_same_v<T, Instant>) {
          return FormatTime(held.time);
        } else {
          return fmt::format("{}", held);
        }
      },
      value);
}

}  // namespace windlass
