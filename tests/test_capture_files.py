"""Opening files that are missing, damaged, interrupted, read-only or forged."""
import gzip
import os
import random
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import pytest

from support import ROOT, Capture, Memprof, run
from support.scripted import unshared

FORMAT_2 = ROOT / "tests" / "store" / "format-2.db.gz"
STATE = "SELECT state FROM capture"
EVENTS = "SELECT count(*), sum(size), sum(free_ns), max(address), count(zone), count(kind) FROM allocations"


def edit(path: Path, script: str) -> None:
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def contents(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def capture(memprof: Memprof) -> Capture:
    """A copy of a capture that is not expanded."""
    copy = memprof.new_capture()
    copy.path.write_bytes(gzip.decompress(FORMAT_2.read_bytes()))
    return copy


def refusal(capture: Capture, sql: str = "SELECT * FROM pools") -> str:
    return capture.memprof.command("query", capture.path, sql, status=2).stderr


def test_format_2_stays_readable(capture: Capture) -> None:
    assert capture.tuples("SELECT pool, count(*), sum(size) FROM allocations GROUP BY 1") == capture.tuples(
        "SELECT pool, total_count, total_bytes FROM pools ORDER BY 1")
    assert capture.tuples("SELECT kind, sum(size) FROM live_allocations GROUP BY 1") == capture.tuples(
        "SELECT kind, sum(bytes) FROM leaks GROUP BY 1")
    assert capture.tuples("SELECT path, count(*), sum(self_ns) FROM zones GROUP BY 1") == capture.tuples(
        "SELECT path, calls, self_ns FROM zone_stats ORDER BY 1")
    peak = capture.value("SELECT sum(size) FROM live_at((SELECT peak_ns FROM capture)) WHERE NOT tracked")
    assert peak == capture.value("SELECT peak_bytes FROM capture") > 0


def replace_by_database(path: Path) -> None:
    path.unlink()
    edit(path, "CREATE TABLE pools (pool)")


def replace_by_folder(path: Path) -> None:
    path.unlink()
    path.mkdir()


def replace_by_pipe(path: Path) -> None:
    path.unlink()
    os.mkfifo(path)


DAMAGE: dict[str, Callable[[Path], object]] = {
    "No such file": Path.unlink,
    "it is a folder": replace_by_folder,
    "not a regular file": replace_by_pipe,
    "it is empty": lambda path: path.write_bytes(b""),
    "not a memprof capture": lambda path: path.write_text("heaptrack\n" * 100),
    "other SQLite database": replace_by_database,
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-1]),
    "truncated: it has 90 ": lambda path: path.write_bytes(path.read_bytes()[:90]),
    "newer": lambda path: edit(path, "PRAGMA user_version = 3"),
    "which no release": lambda path: edit(path, "PRAGMA user_version = 1"),
    "damaged: no such table": lambda path: edit(path, "DROP TABLE capture_info"),
    "damaged: capture_info": lambda path: edit(path, "DELETE FROM capture_info"),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_an_unusable_file_is_named_with_its_cause(capture: Capture, cause: str) -> None:
    DAMAGE[cause](capture.path)
    for command in ["query", capture.path, "SELECT 1"], ["expand", capture.path]:
        (line,) = capture.memprof.command(*command, status=2).stderr.splitlines()
        assert cause in line and str(capture.path) in line


@pytest.mark.parametrize("name", ["a b?mode=rwc#%41.db", ":memory:", "file:x.db", "ü.db"])
def test_any_file_name(memprof: Memprof, capture: Capture, name: str) -> None:
    capture.path.rename(capture.path.with_name(name))
    assert "complete" in memprof.command("query", name, STATE, cwd=capture.path.parent).stdout


@pytest.mark.parametrize("table, column, sql", [
    ("allocation_chunks", "survivors", EVENTS), ("allocation_chunks", "freed", EVENTS),
    ("change_chunks", "data", EVENTS),
    ("zone_chunks", "data", "SELECT max(name), max(text), sum(id) FROM zones")])
def test_a_damaged_chunk_never_crashes(capture: Capture, table: str, column: str, sql: str) -> None:
    chance = random.Random(1)
    with closing(sqlite3.connect(capture.path, isolation_level=None)) as database:
        database.execute("PRAGMA synchronous = OFF")
        ((rowid, blob, _),) = database.execute(f"SELECT rowid, {column}, max(length({column})) FROM {table}")
        update = f"UPDATE {table} SET {column} = ? WHERE rowid = {rowid}"
        for _ in range(15):
            at = chance.randrange(len(blob))
            database.execute(update, [blob[:at] + chance.randbytes(4) + blob[at + 4:]])
            assert capture.memprof.command("query", capture.path, sql, status=None).returncode in (0, 2)
        for damaged in blob[:len(blob) // 2], b"", None:
            database.execute(update, [damaged])
            assert "damaged" in refusal(capture, sql)


def interrupt(capture: Capture, leftovers: list[str]) -> Capture:
    """What a killed collector leaves, with a last commit that is only in the log."""
    copy = capture.memprof.new_capture()
    with closing(sqlite3.connect(capture.path, isolation_level=None)) as database:
        database.executescript("""PRAGMA journal_mode = WAL;
            UPDATE capture_info SET state = 'running', updated_unix = strftime('%s', 'now');
            PRAGMA wal_checkpoint(TRUNCATE); UPDATE capture_info SET command = 'in the log'""")
        for suffix in "", *leftovers:
            run(["cp", f"{capture.path}{suffix}", f"{copy.path}{suffix}"])
    return copy


LEFTOVERS = [[], ["-wal"], ["-wal", "-shm"]]


@pytest.mark.parametrize("leftovers", LEFTOVERS, ids=str)
def test_reading_an_interrupted_capture_changes_nothing(capture: Capture, leftovers: list[str]) -> None:
    events = capture.query(EVENTS)
    copy = interrupt(capture, leftovers)
    before = contents(copy.path.parent)
    assert copy.value(STATE) == "interrupted"
    assert copy.value("SELECT command = 'in the log' FROM capture") == bool(leftovers)
    assert copy.query(EVENTS) == events
    assert contents(copy.path.parent) == before

    copy.memprof.command("expand", copy.path)
    assert list(contents(copy.path.parent)) == [copy.path.name]
    assert copy.sqlite(STATE) == [{"state": "interrupted"}]
    assert copy.sqlite(EVENTS) == events


@pytest.mark.parametrize("leftovers", LEFTOVERS, ids=str)
def test_an_interrupted_capture_in_a_read_only_folder(capture: Capture, leftovers: list[str]) -> None:
    copy = interrupt(capture, leftovers)
    read_only = [*unshared("--mount"), "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"',
                 copy.path.parent, capture.memprof.cli]
    assert "interrupted" in run([*read_only, "query", copy.path, STATE]).stdout
    assert "read-only" in run([*read_only, "expand", copy.path], status=2).stderr


@pytest.mark.parametrize("sql", [
    "VACUUM INTO '{out}'", "ATTACH '{out}' AS other", "ATTACH 'file:{out}?mode=rwc' AS other", "VACUUM",
    "DELETE FROM messages", "CREATE TABLE t (x)", "PRAGMA journal_mode = WAL", "PRAGMA user_version = 7",
    "PRAGMA temp_store_directory = '/'", "SELECT load_extension('{extension}')",
    "SELECT writefile('{out}', 1)", "SELECT fts3_tokenizer('x', zeroblob(8))",
    "CREATE VIRTUAL TABLE temp.t USING fts5(x)"])
def test_a_query_writes_no_file_and_loads_no_code(capture: Capture, sql: str) -> None:
    before = contents(capture.path.parent)
    out = capture.path.with_name("out")
    assert refusal(capture, sql.format(out=out, extension=capture.memprof.extension))
    assert contents(capture.path.parent) == before


def test_a_query_may_use_json_and_harmless_pragmas(capture: Capture) -> None:
    assert capture.value("SELECT sum(value) FROM json_each('[1, 2]')") == 3
    assert capture.value("SELECT count(*) FROM pragma_table_info('zones') WHERE name = 'self_ns'") == 1
    assert capture.value("PRAGMA integrity_check") == "ok"


def test_a_forged_view_loads_no_code(capture: Capture) -> None:
    edit(capture.path, f"""DROP VIEW pools;
                           CREATE VIEW pools AS SELECT load_extension('{capture.memprof.extension}')""")
    assert "load_extension" in refusal(capture)


@pytest.mark.parametrize("table, column", [("allocation_chunks", "first_id"), ("threads", "thread")])
def test_forged_tables_that_refer_to_the_event_tier(capture: Capture, table: str, column: str) -> None:
    columns = ", ".join(f"(SELECT max(pid) FROM allocations) AS {name}" if name == column else name
                        for name in capture.column(f"SELECT name FROM pragma_table_info('{table}')"))
    rowid = "rowid, " if table == "allocation_chunks" else ""
    edit(capture.path, f"""PRAGMA legacy_alter_table = ON; ALTER TABLE {table} RENAME TO hidden;
                           CREATE VIEW {table} AS SELECT {rowid}{columns} FROM hidden""")
    assert "damaged" in refusal(capture, "SELECT max(pid) FROM allocations")


def test_the_extension_in_another_client(capture: Capture) -> None:
    with closing(sqlite3.connect(capture.path)) as database:
        database.enable_load_extension(True)
        database.load_extension(str(capture.memprof.extension))
        assert database.execute(EVENTS).fetchall() == capture.tuples(EVENTS)
        database.executescript("UPDATE pool_totals SET pool = 'renamed'")
        assert database.execute("SELECT DISTINCT pool FROM allocations").fetchall() == [("renamed",)]
    assert "libsqlite3" not in run(["readelf", "-d", capture.memprof.extension]).stdout


@pytest.mark.parametrize("command", ["report", "pools", "leaks", "peak", "top", "growth", "temporary", "rss",
                                     "zones", "frames", "histogram"])
def test_every_report_reads_the_first_format(memprof: Memprof, capture: Capture, command: str) -> None:
    assert memprof.command(command, capture.path).stdout.strip()
