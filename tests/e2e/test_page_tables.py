"""The Tables view."""

import itertools

from harness.service import Service
from ledger import day, entry
from mirroring import Mirror

BOXES = """return [...document.querySelectorAll('.node')].map(node => [
    node.title.split(':')[0], node.offsetLeft, node.offsetTop, node.offsetWidth, node.offsetHeight,
    node.scrollWidth <= node.clientWidth])"""


def fill(name, *origins, **keys):
    rows = " UNION ALL ".join(f"SELECT n FROM {origin}" for origin in origins) or "SELECT 1"
    return entry("fact", name=name, sql=f"INSERT INTO {name} {rows} LIMIT 1", **keys)


def test_a_table_shows_its_freshness_steps_checks_and_loads(project, warehouse, browser):
    names = ["raw", "clean", "sales", "apart", "faults"]
    warehouse.execute("".join(f"CREATE TABLE {name} (n integer);" for name in names))
    check = "SELECT 1 FROM clean, faults"
    project.plan(warehouse, fill("apart"), fill("raw"), fill("clean", "raw", checks=[check]),
                 fill("sales", "clean"), entry("procedure", name="notify", command="true"))
    project.run("run", "--until", day(1))
    warehouse.execute("INSERT INTO faults VALUES (1)")
    project.run("run", "--until", day(2), expect=1)
    browser.get(Service(project).url)
    browser.press("Tables")
    browser.wait_for("#tables", "does not know all the tables of procedure/notify")
    assert browser.texts("#tables tbody th") == sorted(names)
    assert [browser.texts(f".node.{state}") for state in ("completed", "failed", "stopped")] == [
        ["raw"], ["clean"], ["sales"]]
    browser.press("clean")
    browser.wait_for("h1", "clean")
    assert browser.facts("#table")["Loaded up to"].startswith("2020-01-02 00:00:00")
    assert browser.texts("#users th") == ["fact/clean", "fact/sales"]
    assert browser.texts("#checks pre") == [check]
    assert browser.texts("#runs .state") == ["failed", "completed"]
    assert "sales" in project.run("report", "--out", "-").stdout.split('id="tables"')[1]


def test_a_table_shows_its_rules_failed_checks_and_gaps(project, sqlite_warehouse, browser):
    sqlite_warehouse.execute("".join(f"CREATE TABLE {t} (n);" for t in ("raw", "clean", "faults")))
    check = "SELECT 1 FROM faults"
    project.plan(sqlite_warehouse, fill("raw", targets=["raw"], unique=["n"], on_check="warn"),
                 fill("clean", "raw", targets=["clean"], checks=[check], not_null=["n"]))
    project.run("run", "--until", day(1))
    sqlite_warehouse.execute("INSERT INTO faults VALUES (1)")
    project.run("run", "--until", day(2), expect=1)
    project.run("discard", "--yes")
    url = Service(project).url
    browser.get(f"{url}/table?name=raw")
    assert browser.texts("#table .state") == browser.texts("#checks .state") == ["warning"]
    assert browser.texts("#checks pre") == ['unique = ["n"]\non_check = warn']
    assert "`unique` on raw (n)" in browser.facts("#table")["Failed checks"]
    browser.get(f"{url}/step?id=fact/raw")
    assert "`unique` on raw (n)" in browser.facts("#step")["Failed checks"]
    browser.get(f"{url}/table?name=clean")
    assert browser.texts("#checks pre") == [check, 'not_null = ["n"]']
    assert browser.facts("#table")["Not loaded"] == "fact/clean has 1 gap: 2020-01-02 → 2020-01-03"


def test_a_mirrored_table_is_as_old_as_its_copy(project, new_database, sqlite_warehouse):
    source = new_database("sqlite")
    source.execute("CREATE TABLE t (id integer PRIMARY KEY); INSERT INTO t VALUES (1)")
    Mirror(project, source, sqlite_warehouse).run("--until", day(1))
    instant = project.steps()["mirror/app"]["instant"][:19].replace("T", " ")
    assert f'Loaded up to</dt><dd class="words">{instant}' in Service(project).page("/table?name=t")


def test_a_stale_table_is_not_green(project, sqlite_warehouse, browser):
    sqlite_warehouse.execute("CREATE TABLE raw (n); CREATE TABLE clean (n)")
    project.plan(sqlite_warehouse, fill("raw"), fill("clean", "raw"),
                 '[schedule]\nstale_after = "1h"')
    project.run("run", "--until", day(1))
    browser.get(Service(project).url + "/tables")
    assert browser.texts(".node.stale") == ["clean", "raw"]
    assert browser.texts("#tables .state") == ["stale", "stale"]
    project.run("run")
    browser.wait_for(".node.completed", "clean")


def test_a_load_of_no_rows_has_not_written(project, sqlite_warehouse, browser):
    sqlite_warehouse.execute("CREATE TABLE raw (n); CREATE TABLE clean (n)")
    project.plan(sqlite_warehouse, fill("clean", "raw"))
    url = Service(project).url + "/table?name=clean"

    def written_after(script, until):
        sqlite_warehouse.execute(script)
        project.run("run", "--until", day(until))
        browser.get(url)
        return browser.facts("#table")["Last written"]

    assert written_after("", 1).startswith("no rows since load 1")
    assert written_after("INSERT INTO raw VALUES (1)", 2).endswith("in load 2")
    assert written_after("DELETE FROM raw", 3).endswith("in load 2")


def test_a_mirror_of_empty_tables_is_listed(project, new_database, sqlite_warehouse, browser):
    source = new_database("sqlite")
    source.execute("CREATE TABLE t (id integer PRIMARY KEY)")
    Mirror(project, source, sqlite_warehouse).run("--until", day(1))
    browser.get(Service(project).url + "/tables")
    assert browser.texts("#tables tbody th") == ["t"]


def test_a_drawing_of_six_columns_fits_a_small_screen(project, sqlite_warehouse, browser):
    names = [f"table_{number}" for number in range(6)]
    sqlite_warehouse.execute("".join(f"CREATE TABLE {name} (n);" for name in names))
    project.plan(sqlite_warehouse, *(fill(b, a) for a, b in itertools.pairwise(names)))
    project.run("run", "--until", day(1))
    browser.resize(1100)
    browser.get(Service(project).url + "/tables")
    assert browser.execute_script("return drawing.scrollWidth <= drawing.clientWidth")
    assert [whole for *_, whole in browser.execute_script(BOXES)] == [True] * 6


def test_the_drawing_of_300_tables_is_readable(project, sqlite_warehouse, browser, rng):
    origins = {}
    for layer, number in itertools.product(range(5), range(60)):
        earlier = [name for name in origins if int(name[1]) < layer]
        origins[f"t{layer}_{number}"] = rng.sample(earlier, min(len(earlier), rng.randint(1, 2)))
    sqlite_warehouse.execute("BEGIN;" + "".join(f"CREATE TABLE {name} (n);" for name in origins)
                             + "COMMIT")
    project.plan(sqlite_warehouse, *(fill(name, *feeds) for name, feeds in origins.items()))
    project.run("run", "--until", day(1))
    service = Service(project)
    browser.get(service.url + "/tables")
    boxes = {name: box for name, *box in browser.execute_script(BOXES)}
    assert len(boxes) > 280 and all(whole for *_, whole in boxes.values())
    for (x, y, width, height, _), (other_x, other_y, *_) in itertools.combinations(
            boxes.values(), 2):
        assert abs(x - other_x) >= width or abs(y - other_y) >= height
    assert all(boxes[feed][0] < boxes[name][0] for name in origins for feed in origins[name])

    def above(name):
        return {name}.union(*map(above, origins[name]))

    browser.get(service.url + "/table?name=t4_7")
    assert set(browser.texts(".node")) == above("t4_7")
