#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <random>

#include "audit/events.h"
#include "audit/table.h"
#include "journal/chain.h"
#include "journal/format.h"
#include "journal/rocks.h"
#include "replay/snapshot.h"
#include "tests/unit/journal/scratch.h"

namespace windlass::audit {
namespace {

using journal::Must;

std::string OneCell(Cell cell, Format format) {
  const std::string text = Render({{"c"}, {{std::move(cell)}}}, format);
  const size_t begin = text.find('\n') + 1;
  return text.substr(begin, text.size() - begin - 1);
}

TEST(Table, SpellsEachValueSafely) {
  struct Case {
    Cell cell;
    std::string table;
    std::string csv;
    std::string json;
  };
  const std::vector<Case> cases = {
      {Cell(), "-", "", "null"},
      {"", "", R"("")", R"("")"},
      {-5, "-5", "-5", "-5"},
      {0.1, "0.1", "0.1", "0.1"},
      {-HUGE_VAL, "-inf", "'-inf", R"("-inf")"},
      {Decimal{"-12345678901234567.89"}, "-12345678901234567.89", "-12345678901234567.89",
       "-12345678901234567.89"},
      {Decimal{"007"}, "007", "007", R"("007")"},
      {Elapsed{1500 * kMillisecond}, "1.5s", "1.500000", "1.500000"},
      {"=1+1", "=1+1", "'=1+1", R"("=1+1")"},
      {"  @SUM(A1)", "  @SUM(A1)", "'  @SUM(A1)", R"json("  @SUM(A1)")json"},
      {"\t-1", "\\t-1", "\"'\t-1\"", R"("\t-1")"},
      {"a;=b", "a;=b", R"("a;=b")", R"("a;=b")"},
      {"a\"b,\nc", R"(a"b,\nc)", "\"a\"\"b,\nc\"", R"("a\"b,\nc")"},
      {"\x1b[2J", R"(\u001b[2J)", R"(\u001b[2J)", R"("\u001b[2J")"},
      {"caf\xe9", R"(caf\xe9)", "caf\ufffd", "\"caf\ufffd\""},
      {"café", "café", "café", R"("café")"}};
  for (const Case& test : cases) {
    EXPECT_EQ(OneCell(test.cell, Format::kTable), test.table);
    EXPECT_EQ(OneCell(test.cell, Format::kCsv), test.csv);
    EXPECT_EQ(JsonValue(test.cell), test.json);
  }
}

TEST(Table, AlignsByWidthOnATerminal) {
  EXPECT_EQ(Render({{"name", "n"}, {{"日本語", 1}, {"é", 200}}}, Format::kTable),
            "name      n\n"
            "日本語    1\n"
            "é       200\n");
}

TEST(Table, AnyBytesGiveValidJson) {
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string bytes(random() % 8, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    ASSERT_TRUE(nlohmann::json::accept(JsonValue(bytes))) << JsonValue(bytes);
  }
}

// Each mutant of a stored event is refused, or leaves a state that can be shown and stored.
TEST(Events, MutantsAreRefusedOrHarmless) {
  const auto store = Must(journal::OpenRocksForReading("tests/fixtures/format-1/state/journal"));
  const journal::Base base = Must(journal::ReadBase(*store));
  replay::State state = Must(replay::DecodeSnapshot(base.snapshot));
  std::mt19937 random(1);
  journal::EventDecoder decoder;
  int malformed = 0;
  int misfits = 0;
  int applied = 0;
  const auto mutate = [&](const schemas::Event& event, std::string_view record) {
    for (int round = 0; round < 150; ++round) {
      std::string bytes(record.substr(sizeof(Digest)));
      for (auto changes = 1 + random() % 3; changes > 0; --changes) {
        const auto byte = std::array{random(), random() % 16, 0UL, 255UL}[random() % 4];
        bytes[random() % bytes.size()] = static_cast<char>(byte);
      }
      if (random() % 16 == 0) bytes.resize(random() % bytes.size());
      const auto mutant = decoder.Decode(event.number(), bytes);
      if (!mutant.ok()) {
        EXPECT_TRUE(absl::IsDataLoss(mutant.status()));
        ++malformed;
        continue;
      }
      EXPECT_TRUE(nlohmann::json::accept(EventJson(**mutant))) << EventJson(**mutant);
      replay::State after = state;
      if (const absl::Status status = replay::Apply(after, **mutant); !status.ok()) {
        EXPECT_TRUE(absl::IsDataLoss(status));
        ++misfits;
        continue;
      }
      ++applied;
      const std::string snapshot = replay::EncodeSnapshot(after);
      const auto decoded = replay::DecodeSnapshot(snapshot);
      EXPECT_TRUE(decoded.ok() ? replay::EncodeSnapshot(*decoded) == snapshot
                               : absl::IsDataLoss(decoded.status()));
    }
    return replay::Apply(state, event);
  };
  Must(journal::ScanChain(*store, base.event, base.hash, journal::kHighestNumber, mutate));
  EXPECT_GT(std::min({malformed, misfits, applied}), 100);
}

}  // namespace
}  // namespace windlass::audit
