"""A table is all its parts: partitions, children, collations, rules, policies and long names."""

import re

import pytest

from ledger import day, entry
from loading import assert_says, load

FOREIGN = """CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;"""
FAR = "SERVER files OPTIONS (filename '/dev/null')"
# Few rows go to PostgreSQL as one statement, and many through a temporary table.
few_and_many = pytest.mark.parametrize("more", [0, 300], ids=["few", "many"])


def rows(*values, more=0):
    """A query of the columns `k` and `v`, with `more` further rows whose `v` is 0."""
    listed = ", ".join(map(repr, values))
    return (f"SELECT * FROM (VALUES {listed}) AS s (k, v) "
            f"UNION ALL SELECT 'more' || n, 0 FROM generate_series(1, {more}) AS n")


def said_by_check(project):
    result = project.run("check")
    return result.stdout + result.stderr


@pytest.mark.parametrize("tables", [
    f"""CREATE TABLE t (k text, v int) PARTITION BY LIST (v);
        CREATE TABLE middle PARTITION OF t DEFAULT PARTITION BY LIST (k);
        CREATE FOREIGN TABLE far PARTITION OF middle DEFAULT {FAR}""",
    f"CREATE TABLE t (k text, v int); CREATE FOREIGN TABLE far () INHERITS (t) {FAR}",
    f"CREATE FOREIGN TABLE far (k text, v int) {FAR}; CREATE VIEW t AS SELECT * FROM far",
    f"""CREATE TABLE t (k text, v int); CREATE FOREIGN TABLE far (k text) {FAR};
        CREATE RULE also AS ON INSERT TO t DO ALSO INSERT INTO far VALUES (new.k)""",
], ids=["partition", "child", "view", "rule"])
def test_a_table_with_a_foreign_part_is_refused(project, postgres_warehouse, tables):
    postgres_warehouse.execute(FOREIGN + tables)
    assert_says(load(project, postgres_warehouse, expect=1, query=rows(("a", 1)), key=["k"]),
                "could not commit together", "foreign table `far`")
    # An INSERT into a parent does not reach the tables that inherit from it.
    inherits = "INHERITS" in tables
    load(project, postgres_warehouse, expect=0 if inherits else 1, query=rows(("a", 1)))
    if inherits:
        assert postgres_warehouse.rows("SELECT * FROM t") == [("a", 1)]


@pytest.mark.parametrize("times, source_zone, cause", [
    (["timestamptz '2024-10-27 00:30Z'", "timestamptz '2024-10-27 01:30Z'"], "UTC", "has twice"),
    (["timestamp '2024-03-31 02:30'", "timestamp '2024-03-31 03:30'"], "Europe/Paris", "skips"),
], ids=["repeated", "skipped"])
def test_two_times_never_become_one_key(project, postgres_warehouse, sqlite_warehouse, times,
                                        source_zone, cause):
    keys = dict(source=postgres_warehouse, source_options=f'timezone = "{source_zone}"',
                options='timezone = "Europe/Berlin"', create=True,
                query=" UNION ALL ".join(f"SELECT {time} AS k" for time in times))
    assert_says(load(project, sqlite_warehouse, expect=1, key=["k"], **keys), cause)
    load(project, sqlite_warehouse, **keys)
    assert sqlite_warehouse.column("SELECT count(*) FROM t") == [2]


def test_check_warns_of_an_unlogged_partition(project, postgres_warehouse):
    postgres_warehouse.execute("CREATE TABLE t (k text, v int) PARTITION BY LIST (v); "
                               "CREATE TABLE part PARTITION OF t DEFAULT")
    load(project, postgres_warehouse, query=rows(("a", 1)))
    assert "UNLOGGED" not in said_by_check(project)
    postgres_warehouse.execute("ALTER TABLE part SET UNLOGGED")
    assert "UNLOGGED" in said_by_check(project)


@few_and_many
def test_an_upsert_finds_the_rows_of_an_inheriting_table(project, postgres_warehouse, more):
    postgres_warehouse.execute("""
        CREATE TABLE t (k text PRIMARY KEY, v int); CREATE TABLE child () INHERITS (t);
        INSERT INTO child VALUES ('a', 1)""")
    load(project, postgres_warehouse, query=rows(("a", 2), ("b", 3), more=more), key=["k"])
    assert postgres_warehouse.rows(
        "SELECT tableoid::regclass::text, * FROM t WHERE v > 0 ORDER BY k") == [
            ("child", "a", 2), ("t", "b", 3)]


@few_and_many
@pytest.mark.parametrize("table", [
    "CREATE TABLE t (k text COLLATE any_case, v int)",
    "CREATE TABLE t (k text COLLATE any_case PRIMARY KEY, v int)",
    "CREATE DOMAIN email AS text COLLATE any_case; CREATE TABLE t (k email, v int)",
    "CREATE TABLE t (k text, v int); CREATE UNIQUE INDEX ON t (k COLLATE any_case)",
], ids=["column", "key", "domain", "index"])
def test_postgres_compares_keys_by_their_collation(project, postgres_warehouse, table, more):
    postgres_warehouse.execute(f"""
        CREATE COLLATION any_case
            (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        {table}; INSERT INTO t VALUES ('bob', 1)""")
    load(project, postgres_warehouse, key=["k"],
         query=rows(("Ann", 2), ("ann", 3), ("BOB", 4), more=more))
    assert postgres_warehouse.column("SELECT v FROM t WHERE v > 0 ORDER BY v") == [3, 4]


def test_another_indexs_collation_does_not_merge_keys(project, postgres_warehouse):
    postgres_warehouse.execute("""
        CREATE COLLATION any_case
            (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        CREATE TABLE t (k text PRIMARY KEY, v int);
        CREATE UNIQUE INDEX ON t (k COLLATE any_case, v)""")
    load(project, postgres_warehouse, key=["k"], query=rows(("Ann", 2), ("ann", 3)))
    assert postgres_warehouse.column("SELECT v FROM t ORDER BY v") == [2, 3]


@pytest.mark.parametrize("table", [
    "CREATE TABLE t (k text COLLATE NOCASE, v int)",
    "CREATE TABLE t (k text COLLATE NOCASE PRIMARY KEY, v int)",
    "CREATE TABLE t (k text, v int); CREATE UNIQUE INDEX one ON t (k COLLATE NOCASE)",
], ids=["column", "key", "index"])
def test_sqlite_compares_keys_by_their_collation(project, sqlite_warehouse, table):
    sqlite_warehouse.execute(f"{table}; INSERT INTO t VALUES ('bob', 1)")
    project.write("in.csv", "k,v\nAnn,2\nann,3\nBOB,4\n")
    load(project, sqlite_warehouse, key=["k"], csv="in.csv")
    assert sqlite_warehouse.column("SELECT v FROM t ORDER BY v") == [3, 4]


@few_and_many
@pytest.mark.parametrize("index", ["PRIMARY KEY", ""], ids=["index", "none"])
def test_an_upsert_copies_an_identity_column_outside_its_key(project, postgres_warehouse, index,
                                                             more):
    postgres_warehouse.execute(
        f"CREATE TABLE t (k text {index}, v int GENERATED ALWAYS AS IDENTITY)")
    load(project, postgres_warehouse, key=["k"], query=rows(("a", 7), more=more))
    load(project, postgres_warehouse, 2, key=["k"], query=rows(("a", 7), ("b", 8), more=more))
    changed = {"key": ["k"], "query": rows(("b", 8), ("a", 9), more=more)}
    log = load(project, postgres_warehouse, 3, expect=1, **changed)
    assert_says(log, "row 2 of the query", "identity column")
    postgres_warehouse.execute(re.search("run `(ALTER.*;)`", log)[1])
    load(project, postgres_warehouse, 3, **changed)
    assert postgres_warehouse.rows("SELECT * FROM t WHERE v > 0 ORDER BY k") == [("a", 9), ("b", 8)]


@few_and_many
@pytest.mark.parametrize("keys, right, heard", [
    ({}, [1, 2, 3, 4], [("insert", 2), ("insert", 3), ("insert", 4)]),
    ({"key": ["k"]}, [2, 4], [("update", 2), ("insert", 4)]),
], ids=["append", "upsert"])
def test_rules_hear_of_every_row(project, postgres_warehouse, keys, right, heard, more):
    postgres_warehouse.execute(f"""
        CREATE TABLE t (k text {"PRIMARY KEY" if keys else ""}, v int);
        INSERT INTO t VALUES ('a', 1); CREATE TABLE heard (verb text, v int);
        CREATE RULE inserts AS ON INSERT TO t DO ALSO INSERT INTO heard VALUES ('insert', new.v);
        CREATE RULE updates AS ON UPDATE TO t DO ALSO INSERT INTO heard VALUES ('update', new.v)""")
    load(project, postgres_warehouse, query=rows(("a", 2), ("b", 3), ("b", 4), more=more), **keys)
    assert postgres_warehouse.column("SELECT v FROM t WHERE v > 0 ORDER BY v") == right
    assert postgres_warehouse.rows("SELECT * FROM heard WHERE v > 0 ORDER BY v") == heard


@few_and_many
def test_an_upsert_takes_a_key_that_excludes_overlaps(project, postgres_warehouse, more):
    temporal = int(postgres_warehouse.value("SHOW server_version_num")) >= 180000
    postgres_warehouse.execute("CREATE EXTENSION btree_gist; CREATE TABLE t (k text, v int, "
                               "during int4range, {})".format(
                                   "PRIMARY KEY (k, during WITHOUT OVERLAPS)" if temporal else
                                   "EXCLUDE USING gist (k WITH =, during WITH &&)"))

    def upsert(until, value, during, expect=0):
        return load(project, postgres_warehouse, until, expect, key=["k", "during"],
                    query=f"SELECT *, int4range '{during}' AS during "
                          f"FROM ({rows(('a', value), more=more)}) AS s")

    upsert(1, 1, "[1,5)")
    upsert(2, 2, "[1,5)")
    upsert(3, 3, "[5,9)")
    assert "exclusion constraint" in upsert(4, 4, "[4,6)", expect=1)
    assert postgres_warehouse.column("SELECT v FROM t WHERE v > 0 ORDER BY v") == [2, 3]


@pytest.fixture
def tenant(postgres_warehouse, cleanup):
    """The URL of a role that sees only the rows of `t` whose `v` is below 10."""
    role = f"tenant_{postgres_warehouse.name}"
    postgres_warehouse.execute(f"""
        CREATE ROLE {role} LOGIN IN ROLE pg_read_all_stats; GRANT ALL ON SCHEMA public TO {role};
        CREATE TABLE t (k text, v int); INSERT INTO t VALUES ('seen', 1), ('hidden', 10);
        GRANT ALL ON t TO {role}; ALTER TABLE t ENABLE ROW LEVEL SECURITY;
        CREATE POLICY small ON t USING (v < 10)""")
    return postgres_warehouse.server.url(postgres_warehouse.name, role)


@few_and_many
def test_rows_are_appended_under_row_security(project, postgres_warehouse, tenant, more):
    load(project, tenant, query=rows(("a", 2), more=more))
    assert postgres_warehouse.value("SELECT count(*) FROM t") == 3 + more
    assert_says(load(project, tenant, 2, expect=1, query=rows(("b", 11), more=more)),
                "violates row-level security")


@pytest.mark.parametrize("keys, left", [({"write": "replace"}, [2, 10]),
                                        ({"key": ["k"]}, [1, 2, 10])], ids=["replace", "upsert"])
def test_a_write_that_would_miss_hidden_rows_is_refused(project, postgres_warehouse, tenant, keys,
                                                        left):
    query = rows(("hidden", 2))
    assert_says(load(project, tenant, expect=1, query=query, **keys), "accept_row_security = true")
    assert "row-level security" in project.run("check", expect=2).stderr
    load(project, tenant, query=query, options="accept_row_security = true", **keys)
    assert postgres_warehouse.column("SELECT v FROM t ORDER BY v") == left


def test_an_upsert_by_a_unique_index_needs_no_leave(project, postgres_warehouse, tenant):
    postgres_warehouse.execute("ALTER TABLE t ADD PRIMARY KEY (k)")
    load(project, tenant, key=["k"], query=rows(("seen", 2)))
    assert_says(load(project, tenant, 2, expect=1, key=["k"], query=rows(("hidden", 3))),
                "violates row-level security")
    assert postgres_warehouse.column("SELECT v FROM t ORDER BY v") == [2, 10]


def test_a_copy_within_the_warehouse_misses_no_hidden_row(project, postgres_warehouse, tenant):
    keys = {"query": "SELECT * FROM t", "into": "other", "create": True}
    assert_says(load(project, tenant, expect=1, **keys), "accept_row_security = true")
    load(project, tenant, options="accept_row_security = true", **keys)
    assert postgres_warehouse.column("SELECT k FROM other") == ["seen"]


LONG = "é" * 31


def test_a_long_column_name_is_cut_as_postgres_cuts_it(project, postgres_warehouse):
    for n in (1, 2):
        project.write(f"{n}.csv", f"{LONG}éa,{'x' * 70}\n{n},a\n")
        load(project, postgres_warehouse, n, csv="*.csv", create=True, key=[LONG + "éa"])
    assert postgres_warehouse.column(f'SELECT "{LONG}" FROM t ORDER BY 1') == ["1", "2"]
    project.write("3.csv", f"{LONG}éa,{LONG}éb\n3,4\n")
    assert_says(load(project, postgres_warehouse, 3, expect=1, csv="*.csv"), "twice", "63 bytes")


def test_two_long_table_names_are_not_taken_for_one(project, postgres_warehouse):
    steps = [entry("fact", name=end, query="SELECT 1 AS n", into="t" * 63 + end, create=True)
             for end in "ab"]
    project.plan(postgres_warehouse, *steps)
    assert_says(project.run("run", "--until", day(1), expect=1).stderr, "63 bytes", "fact/b")
    assert "t" * 63 not in postgres_warehouse.tables()
    project.plan(postgres_warehouse, steps[0], name="alone", top='state = "alone"')
    project.run("run", "--until", day(1))
    assert postgres_warehouse.column(f"SELECT n FROM {'t' * 63}") == [1]
