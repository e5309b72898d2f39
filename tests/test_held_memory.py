"""How report, pools, peak and watch show what is held: late tags, tracked blocks, and processes that end."""
import re
import sqlite3
from contextlib import closing

import pytest

from support import Argument, Builder, Capture, Memprof, Row
from support.heap_model import TEST, Action, Step
from support.heap_scripts import perform

KIB = 1024
PAUSE = Step(TEST, Action.SLEEP)


def record(memprof: Memprof, build: Builder, *steps: Step) -> Capture:
    return perform(memprof, build, [PAUSE, *steps, PAUSE], {})


def rows(capture: Capture, command: str, *options: Argument) -> list[Row]:
    return capture.memprof.rows(command, capture.path, *options)


def text(capture: Capture, command: str, *options: Argument) -> str:
    return capture.memprof.command(command, capture.path, *options).stdout


@pytest.fixture(scope="module")
def arena(memprof: Memprof, build: Builder) -> Capture:
    """Three heap blocks, of which one is tagged, and two tracked ones, of which one shares its pool."""
    return record(memprof, build,
                  Step(0, Action.MALLOC, 0, 60 * KIB), Step(0, Action.MALLOC, 1, 40 * KIB, caller=1),
                  Step(0, Action.CALLOC, 2, 4 * KIB), Step(0, Action.TAG, 2, pool="mixed"),
                  Step(0, Action.CARVE, 3, 200 * KIB, "arena"), Step(0, Action.CARVE, 4, 2 * KIB, "mixed"),
                  Step(0, Action.EXIT))


def test_tracked_blocks_stand_beside_the_heap(arena: Capture) -> None:
    for command in "report", "watch":
        assert ("104 KiB live in 3 blocks\nBeside the heap, tracked: 2 allocations of 202 KiB"
                in text(arena, command))
    assert "Peak 104 KiB" in text(arena, "report")
    assert "without tracked blocks" in text(arena, "export", "--format=massif")
    assert "Of those, tracked: 1 allocation of 2.00 KiB" in text(arena, "report", "--pool=mixed")
    assert [row["pool"] for row in rows(arena, "pools") if row["tracked"]] == ["arena", "mixed"]


@pytest.mark.parametrize("command", ["report", "pools", "peak", "watch"])
def test_tracked_pools_are_labelled_or_left_out(arena: Capture, command: str) -> None:
    assert "arena (tracked)" in text(arena, command) and "mixed (partly tracked)" in text(arena, command)
    assert not re.search(r"\barena\b|\btracked\b", text(arena, command, "--untracked"))


@pytest.mark.parametrize("command", ["report", "peak"])
def test_the_callers_of_the_largest_site(arena: Capture, command: str) -> None:
    assert re.search(r"60\.0% via via_left.*\n.*40\.0% via via_right", text(arena, command))
    assert "60.0%  heap" in text(arena, command, "--pool=heap", "--depth=2")
    assert "by_malloc" not in text(arena, command, "--skip=by_*")


def test_a_late_tag_sets_the_peak_of_its_pool_only(memprof: Memprof, build: Builder) -> None:
    capture = record(memprof, build,
                     Step(0, Action.MALLOC, 0, 90 * KIB), Step(0, Action.MALLOC, 1, 10 * KIB),
                     Step(0, Action.FREE, 1), Step(0, Action.MARK), Step(0, Action.TAG, 0, pool="red"),
                     Step(0, Action.EXIT))
    for options in [], ["--thread=actor0"]:
        assert [(row["peak_of"], row["peak_bytes"], row["frame"])
                for row in rows(capture, "peak", "--moments", *options)] == [
                    (None, 100 * KIB, 0), ("heap", 100 * KIB, 0), ("red", 90 * KIB, 1)]
        (site,) = rows(capture, "peak", *options)
        assert (site["pool"], site["bytes"]) == ("heap", 100 * KIB)


def test_unfreed_is_shown_where_it_differs(memprof: Memprof, build: Builder, arena: Capture) -> None:
    capture = record(memprof, build,
                     Step(0, Action.MALLOC, 0, 10 * KIB), Step(0, Action.FORK, number=1),
                     Step(1, Action.MALLOC, 1, 500 * KIB), Step(1, Action.EXIT), PAUSE, Step(0, Action.EXIT))
    for command in "report", "pools", "watch":
        assert re.search(r"unfreed.*\nheap +10\.0 KiB +1 +510 KiB", text(capture, command))
        assert "unfreed" not in text(arena, command)
        (row,) = rows(capture, command)
        assert (row["live_bytes"], row["unfreed_bytes"], row["unfreed_count"]) == (10 * KIB, 510 * KIB, 2)


def test_a_process_filter_follows_the_holder(memprof: Memprof, build: Builder) -> None:
    capture = record(memprof, build,
                     Step(0, Action.MALLOC, 0, 70 * KIB), Step(0, Action.FORK, number=1),
                     Step(0, Action.QUIT), PAUSE,
                     Step(1, Action.CALLOC, 1, 30 * KIB), Step(1, Action.FREE, 1), Step(1, Action.EXIT))
    for process in capture.query("SELECT * FROM processes WHERE total_count"):
        (row,) = rows(capture, "report", "--process", process["pid"])
        for column in "peak_bytes", "total_bytes", "live_bytes", "unfreed_bytes":
            assert row[column] == process[column]
    assert (row["peak_bytes"], row["total_bytes"], row["live_bytes"]) == (100 * KIB, 30 * KIB, 70 * KIB)


def test_an_unknown_peak_is_never_zero(memprof: Memprof, build: Builder) -> None:
    capture = record(memprof, build, Step(0, Action.MALLOC, 0, KIB, scope="red"), Step(0, Action.EXIT))
    # As `memprof symbolize` leaves it when the events that it would need are gone.
    with closing(sqlite3.connect(capture.path)) as writer, writer:
        writer.execute("UPDATE peak_moments SET peak_bytes = NULL, peak_ns = NULL, allocation_id = NULL "
                       "WHERE pool_id > 0")
    for command in ["pools"], ["watch"], ["report", "--pool=red"], ["peak", "--moments", "--pool=red"]:
        assert [row["peak_bytes"] for row in rows(capture, *command)] == [None]
        assert "unknown" in text(capture, *command)
    for command in ["peak", "--pool=red"], ["check", "--max-peak=red=1M"]:
        result = memprof.command(command[0], capture.path, *command[1:], status=2)
        assert "unknown" in result.stdout + result.stderr
