// Random plans, and the edits that people make to them between runs.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "plan/plan.h"
#include "tests/simulation/dice.h"

namespace windlass::simulation {

inline constexpr Time kPlanStart = 1000 * kSecond;

// Every step's own `align` divides this.
inline constexpr Duration kLongestAlign = 60 * kSecond;

// Staging tables are numbered from here on, and all others by their draft.
inline constexpr int kFirstStagingTable = 1000;

enum class Work : std::uint8_t {
  kSetup,
  kInsert,   // adds its window's rows to its table
  kUpsert,   // the same by key. One of its rows has a new version in every window
  kStage,    // as kInsert, and leaves the rows in a staging table in place of those that were there
  kUnstage,  // adds the rows that it finds in the staging table of its `source`
  kCommand,  // has an effect outside the warehouse
  kDimension,
  kCube,
  kVirtualCube,
};

// A step, through all its names and versions. It fills the table of the same index.
struct Draft {
  Work work = Work::kInsert;
  plan::Phase phase = plan::Phase::kFact;
  Time start = kPlanStart;
  bool plain = false;
  bool clears = false;
  Duration lookback = 0;
  Duration align = 0;
  bool realigned = false;  // by an edit
  int reads = -1;          // an earlier draft, from whose table it selects its window
  bool copies = false;     // its rows come from the source `app`
  bool idempotent = false;
  bool rerun = false;
  int pass = 0;
  bool has_after = false;
  std::vector<int> after;  // earlier drafts
  int staging = 0;         // for kStage and kUnstage, the number of the staging table
  int source = -1;         // for kUnstage, the draft that stages for it
  // For a command: whether the plan says what it reads, and what it writes.
  bool names_reads = true;
  bool names_targets = true;

  bool enabled = true;
  bool removed = false;
  int version = 1;
  int renames = 0;
  bool says_was = true;

  bool windowed() const { return phase != plan::Phase::kSetup && !report(); }
  bool report() const { return phase >= plan::Phase::kDimension; }
};

// The draft behind any id that it or its partitions ever had; -1 for other ids.
int DraftOf(std::string_view id);

class Author {
 public:
  Author(Dice& dice, bool sqlite);

  const std::vector<Draft>& drafts() const { return drafts_; }
  const std::shared_ptr<const plan::Plan>& plan() const { return plan_; }
  std::string IdOf(int draft) const { return IdOf(draft, drafts_[draft].renames); }

  // Whether its plans use what lets steps go at different paces.
  bool varies_pace() const { return varies_pace_; }
  bool edited() const { return edited_; }
  // Whether two staging steps use one table.
  bool SharesStaging() const;

  // Makes one random edit.
  void Edit();
  // Adds every `was` that a rename left out, and says whether there was one.
  bool AddWas();
  // Gives every command its `targets`, and says whether one lacked them.
  bool NameTargets();
  // Enables the staging steps of enabled readers, and says whether one was disabled.
  bool EnableStaging();

 private:
  std::string IdOf(int draft, int renames) const;
  void Add(Work work);
  void VaryPace(Draft& draft);
  void AddAny();
  void AddStaging();
  void AddReader(int source);
  void ChooseSettings();
  plan::Step Write(int index) const;
  void Publish();

  Dice& dice_;
  const bool sqlite_;
  const bool varies_pace_ = dice_.OneIn(2);
  bool edited_ = false;
  std::vector<Draft> drafts_;
  plan::Plan settings_;  // without steps
  std::shared_ptr<const plan::Plan> plan_;
};

}  // namespace windlass::simulation
