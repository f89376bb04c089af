// One windlass process: the engine's World, with a fault at any call.
#pragma once

#include <memory>
#include <string>

#include "engine/world.h"
#include "tests/simulation/universe.h"

namespace windlass::simulation {

// A killed process is one whose every later call fails and does nothing.
class Process final : public engine::World {
 public:
  // One call in `fault_rate` meets a fault; none if it is 0.
  Process(Universe& universe, Errand errand, int fault_rate);

  Universe& universe() { return universe_; }
  const std::shared_ptr<const Errand>& errand() const { return errand_; }
  const std::string& name() const { return errand_->host->name; }
  bool dead() const { return dead_; }
  bool restating() const { return errand_->host->marks.back().kind == schemas::LoadKind::Restate; }
  bool met_fault() const { return met_fault_; }

  // Draws this call's fault, and lets it strike unless it is for the caller to act out.
  Fault Draw();
  // Lets the time pass, and others run, then draws.
  Fault Spend(Duration duration);
  // Counts and traces a fault.
  void Note(std::string_view fault);

  Time Now() override;
  void Sleep(Duration duration) override;
  std::int64_t Random() override;
  absl::StatusOr<std::unique_ptr<journal::Lock>> LockFolder(const std::string& folder,
                                                            const std::string& command) override;
  absl::StatusOr<std::unique_ptr<journal::Store>> OpenStore(const std::string& folder) override;
  absl::StatusOr<std::string> SetAside(const std::string& folder) override;
  absl::StatusOr<std::unique_ptr<database::Connection>> Connect(const database::Settings& settings,
                                                                const Watch& watch) override;
  absl::StatusOr<std::unique_ptr<loaders::Loader>> MakeLoader(const plan::Plan& plan,
                                                              const plan::Step& step) override;
  std::unique_ptr<engine::Workers> MakeWorkers(int jobs) override;
  absl::StatusOr<std::unique_ptr<journal::Journal>> ReadJournal(const std::string& folder) override;

 private:
  void Kill();

  Universe& universe_;
  const std::shared_ptr<const Errand> errand_;
  const int fault_rate_;
  bool dead_ = false;
  bool met_fault_ = false;
  int calls_ = 0;
};

}  // namespace windlass::simulation
