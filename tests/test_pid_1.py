"""The end of pid 1 kills its whole container, and the collector with it."""
import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pytest

from support import Argument, Builder, Capture, Memprof, run, started, wait_until
from support.scripted import blocks, unshared
from support.slow_names import slow_names, without_debug_information
from test_heap_model import MODEL_SITES, OURS, Model, check_peaks

PROVISIONAL_ROWS = " UNION ALL ".join(f"SELECT id FROM {table} WHERE id >= 1 << 30" for table in (
    "locations", "stack_rows", "site_totals", "problem_counts"))


def in_container(capture: Capture, argv: Sequence[Argument], env: Mapping[str, Argument] | None = None,
                 launchers: int = 0) -> list[Argument]:
    """Each launcher is a shell that is not recorded, and ends as soon as its child has."""
    variables = {**capture.memprof.preload(capture.path), **(env or {})}
    return [*unshared("--pid", "--kill-child", "--mount-proc"), *["sh", "-c", '"$@"; exit', "sh"] * launchers,
            "env", *(f"{name}={value}" for name, value in variables.items()), *argv]


@contextlib.contextmanager
def standing(argv: Sequence[Argument]) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """Yields the container, and what its program has printed, once that says "waiting"."""
    with started(argv) as container:
        assert container.stdout
        lines = []
        while (line := container.stdout.readline()) != "waiting\n":
            assert line
            lines.append(line)
        yield container, "".join(lines)


def kill(container: subprocess.Popen[str]) -> None:
    """`unshare` ends only after all that was in the container."""
    os.kill(int(Path(f"/proc/{container.pid}/task/{container.pid}/children").read_text()), signal.SIGKILL)
    container.wait()


@pytest.mark.parametrize("launchers", [0, 1, 2])
def test_a_crash_keeps_what_came_before(memprof: Memprof, scripted: Path, launchers: int) -> None:
    def crash() -> Capture:
        capture = memprof.new_capture()
        steps = ["leak=7", "threads=3", "sleep=100", "churn=1000", "sleep=100", "write_to=0"]
        assert run(in_container(capture, [scripted, *steps], launchers=launchers), status=None).returncode
        return capture

    # A loaded machine may keep the collector from running for that long, but not every time.
    capture = wait_until(lambda: (last := crash()).tuples(
        "SELECT sum(total_count) FROM sites WHERE function = 'churn_here'") == [(1300,)] and last)
    assert capture
    assert capture.tuples("SELECT function, count(*), count(free_ns) FROM allocations "
                          "WHERE function LIKE '%here' GROUP BY 1") == [("churn_here", 1300, 1300),
                                                                        ("leak_here", 10, 0)]


def test_run_as_pid_1_reaps_orphans_and_outlasts_a_crash(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    script = ("orphan=$(sh -c 'true & echo $!'); while [ -e /proc/$orphan ]; do sleep 0.01; done; "
              f"exec {scripted} leak=7 write_to=0")
    run([*unshared("--pid", "--kill-child", "--mount-proc"), memprof.cli, "run", "-o", capture.path,
         "sh", "-c", script], status=128 + signal.SIGSEGV)
    assert capture.value("SELECT state FROM capture") == "complete"
    assert blocks(capture, "leak_here") == (7, 7)


def check_random_heap(capture: Capture, model: Model) -> None:
    assert capture.tuples(MODEL_SITES) == model.sites()
    by_pool = "SELECT pool, sum({}) FROM {} GROUP BY 1 ORDER BY 1"
    counts = capture.tuples(by_pool.format(1, "allocations"))
    for column, table in ("total_count", "pools"), ("total_count", "sites"), ("count", "size_histogram"):
        assert capture.tuples(by_pool.format(column, table)) == counts
    check_peaks(capture, capture.tuples("SELECT pool, size, alloc_ns, free_ns FROM allocations"))


@pytest.mark.parametrize("seed, is_killed", [(1, True), (2, False)])
def test_totals_do_not_wait_for_names(memprof: Memprof, build: Builder, tmp_path: Path, seed: int,
                                      is_killed: bool) -> None:
    program, capture = build("random_heap.c", "-pthread"), memprof.new_capture()
    argv = [without_debug_information(program, tmp_path), seed, 4, 30000, "racing", "wait"]
    env = {"MEMPROF_FREE_STACKS": 1}
    with (slow_names(tmp_path) as server,
          standing(in_container(capture, argv, {**server.env, **env})) as (container, log)):
        model = Model(log)
        wait_until(lambda: [tuple(row.values()) for row in capture.sqlite(MODEL_SITES)] == model.sites())
        if is_killed:
            kill(container)
        else:
            server.may_answer.set()
            container.communicate("")

    check_random_heap(capture, model)
    assert capture.column(f"SELECT DISTINCT free_function IS NULL FROM allocations WHERE {OURS} "
                          "AND free_callers_id") == [0]
    assert capture.column("SELECT kind FROM problems") == ["provisional_names"] * is_killed
    assert bool(capture.query(PROVISIONAL_ROWS)) == is_killed
    if is_killed:
        for command in "report", "top", "peak", "leaks", "pools", "growth", "temporary", "histogram", "rss":
            memprof.command(command, capture.path)
        assert "by_malloc" in memprof.command("top", "--depth", 8, capture.path).stdout
        memprof.command("symbolize", capture.path, "--debug-dir", program.parent)
        assert capture.value(f"SELECT count(*) FROM sites WHERE {OURS} AND line IS NULL") == 0
        check_random_heap(capture, model)


def test_names_that_are_late_in_mid_run(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    """Some sites have their names by then, and some of those get more blocks through the plug-in."""
    plugin = without_debug_information(build.library("late_plugin.c", "-DPLUGIN"), tmp_path)
    argv = [build("late_plugin.c"), plugin]
    ours = "FROM sites WHERE function LIKE '%here'"
    totals = (f"SELECT pool, function, sum(total_count), sum(live_bytes), sum(bytes_at_peak) {ours} "
              "GROUP BY 1, 2")
    sites = f"SELECT pool, callstack, total_count, live_bytes, peak_bytes, bytes_at_peak {ours} ORDER BY 1, 2"
    peaks = "SELECT pool, peak_bytes, total_count FROM pools WHERE pool != 'heap' ORDER BY 1"
    rules = {"MEMPROF_POOLS": "plugin=from_plugin", "MEMPROF_DEPTH": 1}
    expected, capture = memprof.record(argv, rules), memprof.new_capture()
    with (slow_names(tmp_path) as server,
          standing(in_container(capture, argv, {**server.env, **rules})) as (container, _)):
        wait_until(lambda: blocks(capture, "last_here") == (1, 1))
        assert capture.sqlite(PROVISIONAL_ROWS)
        assert capture.sqlite(totals) == expected.sqlite(totals)
        assert capture.sqlite(peaks) == expected.sqlite(peaks)
        assert capture.sqlite("SELECT count FROM problems WHERE kind = 'unmatched_tag'") == [{"count": 2}]
        server.may_answer.set()
        container.communicate("")
    for sql in sites, peaks, PROVISIONAL_ROWS, "SELECT kind, count, callstack FROM problems":
        assert capture.query(sql) == expected.query(sql)
