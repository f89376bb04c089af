// Keeps a running total of each day's readings. Kill it at any moment and start it again: no
// reading is lost or counted twice.
#include <windlass/windlass.h>

#include <iostream>
#include <thread>

namespace {

void AddUp(windlass::Attempt& attempt) {
  std::int64_t sum = 0;
  for (const windlass::Row& row :
       attempt.Query("SELECT value FROM readings WHERE at >= :window_begin AND at < :window_end")) {
    sum += std::get<std::int64_t>(row[0]);
  }
  // This commits together with the step's receipt, or not at all.
  attempt.Execute("UPDATE total SET value = value + :sum", {{"sum", sum}});
  std::cout << "adding " << sum << std::endl;
  std::this_thread::sleep_for(std::chrono::milliseconds(100));  // time for you to kill it
}

}  // namespace

int main() {
  using std::chrono::January;
  try {
    windlass::LogToStderr();
    windlass::Plan plan("windlass.toml");
    plan.Register("add_up", AddUp);
    plan.Run(std::chrono::sys_days(January / 11 / 2020));
    for (const windlass::Load& load : plan.History()) {
      std::cout << "load " << load.number << ": " << load.state << ", " << load.recoveries
                << " recoveries\n";
    }
    return 0;
  } catch (const windlass::Error& error) {
    std::cerr << error.what() << '\n';
    return error.exit_code();
  }
}
