"""Recording less than everything: pausing, and sampling."""
from pathlib import Path

import pytest

from support import PROGRAMS, Builder, Memprof
from support.scripted import blocks, waiting


def test_a_paused_start_records_nothing_until_resumed(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    steps = ["hold=10", "leak=100", "threads=2", "wait", "release=10", "leak=7", "threads=2", "children=1"]
    with waiting(capture, [scripted, *steps], {"MEMPROF_PAUSED": 1}) as program:
        memprof.command("resume", capture.path)
        program.finish()
    assert (blocks(capture, "hold_here"), blocks(capture, "leak_here")) == ((0, 0), (10, 10))
    assert capture.query("SELECT * FROM problems") == []


def test_a_pause_makes_no_false_leaks(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    steps = ["hold=10", "wait", "release=8", "leak=100", "hold=5", "children=1", "wait",
             "release=6", "leak=7"]
    with waiting(capture, [scripted, *steps]) as program:
        memprof.command("pause", capture.path)
        program.advance()
        memprof.command("mark", capture.path, "half way")
        memprof.command("resume", capture.path)
        program.finish()
    assert (blocks(capture, "hold_here"), blocks(capture, "leak_here")) == ((10, 1), (7, 7))
    assert capture.query("SELECT * FROM problems") == []
    assert capture.column("SELECT kind FROM messages ORDER BY time_ns") == ["pause", "mark", "resume"]
    assert capture.value("SELECT paused_ns FROM capture") > 0


def test_pausing_a_busy_program_again_and_again(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "busy_threads=2", "wait"]) as program:
        for command in ["pause", "resume"] * 5:
            memprof.command(command, capture.path)
        program.finish()
    assert capture.query("SELECT * FROM problems") == []
    # Each thread can have been stopped holding one block.
    assert blocks(capture, "churn_forever")[1] <= 2


def test_a_finished_capture_cannot_be_paused(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.record([scripted, "leak=1"])
    assert str(capture.path) in memprof.command("pause", capture.path, status=2).stderr


def test_sampled_estimates_are_unbiased(memprof: Memprof, build: Builder) -> None:
    capture = memprof.run([build("sampled_sites.c", "-pthread")], "--sample", "32K")
    sites = {row["function"]: row for row in capture.query(
        "SELECT function, sum(total_bytes) AS bytes, sum(total_count) AS count, sum(live_bytes) AS live "
        "FROM sites GROUP BY function")}
    # About 6,000 samples a site give a standard deviation of 1.3%.
    for function, size in ("small_blocks", 100), ("medium_blocks", 10_000), ("large_blocks", 1_000_000):
        assert sites[function]["bytes"] == pytest.approx(200e6, rel=0.08)
        assert sites[function]["count"] == pytest.approx(200e6 / size, rel=0.08)
        assert sites[function]["live"] == 0
    assert sites["leaked_blocks"]["live"] == pytest.approx(200e6, rel=0.08)
    assert capture.value("SELECT count(*) FROM allocations") < 40_000
    assert capture.query("SELECT * FROM problems") == []


def test_sampling_is_unbiased_on_short_lived_threads(memprof: Memprof, build: Builder) -> None:
    # Each of 3,000 threads allocates a quarter of the interval: 700 samples, a standard deviation of 4%.
    capture = memprof.run([build(PROGRAMS / "known" / "many_threads.c", "-pthread")], "--sample", "256K")
    assert blocks(capture, "churn_here") == (pytest.approx(9000, rel=0.25), 0)
