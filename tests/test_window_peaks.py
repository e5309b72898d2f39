"""Peaks in a window come from a few intervals of the timeline. They must be those of a plain running sum."""
import random

import pytest

from support import Builder, Capture, Memprof


@pytest.fixture(scope="module")
def capture(memprof: Memprof, build: Builder) -> Capture:
    return memprof.record([build("swinging_pools.c"), "7"])


def plain_peak(capture: Capture, pools: str, start: int, end: int) -> tuple[int, int]:
    (peak,) = capture.query(f"""
        WITH chosen AS (SELECT * FROM allocations WHERE pool GLOB '{pools}'),
        levels AS (SELECT time_ns, sum(bytes) OVER (ORDER BY time_ns) AS bytes
                   FROM (SELECT alloc_ns AS time_ns, size AS bytes FROM chosen UNION ALL SELECT {start}, 0
                         UNION ALL SELECT free_ns, -size FROM chosen WHERE free_ns NOT NULL))
        SELECT * FROM levels WHERE time_ns >= {start} AND time_ns < {end}
        ORDER BY bytes DESC, time_ns LIMIT 1""")
    return peak["bytes"], peak["time_ns"]


@pytest.mark.parametrize("seed", range(12))
def test_any_window(memprof: Memprof, capture: Capture, seed: int) -> None:
    chance = random.Random(seed)
    times = capture.column(chance.choice(["SELECT DISTINCT time_ns FROM heap_timeline",
                                          "SELECT DISTINCT alloc_ns FROM allocations",
                                          "SELECT DISTINCT free_ns FROM allocations WHERE free_ns NOT NULL"]))
    start, end = sorted(chance.sample(times, 2))
    start, end = start - chance.randint(0, 1), end + chance.randint(0, 1)
    pools = chance.choice(["*", "*", "a", "[ab]"])
    options = [f"--pool={pool}" for pool in pools.strip("*[]")]
    rows = memprof.rows("peak", capture.path, "--moments", f"--from={start}ns", f"--to={end}ns", *options)

    names = list(pools.strip("[]")) if options else [None, *capture.column("SELECT pool FROM pools")]
    expected = {name: plain_peak(capture, name or "*", start, end) for name in names}
    assert {row["peak_of"]: (row["peak_bytes"], row["peak_ns"]) for row in rows} == {
        name: peak for name, peak in expected.items() if peak[0] > 0}
