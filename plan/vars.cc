#include "plan/vars.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "base/secrets.h"
#include "plan/secret_words.h"
#include "plan/url.h"

namespace windlass::plan {
namespace {

bool IsIdentifier(std::string_view name) {
  return !name.empty() && !absl::ascii_isdigit(name.front()) &&
         std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

bool CheckVarName(const std::string& name, int line, Mistakes& mistakes) {
  if (!IsIdentifier(name)) {
    mistakes.Add(line, "the var `{}` cannot be bound: name it with letters, digits and `_`", name);
    return false;
  }
  if (std::ranges::count(Words("window_begin window_end project first_window mode"), name) > 0) {
    mistakes.Add(line, "windlass binds `:{}` itself; give the var another name", name);
    return false;
  }
  return true;
}

// Hides the value of a var whose name says that it is a secret.
Var MakeVar(const std::string& name, Scalar value, const std::string& written) {
  const std::string lower = absl::AsciiStrToLower(name);
  const bool secret = (NamesSecret(name) && std::holds_alternative<std::string>(value)) ||
                      std::ranges::any_of(Words("password passwd secret token"), [&](auto word) {
                        return absl::StrContains(lower, ToAbsl(word));
                      });
  if (secret) RegisterSecret(FormatScalar(value), "***");
  RegisterPasswords(FormatScalar(value));
  return {std::move(value), secret ? "***" : MaskPasswords(written)};
}

// A number only where nothing of the spelling would be lost: not "007", "+1" or "1e5".
Scalar PlainValue(const std::string& text) {
  if (text == "true" || text == "false") return text == "true";
  const char* end = text.data() + text.size();
  std::int64_t integer = 0;
  const auto whole = std::from_chars(text.data(), end, integer);
  if (whole.ec != std::errc()) return text;
  const std::string_view digits(text.data(), whole.ptr);
  if (whole.ptr == end) return digits == std::to_string(integer) ? Scalar(integer) : Scalar(text);
  constexpr size_t kExactDigits = 15;
  double number = 0;
  const bool decimal =
      (digits == std::to_string(integer) || digits == "-0") && text.back() != '.' &&
      text.size() <= kExactDigits + 1 &&
      std::from_chars(text.data(), end, number, std::chars_format::fixed).ptr == end;
  return decimal ? Scalar(number) : Scalar(text);
}

}  // namespace

std::optional<std::string> FillIn(const Value& value, Reading& reading) {
  std::string result;
  bool complete = true;
  std::string_view rest = value.text();
  for (size_t at = rest.find("${"); at != std::string_view::npos; at = rest.find("${")) {
    result += rest.substr(0, at);
    const bool escaped = at > 0 && rest[at - 1] == '$';
    rest.remove_prefix(at + 2);
    if (escaped) {
      result += '{';
      continue;
    }
    const std::string name(rest.substr(0, rest.find('}')));
    if (name.size() == rest.size() || !IsIdentifier(name)) {
      reading.mistakes.Add(
          value.line, "`{}` has a `${{` that is not ${{NAME}}; write `$${{` for it", value.key);
      return std::nullopt;
    }
    rest.remove_prefix(name.size() + 1);
    if (const char* found = std::getenv(name.c_str())) {
      if (!reading.Spend(std::string_view(found).size(), value.line)) return std::nullopt;
      RegisterSecret(found, "${" + name + "}");
      result += found;
      continue;
    }
    complete = false;
    if (reading.need_environment) {
      reading.mistakes.Add(value.line, "`{}` needs the environment variable {}, which is not set",
                           value.key, name);
    }
  }
  if (!complete) return std::nullopt;
  return result.append(rest);
}

void ReadVars(const Value* table, Reading& reading, Vars& vars) {
  if (table == nullptr) return;
  for (const Value& member : table->items) {
    if (!CheckVarName(member.key, member.line, reading.mistakes)) continue;
    Scalar value = member.scalar;
    if (member.kind == Value::Kind::kString) {
      value = FillIn(member, reading).value_or(member.text());
    } else if (member.kind == Value::Kind::kTime) {
      const std::optional<Time> time = ParseTime(member.text(), reading.plan.timezone);
      value = time ? Scalar(Instant{*time}) : Scalar();
    }
    if (std::holds_alternative<std::monostate>(value)) {
      reading.mistakes.Add(member.line, "the var `{}` must be a string, number, boolean or date",
                           member.key);
    }
    const Scalar& written = member.kind == Value::Kind::kTime ? value : member.scalar;
    vars[member.key] = MakeVar(member.key, value, FormatScalar(written));
  }
}

void OverrideVars(const std::vector<std::string>& arguments, Reading& reading, Vars& vars) {
  const Vars declared = arguments.empty() ? Vars() : vars;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.find('=');
    if (equals == std::string::npos) {
      reading.mistakes.Add(0, "--var takes NAME=VALUE");
      continue;
    }
    const std::string name = argument.substr(0, equals);
    const std::string text = argument.substr(equals + 1);
    if (!CheckVarName(name, 0, reading.mistakes)) continue;
    Scalar value = PlainValue(text);
    if (const auto found = declared.find(name); found != declared.end()) {
      if (std::holds_alternative<std::string>(found->second.value)) value = text;
      if (std::holds_alternative<Instant>(found->second.value)) {
        const std::optional<Time> time = ParseTime(text, reading.plan.timezone);
        if (!time)
          reading.mistakes.Add(0, "--var {} must be a date or a time, as in the plan", name);
        value = Instant{time.value_or(0)};
      }
    }
    vars[name] = MakeVar(name, std::move(value), text);
  }
}

}  // namespace windlass::plan
