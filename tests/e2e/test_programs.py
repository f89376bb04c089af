"""Programs: their output is loaded once, and only if they exit 0."""

import os
import signal
import sys

import pytest

from harness import is_alive, wait_for
from ledger import day, entry
from loading import assert_says, load, on_all_warehouses

TABLE = "CREATE TABLE t (id integer, since text)"
ROW = """printf '{"id": 1, "since": "%s"}\\n' "$WINDLASS_WINDOW_BEGIN\""""


def rows(warehouse):
    return warehouse.rows("SELECT * FROM t ORDER BY 2, 1")


def all_that_is_kept(project):
    """The journal, as its commands show it and as its files hold it."""
    commands = [("events",), ("status",), ("show", 1), ("show", 1, "--format", "json")]
    return "".join([*(project.run(*command).stdout for command in commands),
                    *(path.read_bytes().decode("latin-1")
                      for path in project.state.rglob("*") if path.is_file())])


@on_all_warehouses
@pytest.mark.parametrize("keys", [
    {"format": "json", "program": f"{ROW}; echo talk >&2"},
    {"format": "csv", "delimiter": "~",
     "program": ["printf", "id~since\\n1~%s", "${WINDLASS_WINDOW_BEGIN}"]},
], ids=["json", "csv"])
def test_each_window_is_loaded_once(project, warehouse, keys):
    warehouse.execute(TABLE)
    for until in (1, 1, 2):
        load(project, warehouse, until, **keys)
    assert rows(warehouse) == [(1, day(0)), (1, day(1))]
    assert project.json("lineage")[0]["written_by"] == ["fact/t"]


def test_it_gets_a_commands_variables_and_is_not_run_by_check(project, sqlite_warehouse):
    names = "env | grep -o '^WINDLASS_[A-Z_]*=.' | cut -d= -f1 | sort"
    project.plan(sqlite_warehouse, entry("fact", name="c", command=f"{names} > names"),
                 entry("fact", name="t", program=f"touch ran; echo name; {names}", format="csv",
                       into="t", create=True))
    project.run("check")
    project.run("run", "--dry-run", "--until", day(1))
    assert not (project.folder / "ran").exists()
    project.run("run", "--until", day(1))
    given = sqlite_warehouse.column("SELECT name FROM t")
    assert given == (project.folder / "names").read_text().split() and "WINDLASS_KEY" in given


@pytest.mark.parametrize("ending, words", [
    ("echo the cause >&2; exit 3", "exited with 3 (exit:3); its last output:\n"),
    ("kill -9 $$", "the program was ended by signal 9"),
    ("""printf '{"id": 2, "si'""", "the program's output, line 2"),
    ("""echo '{"id": "two"}'""", "the program's output, line 2"),
    ("sleep 60 &", "left behind a process that could still print rows"),
])
def test_a_failure_loads_nothing_and_is_never_in_doubt(project, sqlite_warehouse, ending, words):
    sqlite_warehouse.execute(TABLE)
    log = load(project, sqlite_warehouse, expect=1, format="json", program=f"{ROW}; {ending}")
    assert_says(log, words)
    assert rows(sqlite_warehouse) == [] and project.states() == {"fact/t": "failed"}
    load(project, sqlite_warehouse, format="json", program=ROW)
    assert rows(sqlite_warehouse) == [(1, day(0))]


def test_an_exit_code_can_be_retried(project, sqlite_warehouse):
    sqlite_warehouse.execute(TABLE)
    load(project, sqlite_warehouse, format="json",
         program=f"{ROW}; [ -e tried ] || {{ touch tried; exit 75; }}",
         retry={"errors": ["exit:75"], "interval": "1ms"})
    assert rows(sqlite_warehouse) == [(1, day(0))]


@pytest.mark.parametrize("how", ["timeout", "signal", "limit", "kill"])
def test_the_whole_group_ends(project, sqlite_warehouse, how):
    sqlite_warehouse.execute(TABLE)
    child = "yes" if how == "limit" else "while echo; do sleep 0.05; done"
    keys = {"timeout": {"timeout": "1s"}, "limit": {"max_output_mb": 1}}.get(how, {})
    step = {"name": "t", "into": "t", "format": "json"}
    project.plan(sqlite_warehouse, entry(
        "fact", program=f"{ROW}; sh -c 'echo $$ > p; mv p pid; {child}' & wait", **step, **keys))
    process = project.start("run", "--until", day(1))
    process.wait_until((project.folder / "pid").exists)
    if how in ("signal", "kill"):
        process.signal(signal.SIGTERM if how == "signal" else signal.SIGKILL)
    result = process.wait(expect=-9 if how == "kill" else 1)
    assert_says(result.stderr, {"timeout": "ran past its `timeout`",
                                "limit": "printed more than 1 MB"}.get(how, ""))
    wait_for(lambda: not is_alive(int((project.folder / "pid").read_text())), "the child's end")
    assert rows(sqlite_warehouse) == []
    load(project, sqlite_warehouse, program=ROW, **step)
    assert rows(sqlite_warehouse) == [(1, day(0))]
    assert not list(project.state.glob("program*"))


@pytest.mark.parametrize("form, nothing", [("json", "true"), ("json", "echo []"), ("csv", "true")])
def test_no_output_is_no_rows(project, sqlite_warehouse, form, nothing):
    sqlite_warehouse.execute(f"{TABLE}; INSERT INTO t VALUES (1, 'old')")
    load(project, sqlite_warehouse, 1, format=form, program=nothing)
    assert rows(sqlite_warehouse) == [(1, "old")]
    load(project, sqlite_warehouse, 2, format=form, program=nothing, write="replace")
    assert rows(sqlite_warehouse) == []


def test_a_field_that_a_whole_window_leaves_out_is_null(project, sqlite_warehouse):
    sqlite_warehouse.execute(TABLE)
    load(project, sqlite_warehouse, 1, format="json", key="id", program=ROW)
    load(project, sqlite_warehouse, 2, format="json", key="id", program=["echo", '{"id": 1}'])
    assert rows(sqlite_warehouse) == [(1, None)]


def test_restate_and_reset(project, warehouse):
    warehouse.execute(TABLE)
    step = {"format": "json", "program": ROW.replace("1", "'$(cat id)'")}
    project.write("id", "1")
    load(project, warehouse, 1, **step)
    load(project, warehouse, 2, **step)
    project.write("id", "2")
    assert "`clear`" in project.run("restate", "fact/t", "--from", day(1), expect=2).stderr
    load(project, warehouse, 2, key="since", **step)
    project.run("restate", "fact/t", "--from", day(1))
    assert rows(warehouse) == [(1, day(0)), (2, day(1))]
    project.run("reset", "fact/t", "--yes")
    project.run("run", "--until", day(2))
    assert rows(warehouse) == [(2, day(0))]


def test_it_fills_a_staging_table_again_for_a_reader_that_is_behind(project, sqlite_warehouse):
    sqlite_warehouse.execute(f"{TABLE}; CREATE TABLE staged (id integer, since text)")
    stage = entry("fact", name="stage", program=ROW, format="json", into="staged", write="replace")
    for until, reading in ((1, False), (2, False), (3, True)):
        project.plan(sqlite_warehouse, stage,
                     *[entry("fact", name="t", sql="INSERT INTO t SELECT * FROM staged")][:reading],
                     top='max_window = "1d"')
        project.run("run", "--until", day(until))
    assert rows(sqlite_warehouse) == [(1, day(n)) for n in range(3)]


def test_secrets_stay_out_of_the_journal_and_the_log(project, sqlite_warehouse):
    sqlite_warehouse.execute(TABLE)
    project.env |= {"PLAIN": "hush-1 $(x)", "API_TOKEN": "hush-2"}
    project.write("tap.json", '{"start": "2020", "auth": {"client_secret": "hush-3"}}')
    project.write("talk.py", """
        import json, os, sys
        told = " ".join([*sys.argv[1:], os.environ["API_TOKEN"], open("tap.json").read()])
        open("told", "w").write(told)
        print(told, file=sys.stderr)
        print(json.dumps({"id": sys.argv[1]}))
        """)
    words = ["--config", "tap.json", "--token", "hush-4", "--api-key=hush-5",
             "postgresql://me:hush-6@host/db"]
    for program in ([sys.executable, "talk.py", "${PLAIN}", *words, "Authorization: Bearer hush-7"],
                    f'{sys.executable} talk.py "$PLAIN" {" ".join(words)}'):
        log = load(project, sqlite_warehouse, expect=1, format="json", program=program)
        assert (project.folder / "told").read_text().startswith("hush-1 $(x) --config")
        assert_says(log, "${PLAIN} --config tap.json --token ***", "${API_TOKEN}")
        assert "hush" not in log + all_that_is_kept(project)


def test_a_secret_is_hidden_in_a_url_and_in_json(project, sqlite_warehouse):
    project.env["API_TOKEN"] = 'hush/ +"é'
    project.write("talk.py", """
        import json, os, sys, urllib.parse as url
        sys.exit(" ".join(spell(os.environ["API_TOKEN"])
                          for spell in (url.quote, url.quote_plus, json.dumps)))""")
    log = load(project, sqlite_warehouse, expect=1, format="json",
               program=[sys.executable, "talk.py"])
    assert_says(log, '${API_TOKEN} ${API_TOKEN} "${API_TOKEN}"')
    assert "hush" not in log + all_that_is_kept(project)


def test_a_pipe_that_can_hide_a_failure_gets_a_warning(project, sqlite_warehouse):
    sqlite_warehouse.execute(TABLE)
    for until, (program, warns) in enumerate([
            (f"{ROW} | cat", True), ("""true '|' "|" \\| || true # a | b""", False),
            (["bash", "-o", "pipefail", "-c", f"{ROW} | cat"], False)], 1):
        log = load(project, sqlite_warehouse, until, format="json", program=program)
        assert ("pipefail" in log) == warns == ("pipefail" in project.run("check").stderr)


@pytest.mark.parametrize("keys, words", [
    ({}, "`program` needs `format`"),
    ({"format": "xml"}, "`format` must be"),
    ({"format": "singer", "key": "id"}, "`key` cannot go with"),
    ({"format": "singer", "bad_rows": "b"}, "`bad_rows` cannot go with"),
    ({"format": "json", "delimiter": ";"}, "`delimiter`"),
    ({"format": "json", "file_column": "f"}, "`file_column`"),
    ({"format": "json", "idempotent": True}, "`idempotent` needs"),
])
def test_mistakes_in_the_plan(project, sqlite_warehouse, keys, words):
    assert_says(load(project, sqlite_warehouse, expect=2, program="true", **keys), words)


def test_what_is_missing_is_named(project, sqlite_warehouse):
    sqlite_warehouse.execute(TABLE)
    assert "UNSET_ONE" not in os.environ
    for program, words in ((["echo", "${UNSET_ONE}"], "variable UNSET_ONE, which is not set"),
                           (["no-such-program"], "`no-such-program`")):
        assert_says(load(project, sqlite_warehouse, expect=1, format="csv", program=program), words)
        assert_says(project.run("check").stderr, words)
