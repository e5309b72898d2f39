"""Accounts, stack nodes, code addresses and symbols of programs with many stacks, which are packed."""
import random
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support import Builder, Capture, Memprof, run, wait_until
from support.scripted import waiting

TABLES = ["accounts", "stack_nodes", "code_addresses", "symbols"]
STACKS = 1 << 13
SIZES_AND_CALLERS = """SELECT total_bytes / total_count AS size, total_count, callers
    FROM site_callers JOIN callers USING (callers_id) WHERE callers GLOB 'descend*'"""


def copy_of(capture: Capture, folder: Path) -> Capture:
    return Capture(capture.memprof, Path(shutil.copy(capture.path, folder)))


@pytest.mark.parametrize("seed", range(3))
def test_rows_come_back_as_they_were_written(memprof: Memprof, tmp_path: Path, seed: int) -> None:
    capture, model = memprof.new_capture(), tmp_path / "model.db"
    run([memprof.test_program("made_up_rows"), capture.path, model, seed])

    def ask(path: Path, sql: str, *options: str) -> list[str]:
        return run(["sqlite3", "-bail", "-quote", *options, path], input=sql).stdout.splitlines()

    chance = random.Random(seed)
    questions = ""
    for table in TABLES:
        questions += f"SELECT * FROM {table} ORDER BY id;"
        questions += f"SELECT min(id) FROM {table}; SELECT max(id) FROM {table};"
        for _ in range(100):
            low = chance.choice([chance.randrange(-5, 100_000), 4096 * chance.randrange(20)])
            bounds = [low, low + 0.5, f"'{low}'", low + chance.randrange(20_000), "NULL", "'x'", 1e30]
            conditions = [f"id {chance.choice(['=', '<', '<=', '>', '>='])} {chance.choice(bounds)}"
                          for _ in range(chance.randint(1, 3))]
            questions += f"""SELECT id FROM {table} WHERE {' AND '.join(conditions)}
                             ORDER BY id {chance.choice(['ASC', 'DESC'])} LIMIT 3;"""
    for column in "site_id", "place_id", "saved_at_pool_peak", "entry_point":
        for floor in -5, 0, 127, 126.5, "'1'", "NULL":
            questions += f"SELECT count(*), sum(id) FROM accounts WHERE {column} > {floor};"
    expected = ask(model, questions)
    assert ask(capture.path, "SELECT DISTINCT id >> 32 FROM packed_rows") == ["0", "1", "2", "3"]
    assert ask(capture.path, questions, "-cmd", f".load {memprof.extension}") == expected

    peaks = ",".join(ask(capture.path, "SELECT account_id FROM peak_moments"))
    named = f"SELECT * FROM account_rows WHERE id IN ({peaks})"
    assert ask(capture.path, named) == ask(model, named) != []

    memprof.command("expand", capture.path)
    assert ask(capture.path, questions) == expected


@pytest.fixture(scope="module")
def packed(memprof: Memprof, build: Builder) -> Capture:
    return memprof.record([build("many_stacks.c", "-O0"), 25])


def test_every_stack_keeps_its_figures(packed: Capture) -> None:
    rows = packed.tuples(SIZES_AND_CALLERS)
    assert len(rows) == STACKS
    for size, count, callers in rows:
        digits = "".join("01"[turn == "right"] for turn in re.findall(r"(left|right) \(", callers))
        assert (size, count) == (int(digits, 2) + 1, 25)
    assert packed.sqlite("SELECT sum(length(data)) AS bytes FROM packed_rows")[0]["bytes"] < 40 * STACKS


@pytest.mark.parametrize("table", ["pools", "sites", "leaks", "peaks", "stack_frames", "temporaries",
                                   "snapshot_leaks", "holders", "holder_sites", "types"])
def test_any_client_reads_the_summary(packed: Capture, tmp_path: Path, table: str) -> None:
    expanded = copy_of(packed, tmp_path)
    run(["sqlite3", expanded.path, "DELETE FROM allocation_chunks; DELETE FROM change_chunks"])
    packed.memprof.command("expand", expanded.path)
    assert packed.sqlite(f"SELECT * FROM {table}") == expanded.sqlite(f"SELECT * FROM {table}") != []


@pytest.mark.parametrize("table", ["accounts", "stack_nodes", "site_callers", "callers"])
def test_a_plain_client_is_told_how_to_read_the_rest(packed: Capture, table: str) -> None:
    assert "memprof expand" in run(["sqlite3", packed.path, f"SELECT * FROM {table}"], status=1).stderr
    count = f"SELECT count(*) AS count FROM {table}"
    assert packed.sqlite(count, extension=True) == packed.query(count)


def test_a_short_run_is_plain(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("many_stacks.c", "-O0"), 1])
    assert len(capture.sqlite(SIZES_AND_CALLERS)) == STACKS


def test_regrouping_reads_packed_rows(packed: Capture) -> None:
    sites = packed.memprof.rows("top", packed.path, "--depth", "9", "--function", "descend", "--limit", "100")
    assert len(sites) == 16


def test_commands_read_the_same_stacks_as_sql(packed: Capture) -> None:
    def turns(text: str) -> str:
        return "".join(word[0] for word in re.findall(r"\b(?:left|right)\b", text))

    folded = packed.memprof.command("export", packed.path, "--format=folded", "--function=descend").stdout
    lines = [line.rsplit(" ", 1) for line in folded.splitlines()]
    assert {turns(stack)[::-1]: int(value) for stack, value in lines} == {
        turns(callers): size * count for size, count, callers in packed.tuples(SIZES_AND_CALLERS)}


def test_one_connection_follows_a_running_capture(memprof: Memprof, build: Builder) -> None:
    capture, rounds = memprof.new_capture(), 40
    counts = """SELECT total_count, count(*) FROM accounts
                WHERE site_id IN (SELECT site_id FROM sites WHERE function = 'descend') GROUP BY 1"""
    with waiting(capture, [build("many_stacks.c", "-O0"), rounds, "wait"]) as program:
        with closing(sqlite3.connect(f"file:{capture.path}?mode=ro", uri=True)) as database:
            database.enable_load_extension(True)
            database.load_extension(str(memprof.extension))
            for done in range(1, rounds):
                # A command has the collector commit.
                wait_until(lambda: capture.tuples(counts) == [(done, STACKS)])
                assert database.execute(counts).fetchall() == [(done, STACKS)]
                program.advance()
        program.finish()
    assert capture.finished().tuples(counts) == [(rounds, STACKS)]


def test_symbolize_names_packed_stacks(packed: Capture, build: Builder, tmp_path: Path) -> None:
    program, shipped = build("many_stacks.c", "-O0"), tmp_path / "shipped"
    run(["strip", "-o", shipped, program])
    capture = packed.memprof.run([shipped, 25])
    assert not capture.tuples(SIZES_AND_CALLERS)
    packed.memprof.command("symbolize", capture.path, "--debug-dir", program.parent)
    by_site = "SELECT callstack, sum(bytes) FROM snapshot_leaks WHERE function = 'descend' GROUP BY 1"
    for sql in SIZES_AND_CALLERS, by_site:
        assert sorted(capture.tuples(sql)) == sorted(packed.tuples(sql))


def test_damage_is_an_error(packed: Capture, tmp_path: Path) -> None:
    damaged = copy_of(packed, tmp_path)
    run(["sqlite3", damaged.path, "UPDATE packed_rows SET data = CAST(x'01' || substr(data, 2) AS BLOB)"])
    assert "damaged" in packed.memprof.command("query", damaged.path, SIZES_AND_CALLERS, status=None).stderr
    shutil.copy(packed.path, damaged.path)
    run(["sqlite3", damaged.path, "UPDATE packed_rows SET data = substr(data, 2) WHERE id >> 32 = 1"])
    assert "damaged" in packed.memprof.command("top", damaged.path, "--functions", status=None).stderr
