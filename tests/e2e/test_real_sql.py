"""Runs the rig of tests/real_sql on PostgreSQL. On SQLite it needs no server, and ctest runs it."""

import subprocess

from harness import BINARY, ROOT

RIG = BINARY.parent / "real_sql"


def test_random_plans_give_right_tables_on_postgres(new_postgres, long, seed):
    server = new_postgres({"synchronous_commit": "off", "full_page_writes": "off"})
    server.admin.execute("CREATE DATABASE real_sql")
    histories = 2000 if long else 15
    done = subprocess.run(
        [RIG if RIG.exists() else ROOT / "build/real_sql", "--postgres", server.url("real_sql"),
         "--seed", str(1 + seed * histories), "--histories", str(histories)],
        capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0, done.stderr
    assert f"{histories} of {histories} histories" in done.stdout
