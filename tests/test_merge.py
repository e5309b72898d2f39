"""Rings are merged in order of time, also when more threads write at once than this machine has cores."""
import pytest

from support import Memprof, run

EVENTS = 200_000


@pytest.mark.parametrize("mean_streak", [1, 6, 1000])
@pytest.mark.parametrize("rings", [1, 2, 3, 16, 65])
def test_events_come_out_in_order(memprof: Memprof, rings: int, mean_streak: int) -> None:
    ordered, _ = run([memprof.test_program("merge_rings"), rings, mean_streak, EVENTS]).stdout.split()
    assert int(ordered) == EVENTS
