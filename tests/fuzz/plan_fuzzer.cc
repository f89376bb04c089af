// Any bytes are either refused as bad input, or give a plan whose graph is in range.
#include <cstdint>

#include "plan/reader.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  using namespace windlass;
  const auto parsed =
      plan::Parse({reinterpret_cast<const char*>(data), size}, "fuzzed/windlass.toml");
  if (!parsed.ok()) {
    WL_CHECK(ExitCode(parsed.status()) == 2 && !parsed.status().message().empty());
    return 0;
  }
  for (int index = 0; index < std::ssize(parsed->steps); ++index) {
    const plan::Step& step = parsed->steps[index];
    WL_CHECK(step.barrier >= 0 && step.barrier <= index && step.retry != nullptr);
    for (const int other : step.after)
      WL_CHECK(other != index && other < std::ssize(parsed->steps));
    WL_CHECK(step.id.starts_with(plan::PhaseName(step.phase)));
    plan::Definition(step);
  }
  return 0;
}
