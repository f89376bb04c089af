#include "database/postgres/binary_row.h"

#include <absl/time/civil_time.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <utility>

#include "base/moment.h"
#include "base/take.h"

namespace windlass::database::postgres {
namespace {

enum BinaryOid : std::uint32_t {
  kBoolOid = 16,
  kByteaOid = 17,
  kInt8Oid = 20,
  kInt2Oid = 21,
  kInt4Oid = 23,
  kTextOid = 25,
  kJsonOid = 114,
  kFloat4Oid = 700,
  kFloat8Oid = 701,
  kBpcharOid = 1042,
  kVarcharOid = 1043,
  kDateOid = 1082,
  kTimestampOid = 1114,
  kTimestamptzOid = 1184,
  kNumericOid = 1700,
  kJsonbOid = 3802,
};

// The most that a field takes beyond the length of its text.
constexpr size_t kFieldRoom = 20;

// Writes fields into room that is known to be there.
class BinaryFields {
 public:
  explicit BinaryFields(char* start) : at_(start) {}

  char* end() const { return at_; }

  template <typename Integer>
  void Put(Integer number) {
    for (size_t i = 0; i < sizeof number; ++i) {
      at_[i] =
          static_cast<char>(static_cast<std::uint64_t>(number) >> (8 * (sizeof number - 1 - i)));
    }
    at_ += sizeof number;
  }

  bool Add(std::uint32_t oid, const Value& value) {
    using Tag = Value::Tag;
    if (value.null()) {
      Put<std::int32_t>(-1);
      return true;
    }
    const bool text = value.tag == Tag::kText;
    const bool integer = value.tag == Tag::kInteger;
    switch (oid) {
      case kBoolOid:
        return integer && (value.integer >> 1) == 0 && Fixed<std::int8_t>(value.integer);
      case kInt2Oid:
        return integer && Fixed<std::int16_t>(value.integer);
      case kInt4Oid:
        return integer && Fixed<std::int32_t>(value.integer);
      case kInt8Oid:
        return integer && Fixed<std::int64_t>(value.integer);
      case kFloat4Oid:
        return value.tag == Tag::kFloat && static_cast<float>(value.real) == value.real &&
               Fixed<std::int32_t>(std::bit_cast<std::int32_t>(static_cast<float>(value.real)));
      case kFloat8Oid:
        return value.tag == Tag::kFloat &&
               Fixed<std::int64_t>(std::bit_cast<std::int64_t>(value.real));
      case kNumericOid:
        return text && Numeric(value.text);
      case kDateOid:
      case kTimestampOid:
      case kTimestamptzOid:
        return text && When(oid, value.text);
      case kByteaOid:
        return value.tag == Tag::kBytes && Bytes(value.text, false);
      default:
        return text && Bytes(value.text, oid == kJsonbOid);
    }
  }

 private:
  template <typename Integer>
  bool Fixed(std::int64_t number) {
    Put<std::int32_t>(sizeof(Integer));
    Put(static_cast<Integer>(number));
    return std::in_range<Integer>(number);
  }

  bool Bytes(std::string_view bytes, bool versioned) {
    Put(static_cast<std::int32_t>(bytes.size() + (versioned ? 1 : 0)));
    if (versioned) *at_++ = 1;
    at_ = std::copy(bytes.begin(), bytes.end(), at_);
    return bytes.size() < INT32_MAX;
  }

  // Digits to the base 10000, after their count, the first one's weight, the sign and the scale.
  bool Numeric(std::string_view text) {
    const bool negative = TakeChar(text, '-');
    if (!negative) TakeChar(text, '+');
    const std::string_view whole = TakeDigits(text);
    const std::string_view fraction = TakeChar(text, '.') ? TakeDigits(text) : std::string_view();
    const size_t digits = whole.size() + fraction.size();
    if (!text.empty() || digits == 0 || digits > 1000) return false;
    const size_t above = (whole.size() + 3) / 4;
    const size_t groups = above + (fraction.size() + 3) / 4;
    Put(static_cast<std::int32_t>(8 + 2 * groups));
    Put(static_cast<std::int16_t>(groups));
    Put(static_cast<std::int16_t>(static_cast<int>(above) - 1));
    Put<std::int16_t>(negative ? 0x4000 : 0);
    Put(static_cast<std::int16_t>(fraction.size()));
    int group = 0;
    for (size_t i = 0; i < whole.size(); ++i) {
      group = group * 10 + (whole[i] - '0');
      if ((whole.size() - i) % 4 == 1) Put(static_cast<std::int16_t>(std::exchange(group, 0)));
    }
    for (size_t i = 0; i < (groups - above) * 4; ++i) {
      group = group * 10 + (i < fraction.size() ? fraction[i] - '0' : 0);
      if (i % 4 == 3) Put(static_cast<std::int16_t>(std::exchange(group, 0)));
    }
    return true;
  }

  // Days or microseconds since the year 2000 began.
  bool When(std::uint32_t oid, std::string_view text) {
    const std::optional<Moment> moment = Moment::Parse(text);
    if (!moment || moment->finer || moment->offset.has_value() != (oid == kTimestamptzOid)) {
      return false;
    }
    const std::int64_t days =
        absl::CivilDay(moment->year, moment->month, moment->day) - absl::CivilDay(2000);
    if (oid == kDateOid) return Fixed<std::int32_t>(days);
    const std::int64_t seconds = ((days * 24 + moment->hour) * 60 + moment->minute) * 60 +
                                 moment->second - moment->offset.value_or(0);
    return Fixed<std::int64_t>(seconds * 1'000'000 + moment->micros);
  }

  char* at_;
};

}  // namespace

bool HasBinaryForm(const Column& column) {
  constexpr auto kOids = std::to_array<std::uint32_t>(
      {kBoolOid, kByteaOid, kInt8Oid, kInt2Oid, kInt4Oid, kTextOid, kJsonOid, kFloat4Oid,
       kFloat8Oid, kBpcharOid, kVarcharOid, kDateOid, kTimestampOid, kTimestamptzOid, kNumericOid,
       kJsonbOid});
  return std::ranges::count(kOids, column.oid) > 0;
}

bool AppendBinaryRow(std::string& bytes, std::span<const Column> columns,
                     std::span<const Value> row) {
  const size_t before = bytes.size();
  size_t room = 2;
  for (const Value& value : row) room += value.text.size() + kFieldRoom;
  bytes.resize(before + room);
  BinaryFields fields(bytes.data() + before);
  fields.Put(static_cast<std::int16_t>(row.size()));
  bool added = true;
  for (size_t i = 0; i < row.size() && added; ++i) added = fields.Add(columns[i].oid, row[i]);
  bytes.resize(added ? fields.end() - bytes.data() : before);
  return added;
}

}  // namespace windlass::database::postgres
