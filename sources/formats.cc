// The one list of file formats.
#include <absl/strings/cord.h>

#include <algorithm>
#include <array>

#include "sources/csv/csv.h"
#include "sources/format.h"
#include "sources/json/json.h"
#include "sources/parquet/parquet.h"

namespace windlass::sources {
namespace {

struct KnownFormat {
  std::string_view name;
  absl::StatusOr<std::unique_ptr<Format>> (*make)(const FormatOptions& options);
};

constexpr std::array kFormats{
    KnownFormat{"csv", MakeCsvFormat},
    KnownFormat{"json", MakeJsonFormat},
    KnownFormat{"parquet", MakeParquetFormat},
};

constexpr const char* kBadRowPayload = "windlass/bad-row";

}  // namespace

absl::Status BadRow(absl::Status error, std::string_view cause) {
  error.SetPayload(kBadRowPayload, absl::Cord(ToAbsl(cause)));
  return error;
}

std::optional<std::string> CauseOfBadRow(const absl::Status& error) {
  const auto cause = error.GetPayload(kBadRowPayload);
  return cause ? std::optional(std::string(*cause)) : std::nullopt;
}

std::vector<std::string> FormatOptions::List(const std::string& key) const {
  const auto found = keys.find(key);
  return found == keys.end() ? std::vector<std::string>() : found->second;
}

std::string FormatOptions::Text(const std::string& key) const {
  const std::vector<std::string> values = List(key);
  return values.empty() ? "" : values.front();
}

absl::StatusOr<std::unique_ptr<Format>> MakeFormat(std::string_view name,
                                                   const FormatOptions& options) {
  const auto* format = std::ranges::find(kFormats, name, &KnownFormat::name);
  WL_CHECK(format != kFormats.end());
  return format->make(options);
}

}  // namespace windlass::sources
