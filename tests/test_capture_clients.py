"""What clients and users may do to a running capture: lock it, keep reading it, rename it and delete it."""
import os
import random
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from support import Capture, Memprof, run, started, wait_until
from support.scripted import Waiting, blocks, collector_pid, unshared, waiting

CHURNED = "SELECT total(total_count) FROM sites WHERE function = 'churn_here'"
EVENTS = "SELECT count(*) FROM allocations WHERE function = 'churn_here'"
WRITER, EXCLUSIVE_WRITER, READER = "BEGIN IMMEDIATE", "BEGIN EXCLUSIVE", "BEGIN; SELECT count(*) FROM pools"
CAP_BYTES = 4 << 20


@contextmanager
def client(capture: Capture, script: str) -> Iterator[sqlite3.Connection]:
    """Closing any descriptor of the file would drop this connection's locks, so others read it meanwhile."""
    with closing(sqlite3.connect(capture.path, isolation_level=None, timeout=100)) as connection:
        connection.executescript(script)
        yield connection


def files_beside(capture: Capture) -> list[str]:
    return sorted(path.name for path in capture.path.parent.iterdir())


def assert_whole(capture: Capture, churned: int) -> None:
    """A plain copy of the one file has everything."""
    copy = capture.memprof.new_capture()
    run(["cp", capture.path, copy.path])
    assert copy.tuples("SELECT state, lost_events FROM capture") == [("complete", 0)]
    assert copy.sqlite("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    assert copy.value(CHURNED) == churned
    assert copy.value(EVENTS) == churned or copy.value("SELECT dropped_before_ns FROM capture")


def disk_bytes(capture: Capture, collector: int) -> int:
    """With the files that have no name."""
    total = 0
    for descriptor in Path(f"/proc/{collector}/fd").iterdir():
        with suppress(OSError):
            target = descriptor.readlink()
            if target.parent == capture.path.parent and "deleted" in target.name:
                total += descriptor.stat().st_blocks * 512
    for path in capture.path.parent.glob(f"{capture.path.name}*"):
        with suppress(OSError):
            total += path.stat().st_size
    return total


@pytest.mark.parametrize("script", [WRITER, EXCLUSIVE_WRITER])
def test_a_write_lock_stops_nothing_and_costs_nothing(memprof: Memprof, scripted: Path, script: str) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "wait", "churn=1000000", "wait", "churn=5"]) as program:
        with client(capture, f"{script}; CREATE TABLE notes AS SELECT 'mine' AS note") as writer:
            program.advance()
            memprof.command("mark", capture.path, "while locked")
            assert capture.value(CHURNED) == 0
            writer.execute("COMMIT")
            assert capture.value(CHURNED) == 1_000_000
            assert writer.execute("SELECT text FROM messages").fetchall() == [("while locked",)]
        program.finish()
    assert_whole(capture, 1_000_005)
    assert capture.value("SELECT note FROM notes") == "mine"
    assert capture.query("SELECT * FROM problems") == []


def test_a_long_lock_is_not_taken_for_the_collectors_death(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    state = "SELECT state FROM capture"
    with waiting(capture, [scripted, "wait"]), client(capture, WRITER) as writer:
        while writer.execute(state).fetchall() == [("running",)]:
            writer.executescript(f"UPDATE capture_info SET updated_unix = updated_unix - 60; {WRITER}")
        assert capture.value(state) == "running"


def test_what_waits_for_a_lock_goes_to_disk(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, *["wait", "churn=2000000"] * 30]) as program:
        collector, churned = collector_pid(capture), 0
        with client(capture, WRITER):
            memprof.command("mark", capture.path, "locked")
            before = disk_bytes(capture, collector)
            while disk_bytes(capture, collector) < before + (1 << 20):
                program.advance()
                churned += 2_000_000
        assert capture.value(CHURNED) == capture.value(EVENTS) == churned
        assert not [path for path in Path(f"/proc/{collector}/fd").iterdir()
                    if str(capture.path.parent) in os.readlink(path) and "deleted" in os.readlink(path)]


@pytest.mark.parametrize("churn", [10, 30_000, 300_000])
@pytest.mark.parametrize("script", [WRITER, READER])
def test_the_file_is_whole_at_the_end_in_spite_of_a_client(memprof: Memprof, scripted: Path, script: str,
                                                           churn: int) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "churn=7", "wait", f"churn={churn}"]) as program:
        assert capture.value(CHURNED) == 7
        capture.path.chmod(0o640)
        with client(capture, script) as connection:
            program.finish()
            assert_whole(capture, 7 + churn)
            assert connection.execute(CHURNED).fetchall() == [(7,)]
            assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert_whole(capture, 7 + churn)
    assert files_beside(capture) == [capture.path.name]
    assert capture.path.stat().st_mode & 0o777 == 0o640
    assert capture.column("SELECT kind FROM problems") == (["locked_out"] if script == WRITER else [])


def test_a_client_that_bars_all_others(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "churn=7", "wait", "churn=2"]) as program:
        with client(capture, "SELECT * FROM capture; PRAGMA locking_mode = EXCLUSIVE") as connection:
            connection.execute("PRAGMA busy_timeout = 0")
            with pytest.raises(sqlite3.OperationalError, match="locked"):
                connection.execute("BEGIN EXCLUSIVE")
            wait_until(lambda: run(["sqlite3", capture.path, CHURNED], status=None).stdout == "7.0\n")
            memprof.command("mark", capture.path, "barred")
            program.finish()
            assert_whole(capture, 9)


@pytest.mark.parametrize("script", [EXCLUSIVE_WRITER, READER])
def test_a_client_from_the_very_start(memprof: Memprof, scripted: Path, script: str) -> None:
    capture = memprof.new_capture()
    with started([scripted, "wait", "churn=9"], memprof.preload(capture.path)) as program:
        while not capture.path.exists():
            assert program.poll() is None
        with closing(sqlite3.connect(capture.path, isolation_level=None, timeout=100)) as connection:
            with suppress(sqlite3.OperationalError):  # it may have met the file while that was empty
                connection.executescript(script)
            assert program.stdout and program.stdout.readline() == "waiting\n"
            memprof.command("mark", capture.path, "early")
            program.communicate("")
            assert_whole(capture, 9)
    assert capture.column("SELECT text FROM messages") == ["early"]


def test_an_open_reader_does_not_grow_the_log_past_the_cap(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    steps = ["leak=3", *["wait", "churn=600000"] * 25, "wait"]
    with waiting(capture, [scripted, *steps], {"MEMPROF_MAX_SIZE": CAP_BYTES}) as program:
        collector = collector_pid(capture)
        assert capture.value(CHURNED) == 0
        with client(capture, READER) as reader:
            for step in range(1, 26):
                program.advance()
                assert capture.value(CHURNED) == step * 600_000
                assert disk_bytes(capture, collector) <= CAP_BYTES
            assert reader.execute(CHURNED).fetchall() == [(0,)]
            assert reader.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        program.finish()
    assert_whole(capture, 15_000_000)
    assert capture.value("SELECT dropped_before_ns FROM capture") and blocks(capture, "leak_here") == (3, 3)


def test_what_waits_for_a_lock_keeps_to_the_cap(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    steps = ["wait", "churn=2000000"] * 30
    with waiting(capture, [scripted, *steps], {"MEMPROF_MAX_SIZE": CAP_BYTES}) as program:
        with client(capture, WRITER):
            churned = 0
            while not capture.value(CHURNED):
                program.advance()
                churned += 2_000_000
            wait_until(lambda: capture.value(CHURNED) == churned)
            assert disk_bytes(capture, collector_pid(capture)) <= CAP_BYTES
            assert capture.column("SELECT kind FROM problems") == ["locked_out"]


def test_a_reader_on_a_disk_with_no_room_for_a_copy(memprof: Memprof, scripted: Path, tmp_path: Path) -> None:
    capture = Capture(memprof, tmp_path / "capture.db")
    variables = [f"{name}={value}" for name, value in memprof.preload(capture.path).items()]
    small_disk = (f"mount -t tmpfs -o size={CAP_BYTES * 5 // 4} none {tmp_path}"
                  ' && "$@" && echo waiting && read line')
    steps = ["churn=5000000", *["wait", "churn=500000"] * 8, "wait"]
    with started([*unshared("--mount"), "sh", "-c", small_disk, "sh", "env", *variables,
                  f"MEMPROF_MAX_SIZE={CAP_BYTES}", scripted, *steps]) as process:
        program = Waiting(process)
        inside = ["nsenter", f"--target={process.pid}", "--user", "--mount", "--preserve-credentials"]
        with started([*inside, "sqlite3", "-cmd", ".timeout 100000", capture.path]) as reader:
            print(f"{READER};", file=reader.stdin, flush=True)
            assert reader.stdout and reader.stdout.readline()
            for _ in range(8):
                program.advance()
            run([*inside, memprof.cli, "mark", capture.path, "behind a reader"])
            reader.communicate("")
        program.advance()
        answer = run([*inside, memprof.cli, "query", "--format=csv", capture.path,
                      f"SELECT state, ({CHURNED}) = 9000000, (SELECT count(*) FROM messages) FROM capture"])
    assert answer.stdout.splitlines()[1] == "complete,1,1"


def test_the_file_alone_has_the_latest_commit(memprof: Memprof, scripted: Path) -> None:
    """That is what `mv` takes to another file system."""
    capture, copy = memprof.new_capture(), memprof.new_capture()

    def copied_count() -> str:
        run(["cp", capture.path, copy.path])
        return run(["sqlite3", copy.path, CHURNED], status=None).stdout  # a commit may have torn the copy

    with waiting(capture, [scripted, "churn=7", "wait"]):
        assert capture.value(CHURNED) == 7
        assert any(copied_count() == "7.0\n" for _ in range(3))


def test_a_writer_killed_half_way_leaves_no_trace(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "churn=7", "wait", "churn=300000", "wait", "churn=1"]) as program:
        assert capture.value(CHURNED) == 7
        with started(["sqlite3", "-cmd", ".timeout 100000", capture.path]) as writer:
            print(f"PRAGMA cache_size = 1; {WRITER}; DELETE FROM site_totals;"
                  " CREATE TABLE large AS SELECT randomblob(3e6); SELECT 'written';",
                  file=writer.stdin, flush=True)
            assert writer.stdout and writer.stdout.readline() == "written\n"
            program.advance()
            writer.kill()
        program.finish()
    assert_whole(capture, 300_008)
    assert capture.query("SELECT name FROM sqlite_schema WHERE name = 'large'") == []
    assert capture.query("SELECT * FROM problems") == []


def rename(path: Path) -> Path:
    return path.rename(path.with_name("renamed.db"))


def move_elsewhere(path: Path) -> Path:
    (path.parent / "elsewhere").mkdir()
    return path.rename(path.parent / "elsewhere" / path.name)


def rename_folder(path: Path) -> Path:
    return path.parent.rename(f"{path.parent}.renamed") / path.name


def rename_with_logs(path: Path) -> Path:
    for suffix in "-wal", "-shm", "":
        with suppress(FileNotFoundError):  # the collector may be first
            os.rename(f"{path}{suffix}", f"{path}.renamed{suffix}")
    return Path(f"{path}.renamed")


def link_and_unlink(path: Path) -> Path:
    os.link(path, f"{path}.link")
    path.unlink()
    return Path(f"{path}.link")


def delete_logs(path: Path) -> Path:
    for suffix in "-wal", "-shm":
        Path(f"{path}{suffix}").unlink(missing_ok=True)
    return path


@pytest.mark.parametrize("move", [rename, move_elsewhere, rename_folder, rename_with_logs, link_and_unlink,
                                  delete_logs])
@pytest.mark.parametrize("is_read_meanwhile", [False, True])
def test_a_moved_capture_finishes(memprof: Memprof, scripted: Path, move: Callable[[Path], Path],
                                  is_read_meanwhile: bool) -> None:
    old = memprof.new_capture()
    with waiting(old, [scripted, "churn=7", "wait", "churn=5000"]) as program:
        new = Capture(memprof, move(old.path))
        if is_read_meanwhile:
            assert new.tuples(f"SELECT state, ({CHURNED}) FROM capture") == [("running", 7)]
        program.finish()
    assert_whole(new, 5007)
    assert files_beside(new) == [new.path.name]
    assert old.path == new.path or not list(old.path.parent.glob(f"{old.path.name}-*"))


@pytest.mark.parametrize("script", ["SELECT * FROM capture", READER, WRITER])
@pytest.mark.parametrize("is_under_new_name", [False, True])
def test_a_rename_under_a_client(memprof: Memprof, scripted: Path, script: str,
                                 is_under_new_name: bool) -> None:
    old = memprof.new_capture()
    new = Capture(memprof, old.path.with_name("renamed.db"))
    with waiting(old, [scripted, "churn=7", "wait", "churn=200000", "wait", "churn=1"]) as program:
        if is_under_new_name:
            rename(old.path)
        with client(new if is_under_new_name else old, script) as connection:
            if not is_under_new_name:
                rename(old.path)
            program.advance()
            wait_until(lambda: new.value("SELECT state FROM capture") == "running")
            assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        program.finish()
    assert_whole(new, 200_008)
    assert files_beside(new) == [new.path.name]


def test_another_run_takes_the_name_of_a_renamed_capture(memprof: Memprof, scripted: Path) -> None:
    second = memprof.new_capture()
    with waiting(second, [scripted, "churn=7", "wait", "churn=1"]) as first_program:
        first = Capture(memprof, rename(second.path))
        with waiting(second, [scripted, "churn=20", "wait", "churn=2"]) as second_program:
            first_program.finish()
            assert second.value(CHURNED) == 20
            second_program.finish()
    assert_whole(first, 8)
    assert_whole(second, 22)
    assert files_beside(first) == [second.path.name, first.path.name]


def test_run_sums_up_a_renamed_capture(memprof: Memprof, tmp_path: Path) -> None:
    result = memprof.command("run", "-o", tmp_path / "a.db", "--", "mv", tmp_path / "a.db", tmp_path / "b.db")
    assert "b.db" in result.stderr and "cannot" not in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["b.db"]


@pytest.mark.unsanitized
@pytest.mark.parametrize("move", [rename, move_elsewhere, rename_folder])
def test_a_rename_without_proc_and_dev(memprof: Memprof, scripted: Path,
                                       move: Callable[[Path], Path]) -> None:
    old = memprof.new_capture()
    variables = [f"{name}={value}" for name, value in memprof.preload(old.path).items()]
    script = 'mount -t tmpfs none /dev && mount -t tmpfs none /proc && exec "$@"'
    bare = [*unshared("--mount"), "sh", "-c", script, "sh"]
    with started([*bare, "env", *variables, scripted, "churn=7", "wait", "churn=5000"]) as program:
        assert program.stdout and program.stdout.readline() == "waiting\n"
        new = Capture(memprof, move(old.path))
        program.communicate("")
    assert not list(old.path.parent.glob(f"{old.path.name}-*"))
    assert new.tuples("SELECT state, (SELECT count(*) FROM allocations WHERE size = 2003) FROM capture") == [
        ("complete", 5007)]


def test_a_deleted_capture_harms_nobody(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "churn=7", "wait", "churn=300000"]) as program:
        capture.path.unlink()
        wait_until(lambda: not files_beside(capture))
        memprof.command("run", "-o", capture.path, "--", scripted, "churn=3")
        assert "it was deleted" in program.finish()
    assert_whole(capture, 3)


def test_a_collector_killed_while_it_expands_leaves_it_readable(memprof: Memprof, scripted: Path) -> None:
    capture, copy = memprof.record([scripted, "churn=50000"]), memprof.new_capture()
    with client(capture, "PRAGMA cache_size = 1; BEGIN; DELETE FROM allocation_values"):
        for suffix in "", "-journal":
            run(["cp", f"{capture.path}{suffix}", f"{copy.path}{suffix}"])
    assert copy.value(EVENTS) == 50_000


@pytest.mark.parametrize("seed", range(3))
def test_any_mix_of_clients_and_renames(memprof: Memprof, scripted: Path, seed: int) -> None:
    choices = random.Random(seed)
    capture = memprof.new_capture()
    cap = {"MEMPROF_MAX_SIZE": "1M"} if seed % 2 else {}
    connections: list[sqlite3.Connection] = []
    with waiting(capture, [scripted, *["wait", "churn=20000"] * 20], cap) as program:
        for step in range(19):
            action = choices.choice([READER, WRITER, "close", "close", "rename"])
            if action == "rename":
                capture.path = capture.path.rename(capture.path.with_name(f"{step}.db"))
            elif action == "close":
                while connections:
                    connections.pop().close()
            else:
                connections.append(sqlite3.connect(capture.path, isolation_level=None, timeout=0))
                with suppress(sqlite3.OperationalError):  # another has the lock
                    connections[-1].executescript(action)
            program.advance()
            memprof.command("mark", capture.path, step)
        program.finish()
        assert_whole(capture, 400_000)
    for connection in connections:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        connection.close()
    assert capture.column("SELECT text FROM messages ORDER BY time_ns") == [str(step) for step in range(19)]
