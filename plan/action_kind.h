// What the reader needs to know of a kind of action, and the pieces that several kinds share.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plan/section.h"

namespace windlass::plan {

struct ActionKind {
  Places places = in::kActing;
  // The keys that choose this kind, as words. Empty if it is the only kind in its places.
  std::string named_by;
  // A key that is declared more than once is one key, with every `with` and `without` given.
  std::vector<Key> keys;
  Action (*read)(Section& section, Reading& reading) = nullptr;
};

// In the order of plan::Action.
std::span<const ActionKind> ActionKinds();

// The action of a step in `place`.
Action ReadAction(Section& section, Places place, Reading& reading);

// Gives an action that has a member `source` that of its project.
void UseProjectSource(Action& action, const std::string& source);

// A step's definition: "key = value" lines, and SQL under "-- label" lines. Receipts keep its hash,
// so the text of an action that has not changed must never change.
class Description {
 public:
  // These two leave an empty value out.
  void Line(std::string_view key, std::string_view value);
  void List(std::string_view key, const std::vector<std::string>& values);
  void Block(std::string_view label, std::string_view sql);
  void Scripts(std::string_view label, const std::vector<Script>& scripts);
  void Into(const Destination& into);
  void Add(const Action& action);

  std::string text;
};

// `into` and the keys that go with it, for the action that one of the keys in `with` chooses.
void AddDestinationKeys(std::vector<Key>& keys, std::string_view with);
Destination ReadDestination(Section& section, Reading& reading);

// A list of column names, none twice.
std::vector<std::string> ReadColumns(Section& section, std::string_view key, Reading& reading);

// The SQL in the file that `path` names; empty after a mistake.
Script FileScript(const Value& path, Reading& reading);

// SQL that stands in the plan itself.
Script InlineScript(const Value& value, const Plan& plan);
std::vector<Script> InlineScripts(std::span<const Value> values, const Plan& plan);

}  // namespace windlass::plan
