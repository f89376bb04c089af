#include "tests/simulation/scheduler.h"

#include <ucontext.h>

#include <algorithm>

#include "base/status.h"
#include "tests/simulation/trace.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

namespace windlass::simulation {

struct Scheduler::Fiber {
  static constexpr size_t kStackSize = size_t{256} << 10;

  // Ended fibers, kept across histories so that their stacks stay mapped.
  static inline std::vector<std::unique_ptr<Fiber>> spare;
  static inline Scheduler* scheduler = nullptr;
  static inline Fiber* previous = nullptr;

  ucontext_t context;
  std::unique_ptr<char[]> memory;
  const void* stack = nullptr;
  size_t stack_size = 0;
  void* shadow_stack = nullptr;

  std::function<void()> work;
  const std::function<bool()>* ready = nullptr;
  Time wake = 0;

  // AddressSanitizer must be told of each change of stack.
  void Leave([[maybe_unused]] const Fiber& next) {
    previous = this;
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_start_switch_fiber(&shadow_stack, next.stack, next.stack_size);
#endif
  }
  void Arrive() {
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_finish_switch_fiber(shadow_stack, &previous->stack, &previous->stack_size);
#endif
  }
};

Scheduler::Scheduler(Dice& dice) : dice_(dice) {
  current_ = fibers_.emplace_back(std::make_unique<Fiber>()).get();
  Fiber::scheduler = this;
}

Scheduler::~Scheduler() { WL_CHECK(fibers_.size() == 1); }

void Scheduler::Spawn(std::function<void()> work) {
  if (Fiber::spare.empty()) {
    Fiber& made = *Fiber::spare.emplace_back(std::make_unique<Fiber>());
    made.memory = std::make_unique_for_overwrite<char[]>(Fiber::kStackSize);
    made.stack = made.memory.get();
    made.stack_size = Fiber::kStackSize;
    WL_CHECK(getcontext(&made.context) == 0);
    made.context.uc_stack.ss_sp = made.memory.get();
    made.context.uc_stack.ss_size = Fiber::kStackSize;
    makecontext(&made.context, &Enter, 0);
    // Else AddressSanitizer forgets the stack's guards, slowly, at every switch.
    made.context.uc_stack = {};
  }
  Fiber& fiber = *fibers_.emplace_back(std::move(Fiber::spare.back()));
  Fiber::spare.pop_back();
  fiber.work = std::move(work);
  fiber.ready = nullptr;
  fiber.wake = now_;
}

void Scheduler::Enter() {
  Fiber* const fiber = Fiber::scheduler->current_;
  fiber->Arrive();
  while (true) {
    fiber->work();
    fiber->work = nullptr;
    Scheduler& self = *Fiber::scheduler;
    const auto place = std::ranges::find(self.fibers_, fiber, &std::unique_ptr<Fiber>::get);
    Fiber::spare.push_back(std::move(*place));
    self.fibers_.erase(place);
    self.SwitchTo(self.Choose());
  }
}

void Scheduler::Sleep(Duration duration) {
  current_->ready = nullptr;
  current_->wake = now_ + duration;
  SwitchTo(Choose());
}

bool Scheduler::Await(const std::function<bool()>& ready, Duration longest) {
  const Time deadline = longest >= kNever - now_ ? kNever : now_ + longest;
  while (!ready()) {
    if (now_ >= deadline) return false;
    current_->ready = &ready;
    current_->wake = deadline;
    SwitchTo(Choose());
  }
  return true;
}

void Scheduler::Drain() {
  Await([this] { return fibers_.size() == 1; });
}

Scheduler::Fiber* Scheduler::Choose() {
  Fiber* chosen = nullptr;
  Time earliest = kNever;
  int ties = 0;
  for (const auto& fiber : fibers_) {
    const bool ready = fiber->ready != nullptr && (*fiber->ready)();
    const Time wake = ready ? now_ : std::max(now_, fiber->wake);
    if (wake < earliest) {
      earliest = wake;
      ties = 0;
    }
    if (wake == earliest && (++ties == 1 || dice_.OneIn(ties))) chosen = fiber.get();
  }
  if (earliest == kNever) Violation("deadlock: everyone waits for someone else");
  now_ = earliest;
  return chosen;
}

void Scheduler::SwitchTo(Fiber* next) {
  Fiber* const self = current_;
  if (next == self) return;
  current_ = next;
  self->Leave(*next);
  WL_CHECK(swapcontext(&self->context, &next->context) == 0);
  self->Arrive();
}

}  // namespace windlass::simulation
