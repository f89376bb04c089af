#include "loaders/mirror/packer.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "sources/misfit.h"
#include "sources/packed_row.h"

namespace windlass::loaders::mirror {

using database::Kind;
using database::Value;

Packer::Packer(const Ends& ends, std::span<const database::Column> from,
               const database::Store& store, std::span<const database::Column> to)
    : to_(to), keeps_negative_zero_(ends.home->keeps_negative_zero()) {
  fitters_.reserve(to.size());
  for (size_t i = 0; i < to.size(); ++i)
    fitters_.emplace_back(from[i], store, to[i], ends.home_store);
}

bool Packer::Pack(std::span<const Value> row, std::span<const size_t> omitted,
                  std::string& packed) {
  bool fits = true;
  for (size_t i = 0; i < row.size(); ++i) {
    if (!omitted.empty() && std::ranges::count(omitted, i) > 0) {
      sources::PackOmitted(packed);
      continue;
    }
    Value value = row[i];
    if (fitters_[i].Fit(value)) {
      Respell(to_[i], value);
    } else if (std::exchange(fits, false)) {
      misfit_ = sources::DescribeMisfit(to_[i], value, fitters_[i].why());
    }
    sources::PackValue(packed, value);
  }
  return fits;
}

// A fitter leaves alone what the warehouse takes, though the warehouse may give it back otherwise.
void Packer::Respell(const database::Column& column, Value& value) {
  if (value.tag == Value::Tag::kFloat) {
    if (std::isnan(value.real)) value.real = std::numeric_limits<double>::quiet_NaN();
    if (value.real == 0 && !keeps_negative_zero_) value.real = 0;
  }
  if (value.tag != Value::Tag::kText) return;
  if (column.kind == Kind::kDecimal && column.precision >= 0) {
    const std::optional<database::Decimal> number = database::Decimal::Parse(value.text);
    if (number) value = Value::Text(buffer_ = number->Text());
  } else if (column.kind == Kind::kTime && value.text.find('.') != std::string_view::npos) {
    value.text = value.text.substr(0, value.text.find_last_not_of('0') + 1);
    if (value.text.ends_with('.')) value.text.remove_suffix(1);
  } else if (column.kind == Kind::kTime && std::ranges::count(value.text, ':') == 1) {
    value = Value::Text(buffer_.assign(value.text).append(":00"));
  } else if (column.kind == Kind::kUuid) {
    buffer_ = absl::AsciiStrToLower(ToAbsl(value.text));
    std::erase_if(buffer_, [](char c) { return c == '-' || c == '{' || c == '}'; });
    if (buffer_.size() != 32) return;
    for (const size_t place : {20, 16, 12, 8}) buffer_.insert(place, 1, '-');
    value = Value::Text(buffer_);
  }
}

absl::Status CannotHold(const std::string& origin, std::string_view misfit) {
  return With(Failed(fmt::format("the warehouse cannot hold a value of `{}`: {}", origin, misfit)),
              Detail::kNext,
              "correct the value in the source, or name the column in `exclude_columns`; then run "
              "`windlass run`");
}

}  // namespace windlass::loaders::mirror
