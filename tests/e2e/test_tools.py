"""The scripts in tools/ that have logic of their own."""

import os
import shutil
import subprocess

import pytest

from harness import ROOT


def tool(*argv, **env):
    return subprocess.run(argv, cwd=ROOT, env=os.environ | env, capture_output=True, text=True)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n")
    return path


@pytest.mark.parametrize("line", [
    '#include "sql/dialects/dialects.h"', '#include "database/odbc/link.h"',
    "if (&warehouse.dialect() == &other) {", "if (other != &attempt.warehouse.dialect()) {",
    "if (session.postgres()) {", "database::sqlite::Connect(settings);",
    'if (dialect.name() == "x") {', 'if (source->dialect().name().starts_with("P")) {',
    'if (url.starts_with("duckdb:")) {', 'if (absl::StartsWith(url, "mysql://")) {'])
def test_lint_finds_a_test_of_which_database_it_is(tmp_path, line):
    write(tmp_path / "database" / "a.cc", line)
    write(tmp_path / "cubes" / "a.cc", 'Failed("{} cannot; use sqlite:x.db", dialect.name());')
    assert tool("tools/lint-dialects", tmp_path).returncode == 0
    write(tmp_path / "loaders" / "copy" / "b.h", line)
    found = tool("tools/lint-dialects", tmp_path)
    assert found.returncode == 1 and f"loaders/copy/b.h:1:{line}" in found.stderr


def test_versions_says_that_micromamba_is_missing(tmp_path):
    for program in ("bash", "dirname", "realpath"):
        (tmp_path / program).symlink_to(shutil.which(program))
    done = tool("tools/test-versions", PATH=str(tmp_path), WINDLASS_SERVERS=str(tmp_path / "none"))
    assert done.returncode == 1 and "needs `micromamba`" in done.stderr


@pytest.mark.parametrize("error, calls, code", [
    ("E: Could not get lock /var/lib/apt/lists/lock. It is held by process 7", 4, 0),
    ("E: Unable to locate package", 1, 1)])
def test_apt_is_tried_again_only_while_it_is_locked(tmp_path, error, calls, code):
    """The stand-in for apt-get fails the first time that it gets each command."""
    for name, body in {"sudo": 'exec "$@"', "sleep": "", "apt-get": f"""
            echo "$1" >>{tmp_path}/calls
            [ "$(grep -c "$1" {tmp_path}/calls)" = 2 ] || {{ echo '{error}' >&2; exit 100; }}
            """}.items():
        write(tmp_path / name, f"#!/bin/sh\n{body}").chmod(0o755)
    done = tool("bash", "-ec", "source tools/packages.sh; install_packages windlass-absent",
                PATH=f"{tmp_path}:{os.environ['PATH']}")
    assert (done.returncode, len((tmp_path / "calls").read_text().split())) == (code, calls)
    assert ("Waiting for" if code == 0 else error) in done.stderr
