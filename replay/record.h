// Between the plain values of the state and their stored form.
#pragma once

#include <memory>
#include <string>

#include "base/receipt.h"
#include "plan/plan.h"
#include "replay/state.h"

namespace windlass::replay {

// Null stands for no receipt, both ways.
std::unique_ptr<schemas::ReceiptT> Pack(const Receipt& receipt);
Receipt Unpack(const schemas::Receipt* stored);

std::unique_ptr<schemas::StepEffectsT> Pack(const std::string& step, const Effects& effects);
Effects Unpack(const schemas::StepEffects& stored);

schemas::AmendmentStartedT Pack(const Amendment& amendment);
Amendment Unpack(const schemas::AmendmentStarted& stored);

// The plan as the journal keeps it, without secrets.
schemas::PlanRecordedT Pack(const plan::Plan& plan);
Outline Unpack(const schemas::PlanRecorded& stored);

// Builds the event in `builder`, which it clears first, and returns its bytes.
template <typename Body>
std::string_view Encode(flatbuffers::FlatBufferBuilder& builder, std::int64_t number, Time time,
                        const Body& body) {
  using Table = typename Body::TableType;
  builder.Clear();
  const auto packed = Table::Pack(builder, &body).Union();
  builder.Finish(
      schemas::CreateEvent(builder, number, time, schemas::BodyTraits<Table>::enum_value, packed));
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

// FlatBuffers stores no empty string.
inline std::string_view Text(const flatbuffers::String* stored) {
  return stored == nullptr ? std::string_view() : std::string_view(stored->c_str(), stored->size());
}

}  // namespace windlass::replay
