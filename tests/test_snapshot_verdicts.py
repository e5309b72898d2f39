"""What a snapshot says of each block, and what becomes of that when the process ends."""
import signal
from pathlib import Path

import pytest

from support import Builder, Capture, Memprof
from support.leaky import FINAL_VERDICTS, check_verdicts, leaky_program
from support.scripted import collector_pid, waiting
from test_leak_scan import ALLOCATORS, named_kinds

LEAKS = "SELECT function, kind, sum(bytes), sum(blocks) FROM {} GROUP BY 1, 2 ORDER BY 1, 2"


@pytest.fixture(scope="module", params=[(6, "-O0"), (7, "-O2")], ids=str)
def generated(request: pytest.FixtureRequest, build: Builder,
              tmp_path_factory: pytest.TempPathFactory) -> tuple[int, Path]:
    seed, level = request.param
    source = tmp_path_factory.mktemp("leaky") / "leaky.cpp"
    source.write_text(leaky_program(seed).source)
    return seed, build(source, "-pthread", level)


def verdicts_of(capture: Capture, snapshot: str) -> list[tuple[str, str, int]]:
    return capture.tuples(
        "SELECT callers, kind, t.blocks FROM snapshots n JOIN snapshot_totals t ON t.snapshot_id = n.id "
        "JOIN accounts a ON a.id = account_id JOIN callers USING (callers_id) "
        f"WHERE snapshot = '{snapshot}'")


@pytest.mark.parametrize("libraries", ALLOCATORS)
def test_generated_programs(memprof: Memprof, generated: tuple[int, Path], libraries: tuple[str]) -> None:
    seed, program = generated
    capture = memprof.record([program, "first", "second"], libraries=libraries)
    for name in "first", "second":
        check_verdicts(seed, verdicts_of(capture, name))
    check_verdicts(seed, capture.tuples(FINAL_VERDICTS))
    sums = capture.tuples("SELECT sum(blocks), sum(bytes), sum(bytes * (kind != 'reachable')), 0 "
                          "FROM snapshot_leaks GROUP BY snapshot_id")
    assert capture.tuples("SELECT blocks, bytes, lost_bytes, is_final FROM snapshots ORDER BY id") == sums


@pytest.mark.parametrize("words, number, leak_scan", [
    ([], signal.SIGTERM, "done"), (["first", "last"], signal.SIGKILL, "a signal ended the process")])
def test_a_killed_process_has_its_last_snapshots_verdicts(memprof: Memprof, generated: tuple[int, Path],
                                                          words: list[str], number: int,
                                                          leak_scan: str) -> None:
    seed, program = generated
    capture = memprof.record([program, *words, int(number)], status=-number)
    check_verdicts(seed, capture.tuples(FINAL_VERDICTS))
    assert capture.value("SELECT leak_scan FROM processes") == leak_scan
    assert capture.column("SELECT snapshot FROM snapshots WHERE is_final") == [(words or ["SIGTERM"])[-1]]
    assert capture.tuples(LEAKS.format("leaks")) == capture.tuples(LEAKS.format(
        "snapshot_leaks WHERE snapshot_id = (SELECT max(id) FROM snapshots)"))
    by_block = memprof.rows("leaks", capture.path, "--from=1ns")
    assert sum(row["bytes"] for row in by_block if row["kind"] != "reachable") == capture.value(
        "SELECT lost_bytes FROM snapshots WHERE is_final")


def test_blocks_that_came_after_the_last_snapshot_are_unknown(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "hold=10", "wait", "release=4", "hold=3", "wait"]) as program:
        memprof.command("snapshot", capture.path)
        program.advance()
        program.process.kill()
    kinds = capture.finished().tuples("SELECT kind, blocks FROM leaks WHERE function = 'hold_here'")
    assert sorted(kinds) == [("reachable", 6), ("unknown", 3)]


@pytest.mark.parametrize("libraries", ALLOCATORS)
@pytest.mark.parametrize("threads", ["realloc realloc", "malloc memmove", "files threads", "mremap signals",
                                     "fibers fibers"])
def test_busy_threads_lose_nothing(memprof: Memprof, build: Builder, libraries: tuple[str],
                                   threads: str) -> None:
    capture = memprof.record([build("leak_busy.c", "-pthread", "-O2"), 25, *threads.split()],
                             libraries=libraries)
    lost = capture.column("SELECT function FROM snapshot_leaks WHERE kind IN ('lost', 'indirect')")
    assert set(lost) == {"lost_here"}
    # An old address in a busy thread's stack may hide a leak for a moment.
    assert capture.tuples("SELECT count(blocks), max(lost_blocks) FROM snapshots") == [(25, 10)]
    assert capture.tuples("SELECT state, lost_events FROM capture") == [("complete", 0)]


@pytest.mark.parametrize("case", ["child", "grandchild"])
def test_a_snapshot_of_a_child_searches_what_it_inherited(memprof: Memprof, build: Builder,
                                                          case: str) -> None:
    capture = memprof.record([build("leak_hazards.c", "-pthread"), case, "snapshot"])
    assert capture.tuples(LEAKS.format("snapshot_leaks WHERE function LIKE '%_here'")) == [
        ("lost_here", "lost", 4096, 1), ("reachable_here", "reachable", 60, 3)]
    assert capture.tuples("SELECT function FROM leaks WHERE kind != 'reachable'") == [("lost_here",)]


def test_a_snapshot_copies_no_page(memprof: Memprof, build: Builder) -> None:
    def page_faults() -> int:
        return int(Path(f"/proc/{collector_pid(capture)}/stat").read_text().split(")")[-1].split()[7])

    capture = memprof.new_capture()
    with waiting(capture, [build("leak_hazards.c", "-pthread"), "large"]) as program:
        memprof.command("snapshot", capture.path)
        before = page_faults()
        memprof.command("snapshot", capture.path)
        assert page_faults() - before < 200_000_000 // 4096 // 2
        program.finish()


@pytest.mark.parametrize("libraries", ALLOCATORS)
@pytest.mark.parametrize("at_exit", ["0", "1"])
def test_a_heap_that_several_threads_scan(memprof: Memprof, build: Builder, libraries: tuple[str],
                                          at_exit: str) -> None:
    capture = memprof.record([build("leak_forest.c")], libraries=libraries,
                             env={"MEMPROF_SNAPSHOT_AT_EXIT": at_exit})
    expected = {kind: int(count) for kind, count in map(str.split, capture.result.stdout.splitlines())}
    assert named_kinds(capture) == expected
    snapshot_blocks = capture.value("SELECT sum(blocks) FROM snapshots")
    assert snapshot_blocks == (capture.value("SELECT sum(blocks) FROM leaks") if at_exit == "1" else None)
