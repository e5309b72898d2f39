"""Snapshots of a running process: what asks for one, and that the program notices only a pause."""
import contextlib
import os
import shutil
import signal
import socket
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pytest

from support import Argument, Builder, Memprof, run, started, wait_until
from support.scripted import collector_pid, unshared
from support.serving import Serving, lost_blocks, serving

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []
MIB = 1 << 20


@pytest.fixture(scope="module")
def server(build: Builder) -> Path:
    return build("freeze/server.cpp", "-pthread")


@pytest.fixture(scope="module")
def waits(build: Builder) -> Path:
    return build("freeze/waits.c", "-pthread")


def check_snapshot(program: Serving, *options: Argument, dropped: int = 7) -> None:
    (row,) = program.snapshot(*options)
    assert row["pause_ns"] > 0 and row["lost_bytes"] == dropped * 333
    assert lost_blocks(program.capture, row["snapshot"]) == {"drop_some": dropped}


@pytest.mark.parametrize("allocator", [[], ["--allocator=jemalloc"]], ids=["glibc", "jemalloc"])
def test_a_busy_server_of_an_ordinary_user(moved: Memprof, server: Path, allocator: list[str]) -> None:
    with serving(moved, [shutil.copy(server, moved.prefix), 3], *allocator, under=NOBODY) as program:
        for dropped in range(7, 12):
            run([*NOBODY, moved.cli, "snapshot", program.capture.path, "--name", f"with {dropped}"])
            assert lost_blocks(program.capture, f"with {dropped}") == {"drop_some": dropped}
            program.tell("drop 1")
        capture = program.finish()
    assert capture.query("SELECT * FROM problems") == []
    assert lost_blocks(capture) == {"drop_some": 12}


def test_no_snapshot_of_busy_threads_calls_a_block_in_use_lost(memprof: Memprof, server: Path) -> None:
    with serving(memprof, [server, 2]) as program:
        for _ in range(40):
            program.tell("snapshot -")
        capture = program.finish()
    assert capture.value("SELECT count(DISTINCT snapshot) FROM snapshots WHERE skipped IS NULL") == 40
    lost = capture.column("SELECT DISTINCT function FROM snapshot_leaks WHERE kind IN ('lost', 'indirect')")
    assert lost == ["drop_some"]


def test_the_program_asks_itself(memprof: Memprof, server: Path) -> None:
    script = "snapshot before\ndrop 2\nsnapshot after\n"
    capture = memprof.record([server], input=script)
    assert capture.tuples("SELECT snapshot, cause, lost_bytes FROM snapshots ORDER BY time_ns") == [
        ("before", "api", 7 * 333), ("after", "api", 9 * 333)]
    run([server], input=script)


def test_snapshots_at_an_interval(memprof: Memprof, server: Path) -> None:
    with serving(memprof, [server], "--snapshot-every=30ms") as program:
        wait_until(lambda: program.capture.value("SELECT sum(lost_bytes = 7 * 333) > 2 FROM snapshots"))
        capture = program.finish()
    assert capture.column("SELECT DISTINCT cause FROM snapshots") == ["every"]
    assert capture.value("SELECT count(*) * 30e6 <= max(time_ns) FROM snapshots")


def test_snapshots_above_a_size_and_at_each_further_quarter(memprof: Memprof, server: Path) -> None:
    with serving(memprof, [server], "--snapshot-above=16M") as program:
        def grow(mebibytes: int, snapshot_count: int) -> None:
            program.tell(f"grow {mebibytes}")
            wait_until(lambda: program.capture.value("SELECT count(*) FROM snapshots") >= snapshot_count)

        for mebibytes, snapshot_count in (15, 0), (1, 1), (3, 1), (1, 2), (4, 2), (1, 3):
            grow(mebibytes, snapshot_count)
        capture = program.finish()
    assert capture.tuples(f"SELECT cause, bytes / {MIB} FROM snapshots") == [
        ("above", n) for n in (16, 20, 25)]


@pytest.mark.parametrize("text, status", [('strdup("leak:drop_some")', 0), ("(abort(), nullptr)", 1),
                                          ("(pause(), nullptr)", 1)], ids=["works", "crashes", "hangs"])
def test_only_the_copy_is_asked_for_the_programs_own_suppressions(memprof: Memprof, build: Builder, text: str,
                                                                  status: int) -> None:
    with serving(memprof, [build("freeze/server.cpp", "-pthread", f"-DSUPPRESSIONS={text}")]) as program:
        for _ in range(2):
            check_snapshot(program)
        memprof.command("check", program.capture.path, "--max-lost", 0, status=status)
        assert program.capture.value("SELECT count(*) FROM built_in_suppressions") == 1 - status
        program.tell("drop 1")


def test_a_snapshot_at_exit(memprof: Memprof, server: Path) -> None:
    capture = memprof.run([server], "--snapshot-at-exit", input="drop 2\n")
    assert capture.tuples("SELECT snapshot, cause FROM snapshots") == [("exit", "exit")]
    assert lost_blocks(capture, "exit") == lost_blocks(capture) == {"drop_some": 9}


def test_processes_are_chosen_by_pid_or_name(memprof: Memprof, server: Path) -> None:
    with serving(memprof, [server]) as program:
        program.tell("fork")
        wait_until(lambda: program.capture.value("SELECT count(*) FROM processes") == 2)
        pids = program.capture.column("SELECT pid FROM processes ORDER BY id")
        rows = program.snapshot()
        assert [(row["snapshot"], row["pid"]) for row in rows] == [("snapshot-1", pid) for pid in pids]
        assert [row["pid"] for row in program.snapshot("--process", pids[1])] == pids[1:]
        assert [row["pid"] for row in program.snapshot("--process", "serv*")] == pids
        assert "no process" in program.refusal("--process", "client")
        assert "one line" in program.refusal("--name", "two\nlines")
        os.kill(pids[1], signal.SIGKILL)
        wait_until(lambda: program.capture.value("SELECT count(end_ns) FROM processes"))
        assert "no such process is running" in program.refusal("--process", pids[1])
        program.finish()
        assert "no longer running" in program.refusal()


def test_without_the_leak_scan_there_are_none(memprof: Memprof, server: Path) -> None:
    with serving(memprof, [server], "--no-leak-scan") as program:
        assert "the leak scan was turned off" in program.refusal()


@pytest.mark.parametrize("parent", ["any", "subreaper"])
def test_system_calls_go_on_and_no_signal_child_or_descriptor_shows(memprof: Memprof, waits: Path,
                                                                    parent: str) -> None:
    with serving(memprof, [waits, parent]) as program:
        for _ in range(3):
            assert program.snapshot()[0]["lost_bytes"] == 0
        program.finish()


def test_an_ignored_sigchld_wakes_no_thread(memprof: Memprof, waits: Path) -> None:
    capture = memprof.run([waits, "forks"], "--snapshot-every=1ms")
    assert capture.value("SELECT count(*) FROM snapshots WHERE process_id = 1 AND skipped IS NULL")


def test_timeouts_run_out_neither_early_nor_never(memprof: Memprof, waits: Path) -> None:
    capture = memprof.run([waits, "timeouts"], "--snapshot-every=20ms")
    assert capture.value("SELECT count(*) FROM snapshots WHERE skipped IS NULL")


@pytest.mark.parametrize("hazard",
                         ["threads", "signals", "compute", "random", "exec", "first-ends", "uncopied"])
def test_a_program_that_is_frozen_all_the_time(memprof: Memprof, build: Builder, hazard: str) -> None:
    capture = memprof.run([build("freeze/hazards.c", "-pthread"), hazard], "--snapshot-every=1ms")
    assert capture.tuples("SELECT skipped, lost_bytes FROM snapshots WHERE cause = 'api'") == [(None, 0)]
    assert capture.value("SELECT sum(lost_bytes) FROM snapshots") == 0


def kill_collector_when(program: Serving, is_due: Callable[[], bool]) -> None:
    collector = collector_pid(program.capture)

    def stop_if_due() -> bool:
        if not any(is_due() for _ in range(500)):
            return False
        os.kill(collector, signal.SIGSTOP)
        time.sleep(0.005)
        os.kill(collector, signal.SIGKILL if (due := is_due()) else signal.SIGCONT)
        return due

    wait_until(stop_if_due)
    program.process.communicate("")
    assert program.process.returncode == 0


def test_calls_go_on_though_the_collector_is_killed_during_the_pause(memprof: Memprof, waits: Path) -> None:
    with serving(memprof, [waits, "blind subreaper"], "--snapshot-every=1ms") as program:
        task = Path(f"/proc/{program.pid}/task/{program.pid}")
        others = [other for other in task.parent.iterdir() if other != task]

        def is_being_copied() -> bool:
            """By then, the stop of every thread is complete."""
            copies = [Path("/proc", pid) for pid in (task / "children").read_text().split()]
            with contextlib.suppress(OSError):
                return bool(copies) and all("tracing stop" in (folder / "status").read_text()
                                            for folder in copies + others)
            return False

        kill_collector_when(program, is_being_copied)


@pytest.mark.parametrize("trial", range(4))
def test_busy_threads_outlive_a_killed_collector(memprof: Memprof, server: Path, trial: int) -> None:
    with serving(memprof, [server, trial], "--snapshot-every=1ms") as program:
        status = Path(f"/proc/{program.pid}/status")
        kill_collector_when(program, lambda: "\nTracerPid:\t0" not in status.read_text())


def test_a_stopped_program_stays_stopped(memprof: Memprof, server: Path) -> None:
    with serving(memprof, [server, 1]) as program:
        status = Path(f"/proc/{program.pid}/status")
        os.kill(program.pid, signal.SIGSTOP)
        wait_until(lambda: "(stopped)" in status.read_text())
        check_snapshot(program)
        wait_until(lambda: "(stopped)" in status.read_text())
        os.kill(program.pid, signal.SIGCONT)
        program.finish()


def test_as_pid_1_of_a_container(memprof: Memprof, server: Path) -> None:
    with serving(memprof, [*unshared("--pid", "--fork"), server, 1]) as program:
        check_snapshot(program, "--process", "server")
        program.finish()


def test_a_shell_that_forks_and_execs_meanwhile(memprof: Memprof) -> None:
    script = "for i in $(seq 100); do echo $i | cat; done; exec sh -c 'exit 4'"
    capture = memprof.run(["bash", "-c", script], "--snapshot-every=1ms", status=4)
    assert capture.result.stdout.split() == [str(i) for i in range(1, 101)]
    assert capture.value("SELECT state FROM capture") == "complete"


def test_a_debugger_is_in_the_way(memprof: Memprof, server: Path) -> None:
    with serving(memprof, ["strace", "-o", os.devnull, server]) as program:
        assert "a debugger or tracer" in program.refusal("--process", "server")
        program.finish()


def test_a_filter_that_kills_for_ptrace(memprof: Memprof, build: Builder, server: Path) -> None:
    with serving(memprof, [server, 1], under=[build("sandbox.c", "-pthread"), "ptrace"]) as program:
        assert "forbids ptrace" in program.refusal("--long-stop")
        assert lost_blocks(program.finish()) == {"drop_some": 7}


def test_a_filter_that_kills_for_prctl(memprof: Memprof, build: Builder, server: Path) -> None:
    with serving(memprof, [server, 1], under=[build("sandbox.c", "-pthread"), "prctl"]) as program:
        check_snapshot(program)
        assert lost_blocks(program.finish()) == {"drop_some": 7}


def test_a_program_with_its_own_filter_is_not_made_to_copy_itself(memprof: Memprof, build: Builder,
                                                                  server: Path) -> None:
    with serving(memprof, [build("sandbox.c", "-pthread"), "close_range", server, 1]) as program:
        assert "seccomp filter of its own" in program.refusal()
        check_snapshot(program, "--long-stop")
        program.finish()


def cgroup_mount(kind: str) -> str:
    """Where the memory controller of that version is mounted."""
    for _, point, system, options, *_ in map(str.split, Path("/proc/mounts").read_text().splitlines()):
        if system == kind and (kind == "cgroup2" or "memory" in options.split(",")):
            return point
    pytest.skip(f"no {kind} is mounted")


@pytest.mark.parametrize("kind, files, words", [
    ("machine", {"meminfo": "MemTotal: 1 kB\nMemAvailable: {kibibytes} kB\n"}, "on this machine"),
    ("cgroup", {"memory.limit_in_bytes": "{limit}", "memory.usage_in_bytes": "{used}"}, "cgroup"),
    ("cgroup2", {"memory.max": "{limit}", "memory.high": "max", "memory.current": "{used}"}, "cgroup")])
def test_without_headroom_it_is_skipped_or_stops_long(memprof: Memprof, server: Path, tmp_path: Path,
                                                      kind: str, files: dict[str, str], words: str) -> None:
    def leave(mebibytes: int) -> None:
        for name, text in files.items():
            (tmp_path / name).write_text(
                text.format(kibibytes=mebibytes * 1024, used=500 * MIB, limit=(500 + mebibytes) * MIB))

    # These files stand in for the kernel's, in a mount namespace of the recording's own.
    mount = [tmp_path / "meminfo", "/proc/meminfo"] if kind == "machine" else [tmp_path, cgroup_mount(kind)]
    leave(1000)
    script = 'mount --bind "$1" "$2" && shift 2 && exec "$@"'
    with serving(memprof, [server], under=[*unshared("--mount"), "sh", "-c", script, "-", *mount]) as program:
        program.tell("grow 64")
        check_snapshot(program)
        leave(50)
        message = program.refusal()
        assert "too little memory" in message and words in message and "--long-stop" in message
        assert program.capture.value("SELECT skipped FROM snapshots WHERE id = 2") in message
        check_snapshot(program, "--long-stop")
        leave(4)
        assert "too little memory: the scan" in program.refusal("--long-stop")
        program.finish()


def test_a_closed_socket_is_not_held_open(memprof: Memprof) -> None:
    script = """if 1:
        import ctypes, socket
        table = ctypes.CFUNCTYPE(None, ctypes.c_char_p) * 28
        snapshot = table.in_dll(ctypes.CDLL(None), "memprof_api_2")[-1]
        for _ in range(3):
            ours, theirs = socket.socketpair()
            snapshot(b"held?")
            theirs.close()
            assert ours.recv(1, socket.MSG_DONTWAIT) == b""
        """
    capture = memprof.run([sys.executable, "-c", script])
    assert capture.value("SELECT count(*) FROM snapshots WHERE skipped IS NULL") == 3


def test_redis_under_load(memprof: Memprof, tmp_path: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    capture = memprof.new_capture()
    address = ["-h", "127.0.0.1", "-p", str(port)]
    with started(["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""],
                 {**memprof.preload(capture.path), "MEMPROF_SNAPSHOT_EVERY": "100ms"}, cwd=tmp_path) as redis:
        assert redis.stdout and any("Ready to accept" in line for line in redis.stdout)
        commands = "".join(f"SET key{i} {'v' * 200}\n" for i in range(20000))
        assert "errors: 0, replies: 20000" in run(["redis-cli", *address, "--pipe"], input=commands).stdout
        (row,) = memprof.rows("snapshot", capture.path)
        assert row["bytes"] > 20000 * 200 and row["lost_bytes"] < 1000
        redis.terminate()
        log, _ = redis.communicate()
        assert redis.returncode == 0 and "child" not in log
