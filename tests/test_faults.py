"""When memprof itself fails or is misused, the program runs on and the capture tells the truth."""
import os
import resource
import shutil
import signal
import stat
from pathlib import Path

import pytest

from support import Capture, Memprof, run, wait_until
from support.scripted import blocks, collector_pid, socket_path, unshared, waiting

NOBODY = 65534


def check_interrupted(capture: Capture) -> None:
    assert capture.sqlite("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    assert capture.value("SELECT state FROM capture") == "interrupted"
    for report in "report", "pools", "leaks", "top":
        result = capture.memprof.command(report, capture.path)
        assert "interrupted" in result.stdout + result.stderr, report
    assert (capture.value("SELECT total(total_count) FROM pools")
            == capture.value("SELECT count(*) FROM allocations"))


def check_whole_or_flagged(capture: Capture, leaked: int) -> None:
    """Either everything was recorded, or the capture says that something was not."""
    assert capture.sqlite("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    if capture.tuples("SELECT state, (SELECT count(*) FROM problems) FROM capture") == [("complete", 0)]:
        assert blocks(capture, "leak_here") == (leaked, leaked)


def check_one_line(errors: str, cause: str) -> None:
    (line,) = errors.splitlines()
    assert line.startswith("memprof: ") and cause in line


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_killed_collector(memprof: Memprof, scripted: Path, number: int) -> None:
    capture = memprof.new_capture()
    steps = ["leak=7", "wait", "churn=2000000", "threads=4", "children=2"]
    with waiting(capture, [scripted, *steps]) as program:
        wait_until(lambda: blocks(capture, "leak_here") == (7, 7))
        os.kill(collector_pid(capture), number)
        errors = program.finish()
    if number == signal.SIGTERM and capture.value("SELECT state FROM capture") == "complete":
        assert blocks(capture, "leak_here") == (13, 13)
        return
    check_one_line(errors, "collector")
    check_interrupted(capture)
    assert blocks(capture, "leak_here")[0] >= 7


def test_collector_killed_while_threads_wait_for_it(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "busy_threads=3", "wait", "churn=2000000"]) as program:
        collector = collector_pid(capture)
        os.kill(collector, signal.SIGSTOP)
        main_thread = Path(f"/proc/{program.process.pid}/task/{program.process.pid}/stat")
        try:
            wait_until(lambda: all(task.read_text().split()[2] == "S"
                                   for task in main_thread.parents[1].glob("*/stat")))
        finally:
            os.kill(collector, signal.SIGKILL)
        check_one_line(program.finish(), "collector")
    check_interrupted(capture)


def test_children_killed_while_they_wait_for_the_collector(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "wait", "kill_children=60", "wait", "threads=2", "leak=5"]) as program:
        collector = collector_pid(capture)
        os.kill(collector, signal.SIGSTOP)
        try:
            program.advance()
        finally:
            os.kill(collector, signal.SIGCONT)
        program.finish()
    assert blocks(capture.finished(), "leak_here") == (7, 7)


def test_full_disk(memprof: Memprof, scripted: Path, tmp_path: Path) -> None:
    capture = memprof.new_capture()
    script = f"""mount -t tmpfs -o size=2m tmpfs {tmp_path} || exit
                 LD_PRELOAD={memprof.shim} MEMPROF_OUTPUT={tmp_path}/capture.db \
                     {scripted} leak=7 sleep=1500 busy_threads=2 churn=8000000 || exit
                 cp {tmp_path}/* {capture.path.parent}"""
    check_one_line(run([*unshared("--mount"), "sh", "-c", script]).stderr, "full")
    check_interrupted(capture)
    assert blocks(capture, "leak_here") == (7, 7)


def test_file_size_limit(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "leak=7", "wait", "churn=2000000"]) as program:
        wait_until(lambda: blocks(capture, "leak_here") == (7, 7))
        resource.prlimit(collector_pid(capture), resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))
        check_one_line(program.finish(), "")
    check_interrupted(capture)


def test_a_soft_limit_on_file_size_spares_shared_memory(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    run(["prlimit", "--fsize=3000000:", memprof.cli, "run", "-o", capture.path, scripted, "children=9"])
    assert blocks(capture, "leak_here") == (9, 9)


def test_more_programs_at_once_than_descriptors(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    script = f"""exec 3<&0; for i in $(seq 100); do {scripted} leak=1 wait children=1 <&3 & done; wait"""
    with waiting(capture, ["prlimit", "--nofile=96", "env", f"LD_PRELOAD={memprof.shim}", "sh", "-c", script],
                 {"LD_PRELOAD": ""}) as program:
        wait_until(lambda: blocks(capture, "leak_here") == (100, 100))
        program.finish()
    assert capture.finished().query("SELECT * FROM problems") == []
    assert blocks(capture, "leak_here") == (200, 200)


@pytest.mark.unsanitized
@pytest.mark.parametrize("limit", ["--nofile=5", "--nofile=8", "--nofile=32", "--nofile=40", "--as=30000000",
                                   "--as=400000000", "--stack=131072", "--fsize=4000"])
def test_tight_limits(memprof: Memprof, scripted: Path, limit: str) -> None:
    capture = memprof.new_capture()
    variables = [f"{name}={value}" for name, value in memprof.preload(capture.path).items()]
    result = run(["prlimit", limit, "env", *variables, scripted, "children=50", "leak=7"])
    if result.stderr:
        assert result.stderr.startswith("memprof: ")
    else:
        check_whole_or_flagged(capture.finished(), 57)


@pytest.mark.unsanitized
def test_many_scans_at_once_under_a_limit_on_addresses(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    variables = [f"{name}={value}" for name, value in memprof.preload(capture.path).items()]
    assert not run(["prlimit", "--as=400000000", "env", *variables, scripted, "children=30"]).stderr
    assert capture.finished().tuples("SELECT DISTINCT leak_scan FROM processes") == [("done",)]


@pytest.mark.parametrize("seed", range(12))
def test_overwritten_rings(memprof: Memprof, scripted: Path, seed: int) -> None:
    capture = memprof.new_capture()
    steps = ["leak=7", "wait", "churn=1000", f"overwrite_shared_memory={seed}", "churn=200000", "threads=2",
             "children=1"]
    with waiting(capture, [scripted, *steps]) as program:
        wait_until(lambda: blocks(capture, "leak_here") == (7, 7))
        collector = Path(f"/proc/{collector_pid(capture)}/exe")
        program.finish()
    wait_until(lambda: not collector.exists(), 30)
    check_whole_or_flagged(capture, 10)
    assert blocks(capture, "leak_here")[0] >= 7


def test_files_are_private(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "threads=2", "leak=1", "wait"], umask=0) as program:
        wait_until(lambda: blocks(capture, "leak_here") == (3, 3))
        assert {stat.S_IMODE(path.stat().st_mode) for path in capture.path.parent.iterdir()} == {0o600}
        program.finish()


@pytest.mark.parametrize("ending", ["exit", "raise=9", "signal_group=9"])
def test_nothing_is_left_behind(memprof: Memprof, scripted: Path, tmp_path: Path, ending: str) -> None:
    script = f"""mount -t tmpfs tmpfs /dev/shm || exit
                 setsid -w env LD_PRELOAD={memprof.shim} {scripted} threads=4 children=4 {ending}
                 until [ -z "$(ls /dev/shm)" ]; do sleep 0.05; done"""
    run([*unshared("--mount"), "sh", "-c", script], {"TMPDIR": tmp_path}, cwd=tmp_path, timeout_s=30)
    assert [path.suffix for path in tmp_path.iterdir()] == [".db"]


def test_as_an_ordinary_user_from_a_read_only_folder(moved: Memprof, scripted: Path) -> None:
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    program, folder = shutil.copy(scripted, moved.prefix), moved.prefix / "captures"
    run(["mkdir", folder], **user)
    capture = Capture(moved, folder / "capture.db")
    script = f"{program} threads=2 children=2 leak=3"
    moved.command("run", "-o", capture.path, "--", "sh", "-c", script, **user)
    folder.chmod(0o500)
    sql = "SELECT state, (SELECT sum(blocks) FROM leaks WHERE function = 'leak_here') FROM capture"
    assert run(["sqlite3", capture.path, sql], **user).stdout == "complete|7\n"
    assert "leak_here" in moved.command("leaks", capture.path, **user).stdout
    assert capture.query("SELECT * FROM problems") == []
    folder.chmod(0o700)


def test_missing_collector(moved: Memprof, scripted: Path) -> None:
    (moved.prefix / "lib" / "memprof" / "collector").unlink()
    output = moved.prefix / "capture.db"
    check_one_line(run([scripted, "exit=3"], moved.preload(output), status=3).stderr, "collector")
    check_one_line(moved.command("run", "-o", output, "--", scripted, status=2).stderr, "collector")
    assert not output.exists()


@pytest.mark.parametrize("name, value", [
    ("MEMPROF_DEPTH", "three"), ("MEMPROF_DEPTH", "0"), ("MEMPROF_DEPTH", "257"), ("MEMPROF_SAMPLE", "12Q"),
    ("MEMPROF_SAMPLE", "-1"), ("MEMPROF_CPU", "fast"), ("MEMPROF_MAX_SIZE", "big"),
    ("MEMPROF_PAUSED", "maybe"), ("MEMPROF_POOLS", "image"),
])
def test_mistyped_value(memprof: Memprof, scripted: Path, name: str, value: str) -> None:
    environment = {**memprof.preload(memprof.new_capture().path), name: value}
    result = run(["sh", "-c", f"{scripted} leak=1; {scripted} exit=3"], environment, status=3)
    check_one_line(result.stderr, value)


@pytest.mark.parametrize("name", ["missing/capture.db", "."])
def test_unwritable_output(memprof: Memprof, scripted: Path, tmp_path: Path, name: str) -> None:
    output = tmp_path / name
    check_one_line(run([scripted, "leak=1", "exit=3"], memprof.preload(output), status=3).stderr, str(output))
    check_one_line(memprof.command("run", "-o", output, "--", scripted, status=2).stderr, str(output))


@pytest.mark.parametrize("maker", ["echo notes >{}", "sqlite3 {} 'CREATE TABLE precious (value)'"])
def test_another_file_is_never_replaced(memprof: Memprof, scripted: Path, tmp_path: Path, maker: str) -> None:
    output = tmp_path / "precious.db"
    run(["sh", "-c", maker.format(output)])
    before = output.read_bytes()
    check_one_line(run([scripted, "leak=1"], memprof.preload(output)).stderr, str(output))
    assert output.read_bytes() == before
    assert list(tmp_path.iterdir()) == [output]


def test_standard_streams_closed_at_start(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    run(["sh", "-c", f"LD_PRELOAD={memprof.shim} {scripted} leak=7 <&- >&- 2>&-"],
        {"MEMPROF_OUTPUT": capture.path})
    assert blocks(capture.finished(), "leak_here") == (7, 7)


def test_the_socket_of_a_killed_collector_is_removed(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "wait"]) as program:
        path = socket_path(capture)
        os.utime(path, (0, 0))
        memprof.record(["true"])
        assert path.is_socket()
        os.kill(collector_pid(capture), signal.SIGKILL)
        program.finish()
    wait_until(lambda: memprof.record(["true"]) and not path.exists())
