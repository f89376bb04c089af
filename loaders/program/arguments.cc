#include "loaders/program/arguments.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/secrets.h"
#include "loaders/command/child.h"
#include "plan/keys.h"
#include "plan/limits.h"
#include "plan/secret_words.h"
#include "plan/text_file.h"
#include "plan/url.h"

namespace windlass::loaders::programs {
namespace {

std::string LeadingName(std::string_view text) {
  return {text.begin(), std::ranges::find_if_not(
                            text, [](char c) { return absl::ascii_isalnum(c) || c == '_'; })};
}

// A program that fails often prints the URL or the JSON that it sent.
void RegisterInAllSpellings(std::string_view value, const std::string& label) {
  std::string in_url;
  for (const char c : value) {
    const bool plain = absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.' || c == '~';
    in_url += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  const std::string in_json =
      nlohmann::json(value).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  RegisterSecret(value, label);
  RegisterSecret(in_url, label);
  RegisterSecret(absl::StrReplaceAll(in_url, {{"%20", "+"}}), label);
  RegisterSecret(absl::StrReplaceAll(in_url, {{"%2F", "/"}}), label);
  RegisterSecret(in_json.substr(1, in_json.size() - 2), label);
}

std::optional<std::string> ValueOfVariable(const Program& program, const std::string& name) {
  for (const std::string& variable : program.variables) {
    if (variable.starts_with(name + "=")) return variable.substr(name.size() + 1);
  }
  const char* value = std::getenv(name.c_str());
  if (value == nullptr) return std::nullopt;
  RegisterInAllSpellings(value, "${" + name + "}");
  return value;
}

absl::StatusOr<std::string> Filled(const Program& program, std::string_view rest) {
  std::string result;
  for (size_t at = rest.find("${"); at != std::string_view::npos; at = rest.find("${")) {
    result += rest.substr(0, at);
    const bool escaped = at > 0 && rest[at - 1] == '$';
    rest.remove_prefix(at + 2);
    const std::string name = LeadingName(rest);
    if (escaped || name.empty() || !rest.substr(name.size()).starts_with('}')) {
      result += escaped ? "{" : "${";
      continue;
    }
    const std::optional<std::string> value = ValueOfVariable(program, name);
    if (!value) {
      return With(Failed(fmt::format(
                      "`program` needs the environment variable {}, which is not set", name)),
                  Detail::kNext, "set it, or write `$${` for a `${` that is the program's own");
    }
    result += *value;
    rest.remove_prefix(name.size() + 1);
  }
  return result.append(rest);
}

void RegisterShellVariables(const Program& program, std::string_view rest) {
  for (size_t at = rest.find('$'); at != std::string_view::npos; at = rest.find('$')) {
    rest.remove_prefix(at + (rest.substr(at).starts_with("${") ? 2 : 1));
    ValueOfVariable(program, LeadingName(rest));
  }
}

void RegisterSecretVariables() {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const std::string name = LeadingName(variable);
    if (name.size() == variable.size() || !plan::NamesSecret(name)) continue;
    RegisterInAllSpellings(variable.substr(name.size() + 1), "${" + name + "}");
  }
}

// The program says best what is wrong with a file that cannot be read.
void RegisterConfiguration(const std::string& folder, std::string_view name) {
  const std::filesystem::path path = std::filesystem::path(folder) / name;
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) return;
  const absl::StatusOr<std::string> text = plan::ReadBytes(path, plan::kMebibyte);
  if (text.ok()) RegisterSecretSettings(*text);
}

}  // namespace

absl::Status FillArguments(Program& program) {
  RegisterSecretVariables();
  std::vector<std::string_view> words;
  if (IsShellCommand(program.argv)) {
    RegisterShellVariables(program, program.argv.back());
    words = plan::Words(program.argv.back());
  } else {
    for (std::string& argument : program.argv) {
      WL_ASSIGN(argument, Filled(program, argument));
      words.emplace_back(argument);
    }
  }
  constexpr std::string_view kJoined = "--config=";
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i].starts_with(kJoined)) {
      RegisterConfiguration(program.folder, words[i].substr(kJoined.size()));
    } else if (i > 0 && (words[i - 1] == "--config" || words[i - 1] == "-c")) {
      RegisterConfiguration(program.folder, words[i]);
    }
  }
  return absl::OkStatus();
}

bool RegisterSecretSettings(std::string_view json) {
  using Json = nlohmann::json;
  bool found = false;
  bool secret = false;
  const auto see = [&](int /*depth*/, Json::parse_event_t event, Json& parsed) {
    if (!parsed.is_string()) return true;
    const auto& text = parsed.get_ref<const std::string&>();
    if (event == Json::parse_event_t::key) {
      secret = plan::NamesSecret(text);
    } else if (secret && !text.empty()) {
      RegisterInAllSpellings(text, "***");
      found = true;
    } else if (text.find("://") != std::string::npos) {
      plan::RegisterPasswords(text);
    }
    return true;
  };
  // What cannot be read may hold anything.
  return Json::parse(json, see, /*allow_exceptions=*/false).is_discarded() || found;
}

}  // namespace windlass::loaders::programs
