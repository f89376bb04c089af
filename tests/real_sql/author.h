// Writes a random design, and edits it as a user would.
#pragma once

#include <string>

#include "tests/real_sql/design.h"

namespace windlass::real_sql {

class Author {
 public:
  // The first design is an ordinary one, which windlass has no reason to refuse.
  Author(Dice& dice, bool postgres);

  Design design;

  // Makes one edit. Returns whether windlass may refuse to run because of it.
  bool Edit();

  // A node whose table nothing else relies on, or null.
  Node* PickLoner();
  std::string NewTableName() { return fmt::format("t{:02}", ++tables_); }

  // Each returns whether it changed anything.
  bool NameAllTargets();
  // Enables and puts back every step, and takes out what a plan may be refused for.
  bool Tidy();
  bool tidy() const;

 private:
  void AddNode();
  void ChooseInput(Node& node);
  void ChooseSpelling(const Node& node, Entry& entry);
  void ChooseSettings();
  bool EditEntry(Node& node, Entry& entry);

  Dice& dice_;
  int tables_ = 0;
};

}  // namespace windlass::real_sql
