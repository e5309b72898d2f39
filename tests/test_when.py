"""What --from and --to take, in a capture that is made to last three days."""
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from support import Capture, Memprof
from support.viewer import Viewer, viewing

HOUR = 3600 * 10**9
# Summer time ends on the second night, at 03:00.
ZONE = {"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}
START = datetime.fromisoformat("2026-10-23T12:00+02:00")
MARKS = [(1, "load"), (5, "load"), (9, "load"), (11, "12:34"), (13, "a#1")]


@pytest.fixture(scope="module")
def capture(memprof: Memprof, scripted: Path) -> Capture:
    recorded = memprof.record([scripted, "leak=7"])
    with closing(sqlite3.connect(recorded.path)) as db, db:
        db.execute("UPDATE capture_info SET started_unix = ?, duration_ns = ?",
                   (START.timestamp(), 72 * HOUR))
        db.executemany(f"INSERT INTO messages (time_ns, kind, text) VALUES (? * {HOUR}, 'mark', ?)", MARKS)
    return recorded


@pytest.fixture(scope="module")
def viewer(memprof: Memprof, capture: Capture) -> Iterator[Viewer]:
    with viewing(memprof, capture.path, "--no-open", env=ZONE) as served:
        yield served


@pytest.mark.parametrize("start, end, hours", [
    ("-6h", "-30m", (66, 71.5)), ("-1w", "2d", (0, 48)),
    ("10:00", "", (71, 0)), ("", "9:30:00.0", (0, 70.5)), ("12:00", "", (49, 0)), ("10:00Z", "", (72, 0)),
    ("23:00", "01:00", (60, 62)), ("10:30", "11:30", (71.5, 0)), ("1h", "14:00", (1, 2)),
    ("14:00", "14:00", (51, 0)), ("load", "14:00-03:00", (1, 7)), ("08:00 UTC", "", (70, 0)),
    ("2026-10-24", "2026-10-25T12:00", (12, 49)), ("2026-10-23 13:30", "2026-10-23T13:00:00Z", (1.5, 3)),
    ("2020-01-01", "20261024T100000Z", (0, 24)), ("2026-10-24T12:00+05:30", "2030-01-01", (20.5, 0)),
    ("load#2", "load#3", (5, 9)), ("mark:load#1", "load", (1, 5)),
    ("12:34", "a#1", (11, 13)), ("a#1#1", "", (13, 0))])
def test_a_window(viewer: Viewer, start: str, end: str, hours: tuple[float, float]) -> None:
    window = viewer.ask("window", from_=start, to=end)
    assert (window["from"] / HOUR, window["to"] / HOUR) == hours


@pytest.mark.parametrize("options, complaint", [
    (["--from", "2026-10-27"], "after the capture, which goes from 2026-10-23 12:00:00+02:00 to"
                               " 2026-10-26 11:00:00+01:00"),
    (["--to", "2026-10-23T11:00"], "before the capture"), (["--to", "-4d"], "before the capture"),
    (["--from", "10:30", "--to", "10:00"], "window is empty"), (["--from", "load#4"], "#1 to #3"),
    (["--from", "load#0"], "#1 to #3"), (["--from", "load#3", "--to", "load#2"], "window is empty"),
    *((["--from", text], "is not a time")
      for text in ("24:61", "2026-02-30", "-", "-x", "idle#1", "#", "Z"))])
def test_a_refusal(memprof: Memprof, capture: Capture, options: list[str], complaint: str) -> None:
    assert complaint in memprof.command("top", capture.path, *options, env=ZONE, status=2).stderr


@pytest.mark.parametrize("start, count", [("-4d", 7), ("-5m", 0), ("2026-10-23 11:59", 7), ("12:01", 0)])
def test_commands_take_them(memprof: Memprof, capture: Capture, start: str, count: int) -> None:
    result = memprof.command("leaks", capture.path, "--all", "--from", start, "--format", "csv", env=ZONE)
    assert ("leak_here" in result.stdout) == (count > 0)
