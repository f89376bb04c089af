// In any bytes, the scanner's tokens are pieces of the text in order, and so are the statements
// that a script is split into.
#include <cstdint>

#include "sql/binding.h"
#include "sql/dialects/dialects.h"
#include "sql/scanner.h"
#include "sql/statement.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  using namespace windlass;
  using namespace windlass::sql;
  const std::string_view sql(reinterpret_cast<const char*>(data), size);
  for (const Dialect* dialect : {&Sqlite(), &Postgres(), &MySql(), &DuckDb(), &Standard()}) {
    Scanner scanner(*dialect, sql);
    Bindings bindings;
    size_t reached = 0;
    for (Token token = scanner.Next(); !token.end(); token = scanner.Next()) {
      WL_CHECK(token.offset >= reached && !token.text.empty());
      WL_CHECK(sql.substr(token.offset).starts_with(token.text));
      reached = token.offset + token.text.size();
      if (token.parameter()) bindings.emplace(token.name(), "value");
    }
    if (const auto bound = Bind(*dialect, Placeholders::kNumbered, sql, bindings); bound.ok()) {
      WL_CHECK(!bindings.empty() || bound->sql == sql);
    }
    const auto statements = Split(*dialect, sql);
    if (!statements.ok()) continue;
    reached = 0;
    for (const Statement& statement : *statements) {
      reached = sql.find(statement.sql, reached);
      WL_CHECK(reached != std::string_view::npos && !statement.sql.empty());
      reached += statement.sql.size();
    }
  }
  return 0;
}
