// A C library that is loaded when it is first needed. A command that does not need it saves the
// milliseconds that it, and the libraries behind it, take to load.
#pragma once

#include <atomic>

#include "base/status.h"

namespace windlass {

// Thread-safe. The library is never unloaded.
class SharedLibrary {
 public:
  // `package` is the Debian package that has `file`.
  constexpr SharedLibrary(const char* file, const char* package) : file_(file), package_(package) {}

  // Must have succeeded before any of its functions is called.
  absl::Status Load();

  // The address of a function that the library has.
  void* Find(const char* name) const;

 private:
  const char* file_;
  const char* package_;
  std::atomic<void*> handle_ = nullptr;
};

// Stands for a function of a SharedLibrary, in a call or as a pointer.
template <typename Function>
class Imported {
 public:
  constexpr Imported(const SharedLibrary& library, const char* name)
      : library_(library), name_(name) {}

  operator Function*() const {  // NOLINT(google-explicit-constructor)
    void* address = address_.load(std::memory_order_relaxed);
    if (address == nullptr) address_ = address = library_.Find(name_);
    return reinterpret_cast<Function*>(address);
  }

 private:
  const SharedLibrary& library_;
  const char* name_;
  mutable std::atomic<void*> address_ = nullptr;
};

}  // namespace windlass

// Within a namespace, hides the global function `name` behind an import of it. A function that is
// called without one does not link.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define WL_IMPORT(library, name) \
  inline constinit Imported<decltype(::name)> name { library, #name }
// NOLINTEND(bugprone-macro-parentheses)
