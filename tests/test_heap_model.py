"""Random allocations on several threads: a simple model, the summary tier and the event tier must agree."""
import itertools
import math
import random
from collections import Counter
from dataclasses import dataclass
from typing import Any

import pytest

from support import Builder, Capture, Memprof

OURS = "function LIKE 'by%'"
MODEL_SITES = ("SELECT pool, function, sum(total_count), sum(total_bytes), sum(live_count), sum(live_bytes) "
               f"FROM sites WHERE {OURS} GROUP BY 1, 2 ORDER BY 1, 2")


@dataclass
class Block:
    address: int
    size: int
    pool: str
    function: str
    thread: int
    free_thread: int | None = None

    def row(self) -> tuple[Any, ...]:
        return tuple(vars(self).values())


class Model:
    """Replays the steps that random_heap prints. The peaks are true only if they were taken in lockstep."""

    def __init__(self, log: str) -> None:
        self.blocks: dict[int, Block] = {}
        self.peaks = Counter[str]()
        live = Counter[str]()
        for number, line in enumerate(log.splitlines(), 1):
            thread, action, old_number, address, size, pool = line.split()
            if action == "fail":
                continue
            if old := self.blocks.get(int(old_number)):
                old.free_thread, pool = int(thread), old.pool
                live[pool] -= old.size
            if action != "free":
                self.blocks[number] = Block(int(address), int(size), pool, action, int(thread))
                live[pool] += int(size)
                self.peaks[pool] = max(self.peaks[pool], live[pool])

    def sites(self) -> list[tuple[Any, ...]]:
        rows = []
        for site in sorted({(block.pool, block.function) for block in self.blocks.values()}):
            made = [block for block in self.blocks.values() if (block.pool, block.function) == site]
            live = [block.size for block in made if block.free_thread is None]
            rows.append((*site, len(made), sum(block.size for block in made), len(live), sum(live)))
        return rows


def peak(lifetimes: list[tuple[Any, ...]]) -> tuple[int, int]:
    """The highest total of (size, alloc_ns, free_ns) rows, and when it was first reached."""
    changes = sorted([(start, size) for size, start, _ in lifetimes]
                     + [(end, -size) for size, _, end in lifetimes if end is not None])
    totals = list(itertools.accumulate(change for _, change in changes))
    return max(totals), changes[totals.index(max(totals))][0]


def check_peaks(capture: Capture, lifetimes: list[tuple[Any, ...]]) -> None:
    peak_bytes, peak_ns = peak([row[1:] for row in lifetimes])
    assert capture.tuples("SELECT peak_bytes, peak_ns FROM capture") == [(peak_bytes, peak_ns)]
    assert capture.value("SELECT peak_bytes FROM processes") == peak_bytes
    assert capture.value("SELECT max(peak_bytes) FROM heap_timeline") == peak_bytes
    shares = "SELECT stack_id, pool, sum({}) AS bytes FROM {} GROUP BY 1, 2 HAVING bytes > 0 ORDER BY 1, 2"
    assert (capture.tuples(shares.format("bytes_at_peak", "sites"))
            == capture.tuples(shares.format("size", f"live_at({peak_ns})")))

    by_pool = {pool: peak([row[1:] for row in lifetimes if row[0] == pool])[0]
               for pool in {row[0] for row in lifetimes}}
    assert dict(capture.tuples("SELECT pool, peak_bytes FROM pools WHERE total_count")) == by_pool
    assert dict(capture.tuples("SELECT pool, max(peak_bytes) AS most FROM timeline GROUP BY pool "
                               "HAVING most")) == by_pool


def check_live_at(capture: Capture, lifetimes: list[tuple[Any, ...]], seed: int) -> None:
    for _, _, start, end in random.Random(seed).sample(lifetimes, 3):
        for time in start - 1, start, end or start:
            sizes = [size for _, size, born, freed in lifetimes if born <= time < (freed or math.inf)]
            assert capture.tuples(f"SELECT count(*), total(size) FROM live_at({time})") == [
                (len(sizes), sum(sizes))]


# The longest run is past the size at which a capture is expanded into plain tables.
@pytest.mark.parametrize("seed, threads, steps, mode, libraries", [
    (1, 1, 5000, "lockstep", []), (2, 4, 20000, "lockstep", []), (3, 3, 20000, "racing", []),
    (4, 16, 40000, "racing", ["libjemalloc.so.2"]), (5, 6, 380000, "racing", []),
])
def test_tiers_agree_with_the_model(memprof: Memprof, build: Builder, seed: int, threads: int, steps: int,
                                    mode: str, libraries: list[str]) -> None:
    capture = memprof.record([build("random_heap.c", "-pthread"), seed, threads, steps, mode],
                             libraries=libraries)
    model = Model(capture.result.stdout)
    assert capture.query("SELECT * FROM problems") == []

    events = capture.tuples("SELECT address, size, pool, function, thread, free_thread FROM allocations "
                            f"WHERE {OURS} ORDER BY id")
    expected = [block.row() for block in model.blocks.values()]
    assert Counter(events) == Counter(expected)
    assert capture.tuples(MODEL_SITES) == model.sites()
    leaked = [block.size for block in model.blocks.values() if block.free_thread is None]
    assert capture.tuples(f"SELECT sum(blocks), sum(bytes) FROM leaks WHERE {OURS}") == [
        (len(leaked), sum(leaked))]
    if mode == "lockstep":
        assert events == expected
        assert dict(capture.tuples("SELECT pool, peak_bytes FROM pools WHERE pool != 'heap'")) == model.peaks

    sizes: dict[tuple[str, int], list[int]] = {}
    for pool, size in capture.tuples("SELECT pool, size FROM allocations"):
        sizes.setdefault((pool, 1 << size.bit_length() >> 1), []).append(size)
    assert capture.tuples("SELECT pool, min_size, count, bytes FROM size_histogram ORDER BY 1, 2") == [
        (*bucket, len(members), sum(members)) for bucket, members in sorted(sizes.items())]

    lifetimes = capture.tuples("SELECT pool, size, alloc_ns, free_ns FROM allocations")
    check_peaks(capture, lifetimes)
    check_live_at(capture, lifetimes, seed)


def test_an_empty_block_after_the_peak_leaves_its_shares_alone(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("peak_then_empty.c")])
    assert capture.tuples("SELECT bytes_at_peak, bytes_at_pool_peak FROM sites "
                          "WHERE function = 'allocate_here'") == [(1000000, 1000000)]
