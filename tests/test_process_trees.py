"""A whole tree of processes goes into one capture, which says how each of them ended."""
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import Builder, Memprof, run, started, wait_until
from support.scripted import Waiting, blocks, unshared, waiting

BECOME_SUBREAPER = """
import ctypes, os, sys
assert ctypes.CDLL(None).prctl(36, 1, 0, 0, 0) == 0
os.execvp(sys.argv[1], sys.argv[1:])
"""


def test_each_image_of_a_shell_script_has_a_row(memprof: Memprof, scripted: Path, tmp_path: Path) -> None:
    launcher = tmp_path / "launcher"
    launcher.write_text(f"#!/bin/sh\n{scripted} leak=2 exit=3\ncd /\nexec {scripted} leak=5\n")
    launcher.chmod(0o755)
    capture = memprof.record([launcher])
    shell, child, replacement = (
        capture.query(f"SELECT * FROM processes WHERE command LIKE '%{words}' ORDER BY id")[0]
        for words in ("launcher", "leak=2 exit=3", "leak=5"))
    assert shell["ending"] == "exec"
    assert (child["parent_pid"], child["exit_code"], child["unfreed_bytes"]) == (shell["pid"], 3, 2 * 1007)
    assert (replacement["pid"], replacement["live_bytes"]) == (shell["pid"], 5 * 1007)
    assert [path.name for path in capture.path.parent.iterdir()] == ["capture.db"]


@pytest.mark.parametrize("replace", ["cp", "cp --remove-destination", "ln -sf"])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_programs_that_take_turns_at_one_path(memprof: Memprof, build: Builder, tmp_path: Path, replace: str,
                                              build_id: str) -> None:
    programs = [build("named_leak.c", f"-DNAME=leak_{letter}", f"-Wl,--build-id={build_id}")
                for letter in "ab"]
    path = tmp_path / "program"
    turns = [f"{replace} {programs[number]} {path}; {path}; {path}" for number in (0, 1, 0)]
    capture = memprof.record(["sh", "-ec", "; ".join(turns)])
    rows = capture.query("SELECT function, sum(total_count) AS count FROM sites WHERE function LIKE 'leak__'"
                         " GROUP BY 1 ORDER BY 1")
    assert [(row["function"], row["count"]) for row in rows] == [("leak_a", 4), ("leak_b", 2)]


def test_parallel_make(memprof: Memprof, tmp_path: Path) -> None:
    for number in range(4):
        (tmp_path / f"part{number}.c").write_text(f"int part{number}(void) {{ return {number}; }}\n")
    (tmp_path / "app.c").write_text("int part3(void);\nint main(void) { return part3(); }\n")
    (tmp_path / "Makefile").write_text("app: app.o part0.o part1.o part2.o part3.o\n")
    capture = memprof.run(["make", "-j2", "CC=gcc"], cwd=tmp_path)
    run([tmp_path / "app"], status=3)
    assert capture.tuples("SELECT ending, exit_code, total_count > 1000 FROM processes "
                          "WHERE command LIKE '%/cc1 %'") == [("exit", 0, 1)] * 5
    assert capture.query("SELECT * FROM problems") == []
    assert capture.query("SELECT * FROM processes WHERE end_ns IS NULL OR ending = 'unknown'") == []


def test_many_children_at_once(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.record([scripted, "children=200"])
    assert capture.value("SELECT count(DISTINCT pid) FROM allocations WHERE size = 1007") == 200
    assert capture.value("SELECT count(*) FROM processes WHERE exit_code = 0") == 201


@pytest.mark.parametrize("adopter", ["subreaper", "init"])
def test_an_adopter_of_orphans_sees_no_collector(memprof: Memprof, build: Builder, adopter: str) -> None:
    launcher = ([sys.executable, "-c", BECOME_SUBREAPER] if adopter == "subreaper"
                else unshared("--pid", "--fork", "--kill-child", "--mount-proc"))
    capture = memprof.new_capture()
    variables = [f"{name}={value}" for name, value in memprof.preload(capture.path).items()]
    run([*launcher, "env", *variables, build("known/wait_echild.c")], timeout_s=30)
    assert blocks(capture.finished(), "leak_here") == (7, 7)
    assert capture.value("SELECT state FROM capture") == "complete"


@pytest.mark.parametrize("namespaces", [["--pid", "--fork"], ["--ipc"], ["--mount", "--net"]], ids=" ".join)
def test_a_sandboxed_child_is_recorded_or_reported(memprof: Memprof, scripted: Path,
                                                   namespaces: list[str]) -> None:
    capture = memprof.record([*unshared(*namespaces), scripted, "threads=2", "children=2", "leak=3"])
    assert capture.value("SELECT state FROM capture") == "complete"
    assert blocks(capture, "leak_here") == (7, 7) or capture.column("SELECT kind FROM problems")


ENDINGS = [("exit=3", 3), ("_exit=4", 4), ("quick_exit=5", 5), ("thread_exit=6", 6),
           ("write_to=8", -signal.SIGSEGV), ("overflow_stack", -signal.SIGSEGV),
           *((f"raise={number}", -number) for number in (signal.SIGABRT, signal.SIGTERM, signal.SIGKILL)),
           *((f"signal_group={number}", -number) for number in (signal.SIGINT, signal.SIGKILL))]


@pytest.mark.parametrize("busy_threads", [0, 3])
@pytest.mark.parametrize("step, status", ENDINGS, ids=[step for step, _ in ENDINGS])
def test_any_ending_keeps_every_event(memprof: Memprof, scripted: Path, step: str, status: int,
                                      busy_threads: int) -> None:
    capture = memprof.record([scripted, f"busy_threads={busy_threads}", "churn=20000", "leak=7", step],
                             status=status)
    assert capture.tuples("SELECT state, lost_events FROM capture") == [("complete", 0)]
    assert (blocks(capture, "churn_here"), blocks(capture, "leak_here")) == ((20000, 0), (7, 7))
    assert capture.query("SELECT * FROM problems") == []
    (ending,) = capture.tuples("SELECT ending, exit_code, signal FROM processes")
    if status >= 0:
        assert ending == ("exit", status, None)
    elif ending != ("signal", None, -status):
        # Before Linux 6.15 only a parent can learn which signal it was.
        assert ending == ("unknown", None, None) and kernel_version() < (6, 15)


def kernel_version() -> tuple[int, ...]:
    return tuple(int(part) for part in os.uname().release.split(".")[:2])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_to_the_group_of_memprof_run(memprof: Memprof, scripted: Path, number: int) -> None:
    capture = memprof.new_capture()
    with started([memprof.cli, "run", "-o", capture.path, "--", scripted, "leak=7", "wait"],
                 stderr=subprocess.DEVNULL) as process:
        Waiting(process)
        os.killpg(process.pid, number)
        assert process.wait() in (-number, 128 + number)
    assert capture.value("SELECT state FROM capture") == "complete"
    assert capture.tuples("SELECT signal, live_bytes FROM processes") == [(number, 7 * 1007)]


def test_a_command_waits_for_a_capture_that_is_finishing(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    run([scripted, "churn=90000", "leak=7", f"raise={signal.SIGKILL}"], memprof.preload(capture.path),
        status=-signal.SIGKILL)
    assert capture.tuples("SELECT state, (SELECT count(*) FROM allocations) FROM capture") == [
        ("complete", 90007)]


def test_the_file_is_whole_when_the_program_returns(memprof: Memprof, scripted: Path, tmp_path: Path) -> None:
    with started([scripted, "churn=300000", "leak=7"], {"LD_PRELOAD": memprof.shim}, cwd=tmp_path) as process:
        assert process.wait() == 0
        (path,) = tmp_path.iterdir()
        contents = path.read_bytes()
    assert path.name == f"memprof.scripted.{process.pid}.db"
    copy = memprof.new_capture()
    copy.path.write_bytes(contents)
    assert copy.sqlite("SELECT state, (SELECT sum(total_count) FROM pools) AS count FROM capture") == [
        {"state": "complete", "count": 300007}]


def test_the_summary_follows_a_running_program(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "hold=10", "wait", "release=4", "wait"]) as program:
        wait_until(lambda: blocks(capture, "hold_here") == (10, 10))
        program.advance()
        wait_until(lambda: blocks(capture, "hold_here") == (10, 6))
        assert capture.sqlite("SELECT state FROM capture") == [{"state": "running"}]
        program.finish()
