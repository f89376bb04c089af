// The views as the commands show them; docs/audit.md lists the fields.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "audit/actions.h"
#include "audit/assessment.h"
#include "audit/coverage.h"
#include "audit/load.h"
#include "audit/status.h"
#include "audit/table.h"

namespace windlass::audit {

// CSV has the steps alone.
std::string RenderStatus(const Status& status, const Assessment& verdict, Format format);

// Takes the filter's steps, states and `when`. CSV has a row for each sequence, and for each
// attempt that has none.
std::string RenderLoad(const LoadDetail& detail, const std::vector<Restatement>& restated,
                       const Filter& filter, Format format);

Table HistoryTable(const std::vector<replay::Load>& loads);
Table LastUpdateTable(const std::vector<LastUpdate>& rows);
Table DimensionTable(const std::vector<ReportObject>& dimensions);
Table PartitionTable(const std::vector<ReportObject>& partitions);
Table CoverageTable(const std::vector<CoverageSpan>& spans);
Table ActionTable(const std::vector<OperatorAction>& actions);

// "load 7 (catch-up) failed: [2005-05-25T00:00:00Z, 2005-05-26T00:00:00Z)", and when it ran.
// `worked` is LoadDetail's.
std::string DescribeLoad(const replay::Load& load, std::optional<Duration> worked = std::nullopt);

// NULL for 0.
inline Cell CountOrNull(std::int64_t count) { return count == 0 ? Cell() : count; }

// Adds a member to a JSON object; `value` is JSON, and may end in a line break.
void AddMember(std::string& object, std::string_view name, std::string_view value);

// "the source keeps 1.5 MB of log for it"
std::string DescribeRetained(std::int64_t bytes);

}  // namespace windlass::audit
