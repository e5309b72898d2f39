"""--max-size with a thread or a process for each request."""
import shutil
from pathlib import Path

import pytest

from support import Builder, Capture, Memprof, run

LEAK_EVERY = 40
REQUESTS = {"threads": 12_000, "processes": 1200}


@pytest.fixture(scope="module", params=REQUESTS)
def kind(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture(scope="module")
def served(memprof: Memprof, build: Builder, kind: str) -> Capture:
    program = build("request_server.c", "-pthread")
    return memprof.run([program, kind, REQUESTS[kind], LEAK_EVERY], "--max-size", "1M")


def test_the_file_keeps_to_the_cap_and_says_how(served: Capture, kind: str) -> None:
    assert served.path.stat().st_size <= 1 << 20
    folded = served.value(f"SELECT sum(folded_count) FROM {kind}")
    assert f" {folded} ended {kind} " in served.value("SELECT detail FROM problems WHERE kind = 'folded'")
    assert served.value(f"SELECT sum(ifnull(folded_count, 1)) FROM {kind}") == REQUESTS[kind] + 1
    assert not served.query("SELECT * FROM problems WHERE kind = 'max_size_exceeded'")


def test_the_report_counts_the_folded_too(memprof: Memprof, served: Capture, kind: str) -> None:
    assert f"; {REQUESTS[kind] + 1:,} {kind}" in memprof.command("report", served.path).stdout


def test_totals_stay_exact(served: Capture, kind: str) -> None:
    count = REQUESTS[kind]
    assert served.value("SELECT sum(total_count) FROM sites WHERE function = 'churn_here'") == 3 * count
    assert served.tuples("SELECT path, calls, alloc_count FROM zone_stats WHERE path LIKE 'request%'") == [
        ("request", count, 2 * count), ("request/parse", count, count)]
    assert served.value("SELECT sum(count) FROM zone_buckets") == served.value(
        "SELECT sum(calls) FROM zone_stats")
    sums = "sum(total_bytes), sum(total_count), sum(unfreed_bytes), sum(unfreed_count)"
    for table in "processes", "accounts":
        assert served.tuples(f"SELECT {sums} FROM {table}") == served.tuples(f"SELECT {sums} FROM pools")
    assert served.value("SELECT sum(iif(changed_ns <= peak_ns, held_bytes, saved_at_peak)) - peak_bytes"
                        " FROM accounts, capture") == 0
    assert served.value("SELECT total(total_bytes) FROM mappings WHERE function = 'map_here'") == (
        8192 * count if kind == "processes" else 0)


def test_unfreed_blocks_keep_their_sites_and_verdicts(served: Capture, kind: str) -> None:
    by_kind = "SELECT function, kind, {} FROM {} GROUP BY 1, 2 ORDER BY 1, 2"
    assert served.tuples(by_kind.format("count(*)", "live_allocations")) == served.tuples(
        by_kind.format("sum(blocks)", "leaks"))
    lost = served.value("SELECT sum(blocks) FROM leaks WHERE function = 'leak_here'")
    assert lost == REQUESTS[kind] // LEAK_EVERY
    assert served.value("SELECT count(*) FROM live_at((SELECT duration_ns FROM capture))") == served.value(
        "SELECT sum(live_count) FROM pools")


@pytest.mark.parametrize("table, column, target", [
    ("allocations", "thread_id", "threads"), ("allocations", "account_id", "accounts"),
    ("allocations", "process_id", "processes"), ("zones", "place_id", "zone_places"),
    ("threads", "process_id", "processes"), ("zone_places", "thread_id", "threads"),
    ("zone_places", "parent_id", "zone_places"), ("zone_places", "path_id", "zone_places"),
    ("zone_buckets", "place_id", "zone_places"), ("accounts", "place_id", "zone_places"),
    ("mapping_totals", "process_id", "processes"), ("mapping_history", "mapping_id", "mapping_totals"),
    ("rss_points", "process_id", "processes"), ("peak_moments", "account_id", "accounts"),
    ("peak_moments", "thread_id", "threads"), ("snapshots", "process_id", "processes"),
    ("snapshot_totals", "account_id", "accounts"), ("leak_group_totals", "account_id", "accounts"),
])
def test_no_row_names_one_that_is_gone(served: Capture, table: str, column: str, target: str) -> None:
    assert not served.column(f"SELECT {column} FROM {table} WHERE {column} NOT IN (SELECT id FROM {target})")


@pytest.mark.parametrize("command",
                         ["report", "leaks", "peak", "zones", "rss", "growth", "top --zone request"])
def test_commands_read_it(memprof: Memprof, served: Capture, command: str) -> None:
    name, *options = command.split()
    assert memprof.command(name, served.path, *options).stdout


def test_a_few_ended_threads_keep_their_rows(memprof: Memprof, build: Builder) -> None:
    capture = memprof.run([build("scripted.c", "-pthread"), "threads=8", "threads=8", "churn=5000000"],
                          "--max-size", "1M")
    assert capture.value("SELECT dropped_before_ns FROM capture")
    threads = "SELECT count(DISTINCT thread_id) FROM live_allocations WHERE function = 'leak_here'"
    assert capture.value(threads) == 16


def test_what_ended_processes_left_counts_against_the_cap(memprof: Memprof, build: Builder) -> None:
    program = build("request_server.c", "-pthread")
    capture = memprof.run([program, "processes", 800, LEAK_EVERY, 700], "--max-size", "1M")
    assert capture.path.stat().st_size <= 1 << 20
    problems = dict(capture.tuples("SELECT kind, count FROM problems"))
    assert problems.keys() == {"folded", "dropped_unfreed"}
    leaks = "SELECT function, kind, sum(blocks) FROM leaks WHERE function LIKE '%here' GROUP BY 1, 2"
    assert capture.tuples(leaks) == [
        ("cache_here", "reachable", 800 * 700), ("leak_here", "lost", 800 // LEAK_EVERY)]
    left = "SELECT count(*) FROM live_allocations"
    assert capture.value(left) + problems["dropped_unfreed"] == capture.value(
        "SELECT sum(unfreed_count) FROM pools")
    assert "may lack some" in memprof.command("query", capture.path, left).stderr
    live = memprof.command("query", capture.path,
                           "SELECT count(*) FROM live_at((SELECT duration_ns FROM capture))")
    assert "may lack some" not in live.stderr


def test_a_folded_capture_can_be_named_afterwards(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    program, stripped = build("request_server.c", "-pthread"), tmp_path / "server"
    run(["strip", program, "-o", stripped])
    capture = memprof.run([stripped, "threads", REQUESTS["threads"], LEAK_EVERY], "--max-size", "1M")
    assert capture.value("SELECT max(id) > count(*) FROM accounts")
    shutil.copy(program, stripped)
    memprof.command("symbolize", capture.path)
    sites = "SELECT function, sum(total_count) FROM sites WHERE function LIKE '%here' GROUP BY 1"
    assert capture.tuples(sites) == [
        ("churn_here", 3 * REQUESTS["threads"]), ("leak_here", REQUESTS["threads"] // LEAK_EVERY)]
    assert capture.value("SELECT sum(bytes_at_peak) - capture.peak_bytes FROM sites, capture") == 0
