// What a sequence did to rows, for the journal.
#pragma once

#include "loaders/loader.h"
#include "schemas/journal_generated.h"
#include "sql/dialect.h"

namespace windlass::engine {

// Sets the event's counts. Where the report gives none apart, the verb of its SQL says what its
// `rows` are.
void SetRowCounts(schemas::SequenceRanT& event, const loaders::SequenceReport& report,
                  const sql::Dialect& dialect);

}  // namespace windlass::engine
