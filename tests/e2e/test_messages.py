"""What a person reads after a typing mistake, or a failure."""

import pytest

from ledger import day, entry


@pytest.mark.parametrize("line, headline, topic", [
    ("stauts", "unknown command `stauts`; did you mean `status`?", ""),
    ("--plan p.toml rnu", "unknown command `rnu`; did you mean `run`?", ""),
    ("xyzzy", "unknown command `xyzzy`", ""),
    ("--verison", "unknown option `--verison`; did you mean `--version`?", ""),
    ("run --untl 2020-01-02", "unknown option `--untl`; did you mean `--until`?", " run"),
    ("run --untl=2020-01-02", "unknown option `--untl`; did you mean `--until`?", " run"),
    ("run fact/a", "unexpected argument `fact/a`", " run"),
    ("status --format xml", "--format: `xml` is not one of table, json, csv", " status")])
def test_a_mistyped_argument(project, line, headline, topic):
    assert project.run(*line.split(), expect=2).stderr == (
        f"error: {headline}\n next: see `windlass{topic} --help`\n")


@pytest.mark.parametrize("resume, again", [
    ("auto", "`windlass run`"), ("manual", "`windlass requeue` and `windlass run`")])
def test_a_remedy_names_the_one_command_that_goes_on(project, sqlite_warehouse, resume, again):
    sqlite_warehouse.execute("CREATE TABLE bad (n integer)")
    project.plan(sqlite_warehouse, entry("fact", name="f", sql="SELECT 1", clear="SELECT 1",
                                         checks=["SELECT n FROM bad"]), top=f'resume = "{resume}"')
    project.run("run", "--until", day(1))
    sqlite_warehouse.execute("INSERT INTO bad VALUES (1)")
    advice = " next: correct the data or the check, then run {}\n"
    assert project.run("restate", "fact/f", "--from", day(0), expect=1).stderr.endswith(
        advice.format("the same `windlass restate`, which resumes"))
    assert project.run("run", expect=1).stderr.endswith(advice.format(again))


def test_a_code_does_not_part_a_cause_from_its_lines(project, sqlite_warehouse):
    project.plan(sqlite_warehouse, entry("fact", name="f", command="echo sorry; exit 7"))
    assert "cause: the command exited with 7 (exit:7); its last output:\n         sorry\n" in (
        project.run("run", expect=1).stderr)
