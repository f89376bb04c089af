#include "cli/command.h"

#include <csignal>
#include <filesystem>

#include "base/log.h"
#include "engine/world.h"
#include "plan/reader.h"

namespace windlass::cli {

std::string Arguments::Get(std::string_view name, std::string_view otherwise) const {
  const auto found = given_.find(name);
  return found == given_.end() || found->second.empty() ? std::string(otherwise)
                                                        : found->second.back();
}

std::vector<std::string> Arguments::All(std::string_view name) const {
  const auto found = given_.find(name);
  return found == given_.end() ? std::vector<std::string>() : found->second;
}

absl::StatusOr<std::optional<Time>> Arguments::GetTime(std::string_view name,
                                                       const std::string& zone) const {
  if (!Has(name)) return std::optional<Time>();
  if (const std::optional<Time> time = ParseTime(Get(name), zone)) return time;
  return BadInput(
      fmt::format("`{} {}` is not a time; write it as 2005-05-25, \"2005-05-25 10:00\" or "
                  "2005-05-25T10:00:00Z",
                  name, Get(name)));
}

absl::StatusOr<plan::Plan> Arguments::ReadPlan(bool need_environment) const {
  return plan::Read(PlanFile(), {.vars = All("--var"),
                                 .state = Get("--state"),
                                 .need_environment = need_environment,
                                 .environment = Get("--env")});
}

absl::StatusOr<std::string> Arguments::StateFolder() const {
  if (Has("--state")) return Get("--state");
  return plan::StateFolder(PlanFile(), Get("--env"));
}

std::vector<std::string> Arguments::PlanOptions(bool elsewhere) const {
  std::vector<std::string> words;
  const auto add_path = [&words](const char* name, const std::string& path) {
    std::error_code error;
    const std::filesystem::path whole = std::filesystem::absolute(path, error);
    words.insert(words.end(), {name, error ? path : whole.lexically_normal().string()});
  };
  if (elsewhere || Has("--plan")) add_path("--plan", PlanFile());
  if (Has("--state")) add_path("--state", Get("--state"));
  for (const char* name : {"--env", "--var"}) {
    for (const std::string& value : All(name)) words.insert(words.end(), {name, value});
  }
  return words;
}

engine::World& ProcessWorld() {
  static engine::World* const world = engine::MakeRealWorld().release();
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { world->stop = true; };
  action.sa_flags = SA_RESTART;
  WL_CHECK(sigaction(SIGINT, &action, nullptr) == 0 && sigaction(SIGTERM, &action, nullptr) == 0);
  return *world;
}

absl::Status LogToStateFolder(const plan::Plan& plan) {
  std::error_code error;
  std::filesystem::create_directories(plan.state, error);
  if (error) {
    return Failed(
        fmt::format("cannot make the state folder {}: {}; name another with `--state DIR`",
                    plan.state, error.message()));
  }
  return log::AddFile(plan.state + "/windlass.log");
}

}  // namespace windlass::cli
