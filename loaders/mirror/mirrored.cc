#include "loaders/mirror/mirrored.h"

#include <numeric>

#include "loaders/mirror/packer.h"
#include "loaders/rows/sink.h"
#include "sources/packed_row.h"

namespace windlass::loaders::mirror {
namespace {

using database::Column;
using database::Value;

std::vector<size_t> FirstPlaces(size_t count) {
  std::vector<size_t> places(count);
  std::iota(places.begin(), places.end(), 0);
  return places;
}

// Another reader's rows, each followed by the same values.
class Extended final : public database::RowReader {
 public:
  Extended(database::RowReader& reader, std::span<const Column> more, std::vector<Value> values)
      : reader_(reader), columns_(reader.columns()), values_(std::move(values)) {
    columns_.insert(columns_.end(), more.begin(), more.end());
  }

  const std::vector<Column>& columns() const override { return columns_; }

  absl::StatusOr<bool> Next(std::span<Value> row) override {
    std::ranges::copy(values_, row.last(values_.size()).begin());
    return reader_.Next(row.first(row.size() - values_.size()));
  }

 private:
  database::RowReader& reader_;
  std::vector<Column> columns_;
  std::vector<Value> values_;
};

}  // namespace

Mirrored::Mirrored(const Ends& ends, const Chosen& table, database::Table made)
    : ends_(ends),
      table_(table),
      warehouse_(ends.attempt.warehouse),
      made_(std::move(made)),
      stamp_(FormatTime(ends.stamp)) {
  for (const Column& column : table.columns) columns_.push_back(*made_.Find(column.name));
  for (size_t i = 0; i < table.key_width; ++i) columns_[i].in_key = true;
  if (!ends.mirror.changed_column.empty()) changed_ = made_.Find(ends.mirror.changed_column);
  if (!ends.mirror.deleted_column.empty()) deleted_ = made_.Find(ends.mirror.deleted_column);
  for (const Column* column : {changed_, deleted_}) {
    if (column == nullptr) continue;
    own_.push_back(*column);
    offered_.push_back(
        {.kind = column == changed_ ? database::Kind::kInstant : database::Kind::kBoolean});
  }
}

std::string Mirrored::Quote(const Column& column) const {
  return warehouse_.tables().Quote(column.name);
}

absl::StatusOr<Mirrored::Count> Mirrored::CountRows() const {
  const std::string living =
      marks_deleted() ? fmt::format("CASE WHEN {} IS NOT TRUE THEN 1 END", Quote(*deleted_)) : "*";
  WL_ASSIGN(const database::Rows rows,
            warehouse_.Query(fmt::format("SELECT count({}), count(*) FROM {}", living, made_.sql),
                             {}, 1));
  const auto number = [&rows](size_t column) {
    return database::ParseInteger(FormatScalar(rows.values.at(0).at(column))).value_or(0);
  };
  return Count{number(0), number(1)};
}

absl::Status Mirrored::Read(const std::string& condition, const sources::TakeRecord& take) const {
  const bool located = table_.key_width == 0;
  const std::string sql =
      fmt::format("SELECT {}{} FROM {} WHERE ({}){}",
                  database::ColumnLists(warehouse_.tables(), columns_, {}).All(),
                  located ? ", " + ends_.home->Locator() : "", made_.sql,
                  condition.empty() ? "1 = 1" : condition,
                  marks_deleted() ? fmt::format(" AND {} IS NOT TRUE", Quote(*deleted_)) : "");
  WL_ASSIGN(const auto reader, warehouse_.tables().Read(sql, {}));
  Packer packer(ends_, reader->columns(), ends_.home_store, columns_);
  std::vector<Value> row(reader->columns().size());
  std::string packed;
  for (std::int64_t count = 0;; ++count) {
    if (count % 1024 == 0) WL_TRY(ends_.attempt.watch.Check());
    WL_ASSIGN(const bool found, reader->Next(row));
    if (!found) return absl::OkStatus();
    packed.clear();
    // A value that somebody else has written need not fit. It then simply differs.
    packer.Pack(std::span(row).first(columns_.size()), {}, packed);
    if (located) sources::PackValue(packed, row.back());
    WL_TRY(take(packed));
  }
}

absl::Status Mirrored::WithKeys(
    const sources::Tape& keys,
    const std::function<absl::Status(const database::ColumnLists&)>& work) const {
  const std::span<const Column> key = columns().first(table_.key_width);
  WL_ASSIGN(const database::Table stage, ends_.home->MakeKeys(made_, key));
  WL_TRY(Write(stage, keys, key.size(), {}, false));
  WL_TRY(ends_.home->KeysWritten());
  WL_TRY(work(database::ColumnLists(warehouse_.tables(), key, FirstPlaces(key.size()))));
  return ends_.home->DropKeys();
}

absl::Status Mirrored::ReadKeys(const sources::Tape& keys, const sources::TakeRecord& take) const {
  return WithKeys(keys, [&](const database::ColumnLists& lists) {
    return Read(ends_.home->HasKeys(lists), take);
  });
}

absl::StatusOr<Mirrored::Own> Mirrored::OwnColumns(bool deleted) const {
  Own own{own_};
  // The stamp is not in the source's `time_format`. Without one, the packer always converts it.
  database::Store store = ends_.source_store;
  store.time_format.clear();
  Packer packer(ends_, offered_, store, own.columns);
  if (!packer.Pack(OwnValues(deleted), {}, own.packed)) return Failed(packer.misfit());
  return own;
}

std::vector<Value> Mirrored::OwnValues(bool deleted) const {
  std::vector<Value> values;
  if (changed_ != nullptr) values.push_back(Value::Text(stamp_));
  if (deleted_ != nullptr) values.push_back(Value::Integer(deleted ? 1 : 0));
  return values;
}

absl::StatusOr<Scalar> Mirrored::Stamp() const {
  WL_ASSIGN(const Own own, OwnColumns(false));
  Value value;
  sources::UnpackValues(own.packed, {&value, 1});
  if (value.tag == Value::Tag::kText) return Scalar(std::string(value.text));
  return value.tag == Value::Tag::kFloat ? Scalar(value.real) : Scalar(value.integer);
}

absl::Status Mirrored::Write(const database::Table& table, const sources::Tape& rows, size_t width,
                             const Own& own, bool upsert) const {
  if (rows.empty()) return absl::OkStatus();
  const std::span<const Column> written = columns().first(width);
  std::vector<Column> all(written.begin(), written.end());
  all.insert(all.end(), own.columns.begin(), own.columns.end());
  std::vector<Value> row(all.size());
  sources::UnpackValues(own.packed, std::span(row).subspan(width));
  WL_ASSIGN(
      const auto writer,
      warehouse_.tables().Write(table, std::move(all), FirstPlaces(upsert ? table_.key_width : 0)));
  std::int64_t count = 0;
  WL_TRY(rows.Each([&](std::string_view packed) {
    if (++count % 1024 == 0) WL_TRY(ends_.attempt.watch.Check());
    sources::UnpackValues(packed, std::span(row).first(width));
    return writer->Add(row);
  }));
  return writer->Finish().status();
}

absl::Status Mirrored::RemoveLocated(const sources::Tape& locators) const {
  constexpr size_t kAtOnce = 5000;
  std::vector<std::string> some;
  WL_TRY(locators.Each([&](std::string_view packed) {
    Value value;
    sources::UnpackValues(packed, {&value, 1});
    const bool number = value.tag == Value::Tag::kInteger;
    some.push_back(number ? std::to_string(value.integer) : std::string(value.text));
    if (some.size() < kAtOnce) return absl::OkStatus();
    return ends_.home->DeleteAt(made_, std::exchange(some, {}));
  }));
  return some.empty() ? absl::OkStatus() : ends_.home->DeleteAt(made_, some);
}

// Deletes come first, since the warehouse may call two keys equal that are spelt apart: 1.0
// and 1.00.
absl::Status Mirrored::Apply(const Edits& edits) const {
  if (table_.key_width == 0) {
    WL_TRY(RemoveLocated(edits.removed));
  } else if (marks_deleted()) {
    WL_ASSIGN(const Own gone, OwnColumns(true));
    WL_TRY(Write(made_, edits.removed, table_.key_width, gone, true));
    WL_TRY(Write(made_, edits.buried, columns_.size(), gone, true));
  } else if (!edits.removed.empty()) {
    WL_TRY(WithKeys(edits.removed, [this](const database::ColumnLists& lists) {
      return warehouse_.Execute(ends_.home->DeleteKeys(made_, lists), {}).status();
    }));
  }
  WL_ASSIGN(const Own own, OwnColumns(false));
  WL_TRY(Write(made_, edits.changed, columns_.size(), own, true));
  return Write(made_, edits.added, columns_.size(), own, marks_deleted());
}

absl::StatusOr<std::int64_t> Mirrored::Copy() const {
  WL_ASSIGN(const auto rows,
            ends_.source->connection().tables().Read(SourceQuery(ends_, table_), {}));
  Target target{made_, columns_};
  target.columns.insert(target.columns.end(), own_.begin(), own_.end());
  target.offered = FirstPlaces(target.columns.size());
  // The writer treats these as the source's values, which it may not convert. If it would not give
  // them the warehouse's spelling, they get it here.
  WL_ASSIGN(const Own own, OwnColumns(false));
  std::vector<Value> values = OwnValues(false);
  std::string passed;
  Packer(ends_, offered_, ends_.source_store, own_).Pack(values, {}, passed);
  if (passed != own.packed) sources::UnpackValues(own.packed, values);
  Extended extended(*rows, offered_, std::move(values));
  const auto blame = [this](const absl::Status& error, const RowFault& fault) {
    return fault.misfit ? CannotHold(table_.origin, MessageOf(error)) : error;
  };
  WL_ASSIGN(
      const RowCounts counts,
      WriteRows(ends_.attempt, target, own_.empty() ? *rows : extended, ends_.source_store, blame));
  return counts.read;
}

absl::StatusOr<std::int64_t> Mirrored::Empty() const {
  return warehouse_.Execute("DELETE FROM " + made_.sql, {});
}

absl::StatusOr<std::int64_t> Mirrored::Truncate() const {
  if (!marks_deleted()) return Empty();
  Bindings bindings;
  if (changed_ != nullptr) {
    WL_ASSIGN(bindings["stamp"], Stamp());
  }
  return warehouse_.Execute(
      fmt::format("UPDATE {0} SET {1} = TRUE{2} WHERE {1} IS NOT TRUE", made_.sql, Quote(*deleted_),
                  changed_ == nullptr ? "" : fmt::format(", {} = :stamp", Quote(*changed_))),
      bindings);
}

absl::Status Mirrored::FillOwnColumns() const {
  const auto fill = [this](const Column& column, const Scalar& value) {
    return warehouse_
        .Execute(
            fmt::format("UPDATE {0} SET {1} = :value WHERE {1} IS NULL", made_.sql, Quote(column)),
            {{"value", value}})
        .status();
  };
  if (deleted_ != nullptr) WL_TRY(fill(*deleted_, false));
  if (changed_ == nullptr) return absl::OkStatus();
  WL_ASSIGN(const Scalar stamp, Stamp());
  return fill(*changed_, stamp);
}

}  // namespace windlass::loaders::mirror
