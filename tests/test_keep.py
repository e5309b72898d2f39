"""--keep. A month is 720 times an hour, and here a round of requests stands for an hour or more."""
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import Builder, Capture, Memprof, wait_until
from support.scripted import waiting

ROUNDS, CACHED_BLOCKS = 48, 1000
REQUESTS = {"threads": 200, "processes": 10, "daemons": 4, "frames": 3000}
KEEP_S = 0.002


@dataclass
class Month:
    kind: str
    capture: Capture
    sizes: list[dict[str, int]]  # after each round: the bytes of each table


@pytest.fixture(scope="module")
def program(build: Builder) -> Path:
    return build("weeks.c", "-pthread")


@pytest.fixture(scope="module", params=REQUESTS)
def month(request: pytest.FixtureRequest, memprof: Memprof, program: Path) -> Month:
    kind, capture, sizes = request.param, memprof.new_capture(), []
    argv = [program, kind, ROUNDS, REQUESTS[kind], "wait"]
    with waiting(capture, argv, {"MEMPROF_KEEP": KEEP_S}) as service:
        for round_ in range(ROUNDS):
            if round_:
                service.advance()
            time.sleep(2 * KEEP_S)
            sizes.append(dict(capture.tuples("SELECT name, sum(payload) FROM dbstat GROUP BY name")))
        service.finish()
    return Month(kind, capture.finished(), sizes)


def test_no_table_grows(month: Month) -> None:
    # These fill up to a fixed number of rows as time passes.
    slow = {"pool_intervals", "rss_points", "mapping_history"}
    early, late = month.sizes[ROUNDS // 6:ROUNDS // 3], month.sizes[-ROUNDS // 3:]
    # Rows are folded in batches, so the least is what has stayed.
    growth = {table: min(sizes[table] for sizes in late) - min(sizes[table] for sizes in early)
              for table in month.sizes[0].keys() - slow}
    assert {table: gain for table, gain in growth.items() if gain > 4096} == {}


def test_totals_and_live_blocks_stay(month: Month) -> None:
    capture, requests = month.capture, ROUNDS * REQUESTS[month.kind]
    assert capture.value("SELECT sum(total_count) FROM sites WHERE function = 'churn_here'") == 3 * requests
    assert capture.tuples("SELECT path, calls FROM zone_stats") == [
        ("request", requests), ("request/parse", requests)]
    assert capture.tuples("SELECT function, kind, count(*) FROM live_at(9e18) WHERE function LIKE '%here'"
                          " GROUP BY 1, 2") == [("cache_here", "reachable", CACHED_BLOCKS),
                                                ("leak_here", "lost", ROUNDS)]
    dropped = capture.value("SELECT total(count) FROM problems WHERE kind = 'dropped_unfreed'")
    assert capture.value("SELECT count(*) FROM live_allocations") + dropped == capture.value(
        "SELECT sum(unfreed_count) FROM pools")
    per_request = {"threads": 1, "processes": 1, "daemons": 2, "frames": 0}[month.kind]
    assert capture.value("SELECT sum(ifnull(folded_count, 1)) FROM threads") == per_request * requests + 1


def test_the_blocks_that_stay_keep_their_verdicts(month: Month) -> None:
    assert not month.capture.query("SELECT * FROM live_allocations a JOIN processes p ON p.id = process_id"
                                   " WHERE folded_count OR function = 'leave_here' AND kind <> 'lost'")


@pytest.mark.parametrize("command", ["report", "leaks", "peak", "zones", "rss", "growth", "top --from -1ms"])
def test_commands_read_it(memprof: Memprof, month: Month, command: str) -> None:
    name, *options = command.split()
    result = memprof.command(name, month.capture.path, *options)
    assert result.stdout and "--keep" in result.stderr


def test_recent_events_are_whole(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.run([scripted, "churn=500", "hold=9", "sleep=1500", "release=4", "churn=70"],
                          "--keep", "1s")
    end_ns, horizon_ns = capture.tuples("SELECT duration_ns, dropped_before_ns FROM capture")[0]
    assert end_ns - 1.07e9 <= horizon_ns <= end_ns - 1e9
    counts = dict(capture.tuples("SELECT function, count(*) FROM allocations GROUP BY 1"))
    # A stalled machine can make even the last steps old.
    if capture.value("SELECT min(changed_ns) FROM site_totals WHERE total_count = 9") > horizon_ns:
        assert (counts["churn_here"], counts["hold_here"]) == (70, 9)
    assert capture.value("SELECT sum(total_count) FROM sites WHERE function = 'churn_here'") == 570


def test_a_shorter_run_loses_nothing(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.run([scripted, "churn=500", "threads=8", "sleep=500"], "--keep", "7d")
    assert capture.value("SELECT dropped_before_ns FROM capture") is None
    assert memprof.command("report", capture.path).stderr == ""


def test_a_series_of_snapshots_stays(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    options = {"MEMPROF_KEEP": "50ms", "MEMPROF_SNAPSHOT_EVERY": "10ms"}
    with waiting(capture, [scripted, "leak=7", "wait"], options) as program:
        memprof.command("snapshot", capture.path, "--name", "before")
        wait_until(lambda: capture.value("SELECT max(id) FROM snapshots") >= 120)
        old = "SELECT snapshot FROM snapshots WHERE id < 120"
        wait_until(lambda: len(capture.column(old)) <= 34)
        assert "before" in capture.column(old) and len(capture.column(old)) > 4
        assert "lost" in memprof.command("why", capture.path, "--function", "leak_here").stdout
        program.finish()
    memprof.command("holders", capture.finished().path, "--since", "before")
    for option in "--snapshot", "--since", "--from":
        refusal = memprof.command("leaks", capture.path, option, "before#1", status=2)
        assert "cannot be counted" in refusal.stderr


def test_it_works_with_a_cap(memprof: Memprof, program: Path) -> None:
    capture = memprof.run([program, "frames", 4, 50_000], "--keep", "300ms", "--max-size", "1M")
    assert capture.path.stat().st_size <= 1 << 20
    live = capture.value("SELECT count(*) FROM live_allocations WHERE function LIKE '%here'")
    assert live == CACHED_BLOCKS + 4


@pytest.mark.parametrize("value", ["0", "-1h", "soon"])
def test_a_bad_time_is_refused(memprof: Memprof, tmp_path: Path, value: str) -> None:
    assert "MEMPROF_KEEP" in memprof.command("run", "-o", tmp_path / "a.db", f"--keep={value}", "true",
                                             status=2).stderr
