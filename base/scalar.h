// The values that a plan names and a statement binds.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>

#include "base/time.h"

namespace windlass {

// A time as a value, so that it is told from an integer.
struct Instant {
  Time time = 0;
  bool operator==(const Instant&) const = default;
};

// std::monostate is NULL.
using Scalar = std::variant<std::monostate, bool, std::int64_t, double, std::string, Instant>;

// Values by name, without the colon.
using Bindings = std::map<std::string, Scalar, std::less<>>;

// The value as text: NULL is empty, and a time is RFC 3339.
std::string FormatScalar(const Scalar& value);

}  // namespace windlass
