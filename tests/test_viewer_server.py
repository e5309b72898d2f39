"""The viewer's server: its guards, and its answers against plain SQL on the same capture."""
import bisect
import contextlib
import csv
import io
import os
import random
import shutil
import socket
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from support import Builder, Capture, Memprof, run, wait_until
from support.viewer import Viewer, viewing

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
QUESTIONS = ("status overview processes tracks zones gpu_zones frames frame_bars messages plots memory "
             "exact_memory rss zone gpu_zone find_zone zone_matches zone_tree whole_stack site_stack flame "
             "flame_matches functions calls range allocations address_map annotation listing "
             "allocation_totals snapshots fitting_snapshot holders types holder_sites root_paths "
             "schema sql").split()


@pytest.fixture(scope="module")
def crowd(memprof: Memprof, build: Builder) -> Capture:
    return memprof.record([build("viewer_scene.c", "-pthread"), "crowd"])


@pytest.fixture(scope="module")
def viewer(memprof: Memprof, crowd: Capture) -> Iterator[Viewer]:
    with viewing(memprof, crowd.path) as served:
        yield served


def windows(capture: Capture, count: int) -> Iterator[tuple[int, int]]:
    """Stretches from a few microseconds to all of the time in which there are zones."""
    chance = random.Random(7)
    ((first, last),) = capture.tuples("SELECT min(start_ns), max(end_ns) FROM zones")
    for _ in range(count):
        length = int(5000 * ((last - first) / 5000) ** chance.random())
        start = chance.randint(first, last - length)
        yield start, start + length
    yield 0, last


def test_it_answers_only_with_the_token(viewer: Viewer) -> None:
    assert viewer.fetch(viewer.root)[0] == 200
    wrong = viewer.root[:-2] + ("0/" if viewer.root[-2] != "0" else "1/")
    for path in ["/", "/main.js", "/api/status", wrong, f"{wrong}api/status", f"{viewer.root[:-1]}x/"]:
        status, text = viewer.fetch(path)
        assert status == 403 and viewer.root[1:-1] not in text


@pytest.mark.parametrize("host, status", [
    ("localhost:9", 200), ("LOCALHOST", 200), ("127.0.0.1", 200), ("site.example", 403), ("", 403),
    ("127.0.0.1.site.example", 403), ("localhost:80.site.example", 403)])
def test_the_host_must_be_this_machine(viewer: Viewer, host: str, status: int) -> None:
    assert viewer.fetch(viewer.path("status"), headers={"Host": host})[0] == status


def test_it_listens_on_loopback_only(viewer: Viewer) -> None:
    port = f":{urlsplit(viewer.url).port:04X}"
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    assert [local for _, local, _, state, *_ in sockets if local.endswith(port) and state == "0A"] == [
        f"0100007F{port}"]


def test_it_serves_no_other_file(viewer: Viewer, crowd: Capture) -> None:
    for path in ["../docs/cookbook.md", "%2e%2e/docs/cookbook.md", str(crowd.path), crowd.path.name]:
        assert viewer.fetch(viewer.root + path)[0] == 404
    assert viewer.fetch(viewer.path("status"), method="POST")[0] == 405


def test_an_oversized_request_is_refused(viewer: Viewer) -> None:
    status = None
    with contextlib.suppress(ConnectionError):
        status, _ = viewer.fetch(viewer.path("sql", q="SELECT 1" + " " * 300_000))
    assert status in (None, 414, 431)
    assert viewer.ask("sql", q="SELECT 1" + " " * 50_000)["rows"] == [[1]]


def test_sql_can_write_and_read_no_file(viewer: Viewer, crowd: Capture, tmp_path: Path) -> None:
    before = crowd.path.read_bytes()
    other = shutil.copy(crowd.path, tmp_path / "other.db")
    for sql in ["DELETE FROM stack_rows", "DROP VIEW pools", f"VACUUM INTO '{tmp_path}/copy.db'",
                f"ATTACH '{other}' AS other", "PRAGMA journal_mode = WAL", "SELECT 1; DELETE FROM stack_rows",
                f"SELECT load_extension('{crowd.memprof.extension}')", f"SELECT readfile('{other}')"]:
        assert viewer.refusal("sql", q=sql)
    assert viewer.refusal("csv", q=f"VACUUM INTO '{tmp_path}/copy.db'")
    assert crowd.path.read_bytes() == before and os.listdir(tmp_path) == ["other.db"]


def test_sql_results(viewer: Viewer, crowd: Capture) -> None:
    odd = viewer.ask("sql", q="SELECT 9007199254740993, 1.5, NULL, x'00ff', CAST(x'41ff' AS TEXT), 1e999;\n")
    assert odd["rows"] == [["9007199254740993", 1.5, None, "x'00ff'", "A\ufffd", "Inf"]]
    assert "no such column: nope" in viewer.refusal("sql", q="SELECT nope FROM pools")
    sql = "SELECT id, size FROM allocations"
    shown = viewer.ask("sql", q=sql)
    assert shown["more"] and len(shown["rows"]) == 1000
    header, *rows = csv.reader(io.StringIO(viewer.fetch(viewer.path("csv", q=sql))[1]))
    assert header == ["id", "size"] and [tuple(map(int, row)) for row in rows] == crowd.tuples(sql)
    assert viewer.fetch(viewer.path("csv", q="SELECT '=1' AS \"@a\", -1 AS n"))[1] == "'@a,n\n'=1,-1\n"


def test_a_query_ends_at_the_time_limit(memprof: Memprof, crowd: Capture) -> None:
    with viewing(memprof, crowd.path, "--time-limit", "50ms") as viewer:
        assert "time limit" in viewer.refusal("sql", q=ENDLESS)


def test_a_query_ends_when_nobody_waits_for_it(memprof: Memprof, crowd: Capture) -> None:
    with viewing(memprof, crowd.path, "--time-limit", "0") as viewer:
        threads = Path(f"/proc/{viewer.process.pid}/task")
        idle = len(os.listdir(threads))
        with contextlib.closing(viewer.connect()) as connection:
            connection.request("GET", viewer.path("sql", q=ENDLESS))
            wait_until(lambda: len(os.listdir(threads)) > idle + 1)
        wait_until(lambda: len(os.listdir(threads)) == idle)
        # Nor does one keep the server from stopping.
        waiting = viewer.connect()
        waiting.request("GET", viewer.path("sql", q=ENDLESS))
        wait_until(lambda: len(os.listdir(threads)) > idle + 1)
    waiting.close()


def test_odd_arguments_get_an_answer_or_a_reason(viewer: Viewer) -> None:
    chance = random.Random(3)
    numbers = ["0", "-1", "1", "2", str(2**63 - 1), str(-2**63), "0x7fffffffffffffff", "50000000"]
    numeric = ("from to pixels owners id at low high cells skip limit process address callers_id stack_id "
               "pool_id untracked boxes node snapshot since holder site block gpu rows.leaks").split()
    choices = {
        **dict.fromkeys(numeric, numbers),
        **dict.fromkeys("name function search".split(), ["wander", "'", "%s%n", "\u00e9"]),
        "metric": ["peak", "count", "leaked", "x"], "which": ["next", "previous"],
        "q": ["SELECT 1", "'", ";"]}
    for question in QUESTIONS * 4:
        arguments = {name: chance.choice(values) for name, values in choices.items() if chance.random() < 0.7}
        status, text = viewer.fetch(viewer.path(question, **arguments))
        assert status in (200, 400) and text
    assert "whole number" in viewer.refusal("memory", from_="soon")
    assert "no answer" in viewer.refusal("nothing")


def test_the_browsers_address_works_once(memprof: Memprof, crowd: Capture, tmp_path: Path) -> None:
    opener, noted = tmp_path / "xdg-open", tmp_path / "url"
    opener.write_text(f'#!/bin/sh\necho "$1" > {noted}\n')
    opener.chmod(0o755)
    with viewing(memprof, crowd.path, env={"PATH": tmp_path, "BROWSER": "any"}) as viewer:
        launch = urlsplit(wait_until(lambda: noted.exists() and noted.read_text().strip())).path
        assert viewer.root[1:-1] not in launch
        assert [viewer.fetch(launch)[0] for _ in range(2)] == [303, 403]


def test_bad_usage(memprof: Memprof, crowd: Capture, tmp_path: Path) -> None:
    (tmp_path / "junk.db").write_text("junk" * 100)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, cause in [([tmp_path / "junk.db"], "junk.db"), ([tmp_path / "none.db"], "none.db"),
                                 ([crowd.path, "--port", "70000"], "--port"),
                                 ([crowd.path, "--port", taken.getsockname()[1]], "in use")]:
            result = memprof.command("view", *arguments, "--no-open", status=2)
            assert cause in result.stderr and not result.stdout


def test_zones_at_every_level_of_detail(viewer: Viewer, crowd: Capture) -> None:
    lanes: dict[tuple[int, int], list[tuple[int, int, int]]] = {}
    for thread, depth, *zone in crowd.tuples("SELECT thread_id, depth, start_ns, end_ns, id FROM zones"):
        lanes.setdefault((thread, depth), []).append(tuple(zone))
    assert sum(map(len, lanes.values())) > 100_000
    owners = ",".join({str(thread) for thread, _ in lanes})

    for (start, end), pixels in zip(windows(crowd, 30), [1500, 100] * 16):
        least = 3 * max((end - start) // pixels, 1)
        answer = viewer.ask("zones", from_=start, to=end, pixels=pixels, owners=owners)
        shown = {(lane["owner"], lane["depth"]): lane["spans"] for lane in answer["lanes"]}
        for key, zones in lanes.items():
            numbers = shown.get(key, [])
            spans = [numbers[i:i + 5] for i in range(0, len(numbers), 6)]
            assert len(spans) <= pixels
            covered: list[tuple[int, int, int]] = []
            for first_ns, length, count, busy, first_id in spans:
                inside = zones[bisect.bisect(zones, (first_ns,)):bisect.bisect(zones, (first_ns + length,))]
                durations = [b - a for a, b, _ in inside]
                assert (len(inside), sum(durations), inside[0][2]) == (count, busy, first_id)
                assert count == 1 or max(durations) < least
                covered += inside
            visible = [zone for zone in covered if zone[1] >= start and zone[0] <= end]
            assert visible == [zone for zone in zones if zone[1] >= start and zone[0] <= end]


def test_searching_zones(viewer: Viewer, crowd: Capture) -> None:
    starts = crowd.column("SELECT start_ns FROM zones WHERE name = 'wander' ORDER BY 1")
    for at, _ in windows(crowd, 5):
        after = viewer.ask("find_zone", name="WAND", which="next", at=at)
        before = viewer.ask("find_zone", name="WAND", which="previous", at=at)
        assert (after or {}).get("start_ns") == min((ns for ns in starts if ns > at), default=None)
        assert (before or {}).get("start_ns") == max((ns for ns in starts if ns < at), default=None)
    longest = viewer.ask("find_zone", name="wander", which="longest")
    assert longest["duration_ns"] == crowd.value("SELECT max(duration_ns) FROM zones WHERE name = 'wander'")
    assert viewer.ask("find_zone", name="absent", which="next") is None


def test_a_range(viewer: Viewer, crowd: Capture) -> None:
    for start, end in windows(crowd, 5):
        made = f"alloc_ns >= {start} AND alloc_ns < {end}"
        expected = crowd.tuples(f"""
            SELECT pool, stack_id, sum(size * ({made})),
                   sum(size * coalesce(free_ns >= {start} AND free_ns < {end}, 0)),
                   sum(size * ({made} AND coalesce(free_ns >= {end}, 1)))
            FROM allocations GROUP BY 1, 2""")
        answer = viewer.ask("range", from_=start, to=end)
        columns = ("pool", "stack_id", "allocated_bytes", "freed_bytes", "live_bytes")
        assert {tuple(row[name] for name in columns) for row in answer["sites"]["rows"]} == {
            row for row in expected if any(row[2:])}
        assert sum(row["freed_bytes"] for row in answer["pools"]["rows"]) == sum(row[3] for row in expected)


@pytest.mark.parametrize("order, sql", [
    ("time", "id"), ("size", "-size"), ("address", "address"),
    ("lifetime", "alloc_ns - coalesce(free_ns, (SELECT duration_ns FROM capture))")])
@pytest.mark.parametrize("reverse", ["", "DESC"])
def test_the_allocation_list(viewer: Viewer, crowd: Capture, order: str, sql: str, reverse: str) -> None:
    ((at, low),) = crowd.tuples("SELECT alloc_ns, address FROM allocations WHERE id = 70000")
    choices: list[tuple[dict[str, object], str]] = [
        ({}, "allocations"),
        ({"state": "freed", "pool": "rare"}, "allocations WHERE free_ns NOT NULL AND pool = 'rare'"),
        ({"state": "unfreed", "least": "1K"}, "live_allocations WHERE size >= 1024"),
        ({"state": "live"}, "live_allocations"),
        ({"state": "lost"}, "allocations WHERE kind IN ('lost', 'indirect')"),
        ({"at": at}, f"live_at({at})"),
        ({"from_": at, "low": low, "high": low + 9000},
         f"allocations WHERE alloc_ns >= {at} AND address < {low + 9000} AND address + size > {low}")]
    for arguments, source in choices:
        expected = crowd.column(f"SELECT id FROM {source} ORDER BY {sql} {reverse}, id LIMIT 50 OFFSET 7")
        page = viewer.ask("allocations", order=order, reversed=reverse, skip=7, limit=50, **arguments)
        assert [row["id"] for row in page] == expected != [], source
        totals = viewer.ask("allocation_totals", **arguments)
        assert [(totals["count"], totals["bytes"])] == crowd.tuples(
            f"SELECT count(*), sum(size) FROM {source}")


def test_exact_memory_curves(viewer: Viewer, crowd: Capture) -> None:
    for start, end in windows(crowd, 4):
        for curve in viewer.ask("exact_memory", from_=start, to=end, pixels=200)["pools"]:
            assert len(curve["points"]) <= 220
            time_ns, value, _, _ = curve["points"][len(curve["points"]) // 2]
            live = dict(crowd.tuples(f"SELECT pool, sum(size) FROM live_at({time_ns}) GROUP BY pool"))
            assert value == live.get(curve["pool"], 0)
    for question in ("memory", "exact_memory"):
        highest = max(high for *_, high in viewer.ask(question, pixels=50)["heap"])
        assert highest == crowd.value("SELECT peak_bytes FROM capture")


@pytest.mark.parametrize("edge", ["alloc_ns - 1", "alloc_ns", "free_ns - 1", "free_ns"])
def test_exact_memory_with_an_event_at_the_edge_of_an_interval(memprof: Memprof, crowd: Capture,
                                                               edge: str) -> None:
    edge_ns = crowd.value(f"SELECT {edge} FROM allocations WHERE id >= 70000 AND free_ns NOT NULL LIMIT 1")
    copy = memprof.new_capture()
    shutil.copy(crowd.path, copy.path)
    levels = crowd.tuples(
        f"SELECT pool_id, sum(size) FROM live_at({edge_ns}) JOIN pools USING (pool) GROUP BY 1")
    levels.append((0, sum(level for _, level in levels)))
    rows = ", ".join(f"({pool_id}, {edge_ns}, {level}, {level})" for pool_id, level in levels)
    run(["sqlite3", copy.path, f"REPLACE INTO pool_intervals VALUES {rows}"])
    with viewing(memprof, copy.path) as viewer:
        for start, end in (edge_ns - 5000, edge_ns), (edge_ns, edge_ns + 5000):
            *_, (_, level, _, _) = viewer.ask("exact_memory", from_=start, to=end, pixels=10)["heap"]
            assert level == crowd.value(f"SELECT sum(size) FROM live_at({end})")


def test_the_address_map(viewer: Viewer, crowd: Capture) -> None:
    ((at, peak_bytes),) = crowd.tuples("SELECT peak_ns, peak_bytes FROM capture")
    answer = viewer.ask("address_map", at=at, cells=3000, process=1)
    cell_bytes = answer["cell_bytes"]
    expected: Counter[int] = Counter()
    for address, size in crowd.tuples(f"SELECT address, size FROM live_at({at})"):
        for cell in range(address - address % cell_bytes, address + size, cell_bytes):
            expected[cell] += min(cell + cell_bytes, address + size) - max(cell, address)
    assert expected == {int(region["address"], 16) + i * cell_bytes: used for region in answer["regions"]
                        for i, used in enumerate(region["cells"][::3]) if used}
    assert sum(region["live_bytes"] for region in answer["regions"]) == peak_bytes


def test_a_large_heap_with_a_realloc(memprof: Memprof, build: Builder) -> None:
    pile = memprof.record([build("viewer_scene.c", "-pthread"), "pile"])
    ((at, peak_bytes),) = pile.tuples("SELECT peak_ns, peak_bytes FROM capture")
    with viewing(memprof, pile.path) as viewer:
        regions = viewer.ask("address_map", at=at, cells=100, process=1)["regions"]
        assert sum(region["blocks"] for region in regions) == 1_100_001
        assert sum(sum(region["cells"][::3]) for region in regions) == peak_bytes
        # Neither both blocks of the realloc at once, nor a moment without either.
        points = viewer.ask("exact_memory", from_=at, to=at + 1000)["heap"]
        assert points[-1] == [at, peak_bytes, peak_bytes, peak_bytes]


def test_callers_and_callees_add_up(viewer: Viewer, crowd: Capture) -> None:
    for function in viewer.ask("functions", metric="count")["rows"]:
        calls = viewer.ask("calls", metric="count", function=function["function"])
        for side in "callers", "callees":
            assert sum(row["value"] for row in calls[side]["rows"]) == function["value"]
    callers = viewer.ask("calls", metric="count", function="wander")["callers"]["rows"]
    assert {row["function"]: row["recursive"] for row in callers}["wander"] == crowd.value(
        "SELECT sum(total_count) FROM sites WHERE callstack LIKE '%wander%wander%'")


def test_a_capture_that_is_replaced(memprof: Memprof, build: Builder, crowd: Capture, tmp_path: Path) -> None:
    path = Path(shutil.copy(crowd.path, tmp_path))
    scene = memprof.record([build("viewer_scene.c", "-pthread")])
    with viewing(memprof, path) as viewer:
        viewer.ask("zones", owners=1)
        assert viewer.ask("tracks")["frame_sets"] == []
        path.unlink()
        assert path.name in viewer.refusal("status")
        shutil.copy(scene.path, path)
        assert viewer.ask("tracks")["frame_sets"][0]["count"] == 20
        assert ["simulate", 0xff0000] in viewer.ask("zones", owners=1)["labels"]
