// Each writes all of a query's rows into a draft, exactly or not at all, and returns how many.
#pragma once

#include <cstdint>

#include "database/fitter.h"
#include "database/tables.h"
#include "loaders/export/draft.h"
#include "loaders/loader.h"

namespace windlass::loaders::exports {

// CSV and JSON Lines. `source` is where the rows come from.
absl::StatusOr<std::int64_t> WriteLines(Attempt& attempt, const plan::Export& action,
                                        database::RowReader& rows, const database::Store& source,
                                        const Draft& draft);

absl::StatusOr<std::int64_t> WriteParquet(Attempt& attempt, database::RowReader& rows,
                                          const database::Store& source, const Draft& draft);

// The error for a value that the file cannot hold. `why` goes on from "the value".
inline absl::Status Unwritable(std::int64_t row, const database::Column& column,
                               std::string_view why) {
  return With(Failed(fmt::format("row {} of the query: the value of column `{}` {}", row,
                                 column.name, why)),
              Detail::kNext, "convert it in the query; then run `windlass run`");
}

}  // namespace windlass::loaders::exports
