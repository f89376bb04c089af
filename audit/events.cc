#include "audit/events.h"

#include <absl/strings/ascii.h>
#include <flatbuffers/minireflect.h>

#include <algorithm>

#include "replay/record.h"
#include "replay/view.h"

namespace windlass::audit {
namespace {

using flatbuffers::ReadScalar;
using flatbuffers::TypeTable;

std::string SnakeCase(std::string_view name) {
  if (name == "CatchUp") return std::string(replay::Name(replay::LoadKind::CatchUp));
  std::string snake;
  for (const char letter : name) {
    if (absl::ascii_isupper(letter) && !snake.empty()) snake += '_';
    snake += absl::ascii_tolower(letter);
  }
  return snake;
}

// The schema calls them all `long`; their names tell them apart. `value` is null for the default.
Cell LongCell(std::string_view name, const std::uint8_t* value) {
  const std::int64_t number = value != nullptr ? ReadScalar<std::int64_t>(value) : 0;
  if (name == "duration" || name == "lookback") return Elapsed{number};
  if (value == nullptr && (name == "inserted" || name == "updated" || name == "deleted")) return {};
  // Most readers of JSON would round it.
  if (name == "token") return std::to_string(number);
  if (name.ends_with("begin") || name.ends_with("end") || name == "start" || name == "watermark" ||
      name == "retry_at") {
    return value != nullptr ? Instant{number} : Cell();
  }
  return number;
}

std::string ObjectJson(const std::uint8_t* object, const TypeTable& type);

const std::uint8_t* Follow(const std::uint8_t* offset) {
  return offset + ReadScalar<flatbuffers::uoffset_t>(offset);
}

std::string FieldJson(std::string_view name, flatbuffers::ElementaryType base,
                      const TypeTable* type, const std::uint8_t* value) {
  if (base == flatbuffers::ET_LONG) return JsonValue(LongCell(name, value));
  if (base == flatbuffers::ET_INT) {
    return std::to_string(value != nullptr ? ReadScalar<std::int32_t>(value) : 0);
  }
  if (base == flatbuffers::ET_BOOL) return JsonValue(value != nullptr && *value != 0);
  if (base == flatbuffers::ET_UCHAR) {
    const size_t index = value != nullptr ? *value : 0;
    const bool named = type != nullptr && index < type->num_elems;
    return named ? JsonValue(SnakeCase(type->names[index])) : std::to_string(index);
  }
  if (value == nullptr) return "null";
  if (base == flatbuffers::ET_STRING) {
    return JsonValue(reinterpret_cast<const flatbuffers::String*>(Follow(value))->str());
  }
  WL_CHECK(base == flatbuffers::ET_SEQUENCE);
  return ObjectJson(type->st == flatbuffers::ST_TABLE ? Follow(value) : value, *type);
}

std::string VectorJson(std::string_view name, flatbuffers::ElementaryType base,
                       const TypeTable* type, const std::uint8_t* value) {
  if (value == nullptr) return "[]";
  const auto* vector = reinterpret_cast<const flatbuffers::Vector<std::uint8_t>*>(Follow(value));
  const size_t stride = flatbuffers::InlineSize(base, type);
  std::string json = "[";
  for (size_t i = 0; i < vector->size(); ++i) {
    json.append(i > 0 ? ", " : "").append(FieldJson(name, base, type, vector->Data() + i * stride));
  }
  return json + ']';
}

std::string ObjectJson(const std::uint8_t* object, const TypeTable& type) {
  std::string json = "{";
  for (size_t i = 0; i < type.num_elems; ++i) {
    const flatbuffers::TypeCode code = type.type_codes[i];
    const auto base = static_cast<flatbuffers::ElementaryType>(code.base_type);
    const TypeTable* inner = code.sequence_ref >= 0 ? type.type_refs[code.sequence_ref]() : nullptr;
    const auto slot = flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(i));
    const std::uint8_t* value =
        type.st == flatbuffers::ST_TABLE
            ? reinterpret_cast<const flatbuffers::Table*>(object)->GetAddressOf(slot)
            : object + type.values[i];
    json.append(i > 0 ? ", \"" : "\"").append(type.names[i]).append("\": ");
    json += (code.is_repeating ? VectorJson : FieldJson)(type.names[i], base, inner, value);
  }
  return json + '}';
}

std::string BodyJson(const schemas::Event& event) {
  const TypeTable& bodies = *schemas::BodyTypeTable();
  const auto code = bodies.type_codes[static_cast<size_t>(event.body_type())];
  return ObjectJson(static_cast<const std::uint8_t*>(event.body()),
                    *bodies.type_refs[code.sequence_ref]());
}

std::string TypeOf(const schemas::Event& event) {
  return SnakeCase(schemas::EnumNameBody(event.body_type()));
}

// Empty for an event that is not one step's.
std::string_view StepOf(const schemas::Event& event) {
  if (const auto* body = event.body_as_AttemptStarted()) return replay::Text(body->step());
  if (const auto* body = event.body_as_SequenceRan()) return replay::Text(body->step());
  if (const auto* body = event.body_as_WorkBegan()) return replay::Text(body->step());
  if (const auto* body = event.body_as_WorkEnded()) return replay::Text(body->step());
  if (const auto* body = event.body_as_AttemptEnded()) return replay::Text(body->step());
  if (const auto* body = event.body_as_ReceiptSettled()) return replay::Text(body->step());
  return {};
}

bool NamesAStep(const schemas::Event& event, const Filter& filter) {
  std::vector<std::string> steps = {std::string(StepOf(event))};
  if (const auto* body = event.body_as_AmendmentStarted()) {
    const replay::Amendment amendment = replay::Unpack(*body);
    steps = amendment.steps;
    for (const auto& change : amendment.changes) steps.push_back(change.step);
  } else if (const auto* opened = event.body_as_LoadOpened(); opened && opened->steps()) {
    for (const auto* step : *opened->steps()) steps.push_back(step->str());
  }
  return std::ranges::any_of(steps, [&](const std::string& id) { return filter.TakesStep(id); });
}

std::string_view StateOf(const schemas::Event& event) {
  if (const auto* ended = event.body_as_LoadEnded()) return replay::Name(ended->state());
  const auto* ended = event.body_as_AttemptEnded();
  if (ended == nullptr) return {};
  // An attempt that is queued for a retry has failed.
  const bool retried = ended->state() == replay::StepStatus::Queued;
  return replay::Name(retried ? replay::StepStatus::Failed : ended->state());
}

bool TakesEvent(const EventQuery& query, const schemas::Event& event) {
  const Filter& filter = query.filter;
  return filter.TakesTime(event.time(), event.time()) && filter.TakesState(StateOf(event)) &&
         (query.types.empty() || std::ranges::count(query.types, TypeOf(event)) > 0) &&
         (filter.steps.empty() || NamesAStep(event, filter));
}

}  // namespace

std::vector<std::string> EventTypes() {
  std::vector<std::string> types;
  for (const schemas::Body body : schemas::EnumValuesBody()) {
    if (body != schemas::Body::NONE) types.push_back(SnakeCase(schemas::EnumNameBody(body)));
  }
  return types;
}

std::string EventJson(const schemas::Event& event) {
  return fmt::format(R"({{"number": {}, "time": "{}", "type": "{}", {})", event.number(),
                     FormatTime(event.time()), TypeOf(event), BodyJson(event).substr(1));
}

absl::Status WriteEvents(const journal::Journal& journal, const EventQuery& query, Format format,
                         const std::function<absl::Status(std::string_view)>& write) {
  constexpr size_t kEventsPerPiece = 500;
  Table table{{"number", "time", "type", "step", "fields"}};
  std::string lines;
  size_t count = 0;
  const auto flush = [&] {
    if (format != Format::kJson) {
      lines = Render(table, format);
      if (count > table.rows.size()) lines.erase(0, lines.find('\n') + 1);
      table.rows.clear();
    }
    return write(std::exchange(lines, {}));
  };
  absl::Status status =
      journal.Read(std::max(query.from, journal.first()), std::min(query.to, journal.last()),
                   [&](const schemas::Event& event) {
                     if (!TakesEvent(query, event)) return absl::OkStatus();
                     if (format == Format::kJson) {
                       lines.append(EventJson(event)) += '\n';
                     } else {
                       table.rows.push_back({event.number(), Instant{event.time()}, TypeOf(event),
                                             TextOrNull(StepOf(event)), BodyJson(event)});
                     }
                     return ++count % kEventsPerPiece == 0 ? flush() : absl::OkStatus();
                   });
  // What came before any damage is still worth showing.
  status.Update(flush());
  return status;
}

}  // namespace windlass::audit
