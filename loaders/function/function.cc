// The `function` action: C++ code that the embedding program registers.
#include "loaders/action.h"

namespace windlass::loaders {
namespace {

class FunctionLoader final : public Loader {
 public:
  explicit FunctionLoader(Functions::mapped_type function) : function_(std::move(function)) {}

  absl::Status Run(Attempt& attempt) const override { return function_(attempt); }
  absl::Status Check(Attempt& /*attempt*/, std::vector<std::string>& /*warnings*/) const override {
    return absl::OkStatus();
  }
  std::vector<Sequence> Sequences() const override { return {}; }

 private:
  Functions::mapped_type function_;
};

absl::StatusOr<std::unique_ptr<Loader>> MakeFunctionLoader(const plan::Plan& plan,
                                                           const plan::Step& step,
                                                           const Functions& functions) {
  const std::string& name = std::get<plan::Function>(step.action).name;
  if (const auto found = functions.find(name); found != functions.end()) {
    return std::make_unique<FunctionLoader>(found->second);
  }
  return BadInput(
      Diagnostic{.headline = fmt::format("step `{}` names an unknown function", step.id),
                 .place = fmt::format("{}:{}", plan.file, step.line),
                 .cause = fmt::format("this program has registered no function `{}`", name),
                 .next = "run the plan with the program that embeds windlass and registers it"}
          .Text());
}

}  // namespace

template <>
ActionCode CodeOf<plan::Function>() {
  return {.make = MakeFunctionLoader};
}

}  // namespace windlass::loaders
