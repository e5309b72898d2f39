"""Which file a recording takes. Only `memprof run -o` may replace a capture."""
import contextlib
import datetime
import gzip
import os
import shutil
import signal
import socket
from pathlib import Path

import pytest

from support import ROOT, Capture, Memprof, run, started, wait_until
from support.scripted import collector_pid, unshared, waiting

LEAKED = "SELECT coalesce(sum(total_count), 0) FROM sites WHERE function = 'leak_here'"


def leaks_by_file(memprof: Memprof, folder: Path) -> dict[str, int]:
    return {path.name: Capture(memprof, path).value(LEAKED) for path in folder.iterdir()
            if not path.name.endswith(("-wal", "-shm"))}


@pytest.mark.parametrize("name, older, oldest", [
    ("app.db", "app.2.db", "app.1.db"), ("app", "app.2", "app.1"), (".a%?b", ".a%?b.2", ".a%?b.1")])
def test_the_same_programs_captures_move_aside(memprof: Memprof, scripted: Path, tmp_path: Path, name: str,
                                               older: str, oldest: str) -> None:
    variables = memprof.preload(tmp_path / name)
    run([scripted, "leak=1"], variables)
    run([f"./{scripted.name}", "leak=2"], variables, cwd=scripted.parent)
    memprof.command("run", scripted, "leak=3", env={"MEMPROF_OUTPUT": tmp_path / name})
    assert leaks_by_file(memprof, tmp_path) == {name: 3, older: 2, oldest: 1}


def test_numbers_rise_after_old_files_are_deleted(memprof: Memprof, scripted: Path, tmp_path: Path) -> None:
    variables = memprof.preload(tmp_path / "app.db")
    for count in 1, 2, 3:
        run([scripted, f"leak={count}"], variables)
    (tmp_path / "app.1.db").unlink()
    run([scripted, "leak=4"], variables)
    assert leaks_by_file(memprof, tmp_path) == {"app.db": 4, "app.3.db": 3, "app.2.db": 2}


def test_another_program_takes_a_numbered_name(memprof: Memprof, scripted: Path, tmp_path: Path) -> None:
    output = tmp_path / "app.db"
    run([scripted, "leak=5"], memprof.preload(output))
    before = output.read_bytes()
    assert run(["sqlite3", output, LEAKED], memprof.preload(output)).stdout == "5\n"
    said = memprof.command("run", "true", env={"MEMPROF_OUTPUT": output}).stderr
    assert f"capture in {tmp_path / 'app.2.db'}" in said
    assert output.read_bytes() == before
    assert leaks_by_file(memprof, tmp_path) == {"app.db": 5, "app.1.db": 0, "app.2.db": 0}


def test_scripts_of_one_interpreter_are_different_programs(memprof: Memprof, tmp_path: Path) -> None:
    output = memprof.new_capture().path
    for name in "serve", "look", "serve":
        script = tmp_path / name
        script.write_text("#!/bin/sh\n")
        script.chmod(0o755)
        run([script], memprof.preload(output))
    assert {path.name: Capture(memprof, path).value("SELECT program FROM capture_info")
            for path in output.parent.iterdir()} == {
        "capture.db": "serve", "capture.1.db": "look", "capture.2.db": "serve"}


def test_a_crashed_capture_moves_with_its_log(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "leak=7", "wait"]) as program:
        assert capture.value(LEAKED) == 7
        os.kill(collector_pid(capture), signal.SIGKILL)
        program.finish()
    wait_until(lambda: capture.value("SELECT state FROM capture") == "interrupted")
    run(["true"], memprof.preload(capture.path))
    run([scripted, "leak=2"], memprof.preload(capture.path))
    assert leaks_by_file(memprof, capture.path.parent) == {
        "capture.db": 2, "capture.1.db": 0, "capture.2.db": 7}


def test_runs_at_the_same_time_each_get_a_file(memprof: Memprof, scripted: Path, tmp_path: Path) -> None:
    output = tmp_path / "app.db"
    run([scripted, "leak=9"], memprof.preload(output))
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(started([scripted, f"leak={count}", "wait"], memprof.preload(output)))
                for count in (1, 2, 3, 4)]
        assert [process.stdout and process.stdout.readline() for process in runs] == ["waiting\n"] * 4
        refused = memprof.command("run", "-o", output, "true", status=2)
        assert "another run is recording into it" in refused.stderr
        for process in runs:
            process.communicate("")
    assert sorted(leaks_by_file(memprof, tmp_path).values()) == [1, 2, 3, 4, 9]


def test_only_the_option_replaces(memprof: Memprof, scripted: Path, tmp_path: Path) -> None:
    output = tmp_path / "app.db"
    memprof.command("run", "-o", output, scripted, "leak=1")
    variables = memprof.command("run", "-o", output, "env", "-0").stdout.rstrip("\0").split("\0")
    assert leaks_by_file(memprof, tmp_path) == {"app.db": 0}
    inherited = dict(entry.split("=", 1) for entry in variables if not entry.startswith("MEMPROF_SESSION="))
    run([scripted, "leak=2"], inherited)
    assert leaks_by_file(memprof, tmp_path) == {"app.db": 0, "app.1.db": 2}


def test_a_capture_of_format_2_is_kept(memprof: Memprof, scripted: Path, tmp_path: Path) -> None:
    old = gzip.decompress((ROOT / "tests" / "store" / "fixtures" / "format-2-packed.db.gz").read_bytes())
    output = memprof.new_capture().path
    output.write_bytes(old)
    command = Capture(memprof, output).value("SELECT command FROM capture")
    namesake = shutil.copy(scripted, tmp_path / Path(command.split()[0]).name)
    run([namesake, "leak=2"], memprof.preload(output))
    assert Capture(memprof, output).value(LEAKED) == 2
    assert output.with_name("capture.1.db").read_bytes() == old


def test_a_restart_as_pid_1_keeps_every_capture(memprof: Memprof, scripted: Path, tmp_path: Path) -> None:
    container = unshared("--pid", "--fork", "--mount-proc")
    for count in 1, 2, 3:
        run([*container, "env", f"LD_PRELOAD={memprof.shim}", scripted, f"leak={count}"], cwd=tmp_path)
    assert leaks_by_file(memprof, tmp_path) == {
        "memprof.scripted.1.db": 1, "memprof.scripted.1.1.db": 2, "memprof.scripted.1.2.db": 3}


def test_placeholders(memprof: Memprof, tmp_path: Path) -> None:
    def now() -> str:
        return datetime.datetime.now(datetime.timezone.utc).strftime("%Y%m%dT%H%M%SZ")

    before = now()
    pid = memprof.command("run", "-o", tmp_path / "%e,%p,%h,%t,%%t,%x%", "sh", "-c", "echo $$").stdout.strip()
    (path,) = tmp_path.iterdir()
    program, named_pid, host, time, *rest = path.name.split(",")
    assert (program, named_pid, host, rest) == ("sh", pid, socket.gethostname(), ["%t", "%x%"])
    assert before <= time <= now()
