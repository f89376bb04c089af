#include "database/migrations.h"

namespace windlass::database {

std::span<const Migration> Migrations() {
  using enum OwnColumn::Type;
  // Only append, with a new version for each release that does. Describe it in docs/format.md.
  static const std::vector<Migration> kMigrations = {
      {1,
       "windlass_receipts",
       {{"plan", kName},
        {"step", kName},
        {"counter", kInteger},
        {"token", kInteger},
        {"commits", kInteger},
        {"watermark", kTime},
        {"load_number", kInteger},
        {"window_begin", kTime},
        {"window_end", kTime},
        {"pending", kFlag},
        {"gaps", kText},
        {"restated_begin", kTime},
        {"restated_end", kTime},
        {"digest", kText},
        {"parts", kInteger},
        {"note", kText},
        {"reset_counter", kInteger}},
       "PRIMARY KEY (plan, step)"},
      {1,
       "windlass_heads",
       {{"plan", kName}, {"journal", kName}, {"event", kInteger}, {"hash", kName}},
       "PRIMARY KEY (plan, journal)"},
      {1,
       "windlass_warehouse",
       {{"one", kInteger}, {"id", kName}},
       "PRIMARY KEY (one), CHECK (one = 1)"},
      // Readers lock this table before the receipts. The same order here avoids a deadlock.
      {2, "windlass_warehouse", {{"version", kInteger}}},
      {2, "windlass_receipts", {{"position", kText}}},
      {2,
       "windlass_effects",
       {{"plan", kName}, {"step", kName}, {"record", kText}},
       "PRIMARY KEY (plan, step)"},
      {2,
       "windlass_mirrors",
       {{"target", kName},
        {"plan", kName},
        {"step", kName},
        {"origin", kText},
        {"state", kName},
        {"shape", kText},
        {"signature", kText},
        {"hashes", kText},
        {"row_count", kInteger},
        {"forgotten_at", kInteger},
        {"version", kInteger}},
       "PRIMARY KEY (target)"},
      {2,
       "windlass_models",
       {{"target", kName},
        {"plan", kName},
        {"step", kName},
        {"materialize", kName},
        {"lineage", kName},
        {"shape", kName},
        {"inputs", kName},
        {"version", kName},
        {"rules", kName}},
       "PRIMARY KEY (target)"},
      {2,
       "windlass_plans",
       {{"plan", kName}, {"digest", kName}, {"roster", kText}},
       "PRIMARY KEY (plan)"},
  };
  return kMigrations;
}

int NewestVersion() { return Migrations().back().version; }

}  // namespace windlass::database
