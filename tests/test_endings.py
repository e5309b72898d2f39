"""A process that a signal ends, or Go's own exit, gets verdicts, and ends as it would have anyway."""
import os
import signal
from pathlib import Path

import pytest

from support import PROGRAMS, Argument, Builder, Capture, Memprof, run, wait_until
from support.scripted import collector_pid, unshared, waiting
from support.serving import lost_blocks, serving


@pytest.fixture(scope="module")
def endings(build: Builder) -> Path:
    return build("freeze/endings.c", "-pthread")


def check_verdicts(capture: Capture, keeper: str = "keep_some") -> None:
    assert capture.tuples("SELECT state, leak_scan FROM capture, processes") == [("complete", "done")]
    assert lost_blocks(capture) == {"drop_some": 7}
    kinds = capture.tuples(f"SELECT kind, sum(blocks) FROM leaks WHERE function = '{keeper}' GROUP BY kind")
    assert kinds == [("reachable", 3)]


@pytest.mark.parametrize("number, threads, allocator", [
    (signal.SIGTERM, [], []), (signal.SIGINT, ["busy"], []),
    (signal.SIGHUP, ["busy"], ["--allocator=jemalloc"])])
def test_a_signal_from_outside(memprof: Memprof, endings: Path, number: signal.Signals, threads: list[str],
                               allocator: list[str]) -> None:
    with serving(memprof, [endings, "wait", *threads], *allocator) as program:
        os.killpg(program.process.pid, number)
        assert program.process.wait() == -number
    check_verdicts(program.capture)
    assert program.capture.tuples("SELECT ending, signal FROM processes") == [("signal", number)]
    assert program.capture.tuples("SELECT snapshot, cause, is_final FROM snapshots") == [
        (number.name, "signal", 1)]


@pytest.mark.parametrize("threads", [[], ["busy"]], ids=["alone", "busy"])
@pytest.mark.parametrize("how, number", [
    ("fault", signal.SIGSEGV), ("abort", signal.SIGABRT), ("pipe", signal.SIGPIPE),
    ("one-shot", signal.SIGSEGV), ("reset", signal.SIGINT), ("thread", signal.SIGTERM),
    ("suspend", signal.SIGTERM)])
def test_a_signal_from_within(memprof: Memprof, endings: Path, how: str, number: int,
                              threads: list[str]) -> None:
    check_verdicts(memprof.record([endings, how, *threads], status=-number))


@pytest.mark.parametrize("how, number", [("overflow", signal.SIGSEGV), ("sandbox", signal.SIGTERM)])
def test_where_no_handler_is_safe_the_kind_is_unknown(memprof: Memprof, endings: Path, how: str,
                                                      number: int) -> None:
    capture = memprof.record([endings, how], status=-number)
    assert capture.column("SELECT DISTINCT kind FROM leaks") == ["unknown"]


def test_a_forked_child_gets_its_own_verdicts(memprof: Memprof, endings: Path) -> None:
    capture = memprof.record([endings, "child"])
    assert capture.tuples("SELECT ending, leak_scan FROM processes ORDER BY id") == [
        ("exit", "done"), ("signal", "done")]
    assert lost_blocks(capture) == {"drop_some": 14}


def test_run_waits_for_the_verdicts_of_a_whole_group(memprof: Memprof, build: Builder) -> None:
    with serving(memprof, [build("freeze/server.cpp", "-pthread")]) as program:
        for line in "drop 300000", "fork", "fork":
            program.tell(line)
        wait_until(lambda: program.capture.value("SELECT count(*) FROM processes") == 3)
        os.killpg(program.process.pid, signal.SIGINT)
        assert program.process.wait() == -signal.SIGINT
    rows = program.capture.sqlite("SELECT state, leak_scan FROM capture, processes")
    assert rows == [{"state": "complete", "leak_scan": "done"}] * 3
    assert lost_blocks(program.capture) == {"drop_some": 300007}


def test_a_core_dump_shows_the_first_cause(memprof: Memprof, endings: Path, tmp_path: Path) -> None:
    def crash(*under: Argument) -> bytes:
        """The signal's number, code and address, from the core file."""
        run(["prlimit", "--core=unlimited", *under, endings, "fault"], cwd=tmp_path, status=None)
        for core in tmp_path.glob("core*"):
            details = core.read_bytes().partition(b"IGISCORE\0\0\0\0")[2][:24]
            core.unlink()
            return details
        return b""

    if not (alone := crash()):
        pytest.skip("this user or machine writes no core file into the working folder")
    capture = memprof.new_capture()
    assert crash("env", f"LD_PRELOAD={memprof.shim}", f"MEMPROF_OUTPUT={capture.path}") == alone
    check_verdicts(capture.finished())


def test_without_ptrace_the_threads_are_parked(memprof: Memprof, build: Builder, endings: Path) -> None:
    with serving(memprof, [endings, "wait", "busy"], under=[build("leak_refuse_ptrace.c")]) as program:
        os.kill(program.pid, signal.SIGTERM)
        assert program.process.wait() == -signal.SIGTERM
    check_verdicts(program.capture)


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGKILL])
def test_the_program_dies_though_the_collector_does_not_answer(memprof: Memprof, endings: Path,
                                                               number: int) -> None:
    with serving(memprof, [endings, "wait"]) as program:
        pid, collector = program.pid, collector_pid(program.capture)
        os.kill(collector, number)
        try:
            os.kill(pid, signal.SIGTERM)
            assert program.process.wait() == -signal.SIGTERM
        finally:
            if number == signal.SIGSTOP:
                os.kill(collector, signal.SIGCONT)


def test_an_ignored_signal_stays_ignored(memprof: Memprof, endings: Path) -> None:
    with serving(memprof, [endings, "wait"], under=["env", "--ignore-signal=HUP"]) as program:
        os.kill(program.pid, signal.SIGHUP)
        assert program.finish().query("SELECT * FROM snapshots") == []


def caught_signals(status: str) -> int:
    (line,) = [line for line in status.splitlines() if line.startswith("SigCgt:")]
    return int(line.split()[1], 16)


def test_no_signal_is_handled_for_pid_1_or_without_the_leak_scan(memprof: Memprof) -> None:
    show = ["cat", "/proc/self/status"]
    assert caught_signals(memprof.run(show).result.stdout) & 1 << signal.SIGTERM - 1
    assert not caught_signals(memprof.run(show, "--no-leak-scan").result.stdout)
    assert not caught_signals(memprof.run([*unshared("--pid", "--fork"), *show]).result.stdout)


def test_run_as_pid_1_finishes_the_capture_although_a_worker_lives(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    script = f"{scripted} leak=3 sleep=60000 & exec {scripted} leak=5 sleep=300 raise=11"
    container = unshared("--pid", "--fork", "--mount-proc")
    run([*container, memprof.cli, "run", "-o", capture.path, "sh", "-c", script], status=128 + signal.SIGSEGV)
    assert capture.value("SELECT state FROM capture") == "complete"
    assert capture.column("SELECT signal FROM processes WHERE ending = 'signal'") == [signal.SIGSEGV]
    assert capture.tuples("SELECT kind, blocks FROM leaks WHERE function = 'leak_here'") == [("lost", 8)]


def test_an_exec_keeps_the_verdicts_of_the_last_snapshot(memprof: Memprof) -> None:
    script = ("import ctypes, os; libc = ctypes.CDLL(None); [libc.malloc(77777) and 0 for _ in range(20)]; "
              "print('waiting', flush=True); input(); os.execv('/bin/true', ['true'])")
    capture = memprof.new_capture()
    with waiting(capture, ["/usr/bin/python3", "-c", script]) as program:
        memprof.command("snapshot", capture.path)
        print(file=program.process.stdin, flush=True)
        program.finish()
    capture.finished()
    assert capture.value("SELECT count(*) FROM allocations WHERE size = 77777 AND kind = 'lost'") > 15


@pytest.mark.parametrize("seed", range(3))
def test_the_program_is_shown_the_actions_that_it_set(memprof: Memprof, build: Builder, seed: int) -> None:
    command = [build("freeze/actions.c"), seed]
    assert memprof.record(command).result.stdout == run(command).stdout


def test_python_still_turns_sigint_into_an_exception(memprof: Memprof) -> None:
    script = "import os, time\ntry:\n os.kill(os.getpid(), 2); time.sleep(99)\n"
    script += "except KeyboardInterrupt:\n exit(5)"
    memprof.record(["/usr/bin/python3", "-c", script], status=5)


@pytest.fixture(scope="module")
def go_service(tmp_path_factory: pytest.TempPathFactory) -> Path:
    program = tmp_path_factory.mktemp("go") / "service"
    run(["go", "build", "-o", program, PROGRAMS / "freeze" / "service.go"])
    return program


@pytest.mark.parametrize("line, status", [("", 0), ("3\n", 3)])
def test_go_exits(memprof: Memprof, go_service: Path, line: str, status: int) -> None:
    with serving(memprof, [go_service]) as program:
        check_verdicts(program.finish(status, line), "keep_one")
    assert program.capture.tuples("SELECT ending, exit_code FROM processes") == [("exit", status)]


def test_go_is_snapshot_and_then_terminated(memprof: Memprof, go_service: Path) -> None:
    with serving(memprof, [go_service], "--snapshot-every=10ms") as program:
        wait_until(lambda: program.capture.value("SELECT count(*) FROM snapshots") >= 10)
        os.kill(program.pid, signal.SIGTERM)
        assert program.process.wait() == -signal.SIGTERM
    check_verdicts(program.capture, "keep_one")
    later = "SELECT DISTINCT lost_bytes FROM snapshots WHERE id > 9 AND skipped IS NULL"
    assert program.capture.column(later) == [7 * 333]


def test_a_stop_is_no_exit(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "hold=3", "wait"]) as program:
        memprof.command("snapshot", capture.path, "--name", "early")
        memprof.command("stop", capture.path)
        program.finish()
    assert "Still reachable when the recording stopped" in memprof.command("leaks", capture.path).stdout
    assert "before the recording stopped" in memprof.command("types", capture.path, "--snapshot=early").stdout
