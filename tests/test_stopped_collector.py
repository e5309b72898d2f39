"""A program runs on while its collector is stopped. It loses nothing until the reserve runs out."""
import os
import random
import select
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import Builder, Capture, Memprof
from support.scripted import blocks, collector_pid, waiting


@contextmanager
def stopped(capture: Capture) -> Iterator[None]:
    collector = collector_pid(capture)
    os.kill(collector, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(collector, signal.SIGCONT)


def record_while_stopped(memprof: Memprof, scripted: Path, steps: list[str], **variables: Path) -> Capture:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "leak=1", "wait", *steps, "wait", "leak=1"], variables) as program:
        with stopped(capture):
            program.advance()
        # A gap lasts until the collector has caught up, which this waits for.
        assert capture.value("SELECT state FROM capture") == "running"
        assert program.finish() == ""
    return capture.finished()


@pytest.mark.parametrize("steps, leaked, churned", [
    (["churn=500000", "leak=5"], 5, 500_000),
    (["threads=100"], 100, 10_000),
    (["children=20"], 20, 0),
    (["fork", "churn=300000", "threads=3"], 3, 300_300),
], ids=["full ring", "new threads", "children", "busy child"])
def test_nothing_is_lost(memprof: Memprof, scripted: Path, steps: list[str], leaked: int,
                         churned: int) -> None:
    capture = record_while_stopped(memprof, scripted, steps)
    assert capture.tuples("SELECT state, lost_events FROM capture") == [("complete", 0)]
    assert capture.query("SELECT * FROM problems") == []
    assert blocks(capture, "leak_here") == (leaked + 2, leaked + 2)
    assert blocks(capture, "churn_here") == (churned, 0)
    assert capture.column("SELECT DISTINCT exit_code FROM processes") == [0]


def test_a_library_that_is_loaded_meanwhile_has_its_names(memprof: Memprof, scripted: Path,
                                                          build: Builder) -> None:
    capture = record_while_stopped(memprof, scripted, ["plug_in=9"], PLUG_IN=build.library("plug_in.c"))
    assert capture.value("SELECT blocks FROM leaks WHERE function = 'leak_in_plug_in' AND kind = 'lost'") == 9


def test_the_reserve_serves_again(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, *["wait", "churn=1000000"] * 4, "wait"]) as program:
        for _ in range(4):
            with stopped(capture):
                program.advance()
            assert capture.value("SELECT lost_events FROM capture") == 0
        program.finish()
    assert blocks(capture, "churn_here") == (4_000_000, 0)


@pytest.mark.parametrize("seed", range(3))
def test_short_stops_at_any_moment(memprof: Memprof, scripted: Path, seed: int) -> None:
    chance = random.Random(seed)
    capture = memprof.new_capture()
    steps = ["churn=150000", "threads=9", "children=3"] * 8
    with waiting(capture, [scripted, "wait", *steps, "wait"]) as program:
        collector = collector_pid(capture)
        print(file=program.process.stdin, flush=True)
        while not select.select([program.process.stdout], [], [], chance.uniform(0, 0.01))[0]:
            os.kill(collector, signal.SIGSTOP)
            time.sleep(chance.uniform(0, 0.08))
            os.kill(collector, signal.SIGCONT)
        program.finish()
    assert capture.finished().query("SELECT * FROM problems") == []
    assert blocks(capture, "leak_here") == (96, 96)
    assert blocks(capture, "churn_here") == (8 * 150_900, 0)


def test_a_gap_is_recorded(memprof: Memprof, scripted: Path) -> None:
    capture = record_while_stopped(memprof, scripted, ["hold=10", "churn=4000000", "release=10"])
    recorded, _ = blocks(capture, "churn_here")
    lost = capture.value("SELECT lost_events FROM capture")
    assert 1_000_000 < recorded < 4_000_000 and lost >= 2 * (4_000_000 - recorded)
    assert capture.column("SELECT DISTINCT kind FROM problems") == ["lost_events"]
    assert "was stopped" in memprof.command("report", capture.path).stdout
    assert blocks(capture, "leak_here") == (2, 2)
    # Their frees fell into the gap.
    assert capture.column("SELECT DISTINCT kind FROM leaks WHERE function = 'hold_here'") == ["unknown"]


def test_a_program_ends_without_its_collector(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "wait", "leak=7", "exit=3"]) as program, stopped(capture):
        program.finish(3)
    assert capture.finished().tuples("SELECT ending, exit_code FROM processes") == [("exit", 3)]
    assert blocks(capture, "leak_here") == (7, 7)


def test_a_program_that_starts_meanwhile_is_reported(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, ["sh", "-c", f"{scripted} wait; {scripted} leak=7 wait"]) as program:
        with stopped(capture):
            program.advance()
        program.finish()
    assert "unprofiled" in capture.finished().column("SELECT kind FROM problems")


def test_commands_answer_from_the_last_commit(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "leak=7", "wait"]) as program:
        assert capture.value("SELECT total_count FROM sites WHERE function = 'leak_here'") == 7
        with stopped(capture):
            assert "leak_here" in memprof.command("top", capture.path).stdout
            assert "stopped" in memprof.command("mark", capture.path, status=2).stderr
        program.finish()
