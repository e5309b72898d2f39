"""The collector, the reports, the view `callers` and the column `callers` agree on where a site begins."""
import random
import sqlite3
from contextlib import closing

import pytest

from support import Builder, Memprof

BOTH_TEXTS = "a.callers, c.callers FROM allocations a JOIN callers c USING (callers_id)"


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_unnamed_code_beneath_an_exported_allocator(memprof: Memprof, build: Builder, level: str) -> None:
    flags = [level, "-fno-optimize-sibling-calls", "-fno-inline", "-rdynamic", "-s"]
    capture = memprof.record([build("symbols/servers.cpp", *flags)])
    assert capture.value("SELECT wrapper FROM locations WHERE function = 'palloc'") == 2
    blocks = capture.tuples(f"SELECT callstack, {BOTH_TEXTS} WHERE size BETWEEN 8001 AND 8003")
    assert len(blocks) == 3
    for site, column, view in blocks:
        assert site.startswith("serve() <- main") and column.startswith(site) and view == column
    assert memprof.rows("top", capture.path, "--depth=3") == memprof.rows("top", capture.path)
    assert "main;serve() 24006" in memprof.command("export", capture.path, "--format=folded").stdout


@pytest.mark.parametrize("seed", range(8))
def test_any_mix_of_wrappers_and_unnamed_code(memprof: Memprof, build: Builder, seed: int) -> None:
    capture = memprof.record([build("call_graph.c"), "7", "200"])
    chance = random.Random(seed)
    with closing(sqlite3.connect(capture.path)) as database, database:
        database.execute("REPLACE INTO names SELECT id, 'f' || id FROM locations")
        for (location,) in database.execute("SELECT id FROM locations").fetchall():
            wrapper, named = chance.choice([(0, 0), (0, 0), (0, 0), (0, 1), (1, 1), (2, 1), (2, 1)])
            database.execute("""UPDATE location_rows SET wrapper = ?, named = ?, module_id = ?,
                                function_id = id, file_id = NULL, offset = NULL WHERE id = ?""",
                             (wrapper, named, chance.choice([1] * 8 + [2, None]), location))
    blocks = capture.tuples(f"SELECT size, {BOTH_TEXTS}")
    assert len(blocks) >= 200 and all(column == view for _, column, view in blocks)
    expected: dict[str, int] = {}
    for size, callers, _ in blocks:
        first = callers.split(" <- ")[0]
        expected[first] = expected.get(first, 0) + size
    sites = memprof.rows("top", capture.path, "--functions")
    assert {row["function"]: row["self_bytes"] for row in sites if row["self_bytes"]} == expected
