"""The collector's own memory, which counts against the limits of the program that it records."""
import resource
from pathlib import Path

import pytest

from support import Builder, Memprof, wait_until
from support.scripted import blocks, collector_pid, waiting

MILLION = 1_000_000


def status_bytes(pid: int, label: str) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{label}:")[1].split()[0]) * 1024


def test_it_takes_32_mb_and_20_bytes_a_live_block(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    steps = [f"leak_small={MILLION}", "wait", f"leak_small={3 * MILLION}", f"churn={MILLION}", "wait"]
    with waiting(capture, [scripted, *steps], {"MEMPROF_LEAK_SCAN": "0"}) as program:
        pid = collector_pid(capture)
        if "libjemalloc" not in Path(f"/proc/{pid}/maps").read_text():
            pytest.skip("a sanitizer brings its own allocator")

        def comes_to_rest_at(count: int) -> None:
            wait_until(lambda: blocks(capture, "leak_small_blocks")[1] == count)
            wait_until(lambda: status_bytes(pid, "VmRSS") < 32 * MILLION + 20 * count)

        comes_to_rest_at(MILLION)
        program.advance()
        comes_to_rest_at(4 * MILLION)
        program.finish()


def test_rss_shows_its_size(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, f"leak_small={MILLION}", "wait"], {"MEMPROF_LEAK_SCAN": "0"}) as program:
        pid = collector_pid(capture)

        def is_up_to_date() -> bool:
            rows, actual_bytes = memprof.rows("rss", capture.path), status_bytes(pid, "VmRSS")
            return bool(rows and rows[-1]["collector_bytes"] == pytest.approx(actual_bytes, 0.05))

        wait_until(is_up_to_date)
        assert "memprof's collector held" in memprof.command("rss", capture.path).stdout
        program.finish()
    assert capture.finished().value("SELECT min(collector_peak_bytes >= collector_bytes) FROM rss")


def test_an_idle_thread_keeps_16_kb_of_its_ring(memprof: Memprof, build: Builder) -> None:
    threads, rounds, capture = 100, 2, memprof.new_capture()
    with waiting(capture, [build("idle_threads.c", "-pthread"), threads, rounds]) as program:
        pid = program.process.pid
        # With some for the three other threads.
        most_bytes = status_bytes(pid, "RssShmem") + (threads + 8) * 4 * resource.getpagesize()
        for _ in range(rounds):
            program.advance()
            wait_until(lambda: status_bytes(pid, "RssShmem") <= most_bytes)
        program.finish()
    capture.finished()
    assert blocks(capture, "churn_here") == (threads * rounds * 7001, 0)
    assert blocks(capture, "leak_here") == (threads * rounds, threads * rounds)
    assert blocks(capture, "tick_here") == (capture.value("SELECT value FROM plots"), 0)
    assert capture.column("SELECT DISTINCT text FROM messages") == ["x" * 8000]
    assert not capture.query("SELECT * FROM problems")
