"""Opening files that are missing, damaged, interrupted, read-only or forged."""
import os
import random
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import pytest

from support import Builder, Capture, Memprof, run, started
from support.scripted import unshared

STATE = "SELECT state FROM capture"
EVENTS = "SELECT count(*), sum(size), sum(free_ns), max(address), count(zone), count(kind) FROM allocations"
ZONES = "SELECT max(name), max(text), sum(id), sum(end_ns) FROM zones"


def edit(path: Path, script: str) -> None:
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def contents(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def original(memprof: Memprof, build: Builder) -> Capture:
    return memprof.record([build("every_subject.c", "-pthread"), 20_001])


@pytest.fixture
def capture(memprof: Memprof, original: Capture) -> Capture:
    """A copy of a capture that is not expanded."""
    copy = memprof.new_capture()
    shutil.copy(original.path, copy.path)
    return copy


def refusal(capture: Capture, sql: str = "SELECT * FROM pools") -> str:
    return capture.memprof.command("query", capture.path, sql, status=2).stderr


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
    "newer": lambda path: edit(path, "PRAGMA user_version = 4"),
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


BLOBS = [("allocation_chunks", "survivors", EVENTS), ("allocation_chunks", "freed", EVENTS),
         ("change_chunks", "data", f"{EVENTS} WHERE pool > ''"), ("zone_chunks", "data", ZONES)]


@pytest.mark.parametrize("table, column, sql", BLOBS)
def test_a_damaged_blob_is_refused(capture: Capture, table: str, column: str, sql: str) -> None:
    chance = random.Random(1)
    with closing(sqlite3.connect(capture.path, isolation_level=None)) as database:
        database.execute("PRAGMA synchronous = OFF")
        update = f"UPDATE {table} SET {column} = ? WHERE rowid = ?"
        blobs = database.execute(f"SELECT rowid, {column} FROM {table}").fetchall()
        for rowid, blob in chance.choices(blobs, k=8):
            flipped = bytearray(blob)
            flipped[chance.randrange(len(blob))] ^= 1 << chance.randrange(8)
            database.execute(update, [flipped, rowid])
            assert "damaged: a chunk of events does not match its checksum" in refusal(capture, sql)
            database.execute(update, [blob, rowid])
        rowid, blob = blobs[0]
        for damaged in blob[:len(blob) // 2], b"", None, *(other for _, other in blobs[1:2]):
            database.execute(update, [damaged, rowid])
            assert "damaged" in refusal(capture, sql)


@pytest.mark.parametrize("index", ["allocation_ranges", "change_ranges", "zone_ranges"])
def test_a_flipped_bit_in_an_index_changes_no_answer(capture: Capture, index: str) -> None:
    sql = f"""SELECT * FROM ({EVENTS} WHERE size > 0 AND alloc_ns > 0), ({ZONES} WHERE id > 0),
              (SELECT group_concat(pool), group_concat(kind) FROM live_at(1e18))"""
    right = capture.memprof.command("query", capture.path, sql).stdout
    page_bytes = capture.value("PRAGMA page_size")
    page = (capture.value(f"SELECT rootpage FROM sqlite_schema WHERE name = '{index}'") - 1) * page_bytes
    content = capture.path.read_bytes()
    cell_count, first_cell = (int.from_bytes(content[page + at:page + at + 2], "big") for at in (3, 5))
    least_cell = int.from_bytes(content[page + 8:page + 10], "big")
    cell_count_bit, key_type_bit = (4, 0), (least_cell + 2, 3)
    offsets = [*range(8 + 2 * cell_count), *range(first_cell, page_bytes)]
    chance = random.Random(2)
    refusals = 0
    random_bits = [(chance.choice(offsets), chance.randrange(8)) for _ in range(25)]
    for offset, bit in [cell_count_bit, key_type_bit, *random_bits]:
        flipped = bytearray(content)
        flipped[page + offset] ^= 1 << bit
        capture.path.write_bytes(flipped)
        result = capture.memprof.command("query", capture.path, sql, status=None)
        assert (result.returncode, result.stdout) == (0, right) or result.returncode == 2, offset
        refusals += result.returncode == 2
    assert refusals > 15


@pytest.mark.parametrize("table", ["allocation_chunks", "change_chunks"])
def test_a_missing_chunk_is_noticed(capture: Capture, table: str) -> None:
    edit(capture.path, f"DELETE FROM {table} WHERE rowid = 1")
    assert "a chunk of events is missing" in refusal(capture, EVENTS)


@pytest.mark.parametrize("command", [["expand"], ["top", "--from", "1ns"], ["histogram", "--from", "1ns"],
                                     ["peak", "--thread", "every_subject"]], ids=str)
def test_commands_refuse_damaged_events(capture: Capture, command: list[str]) -> None:
    edit(capture.path, """UPDATE allocation_chunks SET survivors = CAST(survivors || 'x' AS BLOB)
                          WHERE rowid = 1""")
    before = contents(capture.path.parent)
    assert "checksum" in capture.memprof.command(*command, capture.path, status=2).stderr
    assert contents(capture.path.parent) == before


@pytest.mark.parametrize("table", ["allocations", "live_allocations", "zones"])
def test_plain_sqlite_says_how_to_read_packed_rows(capture: Capture, table: str) -> None:
    for sql in (f"SELECT count(*) FROM {table}", f"SELECT * FROM {table} WHERE id = 1",
                f"SELECT 1 FROM {table} WHERE frame > 5 LIMIT 1",
                f"SELECT * FROM pools LEFT JOIN {table} ON id"):
        message = run(["sqlite3", "-cmd", "PRAGMA trusted_schema = OFF", capture.path, sql], status=1).stderr
        assert all(way in message for way in ("memprof query", "memprof expand", "memprof_sqlite")), sql

    columns = f"SELECT name FROM pragma_table_info('{table}')"
    packed = capture.sqlite(columns)
    assert packed == capture.sqlite(columns, extension=True) == capture.query(columns)
    capture.memprof.command("expand", capture.path)
    assert capture.sqlite(columns) == packed


def test_the_shell_lists_and_dumps_a_packed_capture(memprof: Memprof, capture: Capture) -> None:
    assert "live_allocations" in run(["sqlite3", "-bail", capture.path, ".tables"]).stdout
    assert "free_callstack" in run(["sqlite3", "-bail", capture.path, ".schema allocations"]).stdout
    copy = memprof.new_capture()
    run(["sqlite3", "-bail", copy.path], input=run(["sqlite3", "-bail", capture.path, ".dump"]).stdout)
    edit(copy.path, f"PRAGMA application_id = {capture.value('PRAGMA application_id')}")
    assert copy.sqlite(EVENTS, extension=True) == capture.query(EVENTS)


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
    columns = ", ".join(f"(SELECT max(thread) FROM live_at(1e18)) AS {name}" if name == column else name
                        for name in capture.column(f"SELECT name FROM pragma_table_info('{table}')"))
    rowid = "rowid, " if table == "allocation_chunks" else ""
    edit(capture.path, f"""PRAGMA legacy_alter_table = ON; ALTER TABLE {table} RENAME TO hidden;
                           CREATE VIEW {table} AS SELECT {rowid}{columns} FROM hidden""")
    assert "damaged" in refusal(capture, "SELECT max(thread) FROM allocations")


def test_the_extension_in_another_client(capture: Capture) -> None:
    with closing(sqlite3.connect(capture.path)) as database:
        database.enable_load_extension(True)
        database.load_extension(str(capture.memprof.extension))
        assert database.execute(EVENTS).fetchall() == capture.tuples(EVENTS)
        database.executescript("UPDATE pool_totals SET pool = 'renamed'")
        assert database.execute("SELECT DISTINCT pool FROM allocations").fetchall() == [("renamed",)]
    assert "libsqlite3" not in run(["readelf", "-d", capture.memprof.extension]).stdout


def test_the_extension_on_a_connection_that_may_only_query(capture: Capture) -> None:
    answer = run(["sqlite3", "-bail", capture.path, "PRAGMA query_only = ON",
                  f".load {capture.memprof.extension}", "SELECT count(*) > 0 FROM zones",
                  "PRAGMA query_only"])
    assert answer.stdout.split() == ["1", "1"]


def test_plain_sqlite_has_the_names_while_the_program_runs(memprof: Memprof) -> None:
    running = memprof.new_capture()
    with started(["sh", "-c", "echo; read line"], memprof.preload(running.path)) as program:
        assert program.stdout
        program.stdout.readline()
        assert running.value("SELECT count(*) FROM allocations") > 0
        assert "memprof query" in run(["sqlite3", running.path, "SELECT * FROM allocations"], status=1).stderr


def test_the_extension_reads_an_attached_capture(capture: Capture) -> None:
    shell = ["sqlite3", "-bail", "-cmd", f".load {capture.memprof.extension}", ":memory:"]
    assert (run([*shell, f"ATTACH '{capture.path}' AS c; SELECT count(*) FROM allocations"]).stdout
            == f"{capture.value('SELECT sum(total_count) FROM pools')}\n")


def test_the_extension_leaves_another_database_its_tables(memprof: Memprof) -> None:
    other = memprof.new_capture()
    edit(other.path, "CREATE TABLE zones (name); INSERT INTO zones VALUES ('UTC')")
    assert other.sqlite("SELECT * FROM zones", extension=True) == [{"name": "UTC"}]


def test_a_forged_capture_cannot_name_the_event_tables(capture: Capture) -> None:
    edit(capture.path, """DROP TABLE plots; PRAGMA writable_schema = ON; INSERT INTO sqlite_schema VALUES
                          ('table', 'plots', 'plots', 0, 'CREATE VIRTUAL TABLE plots USING ZONES')""")
    assert "plots" in refusal(capture, "SELECT * FROM plots")
