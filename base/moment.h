// Dates and times of day as text spells them. The plan, the databases' values and files all read
// them through this; each adds only its own spellings.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"

namespace windlass {

// A date, with or without a time of day.
struct Moment {
  int year = 1970;
  int month = 1;
  int day = 1;
  int hour = 0;
  int minute = 0;
  int second = 0;
  int micros = 0;
  bool finer = false;         // it had more than microseconds
  std::optional<int> offset;  // seconds east of UTC

  // Reads YYYY-MM-DD, then maybe `T` or a space, HH:MM[:SS[.fraction]], and `Z` or an offset.
  static std::optional<Moment> Parse(std::string_view text);
  // Reads all of `text` by a format of absl::ParseTime, which is slower and more lenient. A time
  // with an offset comes back in UTC. The year may lie just outside 1 to 9999.
  static std::optional<Moment> ByFormat(const std::string& format, std::string_view text);

  // The instant that it names: by its offset, or without one in `zone`, an IANA name that exists.
  Time In(const std::string& zone) const;

  bool Valid() const;  // in the years 1 to 9999
  bool midnight() const { return hour == 0 && minute == 0 && second == 0 && micros == 0; }
  void AppendDate(std::string& text) const;
  // With a fraction only where there is one.
  void AppendTimeOfDay(std::string& text) const;
};

}  // namespace windlass
