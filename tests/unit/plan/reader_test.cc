#include <sys/resource.h>

#include <fstream>
#include <random>

#include "base/secrets.h"
#include "plan/limits.h"
#include "plan/service.h"
#include "plan/url.h"
#include "plans.h"

namespace windlass::plan {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr const char* kTwoProjects =
    "[sources.shop]\nurl = 'sqlite:shop.db'\n"
    "[[projects]]\nname = 'A'\nsource = 'shop'\nvars = { store = 1 }\n"
    "[[projects]]\nname = 'B'\nstart = 2006-01-01\n";

std::vector<std::string> Ids(const Plan& plan, bool enabled = true) {
  std::vector<std::string> ids;
  for (const Step& step : plan.steps) {
    if (step.enabled == enabled) ids.push_back(step.id);
  }
  return ids;
}

std::string Repeated(const std::string& text, size_t times) {
  std::string result;
  while (times-- > 0) result += text;
  return result;
}

std::string CubeText(const std::string& more, const std::string& measure = "sum(x)") {
  return fmt::format(
      "[[cube]]\nname = 'c'\nfact = 'f'\nby = ['a']\nmeasures = {{ m = \"{}\" }}\n{}\n", measure,
      more);
}

TEST(Reader, FillsInDefaultsAndMakesPathsAbsolute) {
  const Plan plan = Good("");
  EXPECT_EQ(plan.warehouse.url, "sqlite:/plans/warehouse.db");
  EXPECT_EQ(plan.state, "/plans/.windlass");
  EXPECT_EQ(FormatTime(plan.start), "2005-05-01T00:00:00Z");
  EXPECT_EQ(Good("", {.state = "/else/./where/"}).state, "/else/where");
  EXPECT_EQ(FormatTime(Good("timezone = 'Europe/Paris'").start), "2005-04-30T22:00:00Z");
}

TEST(Reader, OrdersStepsByPhaseProjectAndOrdinal) {
  const Plan plan =
      Good(kTwoProjects + SqlStep("fact", "f", "each_project = true") +
           "[[cube]]\nname = 'v'\nvirtual = ['c']\nby = ['a']\n" + CubeText("") +
           "[[dimension]]\nname = 'd'\nquery = 'q'\nkey = 'k'\n" + SqlStep("procedure", "p") +
           SqlStep("fact", "g") + SqlStep("metadata", "n", "ordinal = 1") +
           SqlStep("metadata", "m") + SqlStep("configuration", "c") + SqlStep("setup", "s"));
  EXPECT_THAT(Ids(plan), ElementsAre("setup/s", "configuration/c", "metadata/A/m", "metadata/A/n",
                                     "metadata/B/m", "metadata/B/n", "fact/A/f", "fact/B/f",
                                     "fact/g", "procedure/p", "cube/c", "dimension/d", "cube/v"));
  for (size_t i = 0; i < plan.steps.size(); ++i) EXPECT_EQ(plan.steps[i].barrier, i);
  EXPECT_EQ(FormatTime(plan.steps[4].start), "2006-01-01T00:00:00Z");
  EXPECT_EQ(plan.VarsOf(plan.steps[2]).at("store"), Scalar(std::int64_t{1}));
}

TEST(Reader, ACopyTakesItsProjectsSourceUnlessItNamesOne) {
  const std::string copy = "query = 'q'\ninto = 't'\nkey = ['id']\n";
  const Plan plan = Good(kTwoProjects + ("[[metadata]]\nname = 'a'\n" + copy) +
                         "[[metadata]]\nname = 'b'\nsource = 'warehouse'\n" + copy);
  std::vector<std::string> sources;
  sources.reserve(plan.steps.size());
  for (const Step& step : plan.steps) sources.push_back(std::get<Copy>(step.action).source);
  EXPECT_THAT(sources, ElementsAre("shop", "", "", ""));
  EXPECT_EQ(std::get<Copy>(plan.steps[0].action).into.write, Write::kUpsert);
  EXPECT_THAT(plan.steps[0].targets, ElementsAre("t"));
}

TEST(Reader, AfterStaysInTheProjectWhereBothStepsHaveOne) {
  const Plan plan = Good(kTwoProjects + SqlStep("setup", "s") +
                         SqlStep("fact", "a", "each_project = true\nafter = 's'") +
                         SqlStep("fact", "b", "each_project = true\nafter = ['a']") +
                         SqlStep("fact", "c", "after = ['b']"));
  for (size_t i = 1; i < plan.steps.size(); ++i) EXPECT_EQ(plan.steps[i].barrier, 1);
  EXPECT_THAT(plan.steps[2].after, ElementsAre(0));
  EXPECT_THAT(plan.steps[4].after, ElementsAre(2));
  EXPECT_THAT(plan.steps[5].after, ElementsAre(3, 4));
}

TEST(Reader, DisablingSpreadsThroughAfterButNotFromOneProject) {
  const Plan plan =
      Good(kTwoProjects + ("enabled = false\n" + SqlStep("fact", "each", "each_project = true")) +
           SqlStep("fact", "total", "after = ['each']") + SqlStep("fact", "z", "after = ['y']") +
           SqlStep("fact", "y", "after = ['x']") +
           SqlStep("fact", "x", "enabled = false\nafter = []") + SqlStep("fact", "last"));
  EXPECT_THAT(Ids(plan, false), ElementsAre("fact/B/each", "fact/z", "fact/y", "fact/x"));
}

TEST(Reader, WasCombinesTheStepsAndTheProjectsEarlierNames) {
  const Plan plan = Good(kTwoProjects + ("was = 'C'\n" + SqlStep("metadata", "m", "was = 'l'")) +
                         SqlStep("fact", "f", "was = ['procedure/f', 'metadata/A/x']"));
  EXPECT_THAT(plan.steps[0].was, ElementsAre("metadata/A/l"));
  EXPECT_THAT(plan.steps[1].was, ElementsAre("metadata/B/l", "metadata/C/l", "metadata/C/m"));
  EXPECT_THAT(plan.steps[2].was, ElementsAre("metadata/A/x", "procedure/f"));
}

TEST(Reader, AStepsRetryOverridesThePlansKeyByKey) {
  const Plan plan = Good("[retry]\nretries = 7\nerrors = ['40p01', 'EXIT:3', 'sqlite_busy']\n" +
                         SqlStep("fact", "f", "retry = { interval = '1m' }"));
  EXPECT_EQ(plan.steps[0].retry->retries, 7);
  EXPECT_EQ(plan.steps[0].retry->interval, kMinute);
  EXPECT_THAT(plan.steps[0].retry->errors, ElementsAre("40P01", "exit:3", "SQLITE_BUSY"));
}

TEST(Reader, ReadsCubes) {
  const Plan plan =
      Good(CubeText("dimensions = { d = 'a' }\npartition_key = 'at'\n"
                    "auto_partition = false\n"
                    "partitions = [[2021-01-01, 2022-01-01], [2020-01-01, '2021-01-01']]",
                    " AVG ( coalesce(x, ')') ) ") +
           "[[dimension]]\nname = 'd'\nquery = 'q'\nkey = 'k'\n");
  const Cube& cube = *std::get<std::shared_ptr<const Cube>>(plan.steps[0].action);
  EXPECT_EQ(cube.measures[0].kind, Measure::Kind::kAvg);
  EXPECT_EQ(cube.measures[0].argument, "coalesce(x, ')')");
  EXPECT_THAT(cube.dimensions[0].key, ElementsAre("k"));
  EXPECT_EQ(Good(CubeText("", "sum(distinct_users)")).steps.size(), 1);
  EXPECT_TRUE(cube.time_key);
  EXPECT_EQ(FormatScalar(cube.partitions[0].from), "2020-01-01T00:00:00Z");
}

TEST(Reader, ScriptsKnowTheirLinesHoweverTheFileWasSaved) {
  const std::string text =
      std::string(kHead) +
      "[[fact]] # '''\nname = \"a\\\"\"\nsql = ['one', \"\"\"\ntwo\n\"\"\", '''three\n"
      "''', '''\n\nfour'''']\n";
  std::string windows = "\xEF\xBB\xBF";
  for (const char c : text) windows += c == '\n' ? "\r\n" : std::string(1, c);
  for (const std::string& saved : {text, windows}) {
    const absl::StatusOr<Plan> plan = Parse(saved, "some/where.toml");
    ASSERT_TRUE(plan.ok()) << plan.status();
    std::vector<std::string> found;
    for (const Script& script : std::get<Sql>(plan->steps[0].action).scripts) {
      found.push_back(fmt::format("{}:{}:{}", script.file, script.line, script.text));
    }
    EXPECT_THAT(found, ElementsAre("where.toml:5:one", "where.toml:6:two\n", "where.toml:7:three\n",
                                   "where.toml:9:\nfour'"));
  }
}

TEST(Reader, ReadsSqlFilesAsUtf8) {
  const std::string path = testing::TempDir() + fmt::format("plan_test_{}.sql", getpid());
  const std::string body = fmt::format("[[fact]]\nname = 'f'\nfile = '{}'\n", path);
  std::ofstream(path) << "\xEF\xBB\xBF-- \xC3\xA9\r\nSELECT 1";
  EXPECT_EQ(std::get<Sql>(Good(body).steps[0].action).scripts[0].text, "-- \xC3\xA9\nSELECT 1");
  std::ofstream(path) << "SELECT\r\n'caf\xE9'";
  EXPECT_THAT(Refusal(body), HasSubstr(".sql:2: this is not UTF-8"));
  std::ofstream(path) << "\r\n";
  EXPECT_THAT(Refusal(body), HasSubstr(".sql: it is empty"));
  ASSERT_EQ(std::remove(path.c_str()), 0);
  EXPECT_THAT(Refusal(body), HasSubstr(".sql: No such file"));
}

TEST(Reader, ReportsAllMistakesByLine) {
  EXPECT_EQ(
      Refusal("jbos = 2\n[[fact]]\nname = 'f'\nsql = 'x'\ninto = 't'\ntimeout = 5\n"),
      "the plan has 3 mistakes; nothing was done\n"
      "  windlass.toml:3: unknown key `jbos` in the top of the plan; did you mean `jobs`?\n"
      "  windlass.toml:7: `into` needs `query`, `csv`, `json`, `parquet` or `program` beside it\n"
      "  windlass.toml:8: `timeout` must be a duration above zero, such as \"90s\", \"5m\", "
      "\"2h\" or \"1d\"");
}

TEST(Reader, RefusesWithTheReason) {
  const std::string copy = "[[fact]]\nname = 'f'\nquery = 'q'\ninto = 't'\n";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"lag = 5m", "go in quotes"},
      {"lag\u00A0= '5m'", "no-break space"},
      {"lag = \u201C5m\u201D", "curly quotes"},
      {"```", "Markdown fence"},
      {"[fact]\nname = 'f'", "each headed [[fact]]"},
      {"[warehouse]\nlag = '1s'", "above the first [heading]"},
      {"[serve]\nkeep = '1d'", "it belongs in [schedule]"},
      {"[warehouse]\nurl = 'oracle://x'", "must begin with sqlite:"},
      {"[warehouse]\nurl = 'sqlite::memory:'", "needs a file"},
      {"[warehouse]\nurl = 'postgresql://h'\ntime_format = 'iso'", "only for SQLite"},
      {"[warehouse]\nurl = '${PLAN_TEST_UNSET}'", "PLAN_TEST_UNSET, which is not set"},
      {"[sources.warehouse]\nurl = 'sqlite:x'", "cannot be named"},
      {"timezone = 'Mars/Base'", "IANA"},
      {"timezone = '/etc/localtime'", "IANA"},
      {"vars = { mode = 1 }", "binds `:mode` itself"},
      {"vars = { a-b = 1 }", "cannot be bound"},
      {"vars = { a = [1] }", "must be a string, number"},
      {"vars = { a = '${' }", "is not ${NAME}"},
      {"[retry]\nerrors = ['deadlock']", "`deadlock` in `errors`"},
      {"[schedule]\nevery = '1m'\ncron = '* * * * *'", "cannot go with `cron`"},
      {"[schedule]\ncron = '61 * * * *'", "the minute `61`"},
      {"[serve]\nlisten = '8080'", "HOST:PORT"},
      {"[[alerts]]\non = ['failure']", "needs one of `webhook` or `command`"},
      {"[[alerts]]\nwebhook = 'ftp://x'", "http://"},
      {"[[projects]]\nname = 'A'\n[[projects]]\nname = 'A'", "defined twice"},
      {"[[projects]]\nname = '*'", "last-update"},
      {"[[fact]]\nname = 'f'", "needs one of `sql`"},
      {"[[fact]]\nname = 'f'\ncommand = []", "names no program"},
      {"[[fact]]\nname = 'f'\ncommand = 'x'\nclear = 'y'", "cannot go with `command`"},
      {SqlStep("fact", "a/b"), "without `/`"},
      {SqlStep("fact", "f") + SqlStep("fact", "f"),
       ":7: the step `fact/f` is already defined at line 3"},
      {SqlStep("fact", "f", "command = 'x'"), "has `sql` and `command`"},
      {SqlStep("fact", "f", "transaction = false\nclear = 'x'"), "this step has none"},
      {SqlStep("fact", "f", "transaction = true\nidempotent = true"), "already commits"},
      {SqlStep("fact", "f", "lookback = '1d'"), "needs `clear`, `key` or `export`"},
      {SqlStep("setup", "s", "lookback = '1d'\nclear = 'x'"), "no meaning in [[setup]]"},
      {SqlStep("fact", "f", "was = 'g'") + SqlStep("fact", "g"), "still in the plan"},
      {SqlStep("fact", "f", "was = 'h'") + SqlStep("fact", "g", "was = 'h'"), "only one can be"},
      {SqlStep("fact", "sales") + SqlStep("fact", "f", "after = ['sale']"),
       "fact/f -> sale; did you mean `sales`?"},
      {SqlStep("fact", "f", "after = ['p']") + SqlStep("procedure", "p"), "always runs later"},
      {SqlStep("fact", "f", "after = ['f']"), "fact/f -> fact/f"},
      {SqlStep("fact", "f", "after = ['g']") + SqlStep("fact", "g"),
       "fact/f -> fact/g -> fact/f; `fact/g` has no `after`"},
      {copy + "write = 'upsert'", "needs `key`"},
      {copy + "key = 'id'\nwrite = 'append'\nlookback = '1d'", "append rows twice"},
      {copy + "source = 'shop'", "no [sources.shop]"},
      {copy + "delimiter = ';'", "needs `csv`"},
      {CubeText("", "count(DISTINCT x)"), "would count twice"},
      {CubeText("", "count(distinct`x`)"), "would count twice"},
      {CubeText("", "count(DISTINCT[x])"), "would count twice"},
      {CubeText("", "sum(DISTINCT-x)"), "would count twice"},
      {CubeText("", "count(DISTINCTROW x)"), "would count twice"},
      {CubeText("", "median(x)"), "the `median` of all facts"},
      {CubeText("", "sum(x) / count(x)"), "cannot be merged"},
      {CubeText("", "max(x, y)"), "cannot be merged"},
      {CubeText("partition_key = 'id'\npartition_size = 0"), "above zero"},
      {CubeText("partition_key = 'id'"), "needs `partition_size`"},
      {CubeText("partition_key = 'i'\nauto_partition = false\npartitions = [[0, 5], [4, 9]]"),
       "from 4 overlaps"},
      {CubeText("dimensions = { d = 'b' }"), "which `by` lacks"},
      {CubeText("dimensions = { d = 'a' }"), "not a [[dimension]]"},
      {CubeText("[[dimension]]\nname = 'C'\nquery = 'q'\nkey = 'k'"), "share a name"},
      {CubeText("[[cube]]\nname = 'v'\nvirtual = ['c']\nby = ['b']"), "the cube `c` is not"},
  };
  for (const auto& [body, reason] : cases) EXPECT_THAT(Refusal(body), HasSubstr(reason)) << body;
}

TEST(Reader, TypesOnlyPlainArguments) {
  constexpr char kBinds[] = "[[fact]]\nname = 'a'\nsql = 'SELECT :v'";
  const std::vector<std::pair<std::string, Scalar>> cases = {{"7", std::int64_t{7}},
                                                             {"-7", std::int64_t{-7}},
                                                             {"1.50", 1.5},
                                                             {"-0.5", -0.5},
                                                             {"true", true}};
  for (const auto& [text, value] : cases) {
    EXPECT_EQ(Good(kBinds, {.vars = {"v=" + text}}).vars.at("v"), value) << text;
  }
  for (const std::string text :
       {"007", "+1", "1e5", "1.", "00.5", "nan", "", "a=b", "1.2.3", "99999999999999999999"}) {
    EXPECT_EQ(Good(kBinds, {.vars = {"v=" + text}}).vars.at("v"), Scalar(text)) << text;
  }
  const Plan plan = Good("[[projects]]\nname = 'A'\nvars = { v = 'x', at = 2020-01-01 }",
                         {.vars = {"v=7", "at=1970-01-02"}});
  EXPECT_EQ(plan.projects[0].vars.at("v"), Scalar(std::string("7")));
  EXPECT_EQ(plan.projects[0].vars.at("at"), Scalar(Instant{kDay}));
}

TEST(Reader, KeepsSecrets) {
  setenv("PLAN_TEST_VALUE", "from-the-environment", 1);
  const Plan plan = Good(
      "vars = { a = '${PLAN_TEST_VALUE}$${x}', api_token = 'tok-123', api_key = 'key-456' }\n"
      "[warehouse]\nurl = 'postgresql://u:p%40ss-1@h/db?sslpassword=p-two&x=1'\n"
      "[sources.s]\nurl = 'odbc:DSN=x;Pwd={p;}}three};UID=u'\n"
      "[[alerts]]\nwebhook = 'https://u:p-four@hooks.example/T1'\n");
  EXPECT_EQ(plan.vars.at("a"), Scalar(std::string("from-the-environment${x}")));
  EXPECT_EQ(plan.shown_vars.at("a"), "${PLAN_TEST_VALUE}$${x}");
  EXPECT_EQ(plan.shown_vars.at("api_token"), "***");
  EXPECT_EQ(plan.shown_vars.at("api_key"), "***");
  EXPECT_EQ(plan.warehouse.shown_url, "postgresql://u:***@h/db?sslpassword=***&x=1");
  EXPECT_EQ(plan.sources.at("s").shown_url, "odbc:DSN=x;Pwd=***;UID=u");
  EXPECT_EQ(plan.service->alerts[0].shown, "https://hooks.example");
  EXPECT_EQ(Redact("from-the-environment tok-123 p%40ss-1 p@ss-1 p-two p;}three p-four"),
            "${PLAN_TEST_VALUE} *** *** *** *** *** ***");
  EXPECT_EQ(MaskPasswords("postgresql://u:a/b@c@h/db"), "postgresql://u:***@h/db");
  EXPECT_EQ(MaskPasswords("postgresql://h?pass%77ord=a&port=1"),
            "postgresql://h?pass%77ord=***&port=1");
  EXPECT_EQ(MaskPasswords("postgresql://h?password=a&b=c&D&port=1"),
            "postgresql://h?password=***&port=1");
  for (const char* url : {"postgresql://h:5432/db?user=a@b", "postgresql://u:${PW}@h"}) {
    EXPECT_EQ(MaskPasswords(url), url);
  }
  EXPECT_EQ(Good("vars = { a = '${PLAN_TEST_UNSET}' }", {.need_environment = false}).vars.size(),
            1);
}

TEST(Reader, ASyntaxErrorQuotesNoValue) {
  for (const std::string value :
       {"postgresql://u:hunter2@h", "tru-hunter2", "nan-hunter2", "\"hunter2\\q\"", "'hunter2",
        "1hunter2", "99999999999999999999"}) {
    EXPECT_THAT(Refusal("token = " + value + "\n"),
                AllOf(HasSubstr(":3: not valid TOML"), Not(HasSubstr("hunter")),
                      Not(HasSubstr("tru-")), Not(HasSubstr("9999"))));
  }
}

TEST(Reader, DefinitionIgnoresPlaceAndNameButNotContent) {
  const Plan plan = Good(SqlStep("fact", "a") + SqlStep("fact", "b", "timeout = '1m'") +
                         SqlStep("fact", "c", "checks = ['x']"));
  EXPECT_EQ(Definition(plan.steps[0]), Definition(plan.steps[1]));
  EXPECT_NE(Definition(plan.steps[0]), Definition(plan.steps[2]));
}

// Exits with 0 if every oversized plan is refused, within the memory and the processor time.
void ReadOversizedPlans() {
  [[maybe_unused]] const rlimit memory = {512 * kMebibyte, 512 * kMebibyte};
  const rlimit seconds = {120, 120};
#if !defined(__SANITIZE_ADDRESS__)  // the sanitizer reserves terabytes
  WL_CHECK(setrlimit(RLIMIT_AS, &memory) == 0);
#endif
  WL_CHECK(setrlimit(RLIMIT_CPU, &seconds) == 0);
  std::string projects;
  std::string steps;
  for (int i = 0; i < 500; ++i) {
    projects += fmt::format("[[projects]]\nname = 'p{}'\n", i);
    steps += SqlStep("metadata", std::to_string(i));
  }
  for (const std::string& body : {
           "a = " + Repeated("[", 100'000),
           "a" + Repeated(".a", 100'000) + " = 1",
           "[a" + Repeated(".a", 100'000) + "]",
           "a = [" + Repeated("1,", kMaxValues) + "]",
           std::string(kMaxPlanBytes, '#'),
           std::string("[[fact]]\nname = 'f'\nfile = '/dev/zero'"),
           projects + steps,
           projects + SqlStep("metadata", "m", "clear = '" + std::string(600'000, 'x') + "'"),
       }) {
    WL_CHECK(Refusal(body).find("limit of") != std::string::npos);
  }
  std::_Exit(0);
}

TEST(Reader, RefusesOversizedPlansUnderACap) {
  EXPECT_EXIT(ReadOversizedPlans(), testing::ExitedWithCode(0), "");
}

TEST(Reader, TakesAHundredThousandSteps) {
  std::string body;
  for (int i = 0; i < 100; ++i) body += fmt::format("[[projects]]\nname = 'p{}'\n", i);
  for (int i = 0; i < 1000; ++i) {
    body += SqlStep("metadata", std::to_string(i),
                    i < 999 ? fmt::format("after = '{}'", i + 1) : "after = []");
  }
  EXPECT_EQ(Good(body).steps.size(), 100'000);
}

TEST(ReaderProperty, RefusesExactlyTheGraphsThatCannotRun) {
  std::mt19937 random(1);
  int refused = 0;
  constexpr int kGraphs = 1000;
  for (int round = 0; round < kGraphs; ++round) {
    const size_t count = 1 + random() % 7;
    std::vector<unsigned> waits(count);  // a bit for each step awaited
    std::string body;
    for (size_t i = 0; i < count; ++i) {
      const bool has_after = random() % 3 != 0;
      std::string names;
      for (size_t j = 0; j < count; ++j) {
        if (has_after ? random() % (j < i ? 3 : 9) != 0 : j >= i) continue;
        waits[i] |= 1U << j;
        names += fmt::format("'{}',", j);
      }
      body += SqlStep("fact", std::to_string(i), has_after ? "after = [" + names + "]" : "");
    }
    unsigned done = 0;
    for (size_t turn = 0; turn < count * count; ++turn) {
      if ((waits[turn % count] & ~done) == 0) done |= 1U << turn % count;
    }
    const bool ok = Parse(kHead + body, "p").ok();
    ASSERT_EQ(ok, done + 1 == 1U << count) << body;
    refused += ok ? 0 : 1;
  }
  EXPECT_GT(refused, kGraphs / 5);
  EXPECT_LT(refused, kGraphs * 4 / 5);
}

TEST(ReaderProperty, ADamagedPlanIsReadOrRefusedWithALine) {
  const std::string whole =
      kHead + (kTwoProjects + SqlStep("metadata", "m", "after = []\nretry = { retries = 1 }")) +
      "[[fact]]\nname = 'f'\ncsv = \"\"\"\n*.csv\"\"\"\ninto = 't'\nwas = 'fact/g'\n" +
      CubeText("partition_key = 'i'\nauto_partition = false\npartitions = [[0, 5], [5, 9]]");
  constexpr std::string_view kMarks = "[]{}=,.'\"\\\n#$/0-: \xC3";
  std::mt19937 random(2);
  for (int round = 0; round < 3000; ++round) {
    std::string text = whole;
    for (auto edits = 1 + random() % 3; edits > 0; --edits) {
      const size_t at = random() % text.size();
      text.replace(at, random() % 4, random() % 2, kMarks[random() % kMarks.size()]);
    }
    const absl::Status status = Parse(text, "p.toml").status();
    if (status.ok()) continue;
    ASSERT_THAT(MessageOf(status), HasSubstr("\n  p.toml:")) << text;
  }
}

}  // namespace
}  // namespace windlass::plan
