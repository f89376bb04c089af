// One attempt of a step that loads files: decides which are new, loads them, and records them.
#pragma once

#include "loaders/loader.h"
#include "sources/file_list.h"
#include "sources/format.h"

namespace windlass::loaders {

// `clear` is the step's, or null. It runs before the first new file.
absl::Status RunFiles(Attempt& attempt, const plan::Files& files, const sources::FileList& list,
                      const sources::Format& format, const Loader* clear);

}  // namespace windlass::loaders
