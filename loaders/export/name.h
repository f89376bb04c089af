// The name of a window's file.
#pragma once

#include <memory>
#include <string>

#include "loaders/loader.h"

namespace windlass::loaders::exports {

inline const plan::Export& ExportOf(const plan::Step& step) {
  return *std::get<std::shared_ptr<const plan::Export>>(step.action);
}

// `bindings` with the bounds of `window`, which does not include the step's `lookback`.
Bindings BindWindow(const plan::Step& step, Bindings bindings, Window window);

// Relative to the plan's folder, unless the step's `export` is absolute. BadInput for a part of the
// name that `bindings` cannot fill.
absl::StatusOr<std::string> NameOfFile(const plan::Plan& plan, const plan::Step& step,
                                       const Bindings& bindings);

std::string PathOfFile(const plan::Plan& plan, const std::string& name);

}  // namespace windlass::loaders::exports
