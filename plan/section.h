// One table of a plan, checked against the table of keys.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plan/document.h"
#include "plan/keys.h"
#include "plan/mistakes.h"
#include "plan/plan.h"

namespace windlass::plan {

// What all parts of the reader share.
struct Reading {
  Plan plan;
  Mistakes mistakes;
  bool need_environment = true;
  std::vector<Value> disable;  // of the environment
  size_t expanded_bytes = 0;
  // Values that the reader adds to the document's, which drafts may point into.
  std::deque<std::vector<Value>> made;

  // Counts memory that the plan's own size does not bound. Past the limit it adds one mistake, and
  // returns false from then on.
  bool Spend(size_t bytes, int line);
};

// The constructor reports every key that is unknown, misplaced, missing or of the wrong type. The
// getters then see only the sound keys; each `Set` leaves its target alone if there is none.
class Section {
 public:
  Section(const Value& table, Places place, Reading& reading);
  // A key that was accepted and never read would be silently ignored: that fails a check.
  ~Section();
  Section(const Section&) = delete;
  Section& operator=(const Section&) = delete;

  // Whether the key is written, soundly or not.
  bool Has(std::string_view key) const { return table_.Find(key) != nullptr; }
  // The key's line, or else the table's.
  int Line(std::string_view key = "") const;

  const Value* Get(std::string_view key);
  // The items of a list, or the one value that stands for a list.
  std::span<const Value> List(std::string_view key);
  std::string Text(std::string_view key);
  // A list as it is, and a string as a shell's command.
  std::vector<std::string> Argv(std::string_view key);

  void Set(std::string_view key, bool& target);
  void Set(std::string_view key, int& target);
  void Set(std::string_view key, std::string& target);
  void Set(std::string_view key, std::vector<std::string>& target);
  void Set(std::string_view key, std::optional<Duration>& target);
  void SetDuration(std::string_view key, Duration& target);
  void SetTime(std::string_view key, std::optional<Time>& target);

 private:
  struct Member {
    const Value* value;
    bool read = false;
  };

  void ReportUnknown(const Value& member) const;
  void CheckCompany(const Key& key, const Value& member) const;
  void CheckPresence() const;

  const Value& table_;
  Places place_;
  Reading& reading_;
  std::vector<Member> members_;
};

// The items of a list, or the one value that stands for a list.
std::span<const Value> ItemsOf(const Value& value);

// Whether `name` can be part of an id.
bool IsName(std::string_view name);

// What the key takes, as messages and the reference say it: "a duration, such as …".
std::string Expectation(const Key& key);

}  // namespace windlass::plan
