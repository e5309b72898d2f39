"""`memprof run`: the program behaves as if it had been started directly."""
import os
import pty
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import Builder, Memprof, run, started, wait_until


def test_streams_and_status_pass_through(memprof: Memprof) -> None:
    capture = memprof.run(["sh", "-c", "cat; echo complaint >&2; exit 42"], input="text", status=42)
    assert capture.result.stdout == "text"
    complaint, summary = capture.result.stderr.splitlines()
    assert complaint == "complaint"
    assert summary.startswith("memprof: ") and str(capture.path) in summary


def test_summary_line(memprof: Memprof, scripted: Path) -> None:
    assert "4 allocations, peak 3.93 KiB" in memprof.run([scripted, "leak=4"]).result.stderr
    assert memprof.run([scripted, "leak=4"], "--quiet").result.stderr == ""


@pytest.mark.parametrize("extra, options, expected", [
    ("", [], "9 allocations and 20 tracked, peak 39.2 KiB, 0 B lost;"),
    ("lost_arena", [], "10 allocations and 21 tracked, peak 39.2 KiB, 4.00 KiB lost;"),
    ("", ["--no-leak-scan"], "KiB, 2.30 KiB not freed and of unknown kind;"),
    ("mapping", [], "0 B lost in what was seen;")])
def test_the_summary_follows_the_rules_of_report(memprof: Memprof, build: Builder, extra: str,
                                                 options: list[str], expected: str) -> None:
    said = memprof.run([build("arena_game.c"), extra], *options).result.stderr
    assert expected in said and ("is not counted" in said) == (extra == "mapping")


def test_default_output_and_the_programs_own_options(memprof: Memprof, tmp_path: Path) -> None:
    argv = ["sh", "-c", 'echo $$ "$@"', "sh", "--depth", "--", "-o", "é"]
    result = memprof.command("run", *argv, cwd=tmp_path)
    pid, arguments = result.stdout.strip().split(" ", 1)
    assert arguments == "--depth -- -o é"
    assert [path.name for path in tmp_path.iterdir()] == [f"memprof.sh.{pid}.db"]


def test_options_become_variables(memprof: Memprof) -> None:
    capture = memprof.run(["env"], "--depth=9", "--pool", "a=f*", "--pool", "b=g*,h*", "--skip", "x",
                          "--skip", "y", "--no-leak-scan", env={"LD_PRELOAD": "libm.so.6"})
    assert {"MEMPROF_DEPTH=9", "MEMPROF_POOLS=a=f*;b=g*,h*", "MEMPROF_SKIP=x,y", "MEMPROF_LEAK_SCAN=0",
            f"LD_PRELOAD={memprof.shim}:libm.so.6"} <= set(capture.result.stdout.splitlines())
    assert capture.value("SELECT depth FROM capture") == 9


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL, signal.SIGPIPE])
def test_it_dies_by_the_same_signal(memprof: Memprof, number: int) -> None:
    capture = memprof.run(["sh", "-c", f"kill -{number} $$"], status=-number)
    assert capture.value("SELECT signal FROM processes") == number


def test_each_signal_arrives_once(memprof: Memprof, build: Builder) -> None:
    output = memprof.new_capture().path
    with started([memprof.cli, "run", "-q", "-o", output, build("count_signals.c")]) as process:
        assert process.stdout and process.stdout.readline() == "ready\n"
        os.kill(process.pid, signal.SIGRTMIN)
        os.killpg(process.pid, signal.SIGRTMIN)
        os.killpg(process.pid, signal.SIGRTMIN)
        os.kill(process.pid, signal.SIGRTMAX)
        assert process.stdout.read() == "3\n"
        assert process.wait() == 0


def test_ctrl_c_on_a_terminal(memprof: Memprof) -> None:
    output = memprof.new_capture().path
    terminal, line = pty.openpty()
    # The shell would miss a signal that came just before a `read`.
    script = "trap 'echo caught; exit 5' INT; echo ready; while :; do :; done"
    with started(["setsid", "--ctty", "--wait", memprof.cli, "run", "-q", "-o", output, "sh", "-c", script],
                 stdin=line) as process:
        assert process.stdout and process.stdout.readline() == "ready\n"
        os.write(terminal, b"\x03")
        assert process.stdout.read() == "caught\n"
        assert process.wait() == 5
    os.close(terminal)
    os.close(line)


def test_signal_masks_and_descriptors_are_the_callers(memprof: Memprof) -> None:
    def prepare() -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    argv = ["grep", "^Sig[BI]", "/proc/self/status"]
    assert memprof.run(argv, preexec_fn=prepare).result.stdout == run(argv, preexec_fn=prepare).stdout
    assert memprof.run(["ls", "/proc/self/fd"]).result.stdout == run(["ls", "/proc/self/fd"]).stdout


def test_a_pipe_ends_when_the_program_closes_it(memprof: Memprof) -> None:
    output = memprof.new_capture().path
    script = "echo last; exec >&-; read line"
    with started([memprof.cli, "run", "-q", "-o", output, "sh", "-c", script]) as process:
        assert process.stdout and process.stdout.read() == "last\n"
        assert process.poll() is None


def test_it_does_not_wait_for_a_daemon(memprof: Memprof, tmp_path: Path) -> None:
    capture, release = memprof.new_capture(), tmp_path / "release"
    os.mkfifo(release)
    result = memprof.command("run", "-o", capture.path, "sh", "-c", f"cat {release} &")
    assert capture.value("SELECT state FROM capture") == "running"
    release.write_text("")
    assert "still run" in result.stderr
    assert capture.finished().value("SELECT state FROM capture") == "complete"


@pytest.mark.parametrize("text, mode, status", [(None, 0, 127), ("#!/bin/sh\n", 0o644, 126),
                                                ("#!/no/such/shell\n", 0o755, 127)])
def test_a_program_that_cannot_run(memprof: Memprof, tmp_path: Path, text: str | None, mode: int,
                                   status: int) -> None:
    program, output = tmp_path / "program", memprof.new_capture().path
    if text:
        program.write_text(text)
        program.chmod(mode)
    (message,) = memprof.command("run", "-o", output, program, status=status).stderr.splitlines()
    assert f"cannot run {program}" in message
    assert list(output.parent.iterdir()) == []


@pytest.mark.parametrize("option, value", [("--depth", "deep"), ("--allocator", "hoard"),
                                           ("--allocator", "/no/such/library.so")])
def test_a_bad_option_runs_nothing(memprof: Memprof, tmp_path: Path, option: str, value: str) -> None:
    result = memprof.command("run", option, value, "touch", "ran", cwd=tmp_path, status=2)
    assert value in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_an_install_path_that_the_loader_splits(memprof: Memprof, scripted: Path, tmp_path: Path) -> None:
    moved = Memprof(tmp_path / "my tools: new", tmp_path)
    for folder in ("bin", "lib"):
        shutil.copytree(memprof.prefix / folder, moved.prefix / folder)
    capture = moved.run(["sh", "-c", f"echo $LD_PRELOAD; {scripted} leak=2"])
    assert capture.value("SELECT total_bytes FROM sites WHERE function = 'leak_here'") == 2014
    assert not Path(capture.result.stdout.strip()).parent.exists()


def test_options_before_the_command(memprof: Memprof, scripted: Path, tmp_path: Path) -> None:
    memprof.command("-o", tmp_path / "a.db", "run", scripted, "leak=2")
    assert [row["blocks"] for row in memprof.rows("leaks", tmp_path / "a.db")] == [2]


def test_a_command_copied_without_its_install(memprof: Memprof, scripted: Path, tmp_path: Path) -> None:
    alone = Memprof(tmp_path, tmp_path)
    shutil.copytree(memprof.prefix / "bin", tmp_path / "bin")
    capture = memprof.record([scripted, "leak=2"])
    assert "leak_here" in alone.command("leaks", capture.path).stdout
    assert "lib/memprof/full" in alone.command("annotate", capture.path, "main", status=2).stderr


def test_marks_and_watch_on_a_running_program(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    steps = ["leak=1", "wait", "leak=3", "wait", "leak=5"]
    with started([memprof.cli, "run", "-q", "-o", capture.path, scripted, *steps]) as process:
        assert process.stdin and process.stdout and process.stdout.readline()
        memprof.command("mark", capture.path, "level", "one")
        print(file=process.stdin, flush=True)
        assert process.stdout.readline()
        memprof.command("mark", capture.path, "level two")
        assert "still running" in memprof.command("leaks", capture.path).stdout
        screen = memprof.command("watch", capture.path, "--count", "1").stdout
        assert "running" in screen and "leak_here" in screen and "\033" not in screen
        with started([memprof.cli, "watch", capture.path, "--interval", "20ms", "--format", "csv"],
                     stderr=subprocess.DEVNULL) as watcher:
            assert watcher.stdout and watcher.stdout.readline().startswith("time_ns,pool,live_bytes")
            assert watcher.stdout.readline().split(",")[1:3] == ["heap", str(4 * 1007)]
            process.stdin.close()
            assert watcher.stdout.readlines()[-1].split(",")[1:3] == ["heap", str(9 * 1007)]
            assert watcher.wait() == 0
        assert process.wait() == 0
    wait_until(lambda: list(capture.path.parent.iterdir()) == [capture.path])
    rows = memprof.rows("leaks", capture.path, "--from", "level one", "--to", "mark:level two")
    assert sum(row["blocks"] for row in rows) == 3
