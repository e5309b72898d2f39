"""Live means held: what becomes of a process's blocks when it ends, before or after its children."""
from pathlib import Path
from typing import Any

import pytest

from support import Builder, Capture, Memprof
from support.scripted import waiting

MEGABYTE = 1 << 20
SMALL_BYTES = 777 + 555


@pytest.fixture(scope="module")
def program(build: Builder) -> Path:
    return build("inheritance.c")


def leaks(capture: Capture) -> list[tuple[Any, ...]]:
    """By the summary, which the single events must agree with."""
    rows = capture.tuples("SELECT function, kind, sum(bytes) FROM leaks GROUP BY 1, 2")
    assert rows == capture.tuples("SELECT function, kind, sum(size) FROM live_allocations GROUP BY 1, 2")
    return rows


@pytest.mark.parametrize("scene", ["daemon", "fork_once", "fork_twice", "middle_ends_first", "two_children",
                                   "parent_is_killed"])
def test_a_child_takes_over_when_its_parent_ends(memprof: Memprof, program: Path, scene: str) -> None:
    capture = memprof.record([program, scene], status=None)
    assert leaks(capture) == [("load_banner", "reachable", 555), ("load_settings", "lost", 777),
                              ("load_slots", "reachable", 32)]
    peak_bytes = 150 * MEGABYTE + SMALL_BYTES
    assert capture.value("SELECT peak_bytes FROM capture") == peak_bytes
    assert capture.value("SELECT sum(bytes_at_peak) FROM sites") == peak_bytes
    assert capture.value("SELECT sum(size) FROM live_at((SELECT peak_ns FROM capture)) "
                         "WHERE NOT tracked") == peak_bytes
    last, *others = capture.query("SELECT * FROM processes ORDER BY end_ns DESC")
    assert (last["peak_bytes"], last["live_bytes"]) == (peak_bytes, SMALL_BYTES)
    assert {process["unfreed_bytes"] for process in others} == {0}
    assert capture.column("SELECT DISTINCT pid FROM live_allocations") == [last["pid"]]
    assert capture.query("SELECT * FROM problems") == []


def test_what_the_child_has_freed_is_freed_unless_the_parent_lost_it(memprof: Memprof, program: Path) -> None:
    capture = memprof.record([program, "child_frees_early"])
    assert capture.value("SELECT peak_bytes FROM capture") == 100 * MEGABYTE + SMALL_BYTES
    assert capture.tuples("SELECT unfreed_bytes, live_bytes FROM processes ORDER BY id") == [
        (777, 0), (50 * MEGABYTE + 555,) * 2]
    assert leaks(capture) == [("load_banner", "reachable", 555), ("load_cache", "reachable", 50 * MEGABYTE),
                              ("load_settings", "lost", 777), ("load_slots", "reachable", 96)]


def test_the_parents_verdicts_stand_if_the_child_runs_a_program(memprof: Memprof, program: Path) -> None:
    capture = memprof.record([program, "child_runs_a_program"])
    assert leaks(capture) == [("load_banner", "reachable", 555), ("load_settings", "lost", 777),
                              ("load_slots", "reachable", 96), ("load_table", "reachable", 100 * MEGABYTE)]


def test_what_ended_children_left_is_unfreed_but_not_live(memprof: Memprof, program: Path) -> None:
    def check() -> None:
        held, left = 100 * MEGABYTE + SMALL_BYTES, 20 * 50 * MEGABYTE
        for source in ("pools WHERE pool = 'heap'", "sites WHERE NOT tracked", "processes"):
            assert capture.tuples(f"SELECT sum(live_bytes), sum(unfreed_bytes) FROM {source}") == [
                (held, held + left)]
        assert capture.tuples("SELECT sum(live_bytes), sum(unfreed_bytes) FROM zone_places") == [(0, left)]
        assert capture.value("SELECT sum(bytes) FROM leaks WHERE pool = 'heap'") == held + left

    capture = memprof.new_capture()
    with waiting(capture, [program, "serve_clients"]) as server:
        check()
        server.finish()
    capture.finished()
    check()


def test_a_launcher_that_ends_last_hides_nothing(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.record(["sh", "-c", f"{scripted} leak=2; {scripted} leak=5; exit 0"])
    counts = capture.tuples("SELECT live_count, unfreed_count FROM sites WHERE function = 'leak_here'")
    assert counts == [(5, 7)]
    are_live = capture.column(f"SELECT is_live FROM processes WHERE executable = '{scripted}' ORDER BY id")
    assert are_live == [0, 1]
