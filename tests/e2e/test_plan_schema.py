"""The JSON Schema and the reader give the same verdict on plans with a key added or changed."""

import json
import re
import tomllib

import jsonschema
import pytest

from harness import ROOT

SCHEMA = json.loads((ROOT / "docs" / "windlass.schema.json").read_text())
HEAD = 'name = "p"\nstart = 2020-01-01\n'
TABLES = {
    "warehouse": "[warehouse]\n",
    "source": '[sources.s]\nurl = "sqlite:s.db"\n',
    "schedule": '[schedule]\ncron = "0 * * * *"\n',
    "alert": '[[alerts]]\ncommand = "true"\n',
    "setup": '[[setup]]\nname = "s"\ncommand = "true"\n',
    "sql": '[[fact]]\nname = "f"\nsql = "SELECT 1"\n',
    "csv": '[[metadata]]\nname = "f"\ncsv = "*.csv"\ninto = "t"\n',
    "dimension": '[[dimension]]\nname = "d"\nquery = "SELECT 1 AS k"\nkey = "k"\n',
    "top": "",
}


def schema_accepts(text):
    """Editors hand TOML's dates to the schema as strings."""
    plan = json.loads(json.dumps(tomllib.loads(text), default=lambda time: time.isoformat()))
    return jsonschema.Draft7Validator(SCHEMA).is_valid(plan)


def test_the_examples_are_valid():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    plans = [path.read_text() for path in ROOT.glob("examples/*/windlass.toml")]
    plans += re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / "recipes.md").read_text(), re.DOTALL)
    assert len(plans) > 4 and all(map(schema_accepts, plans))


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_the_verdicts_agree(project, table, rng, long):
    page = (ROOT / "docs" / "plan.md").read_text()
    examples = re.findall(r"^\| `(\w+)` \| `(?!\[+[a-z])(.+?)` \|", page, re.MULTILINE)
    lines = [f"{key} = {value}\n" for key, example in examples
             for value in (example, "-1", "1.5", "[1]")
             if not re.search(f"^{key} =", table or HEAD, re.MULTILINE)]
    # Every plan that the schema accepts, and some of the many that it refuses.
    verdicts = {line: schema_accepts(HEAD + table + line) for line in lines}
    refused = [line for line in lines if not verdicts[line]]
    accepted = [line for line in lines if verdicts[line]]
    assert accepted
    for line in accepted + (refused if long else rng.sample(refused, 15)):
        # The default warehouse has no schemas.
        needs_url = table == TABLES["warehouse"] and line.startswith("schema ")
        project.write("windlass.toml", HEAD + table + line + 'url = "duckdb:w.duckdb"' * needs_url)
        result = project.run("run", "--dry-run", expect=None)
        assert ("the plan has" not in result.stderr) == verdicts[line], f"{line}{result}"
