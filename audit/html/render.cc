#include "audit/html/render.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>

#include "base/hint.h"

namespace windlass::audit::html {
namespace {

class StrictContext : public kainjow::mustache::context<std::string> {
 public:
  using context::context;

  const Data* get(const std::string& name) const override {
    static const Data kEmpty(false);
    const Data* value = context::get(name);
    if (value == nullptr) missing = name;
    return value != nullptr && value->is_string() && value->string_value().empty() ? &kEmpty
                                                                                   : value;
  }

  // Never from the values, so that nobody's text is taken for a template.
  const Data* get_partial(const std::string& name) const override {
    return &partials_.try_emplace(name, Embedded(name + ".html")).first->second;
  }

  mutable std::string missing;

 private:
  mutable std::map<std::string, Data> partials_;
};

}  // namespace

const std::string& Embedded(std::string_view file) {
  static const std::map<std::string_view, std::string> kFiles = {
#include <audit/html/templates.inc>
  };
  const auto found = kFiles.find(file);
  WL_CHECK(found != kFiles.end());
  return found->second;
}

absl::StatusOr<std::string> Render(std::string_view name, const Data& values) {
  kainjow::mustache::mustache parsed(Embedded(fmt::format("{}.html", name)));
  StrictContext context(&values);
  std::string page = parsed.render(context);
  if (!parsed.is_valid() || !context.missing.empty()) {
    return Failed(
        fmt::format("windlass has a bug in its template `{}`: {}", name,
                    parsed.is_valid() ? "no " + context.missing : parsed.error_message()));
  }
  return page;
}

List Prose(std::string_view message) {
  if (message.empty()) return {};
  const std::string text = CompleteHints(message);
  if (std::ranges::count(text, '`') % 2 != 0) {
    return {Object{{"text", text}, {"code", false}}};
  }
  List parts;
  for (const absl::string_view part : absl::StrSplit(text, '`')) {
    parts.emplace_back(Object{{"text", std::string{part}}, {"code", parts.size() % 2 == 1}});
  }
  return parts;
}

Data Remark(std::string_view message) {
  return message.empty() ? Data(false) : Data("parts", Prose(message));
}

}  // namespace windlass::audit::html
