"""Reading a capture while it is recorded, and as it finishes."""
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support import Memprof, wait_until
from support.scripted import waiting

LEAKED = "SELECT count(*) FROM live_allocations WHERE function = 'leak_here'"


def test_a_command_sees_every_event_so_far(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "leak=7", "wait", "leak=2", "wait"]) as program:
        assert (capture.value("SELECT state FROM capture"), capture.value(LEAKED)) == ("running", 7)
        program.advance()
        assert capture.value(LEAKED) == 9
        assert "being recorded" in memprof.command("expand", capture.path, status=2).stderr
        program.finish()


@pytest.mark.parametrize("churn", [10, 20_000])
def test_an_idle_reader_does_not_hold_up_the_end(memprof: Memprof, scripted: Path, churn: int) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "leak=7", "wait", f"churn={churn}", "leak=2"]) as program:
        with closing(sqlite3.connect(f"file:{capture.path}?mode=ro", uri=True)) as reader:
            reader.enable_load_extension(True)
            reader.load_extension(str(memprof.extension))
            wait_until(lambda: reader.execute(LEAKED).fetchall() == [(7,)])
            program.finish()
            assert reader.execute(f"SELECT state, ({LEAKED}) FROM capture").fetchall() == [("complete", 9)]
            assert capture.value(LEAKED) == 9
    wait_until(lambda: list(capture.path.parent.iterdir()) == [capture.path])
    (row,) = capture.sqlite(f"SELECT ({LEAKED}) AS n, * FROM pragma_integrity_check, pragma_journal_mode")
    assert row == {"n": 9, "integrity_check": "ok", "journal_mode": "delete"}


def test_a_new_run_replaces_a_capture_that_is_being_read(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.record([scripted, "leak=7"])
    with closing(sqlite3.connect(capture.path)) as reader:
        memprof.command("run", "-o", capture.path, "--", scripted, "leak=3")
        assert reader.execute(LEAKED).fetchall() == [(7,)]
    assert capture.value(LEAKED) == 3
