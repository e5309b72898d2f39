"""docs/schema.md and docs/cookbook.md, against captures of the example engine and of snapshots."""
import re
from pathlib import Path

import pytest

from support import ROOT, Builder, Capture, Memprof

SCHEMA = (ROOT / "docs" / "schema.md").read_text()
COOKBOOK = (ROOT / "docs" / "cookbook.md").read_text()
RECIPES = dict(re.findall(r"^## (.+)\n\n```sql\n([^`]+)```", COOKBOOK, re.M))


@pytest.fixture(scope="module")
def engine(memprof: Memprof, engine_program: Path) -> Capture:
    return memprof.record([engine_program, 30])


@pytest.fixture(scope="module")
def levels(memprof: Memprof, build: Builder) -> Capture:
    return memprof.record([build("snapshot_answers/levels.c", "-pthread")])


def columns_of(capture: Capture, table: str) -> set[str]:
    return set(capture.column(f"SELECT name FROM pragma_table_info('{table}')"))


def names_in(text: str) -> set[str]:
    return set(re.findall(r"`(\w+)`", text))


def test_every_section_of_the_cookbook_is_a_recipe() -> None:
    assert len(RECIPES) == COOKBOOK.count("\n## ") > 0


@pytest.mark.parametrize("title", RECIPES)
def test_recipe(request: pytest.FixtureRequest, title: str) -> None:
    capture = request.getfixturevalue("levels" if "snapshot" in title else "engine")
    rows = capture.query(RECIPES[title])
    assert rows
    assert len(capture.sqlite(RECIPES[title], extension="live_at" in RECIPES[title])) == len(rows)


def test_the_file_has_no_sql_that_older_clients_lack(engine: Capture) -> None:
    """What came after SQLite 3.26, which RHEL 8 has. Ubuntu 20.04 has 3.31, and iif came with 3.32."""
    schema = "\n".join(row["sql"] or "" for row in engine.sqlite("SELECT sql FROM sqlite_master"))
    newer = (r"\b(?:iif|format|concat|concat_ws|string_agg|unixepoch|unhex|sign|ceil|floor|pow|sqrt|log2?)\("
             r"|->|\b(?:FILTER|NULLS|MATERIALIZED|STRICT|GENERATED|(?:RIGHT|FULL) JOIN|sqlite_schema)\b")
    assert "CREATE VIEW sites" in schema and re.findall(newer, re.sub("--.*", "", schema)) == []


def test_documented_summary_columns_exist(engine: Capture) -> None:
    tables = re.findall(r"^\| `(\w+)` \| [^|]+ \| (`.+`) \|$", SCHEMA, re.M)
    assert len(tables) > 20
    for table, columns in tables:
        assert names_in(columns) <= columns_of(engine, table), table


@pytest.mark.parametrize("table", ["allocations", "zones", "heap_edges"])
def test_every_event_column_is_documented(engine: Capture, table: str) -> None:
    section = SCHEMA.split(f"### `{table}`")[1].split("\n#")[0]
    assert names_in(" ".join(re.findall(r"^\| ([^|]+) \|", section, re.M))) == columns_of(engine, table)
