"""memprof save."""
import os
import resource
import signal
from pathlib import Path

import pytest

from support import Capture, Memprof, wait_until
from support.scripted import blocks, collector_pid, waiting


def save(capture: Capture) -> Capture:
    copy = capture.memprof.new_capture()
    capture.memprof.command("save", capture.path, copy.path)
    assert list(copy.path.parent.iterdir()) == [copy.path] and copy.path.stat().st_mode & 0o777 == 0o600
    assert copy.sqlite("SELECT * FROM pragma_integrity_check, pragma_journal_mode") == [
        {"integrity_check": "ok", "journal_mode": "delete"}]
    return copy


def test_the_copy_has_all_so_far_and_the_recording_goes_on(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "leak=7", "churn=100", "wait", "leak=2"]) as program:
        memprof.command("snapshot", capture.path)
        copy = save(capture)
        assert "not being recorded" in memprof.command("mark", copy.path, status=2).stderr
        lost = memprof.rows("leaks", capture.path)
        program.finish()
    assert copy.sqlite("SELECT state, (SELECT count(*) FROM allocations WHERE function LIKE '%here') AS n"
                       " FROM capture") == [{"state": "complete", "n": 107}]
    assert lost and memprof.rows("leaks", copy.path) == lost
    assert memprof.command("report", copy.path).stderr == ""
    memprof.command("check", copy.path, "--max-lost", "0", status=1)
    assert (blocks(copy, "leak_here"), blocks(capture.finished(), "leak_here")) == ((7, 7), (9, 9))


def test_a_copy_without_a_snapshot_passes_no_budget_on_leaks(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "leak=7", "wait"]) as program:
        copy = save(capture)
        program.finish()
    assert memprof.command("check", copy.path, "--max-lost", "0", status=None).returncode != 0


def test_both_tiers_of_a_busy_program_agree(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "wait", "churn=3000000", "wait"]) as program:
        print(file=program.process.stdin, flush=True)
        copies = [save(capture) for _ in range(3)]
        program.finish()
    for copy in copies:
        assert copy.value("SELECT count(*) FROM allocations") == copy.value(
            "SELECT sum(total_count) FROM sites")
        assert copy.value("SELECT count(*) FROM live_allocations") == copy.value(
            "SELECT sum(live_count) FROM pools")


def test_an_interrupted_capture_stays_so(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "leak=7", "wait"]) as program:
        wait_until(lambda: blocks(capture, "leak_here") == (7, 7))
        os.kill(collector_pid(capture), signal.SIGKILL)
        program.finish()
    copy = save(capture)
    assert copy.value("SELECT state FROM capture_info") == "interrupted"
    assert blocks(copy, "leak_here") == (7, 7)


@pytest.mark.parametrize("name", ["capture.db", "capture.db-wal", "notes", ".", "-", "absent/copy.db"])
def test_it_replaces_nothing(memprof: Memprof, scripted: Path, name: str) -> None:
    capture = memprof.record([scripted, "leak=7"])
    folder = capture.path.parent
    (folder / "notes").write_text("mine")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert memprof.command("save", capture.path, name, cwd=folder, status=2).stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_failed_copy_leaves_nothing(memprof: Memprof, scripted: Path, tmp_path: Path) -> None:
    capture = memprof.record([scripted, "leak=7"])
    result = memprof.command("save", capture.path, tmp_path / "copy.db", status=2,
                             preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16)))
    assert "cannot write" in result.stderr and not list(tmp_path.iterdir())
