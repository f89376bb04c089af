"""The reference against the program, and the pages against each other."""

import re
import subprocess

import pytest

from harness import BINARY, ROOT, SqliteDatabase

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)}


def options(text):
    return set(re.findall(r"--[a-z][a-z-]*", text))


def test_the_reference_has_every_command_option_and_exit_code(project):
    page = (ROOT / "docs" / "commands.md").read_text()
    overview = project.run("--help").stdout
    commands = re.findall(r"^  ([a-z]+) ", overview.split("Commands:")[1], re.MULTILINE)
    usages = dict(re.findall(r"^\| `([a-z]+)( [^`]*)` \|", page, re.MULTILINE))
    assert sorted(usages) == sorted(commands)

    common = set(re.findall(r"^\| `(--[a-z-]+)", page, re.MULTILINE))
    for command in commands:
        rows = re.findall(r"^  (?:-h,)?(--.*)", project.run(command, "--help").stdout, re.MULTILINE)
        offered = {row.split()[0] for row in rows if not re.match("--yes +Accepted", row)}
        assert offered == options(usages[command]) | common, command

    codes = re.findall(r"^  (\d)  (.*)", overview, re.MULTILINE)
    assert codes and codes == re.findall(r"^\| (\d) \| (.*) \|", page.lower(), re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_and_the_readme_lists_the_page(page):
    assert page == PAGES[0] or f"](docs/{page.name}) |" in PAGES[0].read_text()
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_map_of_the_code_names_files_that_exist():
    for line in prose(ROOT / "docs" / "code.md").splitlines():
        names = re.findall(r"`(\w[\w/-]*(?:/|\.h|\.cc|\.fbs))`", line)
        folders = [ROOT, *(ROOT / name for name in names)]
        for name in names:
            assert name.startswith("build") or any((f / name).exists() for f in folders), name


def test_the_plan_of_the_readme_runs(project, new_database):
    source = new_database("postgres")
    source.execute("""
        CREATE TABLE orders (id integer PRIMARY KEY, customer_id integer, cents integer);
        INSERT INTO orders VALUES (1, 7, 100), (2, 7, 20), (3, 8, 3)""")
    plan, commands = re.findall(r"```\w+\n(.*?)```", PAGES[0].read_text(), re.DOTALL)[:2]
    assert len(plan.splitlines()) <= 10
    project.write("windlass.toml", plan.replace("postgresql://localhost/shop", source.url))
    subprocess.run(["sh", "-ec", 'windlass() { "$0" "$@"; }\n' + commands, BINARY],
                   cwd=project.folder, check=True)
    warehouse = SqliteDatabase(project.folder / "warehouse.db")
    assert warehouse.rows("SELECT * FROM spending ORDER BY 1") == [(7, 120), (8, 3)]

    source.execute("""INSERT INTO orders VALUES (4, 9, 4); DELETE FROM orders WHERE id = 3;
                      UPDATE orders SET cents = 50 WHERE id = 2""")
    project.run("run")
    assert warehouse.rows("SELECT * FROM spending ORDER BY 1") == [(7, 150), (9, 4)]
