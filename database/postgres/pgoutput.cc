#include "database/postgres/pgoutput.h"

#include <algorithm>

#include "database/value_text.h"

namespace windlass::database::postgres {

std::string_view Fields::Bytes(size_t count) {
  ok_ = ok_ && count <= rest_.size();
  const std::string_view bytes = rest_.substr(0, ok_ ? count : 0);
  rest_.remove_prefix(bytes.size());
  return bytes;
}

std::uint64_t Fields::Number(size_t bytes) { return NumberOfBytes(Bytes(bytes)); }

std::string_view Fields::Text() {
  const std::string_view text = Bytes(rest_.find('\0'));
  Bytes(1);
  return text;
}

Decoder::Decoder(std::span<const Followed> tables, std::span<const size_t> key_widths,
                 const ChangeStream::Take& take)
    : tables_(tables), key_widths_(key_widths), take_(take) {
  for (size_t i = 0; i < tables.size(); ++i) {
    for (const std::int64_t part : tables[i].source->parts) relations_[part].table = i;
  }
}

absl::Status Decoder::Decode(char type, Fields& fields) {
  if (type == 'R') DescribeRelation(fields);
  if (type == 'T') return DecodeTruncate(fields);
  return type == 'I' || type == 'U' || type == 'D' ? DecodeRow(type, fields) : absl::OkStatus();
}

// A partition may have its columns in another order than its table, so they are found by name.
void Decoder::DescribeRelation(Fields& fields) {
  const auto found = relations_.find(fields.Number(4));
  if (found == relations_.end()) return;
  Relation& relation = found->second;
  const std::vector<Column>& wanted = tables_[relation.table].columns;
  const size_t key_width = key_widths_[relation.table];
  fields.Text();    // its schema
  fields.Text();    // its name
  fields.Letter();  // its replica identity, which the columns' flags repeat
  relation.places.assign(fields.Number(2), -1);
  size_t usable = 0;
  for (int& place : relation.places) {
    const bool identifies = (fields.Number(1) & 1) != 0;
    const auto column = std::ranges::find(wanted, fields.Text(), &Column::name);
    fields.Bytes(8);  // its type and modifier
    if (column == wanted.end()) continue;
    place = static_cast<int>(column - wanted.begin());
    if (identifies || (key_width > 0 && static_cast<size_t>(place) >= key_width)) ++usable;
  }
  relation.sufficient = usable == wanted.size();
}

bool Decoder::ReadTuple(Fields& fields, const Relation& relation, Tuple& tuple) const {
  const std::vector<Column>& columns = tables_[relation.table].columns;
  tuple.values.assign(columns.size(), Value());
  if (tuple.bytes.size() < columns.size()) tuple.bytes.resize(columns.size());
  tuple.omitted.clear();
  if (fields.Number(2) != relation.places.size()) return false;
  for (const int place : relation.places) {
    const char form = fields.Letter();
    if (form != 'n' && form != 'u' && form != 't') return false;
    const std::string_view text = form == 't' ? fields.Bytes(fields.Number(4)) : "";
    if (place < 0 || form == 'n') continue;
    if (form == 'u') {
      tuple.omitted.push_back(place);
    } else if (columns[place].kind == Kind::kBoolean) {
      tuple.values[place] = Value::Integer(text == "t" ? 1 : 0);
    } else if (columns[place].kind == Kind::kBytes) {
      std::string& bytes = tuple.bytes[place];
      bytes.clear();
      if (!text.starts_with("\\x") || !AppendUnhexed(bytes, text.substr(2))) return false;
      tuple.values[place] = Value::Bytes(bytes);
    } else {
      tuple.values[place] = Value::Text(text);
    }
  }
  return fields.ok();
}

absl::Status Decoder::DecodeRow(char type, Fields& fields) {
  const auto found = relations_.find(fields.Number(4));
  if (found == relations_.end()) return absl::OkStatus();
  const Relation& relation = found->second;
  const Change unclear{Change::Kind::kUnclear, relation.table};
  if (!relation.sufficient) return take_(unclear);

  // An update that keeps its key has no old tuple, unless the replica identity is FULL.
  char part = fields.Letter();
  const bool has_before = part == 'K' || part == 'O';
  if (has_before && (!ReadTuple(fields, relation, before_) || !before_.omitted.empty())) {
    return take_(unclear);
  }
  if (type == 'D') {
    return take_(has_before ? Change{Change::Kind::kDelete, relation.table, before_.values}
                            : unclear);
  }
  if (has_before) part = fields.Letter();
  if (part != 'N' || !ReadTuple(fields, relation, after_)) return take_(unclear);

  // The old tuple has the large values of the replica identity. A large value is never NULL.
  std::erase_if(after_.omitted, [&](size_t place) {
    if (!has_before || before_.values[place].null()) return false;
    after_.values[place] = before_.values[place];
    return true;
  });
  const size_t key_width = key_widths_[relation.table];
  const auto needed = [&](size_t place) {
    return type == 'I' || key_width == 0 || place < key_width;
  };
  if (std::ranges::any_of(after_.omitted, needed)) return take_(unclear);
  if (type == 'I') return take_({Change::Kind::kInsert, relation.table, {}, after_.values});
  if (key_width == 0 && !has_before) return take_(unclear);
  return take_({Change::Kind::kUpdate, relation.table, (has_before ? before_ : after_).values,
                after_.values, after_.omitted});
}

// The warehouse does not know which of a table's rows were in a partition.
absl::Status Decoder::DecodeTruncate(Fields& fields) {
  const std::uint64_t count = fields.Number(4);
  fields.Letter();  // CASCADE and RESTART IDENTITY
  for (std::uint64_t i = 0; i < count && fields.ok(); ++i) {
    const auto found = relations_.find(fields.Number(4));
    if (found == relations_.end()) continue;
    const size_t table = found->second.table;
    const bool whole = tables_[table].source->parts.size() == 1;
    WL_TRY(take_({whole ? Change::Kind::kTruncate : Change::Kind::kUnclear, table}));
  }
  return absl::OkStatus();
}

}  // namespace windlass::database::postgres
