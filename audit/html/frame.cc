// What surrounds the views, the pages that need no journal, and the report.
#include "audit/html/parts.h"
#include "audit/text.h"
#include "base/hint.h"

namespace windlass::audit::html {

absl::StatusOr<std::string> Message(std::string_view title, std::string_view message) {
  return Render("message",
                Object{{"title", std::string(title)}, {"message", CompleteHints(message)}});
}

absl::StatusOr<std::string> SignIn(bool wrong_token, std::string_view name) {
  return Render("sign_in", Object{{"wrong", wrong_token}, {"name", std::string(name)}});
}

absl::StatusOr<std::string> Frame(const Surround& surround, const std::string& content) {
  List tabs;
  for (const Surround::Tab& tab : surround.tabs) {
    tabs.emplace_back(Object{{"name", tab.name}, {"href", tab.href}, {"current", tab.current}});
  }
  WL_ASSIGN(const std::string page, Render("frame", Object{{"title", surround.title},
                                                           {"plan", surround.plan},
                                                           {"now", Moment(surround.now)},
                                                           {"tabs", tabs},
                                                           {"live", surround.live},
                                                           {"updates", surround.updates},
                                                           {"user", surround.user},
                                                           {"may_sign_in", surround.may_sign_in},
                                                           {"style", Embedded("page.css")},
                                                           {"content", content}}));
  // A database's words need not be UTF-8.
  return Escape(page, Escaping::kCsv);
}

const std::string& Script() { return Embedded("page.js"); }

absl::StatusOr<std::string> Report(const Reader& reader, const Circumstances& circumstances,
                                   Time now) {
  WL_ASSIGN(const Evidence evidence, Gather(reader, circumstances, now));
  Results results;
  const Visit visit{.reader = reader,
                    .results = results,
                    .plan = circumstances.plan.get(),
                    .now = now,
                    .live = false};
  const auto& newest = reader.state().load;
  const bool whole = newest && newest->first_event >= reader.journal().first();
  std::string content;
  for (const auto& part : {Overview(visit, evidence, Assess(evidence, now)), Tables(visit),
                           Coverage(visit), Cubes(visit), Past(visit), Loads(visit),
                           whole ? Load(visit, newest->number) : std::string()}) {
    WL_TRY(part.status());
    content += *part;
  }
  return Frame({.title = "Report",
                .plan = reader.state().binding.plan,
                .now = now,
                .tabs = {{"Tables", "#tables"},
                         {"Coverage", "#coverage"},
                         {"Failures", "#failures"},
                         {"Commands", "#commands"},
                         {"Loads", "#loads"}},
                .live = false},
               content);
}

}  // namespace windlass::audit::html
