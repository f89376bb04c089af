// Runs a function that writes a row and then goes wrong in the way that the argument names.
#include <windlass/windlass.h>

#include <iostream>

namespace {

void Misbehave(const std::string& how, windlass::Plan& plan, windlass::Attempt& attempt) {
  attempt.Execute(
      "INSERT INTO t VALUES (:n, :s, :at)",
      {{"n", attempt.Var("n")}, {"s", "it's " + attempt.step()}, {"at", attempt.window_begin()}});
  if (how == "throw") throw std::logic_error("out of biscuits");
  if (how == "throw_int") throw 1;
  if (how == "two") attempt.Execute("SELECT 1; SELECT 2");
  if (how == "stop") {
    plan.Stop();
    attempt.CheckStop();
  }
  try {
    if (how == "commit") attempt.Execute("COMMIT");
    if (how == "swallow") attempt.Query("SELECT * FROM nowhere");
  } catch (const windlass::Error&) {
    return;
  }
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::string how = argv[1];
  try {
    windlass::Plan plan("windlass.toml", {.vars = {"n=7"}});
    if (how != "unregistered") {
      plan.Register("f", [&](windlass::Attempt& attempt) { Misbehave(how, plan, attempt); });
    }
    const std::chrono::sys_days until(std::chrono::February / 1 / 2020);
    if (how == "stop_once") {
      plan.Stop();
      try {
        plan.Run(until);
        return 9;
      } catch (const windlass::Error&) {
        plan.Run(until);
      }
    }
    plan.Run(until);
    return 0;
  } catch (const windlass::Error& error) {
    std::cout << error.what() << '\n';
    return error.exit_code();
  }
}
