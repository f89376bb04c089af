#include "base/shared_library.h"

#include <dlfcn.h>

namespace windlass {

absl::Status SharedLibrary::Load() {
  if (handle_ != nullptr) return absl::OkStatus();
  // Its own plugins, such as those for signing in, look for its functions globally.
  void* const handle = dlopen(file_, RTLD_LAZY | RTLD_GLOBAL);
  if (handle == nullptr) {
    return With(Failed(dlerror()), Detail::kNext, fmt::format("run `apt install {}`", package_));
  }
  handle_ = handle;
  return absl::OkStatus();
}

void* SharedLibrary::Find(const char* name) const {
  WL_CHECK(handle_ != nullptr);
  void* const address = dlsym(handle_, name);
  WL_CHECK(address != nullptr);
  return address;
}

}  // namespace windlass
