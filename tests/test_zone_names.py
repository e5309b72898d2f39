"""A call counts under the name that Tracy's ZoneName gives it."""
import pytest

from support import Builder, Capture, Memprof
from support.tracy import ENABLED
from support.viewer import viewing

STATS = "SELECT path, calls, alloc_bytes FROM zone_stats ORDER BY path"
ASSETS = {"map": (2, 60000), "music/a.ogg": (4, 400), "music/b.ogg": (2, 4000)}
TREE = sorted([("level", 2, 0), *((f"level/{name}", calls, size) for name, (calls, size) in ASSETS.items()),
               *((f"level/{name}/decode", calls, calls) for name, (calls, _) in ASSETS.items())])
MERGED = [("level", 2, 0), ("level/load", 8, 64400), ("level/load/decode", 8, 8)]


def record(memprof: Memprof, build: Builder, scenario: str) -> Capture:
    return memprof.record([build("tracy/zone_names.cpp", *ENABLED), scenario])


def tree(capture: Capture, *options: str) -> list[tuple[str, int, int]]:
    rows = capture.memprof.rows("zones", capture.path, *options)
    return sorted((row["path"], row["calls"], row["alloc_bytes"]) for row in rows)


@pytest.fixture(scope="module")
def assets(memprof: Memprof, build: Builder) -> Capture:
    return record(memprof, build, "assets")


def test_sql(assets: Capture) -> None:
    assert assets.tuples(STATS) == TREE
    declared = "SELECT declared_path, sum(calls), sum(alloc_bytes) FROM zone_stats GROUP BY 1"
    assert assets.tuples(declared) == MERGED
    expected = [(name, *figures) for name, figures in ASSETS.items()]
    for sql in ("SELECT name, calls, alloc_bytes FROM zone_totals WHERE declared_name = 'load'",
                "SELECT name, count(*), sum(alloc_bytes) FROM zones WHERE depth = 1 GROUP BY 1",
                "SELECT zone, count(*), sum(size) FROM allocations WHERE size > 1 AND zone_id GROUP BY 1"):
        assert sorted(assets.tuples(sql)) == expected
    assert assets.query("SELECT * FROM problems") == []


@pytest.mark.parametrize("window", [[], ["--from", "1ns"]])
def test_the_tree(assets: Capture, window: list[str]) -> None:
    assert tree(assets, *window) == TREE
    assert tree(assets, "--merge-names", *window) == MERGED


@pytest.mark.parametrize("zone, size", [
    ("map", 60002), ("music/*", 4406), ("level/map/decode", 2), ("load", 64408),
    ("level/load/decode", 8), ("load (zone_names.cpp:8)", 64408)])
def test_filters(memprof: Memprof, assets: Capture, zone: str, size: int) -> None:
    assert sum(allocated for _, _, allocated in tree(assets, "--zone", zone)) == size
    assert sum(row["bytes"] for row in memprof.rows("top", assets.path, "--zone", zone)) == size


def test_the_viewer(memprof: Memprof, assets: Capture) -> None:
    with viewing(memprof, assets.path) as viewer:
        rows = viewer.ask("zone_tree")["rows"]
        assert sorted((row["path"], row["calls"], row["alloc_bytes"]) for row in rows) == TREE
        assert [viewer.ask("zone_matches", name=name)["calls"] for name in ("map", "load")] == [2, 8]


def test_what_came_before_the_name_stays(memprof: Memprof, build: Builder) -> None:
    capture = record(memprof, build, "named_late")
    assert capture.tuples(STATS) == [
        ("GET /index", 1, 0), ("GET /index/reply", 1, 70), ("request", 0, 5), ("request/parse", 1, 0)]
    assert tree(capture, "--merge-names") == [
        ("request", 1, 5), ("request/parse", 1, 0), ("request/reply", 1, 70)]
    assert "request [until named]" in memprof.command("zones", capture.path).stdout


def test_serial_numbers_flood_nothing(memprof: Memprof, build: Builder) -> None:
    capture = record(memprof, build, "serial_numbers")
    assert capture.value("SELECT count(*) FROM zone_places") < 10010
    assert capture.value("SELECT count(DISTINCT name) FROM zones WHERE name LIKE 'frame %'") == 50000
    assert capture.tuples("SELECT kind, count FROM problems") == [("limit", 45000)]
    assert tree(capture, "--zone", "map") == [("map", 1, 7), ("map/decode", 1, 1)]
    assert tree(capture, "--merge-names")[:2] == [("frame", 50000, 0), ("frame/draw", 50000, 0)]
    table = memprof.command("zones", capture.path).stdout
    assert "frame [5,000 names]" in table and len(table.splitlines()) < 10
