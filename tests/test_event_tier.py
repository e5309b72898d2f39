"""The store and the virtual tables, against a plain copy of a made-up history."""
import random
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import Builder, Capture, Memprof, run

MEGABYTE = 1 << 20
NEVER_NS = (1 << 63) - 1
HELD, ALLOCATION, FREE, MOVE, HANDOVER, PROCESS_END = range(6)


@dataclass
class History:
    """`capture` holds packed events. `plain` has the model's rows behind the views of an expanded capture."""

    capture: Capture
    plain: Capture
    through_extension: bool = True

    def assert_same(self, *queries: str | tuple[str, str]) -> None:
        """Each query, or each pair of one for the capture and one for the model, gives the same rows."""
        pairs = [(query, query) if isinstance(query, str) else query for query in queries]
        found = answers(self.capture, [packed for packed, _ in pairs], self.through_extension)
        expected = answers(self.plain, [plain for _, plain in pairs], through_extension=False)
        assert dict(zip(pairs, found, strict=True)) == dict(zip(pairs, expected, strict=True))


def answers(capture: Capture, queries: list[str], through_extension: bool) -> list[str]:
    """A digest of each query's rows."""
    script = "".join(f"CREATE TEMP VIEW q{i} AS {query}; SELECT hex(sha3_query('SELECT * FROM q{i}'));\n"
                     for i, query in enumerate(queries))
    load = ["-cmd", f".load {capture.memprof.extension}"] if through_extension else []
    return run(["sqlite3", "-bail", "-readonly", *load, capture.path], input=script).stdout.splitlines()


def make_history(memprof: Memprof, seed: int, steps: int, max_bytes: int = 0) -> History:
    capture, plain = memprof.new_capture(), memprof.new_capture()
    model = plain.path.with_name("model.db")
    run([memprof.test_program("made_up_capture"), capture.path, model, seed, steps, max_bytes])
    shutil.copy(capture.path, plain.path)
    run(["sqlite3", "-bail", plain.path],
        input="DELETE FROM allocation_chunks; DELETE FROM change_chunks; DELETE FROM zone_chunks")
    memprof.command("expand", plain.path)
    tables = {"allocation_rows": "allocations", "zone_rows": "zones", "changes": "changes",
              "verdict_groups": "verdict_groups"}
    copies = "".join(f"""DROP VIEW IF EXISTS main.{name}; CREATE TABLE {name} AS SELECT * FROM model.{source};
                         CREATE INDEX {name}_by_id ON {name} (id);""" for name, source in tables.items())
    run(["sqlite3", "-bail", plain.path],
        input=f"PRAGMA synchronous = OFF; ATTACH '{model}' AS model; {copies}")
    return History(capture, plain)


@pytest.fixture(scope="module")
def large(memprof: Memprof) -> History:
    history = make_history(memprof, seed=1, steps=450_000)
    assert history.capture.sqlite("SELECT 1 FROM sqlite_schema WHERE name = 'allocation_rows'") == []
    return history


def held_at(time: object) -> str:
    """The model's latest change to each block that is held then. A process holds its blocks at its end_ns."""
    return f"""SELECT * FROM (SELECT *, max(rowid) FROM changes
                              WHERE time_ns + (kind = {PROCESS_END}) <= {time} GROUP BY id)
               WHERE kind NOT IN ({FREE}, {PROCESS_END})"""


def live_at(time: object) -> tuple[str, str]:
    lasting = "address, size, thread, zone_id, frame, alloc_ns, free_ns, free_thread, free_zone, a.kind"
    return (f"SELECT id, account_id, site_id, pool, process_id, pid, {lasting} FROM live_at({time}) a",
            f"""SELECT h.id, h.account_id, c.site_id, o.pool, h.process_id, p.pid, {lasting}
                FROM ({held_at(time)}) h JOIN allocations a USING (id) JOIN accounts c ON c.id = h.account_id
                JOIN site_totals s ON s.id = c.site_id JOIN pool_totals o ON o.id = s.pool_id
                JOIN processes p ON p.id = h.process_id ORDER BY h.id""")


EVERYTHING = [f"SELECT * FROM {table} ORDER BY id" for table in ("allocations", "live_allocations", "zones")]


def test_virtual_tables_hold_every_value(large: History) -> None:
    large.assert_same(*EVERYTHING)
    for table in ("allocations", "zones"):
        query = f"SELECT * FROM {table} WHERE id = 1"
        assert list(large.capture.query(query)[0].items()) == list(large.plain.sqlite(query)[0].items())


@pytest.mark.parametrize("steps", [0, 1, 300, 30_000])
def test_a_small_capture_is_expanded(memprof: Memprof, steps: int) -> None:
    history = make_history(memprof, seed=steps, steps=steps)
    history.assert_same(*EVERYTHING, live_at(1e18))
    History(history.capture, history.plain, through_extension=False).assert_same(*EVERYTHING)


def test_expand_writes_the_same_rows(memprof: Memprof, large: History) -> None:
    copy = memprof.new_capture()
    shutil.copy(large.capture.path, copy.path)
    with ThreadPoolExecutor() as at_once:
        list(at_once.map(lambda _: memprof.command("expand", copy.path), range(4)))
    assert copy.sqlite("SELECT count(*) > 150000 AS many FROM allocations") == [{"many": 1}]
    assert copy.sqlite("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    History(copy, large.plain, through_extension=False).assert_same(*EVERYTHING)


@pytest.mark.parametrize("table, columns", [
    ("allocations", "id address size zone_id frame alloc_ns free_ns thread_id account_id"
                    " process_id free_zone_id"),
    ("zones", "id parent_id frame start_ns end_ns duration_ns self_ns alloc_bytes depth place_id")])
def test_conditions_lose_no_row(large: History, table: str, columns: str) -> None:
    chance = random.Random(2)
    rows = large.plain.sqlite(f"SELECT * FROM {table} WHERE id % 997 = 0 OR id % 65536 IN (0, 1)")

    def condition(column: str) -> str:
        value = chance.choice(rows)[column] or 0
        literal = chance.choice([value, value, f"{value}.5", f"'{value}'", -1, -0.5, 0,
                                 "NULL", "'text'", "1e30"])
        return chance.choice([f"{column} {sign} {literal}" for sign in ("=", "<", "<=", ">", ">=")] + [
            f"{column} BETWEEN {value} AND {value} + 9000", f"{column} = {value}",
            f"{column} IN ({value}, {literal}, 1)", f"{column} IS NULL",
            f"{column} IS NOT NULL"])

    names = columns.split()
    conditions = [condition(column) for column in names for _ in range(4)]
    conditions += [chance.choice([" AND ", " AND ", " OR "]).join(map(condition, chance.sample(names, 2)))
                   for _ in range(30)]
    large.assert_same(*(f"SELECT count(*), sum(id) FROM {table} WHERE {text}" for text in conditions))


def test_live_at(large: History) -> None:
    (block,) = large.plain.sqlite(
        "SELECT alloc_ns, free_ns FROM allocations WHERE free_ns AND id > 70000 LIMIT 1")
    ends = large.capture.column("SELECT end_ns FROM processes")
    (move,) = large.plain.sqlite(f"SELECT max(time_ns) FROM changes WHERE kind = {MOVE} AND id < 60000")
    times = [time + step for time in (*block.values(), *move.values()) for step in (-1, 0)]
    times += [time + step for time in ends for step in (0, 1)]
    large.assert_same(*map(live_at, [*times, 0, -5, "NULL", 1e6 + 0.5, 1e30]))
    assert large.capture.value("SELECT count(*) FROM live_at(1e30) WHERE size = 1 OR id < 100") > 0


@pytest.mark.parametrize("source", ["live_at", "live_at('soon')"])
def test_live_at_needs_a_time(memprof: Memprof, large: History, source: str) -> None:
    assert "live_at needs a time" in memprof.command("query", large.capture.path, f"SELECT * FROM {source}",
                                                     status=2).stderr


def test_scans_at_different_times_do_not_share_accounts(memprof: Memprof) -> None:
    history = make_history(memprof, seed=7, steps=5000)
    times = [time for (time,) in modelled(history, "SELECT time_ns FROM changes WHERE rowid % 500 = 0")]
    sums = "(SELECT sum(account_id * process_id) FROM {})"
    history.assert_same((
        f"SELECT {sums.format('live_at(value)')} FROM json_each('{times}')",
        " UNION ALL ".join(f"SELECT {sums.format(f'({held_at(time)})')}" for time in times)))


def printed(history: History, *arguments: object) -> list[tuple[int, ...]]:
    program = history.capture.memprof.test_program("print_events")
    lines = run([program, history.capture.path, *map(str, arguments)]).stdout.splitlines()
    return [tuple(map(int, line.split())) for line in lines]


def modelled(history: History, sql: str) -> list[tuple[int, ...]]:
    with closing(sqlite3.connect(history.plain.path)) as database:
        return database.execute(sql).fetchall()


def test_verdicts_keep_their_groups(large: History) -> None:
    assert printed(large, "verdicts") == modelled(large, "SELECT * FROM verdict_groups ORDER BY id") != []


def assert_replayed(history: History, start: int, end: int,
                    divisors: tuple[int, int, int] = (0, 0, 0)) -> None:
    def chosen(account: str, process: str) -> str:
        ids = zip((account, "thread_id", process), divisors, strict=True)
        return " AND ".join(f"{name} % {divisor} > 0" if divisor else "1" for name, divisor in ids)

    before = chosen(f"iif(c.kind = {MOVE}, previous_id, c.account_id)",
                    f"iif(c.kind = {HANDOVER}, previous_id, c.process_id)")
    expected = modelled(history, f"""
        WITH c AS (SELECT {start} AS time_ns, {HELD} AS kind, h.id, h.account_id, h.process_id,
                          0 AS previous_id, 0 AS is_prompt, 0 AS mover, 0 AS mover_frame
                   FROM ({held_at(start)}) h JOIN allocation_rows USING (id) WHERE alloc_ns < {start}
                   UNION ALL SELECT time_ns, kind, id, account_id, process_id, previous_id, is_prompt, mover,
                                    mover_frame FROM changes
                   WHERE time_ns + (kind IN ({ALLOCATION}, {PROCESS_END})) > {start} AND time_ns < {end})
        SELECT c.*, c.kind > {ALLOCATION} AND {before} AS was,
               c.kind NOT IN ({FREE}, {PROCESS_END}) AND {chosen("c.account_id", "c.process_id")} AS is_now,
               size, thread_id, frame, coalesce(zone_id, 0), size, 1
        FROM c JOIN allocation_rows USING (id) WHERE was OR is_now""")
    found = printed(history, start, end, *divisors, 0)

    # The blocks of one process's end, and its handovers, may come in any order.
    ranks = {HELD: 0, FREE: 1, ALLOCATION: 2, MOVE: 3, HANDOVER: 3, PROCESS_END: 4}
    order = [(time, ranks[kind]) for time, kind, *_ in found]
    assert order == sorted(order)
    assert sorted(found) == sorted(expected)
    only_changes = printed(history, start, end, *divisors, 1)
    assert sorted(only_changes) == sorted(row for row in found if row[1] != HELD)

    def briefly(rows: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
        return sorted(row[:4] + row[9:12] + row[15:] for row in rows)

    only_accounts = printed(history, start, end, *divisors, 2)
    assert [(time, ranks[kind]) for time, kind, *_ in only_accounts] == order
    assert briefly(only_accounts) == briefly(found)


def test_a_replay_gives_every_change_in_order(large: History) -> None:
    assert len(modelled(large, "SELECT DISTINCT kind FROM changes")) == 5
    ((start, end),) = modelled(large, "SELECT min(alloc_ns), max(alloc_ns) FROM allocation_rows"
                                      " WHERE id BETWEEN 60000 AND 80000")
    assert_replayed(large, start, end)


def test_a_replay_of_a_moment_finds_changes_to_old_blocks(large: History) -> None:
    latest = f"SELECT max(time_ns) FROM changes WHERE id < 65536 AND kind >= {FREE} GROUP BY kind"
    for (time,) in modelled(large, latest):
        assert_replayed(large, time - 1, time + 1)


def test_a_replay_of_any_window_and_choice(memprof: Memprof) -> None:
    history = make_history(memprof, seed=8, steps=6000)
    assert_replayed(history, 0, NEVER_NS)
    chance = random.Random(9)
    moments = [time + step for (time,) in modelled(history, """
        SELECT min(time_ns) FROM changes GROUP BY kind, rowid / 2000
        UNION SELECT time_ns FROM changes GROUP BY time_ns HAVING count(*) = 2 AND min(id) % 40 = 0""")
               for step in (0, 0, 1)]
    for _ in range(25):
        start, end = sorted(chance.sample(sorted({0, NEVER_NS, *moments}), 2))
        accounts, threads, processes = (chance.choice([0, 2, 3]) for _ in range(3))
        assert_replayed(history, start, end, (accounts, threads, processes))


def test_a_replay_weighs_sampled_blocks_as_the_totals_do(memprof: Memprof, engine_program: Path) -> None:
    capture = memprof.run([engine_program, 20], "--sample", "4K")
    made = [event[-2:] for event in printed(History(capture, capture), 0, NEVER_NS, 0, 0, 0, 0)
            if event[1] == ALLOCATION]
    assert [tuple(map(sum, zip(*made, strict=True)))] == capture.tuples(
        "SELECT sum(total_bytes), sum(total_count) FROM pools")


def test_joins(large: History) -> None:
    times = "(SELECT alloc_ns AS t FROM allocations WHERE id % 40000 = 0)"
    large.assert_same(
        "SELECT z.name, sum(a.size) FROM allocations a JOIN zones z ON z.id = a.zone_id GROUP BY 1",
        "SELECT sum(a.id) FROM zones z CROSS JOIN allocations a ON a.zone_id = z.id WHERE z.id % 9 = 0",
        "SELECT sum(c.id * p.depth) FROM zones c JOIN zones p ON p.id = c.parent_id",
        "SELECT sum((SELECT size FROM allocations WHERE id = z.id * 3)) FROM zones z",
        (f"SELECT t, count(*) FROM {times}, live_at(t) WHERE thread < 200 GROUP BY t",
         f"""SELECT t, count(*) FROM {times}, allocations
             WHERE thread < 200 AND alloc_ns <= t AND coalesce(free_ns > t, 1) GROUP BY t"""))


def test_long_scans_that_nest_and_stop_early(large: History) -> None:
    """From its third large chunk on, a scan has the next one unpacked on another thread."""
    assert large.capture.value("SELECT count(*) FROM allocation_chunks WHERE count >= 8192") > 4
    large.assert_same(
        "SELECT * FROM allocations WHERE size > 8 ORDER BY id LIMIT 5 OFFSET 120000",
        """SELECT a.id, (SELECT sum(b.address % 1000) FROM allocations b WHERE b.size < a.size), a.address
           FROM allocations a WHERE a.size > 0 AND a.id % 30000 = 0 ORDER BY a.id""")


def test_the_histogram_of_durations_counts_every_zone(large: History) -> None:
    large.assert_same(
        ("SELECT * FROM zone_buckets ORDER BY 1, 2",
         """SELECT place_id, d >> shift << shift, count(*) FROM (SELECT place_id, duration_ns AS d,
                   max(floor(log2(duration_ns + 0.5)) - 5, 0) AS shift FROM zone_rows) GROUP BY 1, 2"""))


def test_max_size_keeps_whatever_outlived_the_horizon(memprof: Memprof) -> None:
    cap = 2 * MEGABYTE
    history = make_history(memprof, seed=3, steps=600_000, max_bytes=cap)
    capture = history.capture
    assert capture.path.stat().st_size <= cap
    horizon, end = capture.tuples("SELECT dropped_before_ns, duration_ns FROM capture")[0]
    assert 0 < horizon < end * 0.95
    history.assert_same(
        "SELECT * FROM live_allocations ORDER BY id", live_at(horizon), live_at((horizon + end) // 2),
        f"SELECT * FROM allocations WHERE free_ns >= {horizon} ORDER BY id",
        f"SELECT * FROM zones WHERE end_ns >= {horizon} ORDER BY id")
    assert_replayed(history, horizon, horizon + (end - horizon) // 50)
    assert capture.sqlite("SELECT * FROM problems") == []

    for sql, warned in [("SELECT count(*) FROM allocations", True), ("SELECT count(*) FROM zones", True),
                        ("SELECT count(*) FROM messages", True), ("SELECT count(*) FROM frames", True),
                        (f"SELECT count(*) FROM live_at({horizon - 16})", True),
                        (f"SELECT max(frame) FROM allocations WHERE alloc_ns >= {horizon}", False),
                        ("SELECT count(*) FROM live_allocations", False), ("SELECT * FROM pools", False)]:
        assert ("--max-size dropped" in memprof.command("query", capture.path, sql).stderr) == warned, sql
    assert "--max-size dropped" in run(["sqlite3", "-cmd", f".load {memprof.extension}", capture.path,
                                        "SELECT count(*) FROM allocations"]).stderr


def test_a_cap_too_small_for_the_live_blocks_is_a_problem(memprof: Memprof) -> None:
    history = make_history(memprof, seed=5, steps=100_000, max_bytes=100_000)
    history.assert_same("SELECT * FROM live_allocations ORDER BY id")
    assert history.capture.column("SELECT kind FROM problems") == ["max_size_exceeded"]


def test_sampled_histograms_add_up_to_the_totals(memprof: Memprof, engine_program: Path) -> None:
    capture = memprof.run([engine_program, 20], "--sample", "4K")
    assert capture.value("SELECT count(*) FROM sites WHERE tracked") > 0
    assert (capture.tuples("SELECT pool, sum(count), sum(bytes) FROM size_histogram GROUP BY 1")
            == capture.tuples("SELECT pool, total_count, total_bytes FROM pools ORDER BY 1"))


@pytest.mark.parametrize("blocks", [20, 20_001], ids=["expanded", "packed"])
def test_a_real_program_s_frees_and_tags(memprof: Memprof, build: Builder, blocks: int) -> None:
    capture = memprof.run([build("every_subject.c", "-pthread"), blocks], "--free-stacks")
    frees = """SELECT pool, zone, frame, free_zone, free_frame, free_function, count(*) AS blocks
               FROM allocations WHERE size BETWEEN 50000 AND 50005 GROUP BY pool, free_zone"""
    assert capture.tuples(frees) == [("cache", "load", 0, None, None, None, 1),
                                     ("heap", "load", 0, "unload", 10, "main", 2),
                                     ("image", "load", 0, "unload", 10, "main", 3)]
    assert capture.tuples("""SELECT count(*), min(free_zone_id = zone_id), min(free_frame = frame),
                                    min(free_callstack GLOB 'update (*) <- main (*')
                             FROM allocations
                             WHERE size = 32 AND zone = 'update'""") == [(10 * blocks, 1, 1, 1)]
    assert capture.value("""SELECT min(a.callers = c.callers) FROM live_allocations a
                            JOIN callers c USING (callers_id) WHERE a.callers GLOB '*main*_start*'""") == 1

    # One texture is tagged long after the peak.
    at_peak = """SELECT site_id, sum(size) FROM live_at((SELECT peak_ns FROM capture))
                 WHERE NOT tracked GROUP BY 1"""
    assert capture.tuples(at_peak) == capture.tuples(
        "SELECT site_id, bytes_at_peak FROM sites WHERE bytes_at_peak > 0 ORDER BY 1")
    memprof.command("expand", capture.path)
    assert capture.sqlite(frees) == capture.query(frees)


def test_a_new_zone_for_every_event(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("zone_per_event.c")])
    assert capture.tuples("""
        SELECT pool, count(*), min(a.size = z.value % 251 + 1 AND a.free_ns BETWEEN z.start_ns AND z.end_ns)
        FROM allocations a CROSS JOIN zones z ON z.id = a.free_zone_id
        WHERE a.zone = 'allocate' AND a.free_zone = 'release' GROUP BY 1""") == [
        ("heap", 75_000, 1), ("second", 75_000, 1)]
    for pool in "heap", "first", "second":
        assert capture.value(f"""
            SELECT peak_bytes = (SELECT sum(size) FROM live_at(peak_ns) WHERE pool = p.pool)
            FROM pools p WHERE pool = '{pool}'""") == 1
