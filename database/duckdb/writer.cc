#include "database/duckdb/writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <utility>

#include "base/secrets.h"
#include "database/duckdb/stage.h"
#include "database/duckdb/types.h"
#include "database/file_engine.h"

namespace windlass::database::duckdb {
namespace {

// An upsert's rows wait here, each with its number.
constexpr std::string_view kWaiting = "temp.main.windlass_stage";
// Two batches are in memory at a time, and DuckDB copies one.
constexpr size_t kBatchBytes = size_t{6} << 20;

struct MergeSql {
  std::string nudge;   // runs first; empty if no column needs it
  std::string update;  // empty if all columns are in the key
  std::string insert;
};

// Whether DuckDB's own cast keeps every value.
bool CastsExactly(const Column& from, const Column& to) {
  if (from.kind == Kind::kInteger && to.kind == Kind::kInteger) {
    return from.is_unsigned == to.is_unsigned ? from.bits <= to.bits
                                              : from.is_unsigned && from.bits < to.bits;
  }
  if (IdOf(from) == TypeId::kDecimal && IdOf(to) == TypeId::kDecimal) {
    return from.scale <= to.scale && from.precision - from.scale <= to.precision - to.scale;
  }
  return from.type == to.type;
}

// While a batch is filled, another thread inserts the one before it.
class ChunkWriter final : public RowWriter {
 public:
  ChunkWriter(Session& session, std::vector<Column> columns, std::optional<MergeSql> merge)
      : session_(session), columns_(std::move(columns)), merge_(std::move(merge)) {
    for (const Column& column : columns_) {
      const Stage& stage = stages_.emplace_back(column, session.settings().timezone == "UTC");
      types_.push_back(owned_types_.emplace_back(stage.Type()).get());
    }
  }

  ~ChunkWriter() override {
    if (sending_.valid()) sending_.wait();
    if (appender_ == nullptr) return;
    Api().appender_clear(appender_);  // or destroying it would write what is left
    Api().appender_destroy(&appender_);
  }

  // `head` is an INSERT without its rows.
  absl::Status Open(const std::string& head) {
    head_ = head;
    std::vector<const char*> names;
    std::vector<std::string> values;
    for (const Column& column : columns_) {
      names.push_back(column.name.c_str());
      const std::string name = sql::QuoteWith('"', column.name);
      values.push_back(IdOf(column) == TypeId::kGeometry ? "st_geomfromwkb(" + name + ")" : name);
    }
    const std::string sql =
        fmt::format("{} SELECT {} FROM windlass_rows", head, fmt::join(values, ", "));
    WL_TRY(session_.Open());
    return Call([&] {
      return Api().appender_create_query(session_.handle(), sql.c_str(), types_.size(),
                                         types_.data(), "windlass_rows", names.data(),
                                         &appender_) == 0;
    });
  }

  absl::Status Add(std::span<const Value> row) override {
    if (filled_ == 0) {
      batch_.emplace_back(Api().create_data_chunk(types_.data(), types_.size()));
      for (size_t i = 0; i < stages_.size(); ++i) {
        stages_[i].Start(Api().data_chunk_get_vector(batch_.back().get(), i));
      }
    }
    ++added_;
    for (size_t i = 0; i < row.size(); ++i) {
      bytes_ += sizeof(ListCell) + row[i].text.size();
      if (stages_[i].Put(filled_, row[i])) continue;
      refused_ = added_;
      return Failed(Redact(fmt::format("column `{}` has a time that its type {} cannot hold",
                                       columns_[i].name, columns_[i].type)));
    }
    if (++filled_ == kChunkRows) EndChunk();
    return bytes_ < kBatchBytes ? absl::OkStatus() : Send();
  }

  absl::StatusOr<std::optional<std::int64_t>> Drain(RowReader& reader,
                                                    const Progress& /*progress*/) override {
    const auto* rows = dynamic_cast<const Selectable*>(&reader);
    // A key's values must be looked at, for NULL.
    if (rows == nullptr || merge_ ||
        !std::ranges::equal(reader.columns(), columns_, CastsExactly)) {
      return std::optional<std::int64_t>();
    }
    const absl::StatusOr<std::int64_t> count = Run(head_ + " " + rows->Select());
    if (!count.ok()) return rows->Explain(count.status());
    added_ = *count;
    return std::optional(added_);
  }

  absl::StatusOr<std::int64_t> Finish() override {
    WL_TRY(Send());
    WL_TRY(Sent());
    if (!merge_) return added_;
    if (!merge_->nudge.empty()) WL_TRY(Run(merge_->nudge).status());
    std::int64_t updated = 0;
    if (!merge_->update.empty()) {
      WL_ASSIGN(updated, Run(merge_->update));
    }
    WL_ASSIGN(inserted_, Run(merge_->insert));
    WL_TRY(Run(fmt::format("DROP TABLE {}", kWaiting)).status());
    return updated + *inserted_;
  }

  std::optional<std::int64_t> inserted() const override { return inserted_; }
  std::int64_t refused_row() const override { return refused_; }

 private:
  absl::Status Call(const std::function<bool()>& call) {
    return With(session_.Watched(call, [this] { return Api().appender_error(appender_); }),
                Detail::kOffset, "");
  }

  absl::StatusOr<std::int64_t> Run(const std::string& sql) {
    absl::StatusOr<std::int64_t> rows = session_.Execute(sql);
    if (!rows.ok()) return With(rows.status(), Detail::kOffset, "");
    return rows;
  }

  void EndChunk() {
    if (filled_ > 0) Api().data_chunk_set_size(batch_.back().get(), std::exchange(filled_, 0));
  }

  absl::Status Sent() { return sending_.valid() ? sending_.get() : absl::OkStatus(); }

  absl::Status Send() {
    EndChunk();
    bytes_ = 0;
    WL_TRY(Sent());
    if (batch_.empty()) return absl::OkStatus();
    sending_ = std::async(std::launch::async, [this, batch = std::exchange(batch_, {})]() mutable {
      return Call([&] {
        for (OwnedChunk& chunk : batch) {
          if (Api().append_data_chunk(appender_, chunk.get()) != 0) return false;
          chunk.reset();
        }
        return Api().appender_flush(appender_) == 0;
      });
    });
    return absl::OkStatus();
  }

  Session& session_;
  const std::vector<Column> columns_;
  const std::optional<MergeSql> merge_;
  std::string head_;
  std::vector<Stage> stages_;
  std::vector<OwnedType> owned_types_;
  std::vector<TypeHandle> types_;
  AppenderHandle appender_ = nullptr;
  std::vector<OwnedChunk> batch_;
  size_t filled_ = 0;  // rows in its last chunk, unless that has ended
  size_t bytes_ = 0;
  std::future<absl::Status> sending_;
  std::int64_t added_ = 0;
  std::int64_t refused_ = 0;
  std::optional<std::int64_t> inserted_;
};

// The waiting table's columns are numbered, since one named `rowid` would hide the rows' order.
// `version` is the quoted column that tells which row is newest, if there is one.
MergeSql MergeOf(const Table& table, const ColumnLists& lists, std::span<const Column> columns,
                 const std::string& version) {
  std::vector<std::string> numbered;
  numbered.reserve(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) numbered.push_back(fmt::format("c{}", i));
  const std::string winner =
      version.empty()
          ? fmt::format("windlass_row = max(windlass_row) OVER (PARTITION BY {})", lists.Key())
          : fmt::format(
                "row_number() OVER (PARTITION BY {} ORDER BY {} DESC NULLS LAST, "
                "windlass_row DESC) = 1",
                lists.Key(), version);
  const std::string last = fmt::format(
      "(SELECT * FROM (SELECT {}, rowid FROM {}) AS w({}, windlass_row) "
      "QUALIFY {}) AS s",
      fmt::join(numbered, ", "), kWaiting, lists.All(), winner);
  const std::string match = lists.Key("t.{0} = s.{0}", " AND ");
  const auto update = [&](const std::string& assignments) {
    return fmt::format("UPDATE {} AS t SET {} FROM {} WHERE {}{}", table.sql, assignments, last,
                       match,
                       version.empty() ? "" : " AND " + IsNoOlder("s." + version, "t." + version));
  };
  // DuckDB passes over an update to a value that it calls equal, as it does 1 month and 30 days.
  // Such an interval is first changed to another.
  std::vector<std::string> nudges;
  std::vector<std::string> alike;
  for (const Column& column : columns) {
    const std::string name = sql::QuoteWith('"', column.name);
    if (IdOf(column) != TypeId::kInterval || column.in_key || name == version) continue;
    alike.push_back(fmt::format("t.{0} = s.{0} AND t.{0}::VARCHAR <> s.{0}::VARCHAR", name));
    nudges.push_back(
        fmt::format("{0} = if({1}, t.{0} + INTERVAL 1 MICROSECOND, t.{0})", name, alike.back()));
  }
  return {nudges.empty()
              ? ""
              : fmt::format("{} AND ({})", update(fmt::format("{}", fmt::join(nudges, ", "))),
                            fmt::join(alike, " OR ")),
          lists.only_key() ? "" : update(lists.Rest("{0} = s.{0}")),
          fmt::format("INSERT INTO {0} ({1}) SELECT {1} FROM {2} ANTI JOIN {0} AS t ON {3} "
                      "ORDER BY s.windlass_row",
                      table.sql, lists.All(), last, match)};
}

}  // namespace

absl::StatusOr<std::unique_ptr<RowWriter>> MakeWriter(Session& session, const Tables& tables,
                                                      const Table& table,
                                                      std::vector<Column> columns,
                                                      const std::vector<size_t>& key,
                                                      std::optional<size_t> newest) {
  const ColumnLists lists(tables, columns, key);
  std::string head = fmt::format("INSERT INTO {} ({})", table.sql, lists.All());
  std::optional<MergeSql> merge;
  if (!key.empty()) {
    for (const size_t place : key) columns[place].in_key = true;
    std::vector<std::string> list;
    list.reserve(columns.size());
    for (const Column& column : columns) {
      list.push_back(fmt::format("t.{} AS c{}", tables.Quote(column.name), list.size()));
    }
    WL_TRY(session
               .Execute(
                   fmt::format("CREATE OR REPLACE TEMP TABLE {} AS SELECT {} FROM {} AS t LIMIT 0",
                               kWaiting, fmt::join(list, ", "), table.sql))
               .status());
    head = fmt::format("INSERT INTO {}", kWaiting);
    merge = MergeOf(table, lists, columns, newest ? tables.Quote(columns[*newest].name) : "");
  }
  auto writer = std::make_unique<ChunkWriter>(session, std::move(columns), std::move(merge));
  WL_TRY(writer->Open(head));
  return writer;
}

}  // namespace windlass::database::duckdb
