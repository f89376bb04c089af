// One attempt at a mirror, from before its transaction to the end of it.
#pragma once

#include <memory>
#include <string>

#include "loaders/mirror/reading.h"

namespace windlass::loaders::mirror {

class Pass final : public Preparation {
 public:
  explicit Pass(std::unique_ptr<Ends> ends) : ends_(std::move(ends)) {}
  // A slot that was made for a pass that failed is dropped: it could only fill the source's disk.
  ~Pass() override;

  // With no transaction open in the warehouse: reads the source. During the first copy it also
  // commits each table by itself.
  absl::Status Prepare();

  // In the step's transaction: writes the rest, and sets the attempt's position.
  absl::Status Finish();

 private:
  absl::Status Read(const std::string& slot);
  absl::Status DropOldSlot(const std::string& slot);
  absl::Status DefineAndCopy();
  absl::Status RetireOthers();
  bool Owns(const Record& record) const;

  std::unique_ptr<Ends> ends_;
  std::shared_ptr<database::ChangeStream> stream_;  // null for `method = "compare"`
  std::string slot_;
  Catalog catalog_;
  Reading reading_;
  bool overtaken_ = false;  // by another host
  bool restarted_ = false;
  bool finished_ = false;
};

}  // namespace windlass::loaders::mirror
