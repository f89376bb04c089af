#include "plan/clearing.h"

#include <absl/strings/ascii.h>

#include "sql/effects/tokens.h"
#include "sql/url.h"

namespace windlass::plan {

Clearing ClearingOf(const Plan& plan, const Step& step) {
  bool bound = false;
  bool first = false;
  bool filtered = false;
  Clearing clearing;
  for (const Script& script : step.clear) {
    const sql::Tokens tokens(sql::WarehouseDialect(plan.warehouse.url), script.text,
                             plan.VarsOf(step));
    for (size_t at = 0; at < tokens.size(); ++at) {
      bool begins = false;
      bool above = false;
      bool below = false;
      for (const size_t end = tokens.StatementEnd(at); at < end; ++at) {
        const sql::Token& token = tokens[at];
        const bool value = token.kind == sql::Token::Kind::kValue;
        bound = bound || sql::IsBound(token);
        first = first || (value && token.name() == "first_window");
        begins = begins || (value && token.name() == "window_begin");
        above = above || token.Is(">");
        below = below || token.Is("<") || (value && token.name() == "window_end");
        filtered = filtered || (value && !sql::IsBound(token)) || token.text.starts_with('\'') ||
                   absl::ascii_isdigit(token.text.front()) ||
                   token.IsAny({"select", "using", "join", "is", "not", "true", "false"});
      }
      clearing.open_ended = clearing.open_ended || (begins && above && !below);
    }
  }
  clearing.only_first = first && !bound;
  clearing.unfiltered = bound && !filtered;
  return clearing;
}

}  // namespace windlass::plan
