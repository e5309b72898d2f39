"""Random work on fibers that move between threads, against a model that keeps two stacks for each fiber."""
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

import pytest

from support import Builder, Memprof

FIRST_SIZE = 10000


@dataclass
class Zone:
    path: str
    owner: str
    thread: str  # the last that ran it
    turns: list[int]  # how many blocks there were as it began, and at each suspension, resumption and its end
    is_open: bool = True
    alloc_count: int = 0
    was_suspended: bool = False


@dataclass
class Model:
    zones: list[Zone] = field(default_factory=list)
    blocks: list[tuple[str, str | None, str]] = field(default_factory=list)  # pool, zone, thread


def follow(log: str) -> Model:
    model = Model()
    zones: dict[str, list[Zone]] = defaultdict(list)
    pools: dict[str, list[str]] = defaultdict(lambda: ["heap"])
    thread = owner = ""
    for verb, *names in map(str.split, log.splitlines()):
        inner = zones[owner][-1] if zones[owner] else None
        if verb == "thread":
            thread = owner = names[0]
        elif verb == "run":
            for zone in zones[owner]:
                zone.was_suspended = True
                zone.turns.append(len(model.blocks))
            owner = names[0]
            for zone in zones[owner]:
                zone.thread = thread
                zone.turns.append(len(model.blocks))
        elif verb == "begin":
            path = f"{inner.path}/{names[0]}" if inner else names[0]
            model.zones.append(Zone(path, owner, thread, [len(model.blocks)]))
            zones[owner].append(model.zones[-1])
        elif verb == "end":
            zone = zones[owner].pop()
            zone.is_open = False
            zone.turns.append(len(model.blocks))
        elif verb == "enter":
            pools[owner].append(names[0])
        elif verb == "leave":
            pools[owner].pop()
        elif verb == "allocate":
            model.blocks.append((pools[owner][-1], inner.path if inner else None, thread))
            if inner:
                inner.alloc_count += 1
    return model


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("mode", ["contexts", "names", "both"])
def test_random_jobs(memprof: Memprof, build: Builder, mode: str, seed: int) -> None:
    capture = memprof.record([build("fibers/random_jobs.c", "-pthread"), mode, seed, 3000 * seed])
    model = follow(capture.result.stdout)
    assert capture.query("SELECT * FROM problems") == []

    blocks = capture.tuples(f"SELECT pool, zone_path, thread_name, alloc_ns FROM allocations"
                            f" WHERE size >= {FIRST_SIZE} AND function = 'work' ORDER BY size")
    assert [block[:3] for block in blocks] == model.blocks

    rows = capture.query("SELECT * FROM zones WHERE name <> 'start' ORDER BY id")
    assert [(row["path"], row["thread_name"], row["alloc_count"], row["open"], row["suspended_ns"] > 0)
            for row in rows] == [
        (zone.path, zone.thread, zone.alloc_count, zone.is_open, zone.was_suspended)
        for zone in model.zones]

    tracks = defaultdict(list)
    for row, zone in zip(rows, model.zones):
        is_fiber = zone.owner.startswith("job")
        assert (row["fiber"] is not None) == is_fiber
        assert row["fiber"] == zone.owner or mode == "contexts" or not is_fiber
        tracks[row["fiber_id"], zone.owner * (not is_fiber), row["depth"]].append(row)
        # Each stretch lasted at least from its first block to its last.
        least_ns = [blocks[end - 1][3] - blocks[first][3] if end > first else 0
                    for first, end in pairwise(zone.turns)]
        assert sum(least_ns[1::2]) <= row["suspended_ns"]
        assert zone.is_open or sum(least_ns[::2]) <= row["running_ns"]
    for lane in tracks.values():
        assert all(a["end_ns"] <= b["start_ns"] for a, b in pairwise(lane))

    assert capture.value("SELECT count(*) FROM zones z WHERE NOT open AND running_ns <> self_ns"
                         " + (SELECT total(running_ns) FROM zones WHERE parent_id = z.id)") == 0
    assert capture.tuples("SELECT path, sum(calls), sum(total_ns), sum(suspended_ns), sum(alloc_count)"
                          " FROM zone_stats GROUP BY 1") == capture.tuples(
        "SELECT path, count(*), sum(end_ns - start_ns), sum(suspended_ns), sum(alloc_count)"
        " FROM zones GROUP BY 1")
