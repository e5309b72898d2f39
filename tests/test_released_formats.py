"""Captures that released versions wrote, with their answers. store/fixtures/record.py adds more."""
import gzip
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from store.fixtures.record import digest
from support import ROOT, Capture, Memprof, run
from support.scripted import unshared
from support.viewer import viewing

FIXTURES = ROOT / "tests" / "store" / "fixtures"
NAMES = sorted(path.stem for path in FIXTURES.glob("*.json"))
EVENTS = re.compile(r"FROM (allocations|live_allocations|zones)\b")


def unpack(memprof: Memprof, name: str) -> Capture:
    capture = memprof.new_capture()
    capture.path.write_bytes(gzip.decompress((FIXTURES / f"{name}.db.gz").read_bytes()))
    return capture


def released_answers(name: str) -> dict[str, str]:
    answers: dict[str, str] = json.loads((FIXTURES / f"{name}.json").read_text())
    return answers


def ask(database: sqlite3.Connection, sql: str) -> str:
    return digest([list(row) for row in database.execute(sql)])


def connect(capture: Capture) -> sqlite3.Connection:
    database = sqlite3.connect(f"file:{capture.path}?mode=ro", uri=True)
    database.enable_load_extension(True)
    database.load_extension(str(capture.memprof.extension))
    return database


@pytest.mark.parametrize("name", NAMES)
def test_queries_give_the_released_answers(memprof: Memprof, name: str) -> None:
    capture, expected = unpack(memprof, name), released_answers(name)
    assert len(expected) > 30
    assert {sql: digest([list(row) for row in capture.tuples(sql)]) for sql in expected} == expected


@pytest.mark.parametrize("name", NAMES)
def test_the_extension_gives_the_released_answers(memprof: Memprof, name: str) -> None:
    # These have real numbers, which JSON writes in its own way.
    expected = {sql: answer for sql, answer in released_answers(name).items()
                if not re.search("share|started_unix|FROM plots", sql)}
    with closing(connect(unpack(memprof, name))) as database:
        assert {sql: ask(database, sql) for sql in expected} == expected


@pytest.mark.parametrize("name", NAMES)
def test_expand_writes_the_released_rows(memprof: Memprof, name: str) -> None:
    capture = unpack(memprof, name)
    expected = {sql: answer for sql, answer in released_answers(name).items() if EVENTS.search(sql)}
    assert len(expected) == 3
    memprof.command("expand", capture.path)
    with closing(sqlite3.connect(capture.path)) as database:
        assert {sql: ask(database, sql) for sql in expected} == expected
        database.execute("SELECT * FROM allocations").fetchone()
    assert memprof.command("report", capture.path).stdout


@pytest.mark.parametrize("name", NAMES)
def test_every_table_and_view_has_the_present_columns(memprof: Memprof, name: str) -> None:
    present = memprof.record(["true"])
    names = present.column("""SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')
                              AND name NOT GLOB '*_chunks' AND name NOT GLOB '*_values'
                              AND name NOT IN ('allocation_rows', 'zone_rows', 'edge_rows',
                                               'account_callers')""")
    with closing(connect(present)) as new, closing(connect(unpack(memprof, name))) as old:
        for table in names:
            sql = f"SELECT * FROM {table} LIMIT 100"
            rows = old.execute(sql)
            assert [column[0] for column in rows.description] == [
                column[0] for column in new.execute(sql).description], table
            rows.fetchall()


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("format-2")])
def test_what_format_2_lacks(memprof: Memprof, name: str) -> None:
    capture = unpack(memprof, name)
    assert capture.tuples("""
        SELECT min(callers = callstack), count(callers_id), count(free_zone), count(free_zone_id),
               count(free_frame), count(free_function), count(free_callstack)
        FROM allocations""") == [(1, 0, 0, 0, 0, 0, 0)]
    assert capture.tuples("SELECT is_live, unfreed_bytes, unfreed_count FROM processes WHERE id = 2") == [
        (1, 12345, 1)]
    sums = "SELECT sum(live_bytes), sum(unfreed_bytes), sum(unfreed_count), sum(total_count) FROM "
    for table in "sites", "accounts", "site_callers":
        assert capture.tuples(sums + table) == capture.tuples(sums + "pools"), table


@pytest.mark.parametrize("command", ["holders", "types", "why --pool image", "leaks --snapshot 1"])
def test_format_2_has_no_snapshots(memprof: Memprof, command: str) -> None:
    capture = unpack(memprof, "format-2-packed")
    verb, *options = command.split()
    assert re.search("older than snapshots.*--snapshot-every",
                     memprof.command(verb, capture.path, *options, status=2).stderr)
    assert capture.value("SELECT count(*) FROM heap_edges") == 0


# Each command, and something that its answer must have.
COMMANDS = [
    ("report", "lose_list"), ("pools", "image"), ("leaks", "lose_list"), ("leaks --from frame:2", "update"),
    ("peak", "load_textures"), ("peak --thread audio", "mix_audio"), ("peak --pool image", "146 KiB"),
    ("top", "load_textures"), ("top --tree callers", "main"), ("top --function load_*", "decode"),
    ("top --frames 2-3 --zone update", "update"), ("top --by cpu", "draw"), ("top --depth 1", "decode"),
    ("growth", "decode"), ("rss", "heap"), ("temporary", "update"), ("histogram", "32"), ("zones", "unload"),
    ("frames", "update"), ("check --max-lost 1K", "lost"), ("diff {capture}", ""),
    ("export --format folded", "main;load_textures;decode"), ("export --format flamegraph", "load_textures"),
    ("export --format chrome", "unload"), ("export --format massif", "load_textures"),
    ("export --format html", "load_textures"), ("export --format pprof -o {scratch}/out.pb.gz", "")]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("command, expected", COMMANDS)
def test_a_command_reads_it_and_changes_nothing(memprof: Memprof, tmp_path: Path, name: str, command: str,
                                                expected: str) -> None:
    capture = unpack(memprof, name)
    before = capture.path.read_bytes()
    verb, *options = command.format(capture=capture.path, scratch=tmp_path).split()
    assert expected in memprof.command(verb, capture.path, *options).stdout
    assert list(capture.path.parent.iterdir()) == [capture.path] and capture.path.read_bytes() == before


@pytest.mark.parametrize("name", NAMES)
def test_a_read_only_folder(memprof: Memprof, name: str) -> None:
    capture = unpack(memprof, name)
    read_only = [*unshared("--mount"), "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"',
                 capture.path.parent]
    assert "lose_list" in run([*read_only, memprof.cli, "report", capture.path]).stdout
    assert "lose_list" in run([*read_only, "sqlite3", "-cmd", f".load {memprof.extension}", capture.path,
                               "SELECT callers FROM live_allocations"]).stdout


@pytest.mark.parametrize("name", NAMES)
def test_an_interrupted_capture(memprof: Memprof, name: str) -> None:
    capture = unpack(memprof, name)
    run(["sqlite3", capture.path,
         "UPDATE capture_info SET state = 'running', updated_unix = strftime('%s', 'now')"])
    assert capture.tuples("SELECT state, peak_bytes > 0 FROM capture") == [("interrupted", 1)]


@pytest.mark.parametrize("name", NAMES)
def test_the_viewer(memprof: Memprof, name: str) -> None:
    with viewing(memprof, unpack(memprof, name).path) as viewer:
        for question, expected in [
                ("status", "complete"), ("overview", "lose_list"), ("processes", "demo"), ("tracks", "audio"),
                ("messages", "unloading"), ("memory", "heap"), ("zone_tree", "update"), ("flame", "decode"),
                ("functions", "decode"), ("allocations", "decode"), ("schema", "free_zone")]:
            assert expected in json.dumps(viewer.ask(question, owners="0,1", metric="bytes")), question


def test_a_damaged_chunk_of_format_2_never_crashes(memprof: Memprof) -> None:
    """It has no checksums, so the decoders meet the damage."""
    capture = unpack(memprof, "format-2-expanded")
    sql = """SELECT max(name), max(text), (SELECT max(address + free_ns + free_thread) FROM allocations)
             FROM zones"""
    with closing(sqlite3.connect(capture.path, isolation_level=None)) as database:
        database.execute("PRAGMA synchronous = OFF")
        for table, column in [("allocation_chunks", "survivors"), ("allocation_chunks", "freed"),
                              ("zone_chunks", "data")]:
            ((blob,),) = database.execute(f"SELECT {column} FROM {table}")
            update = f"UPDATE {table} SET {column} = ?"
            for at in range(0, len(blob), len(blob) // 10):
                database.execute(update, [blob[:at] + b"\xfe\x81\x7f" + blob[at + 3:]])
                assert memprof.command("query", capture.path, sql, status=None).returncode in (0, 2)
            database.execute(update, [blob[:len(blob) // 2]])
            assert "damaged" in memprof.command("query", capture.path, sql, status=2).stderr
            database.execute(update, [blob])
