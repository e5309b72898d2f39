"""What the commands say of a server with a master, workers that come and go, and shared memory."""
import contextlib
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from support import Argument, Builder, Capture, Memprof, started, wait_until
from support.service import attached
from support.serving import Serving, serving

MIB = 1 << 20
LOST_BYTES = 500


@pytest.fixture(scope="module")
def prefork(build: Builder) -> Path:
    return build("prefork.c")


def text(capture: Capture, command: str, *options: Argument, status: int = 0) -> str:
    result = capture.memprof.command(command, capture.path, *options, status=status)
    return result.stdout + result.stderr


@contextlib.contextmanager
def unrecorded(memprof: Memprof, program: Path, *steps: str) -> Iterator[Serving]:
    with started([program]) as process:
        assert process.stdout and process.stdout.readline() == "ready\n"
        server = Serving(memprof.new_capture(), process)
        for step in steps:
            server.tell(step)
        yield server
        process.communicate("")


def test_workers_are_chosen_by_their_executable_or_their_title(memprof: Memprof, prefork: Path) -> None:
    capture = memprof.record(["sh", "-c", f"echo request 10 | {prefork}"])
    for name in prefork.name, "front":
        assert "500 B" in text(capture, "check", "--max-lost", 0, "--process", name, status=1)
    assert "(front)" in text(capture, "pools", "--process", "back", status=2)


def test_a_space_in_a_programs_path(memprof: Memprof, prefork: Path, tmp_path: Path) -> None:
    copy = tmp_path / "my servers" / "the server"
    copy.parent.mkdir()
    shutil.copy(prefork, copy)
    with serving(memprof, [copy]) as server:
        server.snapshot()
        assert "(the server)" in text(server.capture, "holders")
        server.finish()


def test_leaks_says_what_ended_processes_add(memprof: Memprof, prefork: Path) -> None:
    with serving(memprof, [prefork]) as server:
        server.snapshot()
        assert "have ended" not in text(server.capture, "leaks")
        for _ in range(3):
            server.tell(f"request {MIB - LOST_BYTES}")
        for command in "leaks", "report":
            assert "that have ended, which left 3.00 MiB in 6 blocks" in text(server.capture, command)
        assert "have ended" not in text(server.capture, "leaks", "--snapshot", "latest")
        server.finish()


def test_lost_bytes_outlast_the_rows_of_ended_processes(memprof: Memprof, prefork: Path) -> None:
    with serving(memprof, [prefork], "--keep", "1s") as server:
        requests = 0

        def has_dropped_blocks() -> bool:
            nonlocal requests
            for _ in range(10):
                server.tell("request 100")
                requests += 1
            return "dropped_unfreed" in server.capture.column("SELECT kind FROM problems")

        wait_until(has_dropped_blocks)
        server.snapshot()
        text(server.capture, "check", "--max-lost", requests * LOST_BYTES)
        text(server.capture, "check", "--max-lost", requests * LOST_BYTES - 1, status=1)
        server.tell("killed 100")
        rows = memprof.rows("leaks", server.capture.path)
        assert sorted((row["kind"], row["bytes"]) for row in rows) == [
            ("lost", requests * LOST_BYTES), ("unknown", 100), ("unknown", LOST_BYTES)]
        server.finish()


def test_old_workers_come_after_those_that_run(memprof: Memprof, prefork: Path) -> None:
    with serving(memprof, [prefork]) as server:
        for step in "worker 900000", "worker 800000":
            server.tell(step)
        server.snapshot()
        for step in "retire", "worker 300000", "worker 400000":
            server.tell(step)
        server.snapshot()

        def cached() -> list[int]:
            rows = memprof.rows("holders", server.capture.path)
            return [row["retained_bytes"] for row in rows if row["path"] == "g_cache"]

        assert cached() == [400000, 300000, 900000, 800000]
        assert "5 processes (2 had exited by the latest)" in text(server.capture, "types")
        server.finish()
        assert cached() == [400000, 300000, 900000, 800000]


def test_a_skipped_snapshot_gives_the_processs_own_limit(moved: Memprof, prefork: Path) -> None:
    with serving(moved, [prefork]) as server:
        server.tell("limit 0")
        assert "its own ulimit -u (now 0)" in server.refusal()
        moved.command("stop", server.capture.path)
        assert "its last snapshot was skipped: cannot start a copy" in text(server.capture, "leaks")
        server.finish()


def test_shared_memory_is_no_file(memprof: Memprof, prefork: Path) -> None:
    with unrecorded(memprof, prefork, f"share {16 * MIB}", f"shmat {8 * MIB}") as server:
        with attached(memprof, server.process.pid) as capture:
            server.tell(f"share {4 * MIB}")
            wait_until(lambda: capture.value("SELECT max(mapped_bytes) FROM rss") == 28 * MIB)
    assert capture.value("SELECT max(file_bytes) FROM rss") < 8 * MIB
    assert "blocks that were not recorded" in text(capture, "rss")


def test_attaching_to_a_master(memprof: Memprof, prefork: Path) -> None:
    with unrecorded(memprof, prefork, "worker 10", "worker 20") as server:
        pid = server.process.pid
        workers = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        assert "one process, but got 3" in memprof.command("attach", pid, *workers, status=2).stderr
        with attached(memprof, pid) as capture:
            server.tell("cache 100")
        assert re.search(f"not recorded.* {', '.join(workers)}\n", capture.result.stderr)
        assert "reachable when the recording stopped" in text(capture, "leaks")
        assert "the recording was stopped" in text(capture, "stop", status=2)
