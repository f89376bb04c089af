// Packs rows in the one spelling that a mirrored table has for each value. So a source's row and
// its copy have equal bytes, whichever databases hold them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "loaders/mirror/ends.h"

namespace windlass::loaders::mirror {

class Packer {
 public:
  // The values come from the columns `from`, kept as `store` says. `to` are the mirrored table's,
  // and outlive the packer.
  Packer(const Ends& ends, std::span<const database::Column> from, const database::Store& store,
         std::span<const database::Column> to);

  // Appends as many values as `row` has. Returns false if one does not fit; that one is packed as
  // it came, so it equals no value that fits.
  bool Pack(std::span<const database::Value> row, std::span<const size_t> omitted,
            std::string& packed);

  // After false.
  const std::string& misfit() const { return misfit_; }

 private:
  void Respell(const database::Column& column, database::Value& value);

  std::span<const database::Column> to_;
  std::vector<database::Fitter> fitters_;
  bool keeps_negative_zero_;
  std::string buffer_;
  std::string misfit_;
};

// The error for a value of the source's table `origin` that the warehouse cannot hold.
absl::Status CannotHold(const std::string& origin, std::string_view misfit);

}  // namespace windlass::loaders::mirror
