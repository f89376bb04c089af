#include <gtest/gtest.h>

#include "base/secrets.h"
#include "base/sha256.h"
#include "base/status.h"
#include "base/time.h"

namespace windlass {
namespace {

TEST(ParseTime, ReadsTheSpellingsThatPeopleType) {
  for (const char* text :
       {"2005-05-25T10:00:00Z", "2005-05-25 10:00", " 2005-05-25t10:00:00z ",
        "2005-05-25 12:00:00+02:00", "2005-05-25 10:00:00 UTC", "2005-5-25 10:00"}) {
    EXPECT_EQ(FormatTime(ParseTime(text).value_or(0)), "2005-05-25T10:00:00Z") << text;
  }
  EXPECT_EQ(FormatTime(*ParseTime("2005-05-25", "Europe/Berlin")), "2005-05-24T22:00:00Z");
  EXPECT_EQ(FormatTime(*ParseTime("1969-12-31T23:59:59.25Z")), "1969-12-31T23:59:59.250000Z");
}

TEST(ParseTime, GuessesNothing) {
  for (const char* text : {"", "05/25/2005", "05-05-25", "2005-02-30", "2005-05-25 25:00", "now",
                           "infinite-future", "12005-05-25", "2005-05-25 junk"}) {
    EXPECT_EQ(ParseTime(text), std::nullopt) << text;
  }
}

TEST(ParseDuration, ReadsUnitsAndSums) {
  EXPECT_EQ(ParseDuration("90s"), 90 * kSecond);
  EXPECT_EQ(ParseDuration("250ms"), 250 * kMillisecond);
  EXPECT_EQ(ParseDuration("1h 30M"), 90 * kMinute);
  EXPECT_EQ(ParseDuration("1.5d"), 36 * kHour);
  for (const char* text : {"", "5", "-5s", "s", "5x", "99999999d", "1e3s"}) {
    EXPECT_EQ(ParseDuration(text), std::nullopt) << text;
  }
}

TEST(FormatDuration, RoundsForPeople) {
  EXPECT_EQ(FormatDuration(340 * kMillisecond), "340ms");
  EXPECT_EQ(FormatDuration(1500 * kMillisecond), "1.5s");
  EXPECT_EQ(FormatDuration(125 * kMinute), "2h5m");
  EXPECT_EQ(FormatDuration(2 * kDay), "2d");
}

TEST(Redact, TakesTheLongestSecretFirstAndShortOnesAsWords) {
  RegisterSecret("hunter2", "***");
  RegisterSecret("postgresql://u:hunter2@db", "${URL}");
  RegisterSecret("42", "${N}");
  EXPECT_EQ(Redact("postgresql://u:hunter2@db, xhunter2x, 42, 42P01"),
            "${URL}, x***x, ${N}, 42P01");
}

TEST(Shorten, CutsBetweenCharacters) {
  EXPECT_EQ(Shorten("abc", 3), "abc");
  EXPECT_EQ(Shorten("aééé", 4), "aé… (4 more bytes)");
}

TEST(Sha256, MatchesTheStandardsExample) {
  EXPECT_EQ(HexSha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Diagnostic, AlignsItsParts) {
  const Diagnostic message{
      .headline = "it broke", .place = "a.sql:1", .cause = "one\ntwo", .next = "run"};
  EXPECT_EQ(message.Text(), "it broke\n   --> a.sql:1\ncause: one\n       two\n next: run");
}

TEST(Status, KeepsItsExitCodeAndDetailsWhenReworded) {
  const absl::Status status = Reworded(With(Busy("a"), Detail::kCode, "55P03"), "b");
  EXPECT_EQ(ExitCode(status), 4);
  EXPECT_EQ(MessageOf(status), "b");
  EXPECT_EQ(DetailOf(status, Detail::kCode), "55P03");
}

}  // namespace
}  // namespace windlass
