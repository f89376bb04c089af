#include "database/duckdb/stage.h"

#include <algorithm>

#include "database/duckdb/json.h"
#include "database/duckdb/spelling.h"
#include "database/duckdb/types.h"
#include "database/value_text.h"

namespace windlass::database::duckdb {
namespace {

TypeId StagedAs(const Column& column) {
  const TypeId id = IdOf(column);
  switch (column.kind) {
    case Kind::kInteger:
      return id == TypeId::kUBigInt ? TypeId::kVarchar : TypeId::kBigInt;
    case Kind::kFloat:
      return TypeId::kDouble;
    case Kind::kBytes:
      return TypeId::kBlob;
    case Kind::kDecimal:
    case Kind::kUuid:
      return TypeId::kVarchar;
    case Kind::kOther:
      return id == TypeId::kInterval || id == TypeId::kTimeTz ? id : TypeId::kVarchar;
    default:
      return id == TypeId::kArray ? TypeId::kList : id;
  }
}

bool HasElements(TypeId id) { return id == TypeId::kList || id == TypeId::kMap; }

}  // namespace

Stage::Stage(const Column& column, bool in_utc)
    : column_(&column), in_utc_(in_utc), id_(StagedAs(column)) {
  if (column.kind != Kind::kJson) return;
  parts_.reserve(column.parts.size());
  for (const Column& part : column.parts) parts_.emplace_back(part, in_utc);
}

OwnedType Stage::Type() const {
  std::vector<OwnedType> owned;
  std::vector<TypeHandle> types;
  std::vector<const char*> names;
  for (const Stage& part : parts_) {
    types.push_back(owned.emplace_back(part.Type()).get());
    names.push_back(part.column_->name.c_str());
  }
  switch (id_) {
    case TypeId::kList:
      return OwnedType(Api().create_list_type(types[0]));
    case TypeId::kMap:
      return OwnedType(Api().create_map_type(types[0], types[1]));
    case TypeId::kStruct:
      return OwnedType(Api().create_struct_type(types.data(), names.data(), types.size()));
    case TypeId::kUnion:
      return OwnedType(Api().create_union_type(types.data(), names.data(), types.size()));
    default:
      return OwnedType(Api().create_logical_type(id_));
  }
}

void Stage::Start(VectorHandle vector) {
  vector_ = vector;
  data_ = Api().vector_get_data(vector);
  elements_ = 0;
  VectorHandle inner = HasElements(id_) ? Api().list_vector_get_child(vector) : vector;
  size_t next = id_ == TypeId::kUnion ? 1 : 0;
  for (Stage& part : parts_) {
    part.Start(id_ == TypeId::kList ? inner : Api().struct_vector_get_child(inner, next++));
  }
}

// A list that grows moves the values beneath it.
void Stage::Look() {
  data_ = Api().vector_get_data(vector_);
  for (Stage& part : parts_) part.Look();
}

void Stage::PutNull(size_t row) {
  const auto clear = [row](VectorHandle vector) {
    Api().vector_ensure_validity_writable(vector);
    Api().vector_get_validity(vector)[row / 64] &= ~(std::uint64_t{1} << (row % 64));
  };
  clear(vector_);
  if (id_ == TypeId::kUnion) clear(Api().struct_vector_get_child(vector_, 0));
  if (HasElements(id_)) {
    Set<ListCell>(row, ListCell{elements_, 0});
  } else {
    for (Stage& part : parts_) part.PutNull(row);
  }
}

// Inside a nested value, numbers and booleans come as text.
bool Stage::Put(size_t row, const Value& value) {
  const std::string_view text = value.text;
  const bool spelt = value.tag == Value::Tag::kText;
  if (value.null()) {
    PutNull(row);
    return true;
  }
  switch (id_) {
    case TypeId::kBoolean:
      return Set<bool>(row, spelt ? text == "true" : value.integer != 0);
    case TypeId::kBigInt:
      return Set<std::int64_t>(row, spelt ? ParseInteger(text) : value.integer);
    case TypeId::kDouble:
      return Set<double>(row, spelt ? ParseFloat(text) : value.real);
    case TypeId::kDate:
      return Set(row, ParseDay(text));
    case TypeId::kTime:
    case TypeId::kTimeNs:
      return Set(row, ParseClock(text, column_->scale));
    case TypeId::kTimeTz:
      return Set(row, ParseZonedClock(text));
    case TypeId::kInterval:
      return Set(row, ParseSpan(text));
    case TypeId::kList:
    case TypeId::kMap:
      return PutList(row, text);
    case TypeId::kStruct:
    case TypeId::kUnion:
      return PutFields(row, text);
    case TypeId::kVarchar:
    case TypeId::kBlob: {
      if (value.tag == Value::Tag::kInteger) AppendInteger(buffer_.erase(), value.integer);
      const std::string_view bytes = value.tag == Value::Tag::kInteger ? buffer_ : text;
      Api().unsafe_vector_assign_string_element_len(vector_, row, bytes.empty() ? "" : bytes.data(),
                                                    bytes.size());
      return true;
    }
    default:
      // Only a time outside the years 1 to 9999 can come without its offset.
      constexpr size_t kPastDate = 12;
      if (id_ == TypeId::kTimestampTz && !in_utc_ && !text.ends_with("infinity") &&
          text.find_first_of("+-Z", kPastDate) == std::string_view::npos) {
        return false;
      }
      return Set(row, ParseTimestamp(text, column_->scale));
  }
}

bool Stage::PutList(size_t row, std::string_view json) {
  const std::vector<std::string_view> items = SplitJson(json);
  const ListCell list{elements_, items.size() / parts_.size()};
  Set<ListCell>(row, list);
  elements_ += list.size;
  WL_CHECK(Api().list_vector_reserve(vector_, elements_) == 0 &&
           Api().list_vector_set_size(vector_, elements_) == 0);
  Look();
  for (size_t i = 0; i < items.size(); ++i) {
    Stage& part = parts_[i % parts_.size()];
    const bool key = id_ == TypeId::kMap && i % 2 == 0;
    const Value value = ValueOfJson(*part.column_, items[i], key, buffer_);
    if (!part.Put(list.first + i / parts_.size(), value)) return false;
  }
  return true;
}

bool Stage::PutFields(size_t row, std::string_view json) {
  const std::vector<std::string_view> items = SplitJson(json);
  std::vector<std::string_view> fields(parts_.size(), "null");
  for (size_t i = 0; i < items.size(); i += 2) {
    const size_t part = std::ranges::find(column_->parts, TextOfJson(items[i]), &Column::name) -
                        column_->parts.begin();
    fields.at(part) = items[i + 1];
    if (id_ != TypeId::kUnion) continue;
    static_cast<std::uint8_t*>(Api().vector_get_data(
        Api().struct_vector_get_child(vector_, 0)))[row] = static_cast<std::uint8_t>(part);
  }
  for (size_t i = 0; i < parts_.size(); ++i) {
    if (!parts_[i].Put(row, ValueOfJson(column_->parts[i], fields[i], false, buffer_)))
      return false;
  }
  return true;
}

}  // namespace windlass::database::duckdb
