"""Zones that share a name stay apart, while one zone merges over threads and processes."""
import json
from collections import Counter
from pathlib import Path

import pytest

from support import PROGRAMS, Builder, Capture, Memprof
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
        children = viewer.ask("zone", id=tick["id"])["children"]
        assert {child["name"] for child in children} == {PHYSICS, AUDIO, MESH, SOUND}
        end_ns = tick["start_ns"] + tick["duration_ns"]
        shown = viewer.ask("zones", owners=tick["thread_id"], from_=tick["start_ns"], to=end_ns, pixels=16000)
        assert {PHYSICS, AUDIO} <= {name for name, _ in shown["labels"]}
