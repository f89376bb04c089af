// Which SQL a model's rows came from. Its receipt keeps this as its position, so a run knows it
// without asking the warehouse, and a `reset` clears it.
#pragma once

#include <string>
#include <string_view>

#include "plan/plan.h"

namespace windlass::loaders::model {

enum class Change : std::uint8_t {
  kNone,
  kNew,       // it has never run, or has been reset
  kKind,      // `materialize`
  kSql,       // its own
  kUpstream,  // that of a model which it reads
  kMixed,     // its rows came from more than one SQL
  kColumns,   // the same SQL has come to give more columns
};

std::string OriginOf(const plan::Model& model);
std::string MixedOriginOf(const plan::Model& model);
std::string WidenedOriginOf(const plan::Model& model);

Change ChangeSince(std::string_view origin, const plan::Model& model);
bool WasHistory(std::string_view origin);

// Whether an incremental model goes on without computing its old rows again, although they came
// from other SQL.
bool KeepsOutdatedRows(Change change, const plan::Model& model);

// For people: "its SQL has changed".
std::string_view Describe(Change change);

}  // namespace windlass::loaders::model
