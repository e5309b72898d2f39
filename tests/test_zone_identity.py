"""Zones that share a name stay apart, while one zone merges over threads and processes."""
import gzip
import json
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from support import PROGRAMS, ROOT, Builder, Capture, Memprof
from support.viewer import viewing

SOURCE = "zones_of_one_name.c"
RUNS = 3


def lines_with(text: str) -> list[int]:
    return [i for i, line in enumerate((PROGRAMS / SOURCE).read_text().splitlines(), 1) if text in line]


PHYSICS, AUDIO = (f"update ({SOURCE}:{line})" for line in lines_with('ZONE("update")'))
MESH, SOUND = (f"load (load_{what}, {SOURCE}:{lines_with('DEFINE_LOADERS')[-1]})"
               for what in ("mesh", "sound"))
# The calls and allocated bytes of one run, by path.
TREE = {"tick": (1, 0), f"tick/{PHYSICS}": (1, 0), f"tick/{PHYSICS}/step": (1, 100), f"tick/{AUDIO}": (1, 0),
        f"tick/{AUDIO}/mix": (2, 6000), f"tick/{AUDIO}/{PHYSICS}": (1, 0),
        f"tick/{AUDIO}/{PHYSICS}/step": (1, 100), f"tick/{MESH}": (1, 7), f"tick/{SOUND}": (1, 11)}


@pytest.fixture(scope="module")
def capture(memprof: Memprof, build: Builder) -> Capture:
    return memprof.record([build(SOURCE, "-pthread")])


@pytest.mark.parametrize("window", [[], ["--from", "1ns"]])
def test_the_zone_tree(memprof: Memprof, capture: Capture, window: list[str]) -> None:
    chain: list[str] = []
    found = {}
    for row in memprof.rows("zones", capture.path, *window):
        chain[row["depth"]:] = [row["label"]]
        found["/".join(chain)] = (row["calls"] / RUNS, row["alloc_bytes"] / RUNS)
        assert "(" not in row["name"] + row["path"] and row["file"].endswith(SOURCE)
    assert found == TREE


def test_the_views(capture: Capture) -> None:
    stats = capture.tuples("SELECT calls, alloc_bytes FROM zone_stats JOIN zone_percentiles USING (path_id)")
    assert sorted(stats) == sorted((calls * RUNS, size * RUNS) for calls, size in TREE.values())
    assert capture.tuples("SELECT function, calls FROM zone_totals WHERE name = 'update' ORDER BY line") == [
        ("update_physics", 2 * RUNS), ("update_audio", RUNS)]
    # One `update` inside the other is no recursion, so its time counts.
    total = "SELECT sum(total_ns) FROM {} WHERE function = 'update_physics' AND name = 'update'"
    assert capture.value(total.format("zone_totals")) == capture.value(total.format("zone_stats"))


def test_format_2(memprof: Memprof) -> None:
    questions = [f"SELECT calls, total_ns FROM {view} ORDER BY 2" for view in ("zone_stats", "zone_totals")]
    old, most_rows = memprof.new_capture(), 0
    for fixture in (ROOT / "tests" / "store" / "fixtures").glob("format-2-*.db.gz"):
        old.path.write_bytes(gzip.decompress(fixture.read_bytes()))
        expected = [old.tuples(sql) for sql in questions]
        with closing(sqlite3.connect(old.path)) as db, db:
            db.execute("UPDATE zone_places SET function = name, name = 'same', recursive = depth > 0")
        assert [old.tuples(sql) for sql in questions] == expected
        most_rows = max(most_rows, len(expected[0]))
    assert most_rows > 2


@pytest.mark.parametrize("zones, size", [(["update"], 6200), ([PHYSICS], 200), ([AUDIO], 6100),
                                         ([f"tick/{PHYSICS}"], 100), ([MESH, PHYSICS], 207), (["load"], 18)])
def test_choosing_one_or_all(memprof: Memprof, capture: Capture, zones: list[str], size: int) -> None:
    rows = memprof.rows("zones", capture.path, *(f"--zone={zone}" for zone in zones))
    assert sum(row["alloc_bytes"] for row in rows) == size * RUNS


def test_tables_say_which_is_which(memprof: Memprof, capture: Capture) -> None:
    table = memprof.command("zones", capture.path).stdout
    assert all(label in table for label in (PHYSICS, AUDIO, MESH, SOUND)) and "tick (" not in table
    (frame,) = memprof.rows("frames", capture.path, "--show", "slowest", "--zone", "load")
    assert MESH in frame["zones_by_self_time"] and SOUND in frame["zones_by_self_time"]


def test_the_trace(memprof: Memprof, capture: Capture, tmp_path: Path) -> None:
    memprof.command("export", capture.path, "--format", "chrome", "-o", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    calls = Counter(event["name"] for event in events if event.get("cat") == "zone")
    assert [calls[label] / RUNS for label in (PHYSICS, AUDIO, MESH, SOUND, "tick")] == [2, 1, 1, 1, 1]


def test_the_viewer(memprof: Memprof, capture: Capture) -> None:
    with viewing(memprof, capture.path) as viewer:
        rows = viewer.ask("zone_tree")["rows"]
        assert {row["path"]: (row["calls"] / RUNS, row["alloc_bytes"] / RUNS) for row in rows} == TREE
        assert [viewer.ask("zone_matches", name=name)["calls"] / RUNS for name in ("upd", AUDIO)] == [3, 1]
        assert viewer.ask("find_zone", name=AUDIO, which="longest")["function"] == "update_audio"
        tick = viewer.ask("find_zone", name="tick", which="longest")
        children = viewer.ask("zone", id=tick["id"])["children"]["rows"]
        assert {child["name"] for child in children} == {PHYSICS, AUDIO, MESH, SOUND}
        end_ns = tick["start_ns"] + tick["duration_ns"]
        shown = viewer.ask("zones", owners=tick["thread_id"], from_=tick["start_ns"], to=end_ns, pixels=16000)
        assert {PHYSICS, AUDIO} <= {name for name, _ in shown["labels"]}
