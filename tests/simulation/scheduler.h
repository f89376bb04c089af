// Simulated time, and the fibers that stand for threads, processes and server sessions.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/time.h"
#include "tests/simulation/dice.h"

namespace windlass::simulation {

// One fiber runs at a time, and gives way only in Sleep and Await, so a seed fixes the
// interleaving. The caller of the constructor is the first fiber.
class Scheduler {
 public:
  explicit Scheduler(Dice& dice);
  // Every spawned fiber must have ended.
  ~Scheduler();

  // Never goes back. It moves only when no fiber can run.
  Time now() const { return now_; }

  void Spawn(std::function<void()> work);
  void Sleep(Duration duration);
  // Lets others run until `ready` holds, which it returns, or for `longest`.
  bool Await(const std::function<bool()>& ready, Duration longest = kNever);
  // Waits for all other fibers.
  void Drain();

 private:
  struct Fiber;
  static void Enter();
  Fiber* Choose();
  void SwitchTo(Fiber* next);

  Dice& dice_;
  Time now_ = 0;
  std::vector<std::unique_ptr<Fiber>> fibers_;
  Fiber* current_;
};

}  // namespace windlass::simulation
