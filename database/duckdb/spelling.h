// DuckDB's dates, times and intervals as the text that databases exchange, which is PostgreSQL's.
// DuckDB's own casts will not do: they drop " BC", and cut what they cannot keep.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace windlass::database::duckdb {

// An INTERVAL, as it lies in a vector.
struct Span {
  std::int32_t months = 0;
  std::int32_t days = 0;
  std::int64_t micros = 0;
};

// Days count from 1970, and so do the ticks of a timestamp. A second has 10^`digits` ticks. The
// highest number stands for infinity.
void AppendDay(std::string& text, std::int32_t day);
void AppendTimestamp(std::string& text, std::int64_t ticks, int digits, bool in_utc);
void AppendClock(std::string& text, std::uint64_t ticks, int digits);
void AppendZonedClock(std::string& text, std::uint64_t bits);
void AppendSpan(std::string& text, const Span& span);

// Each reads what its Append writes, and gives nothing for what the type cannot keep exactly. A
// timestamp's offset is applied.
std::optional<std::int32_t> ParseDay(std::string_view text);
std::optional<std::int64_t> ParseTimestamp(std::string_view text, int digits);
std::optional<std::int64_t> ParseClock(std::string_view text, int digits);
std::optional<std::uint64_t> ParseZonedClock(std::string_view text);
std::optional<Span> ParseSpan(std::string_view text);

}  // namespace windlass::database::duckdb
