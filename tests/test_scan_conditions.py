"""Scans beside other processes, with blocks that were not recorded, and where the system hides a process."""
import os
import shutil
from pathlib import Path

import pytest

from support import Builder, Capture, Memprof, run
from support.leaky import FINAL_VERDICTS, kinds_by_step, leaky_program
from support.scripted import unshared, waiting
from test_leak_scan import ALLOCATORS
from test_users_and_namespaces import DOCKER_CAPABILITIES

MIB = 1 << 20
LOST = "SELECT function, sum(blocks) FROM leaks WHERE kind != 'reachable' GROUP BY 1 ORDER BY 1"


def record_family(memprof: Memprof, build: Builder, case: str) -> Capture:
    capture = memprof.record([build("leak_family.c", "-pthread", "-O2"), case])
    assert capture.tuples("SELECT state, lost_events FROM capture") == [("complete", 0)]
    return capture


def test_a_scan_holds_up_no_other_process(memprof: Memprof, build: Builder) -> None:
    capture = record_family(memprof, build, "overtake")
    # One or two may slip in before the scan begins.
    assert int(capture.result.stdout) > 2
    assert capture.column("SELECT DISTINCT leak_scan FROM processes") == ["done"]
    assert dict(capture.tuples(LOST))["lost_here"] == 1


def test_a_process_that_is_killed_during_its_scan_gets_no_false_verdict(memprof: Memprof,
                                                                        build: Builder) -> None:
    capture = record_family(memprof, build, "kill")
    assert capture.query("SELECT * FROM leaks WHERE kind IN ('lost', 'indirect') "
                         "AND function != 'lost_here'") == []
    assert capture.value("SELECT sum(blocks) FROM leaks WHERE function = 'reachable_here'") == 300_001


def test_a_child_that_ends_during_its_parents_scan_takes_over(memprof: Memprof, build: Builder) -> None:
    assert record_family(memprof, build, "outlive").tuples(LOST) == [("lost_by_child", 1), ("lost_here", 1)]


def test_the_child_of_a_large_parent(memprof: Memprof, build: Builder) -> None:
    capture = record_family(memprof, build, "fork")
    assert capture.tuples(LOST) == [("hang_on_inherited", 1), ("lost_here", 1)]
    assert capture.column("SELECT leak_scan FROM processes") == ["done", "done"]


@pytest.mark.parametrize("seed", [4, 5])
def test_sampling_calls_lost_only_what_is(memprof: Memprof, build: Builder, tmp_path: Path,
                                          seed: int) -> None:
    source = tmp_path / "leaky.cpp"
    source.write_text(leaky_program(seed).source)
    program = build(source, "-pthread", "-O2")
    for libraries in ALLOCATORS:
        capture = memprof.record([program], {"MEMPROF_SAMPLE": "256"}, libraries=libraries)
        found = kinds_by_step(capture.tuples(FINAL_VERDICTS))
        assert not any(found[step.name]["lost"] for step in leaky_program(seed).steps if step.is_held)
        assert not found[""]["lost"]
        assert capture.value("SELECT leak_scan FROM processes") == "allocations were sampled"
        by_block = memprof.rows("leaks", capture.path, "--from=1ns")
        assert memprof.rows("leaks", capture.path, "--all") == by_block


@pytest.mark.parametrize("libraries", ALLOCATORS)
def test_sampling_estimates_what_is_lost(memprof: Memprof, scripted: Path, libraries: tuple[str]) -> None:
    capture = memprof.record([scripted, "hold=500", "leak=50000"], {"MEMPROF_SAMPLE": "16K"},
                             libraries=libraries)
    ((function, blocks),) = capture.tuples("SELECT function, blocks FROM leaks WHERE kind = 'lost'")
    # jemalloc's caches still have the addresses of the last few.
    assert function == "leak_here" and blocks == pytest.approx(50000, rel=0.15)


@pytest.mark.parametrize("libraries", ALLOCATORS)
def test_after_a_pause(memprof: Memprof, build: Builder, libraries: tuple[str]) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [build("leak_hazards.c", "-pthread"), "paused"],
                 memprof.preload(capture.path, *libraries)) as program:
        memprof.command("pause", capture.path)
        program.advance()
        memprof.command("resume", capture.path)
        program.finish()
    assert capture.finished().tuples("SELECT kind, bytes FROM leaks WHERE function IN "
                                     "('reachable_here', 'lost_large') ORDER BY 1") == [
        ("lost", 100000), ("reachable", 10), ("unknown", 20)]
    assert "recording was paused" in memprof.command("leaks", capture.path).stdout


def test_a_program_that_begins_after_the_pause_is_judged_whole(memprof: Memprof, build: Builder) -> None:
    capture = memprof.new_capture()
    script = f"echo waiting; read line; exec {build('leak_kinds.c', '-pthread')} return"
    with waiting(capture, ["sh", "-c", script], {"MEMPROF_PAUSED": 1}) as program:
        memprof.command("resume", capture.path)
        program.finish()
    assert capture.finished().value("SELECT leak_scan FROM processes ORDER BY id DESC LIMIT 1") == "done"


@pytest.mark.parametrize("namespace, prepare, reason", [
    ("--mount", "mount -t tmpfs none /proc", "/proc is not mounted"),
    ("--pid", "true", "/proc is that of another pid namespace")])
def test_without_proc(memprof: Memprof, scripted: Path, namespace: str, prepare: str, reason: str) -> None:
    capture = memprof.new_capture()
    variables = " ".join(f"{name}={value}" for name, value in memprof.preload(capture.path).items())
    script = f"{prepare} && {variables} ./{scripted.name} leak=3; exit"
    run([*unshared(namespace, "--fork"), "sh", "-c", script], cwd=scripted.parent)
    assert capture.finished().tuples(LOST) == [("leak_here", 3)]
    assert capture.column("SELECT kind FROM problems") == ["no_proc"]
    for command in "leaks", "rss":
        assert reason in memprof.command(command, capture.path).stdout


def test_where_memory_may_not_be_read_the_heap_is_no_global(memprof: Memprof, build: Builder) -> None:
    capture = memprof.new_capture()
    run([build("sandbox.c", "-pthread"), "process_vm_readv", memprof.cli, "run", "-o", capture.path, "--",
         build("beside_globals.c"), build.library("beside_globals.c", "-DLIBRARY")])
    (last,) = capture.finished().query("SELECT * FROM rss ORDER BY time_ns DESC LIMIT 1")
    assert last["heap_bytes"] >= 39 * MIB and MIB <= last["static_bytes"] < 4 * MIB
    assert "seccomp filter" in capture.value("SELECT leak_scan FROM processes")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")
def test_another_users_process_is_scanned_without_the_right_to_trace(moved: Memprof, build: Builder) -> None:
    capture, program = moved.new_capture(), shutil.copy(build("leak_hazards.c", "-pthread"), moved.prefix)
    run([*DOCKER_CAPABILITIES, moved.cli, "run", "-o", capture.path, "--",
         "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", program, "linking"])
    assert capture.finished().tuples("SELECT function, blocks FROM leaks WHERE kind = 'lost'") == [
        ("lost_here", 1)]
    assert capture.column("SELECT leak_scan FROM processes WHERE ending = 'exit'") == ["done"]
    assert capture.path.stat().st_uid == 0
