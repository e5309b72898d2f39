"""Zones and pool scopes follow fibers, and stay sound where a switch is not seen."""
import json
import os
import sys
from pathlib import Path

import pytest

from support import ROOT, Builder, Capture, Memprof, Row, started
from support.service import attached

NAP_NS = 19_000_000  # a little less than the programs sleep
PLACES = "SELECT pool, zone_path FROM allocations WHERE size BETWEEN 1001 AND 1009 ORDER BY size, id"
PROBLEMS = "SELECT DISTINCT kind FROM problems ORDER BY 1"


@pytest.fixture(scope="module", name="scenarios")
def build_scenarios(build: Builder) -> Path:
    return build("fibers/scenarios.c", "-pthread")


def pools(capture: Capture) -> list[str]:
    return [pool for pool, _ in capture.tuples(PLACES)]


@pytest.mark.parametrize("scenario, expected, problems", [
    ("pools", "image audio heap image audio heap", []),
    ("resumed_twice", "image image image", []),
    ("jumped_out", "audio level", ["unbalanced_pool"]),
    ("left_elsewhere", "image audio level", ["unbalanced_pool"]),
])
def test_pool_scopes(memprof: Memprof, scenarios: Path, scenario: str, expected: str,
                     problems: list[str]) -> None:
    capture = memprof.record([scenarios, scenario])
    assert pools(capture) == expected.split()
    assert capture.column(PROBLEMS) == problems


def test_time_suspended_is_told_from_time_running(memprof: Memprof, scenarios: Path) -> None:
    capture = memprof.record([scenarios, "loading"])
    assert capture.tuples(PLACES) == [("image", "load/read"), ("heap", "schedule"), ("image", "load/decode"),
                                      ("heap", "schedule")]
    columns = "path, suspended_ns, running_ns, self_ns"
    calls = capture.tuples(f"SELECT {columns} FROM zones ORDER BY path")
    assert calls == capture.tuples(f"SELECT {columns} FROM zone_stats ORDER BY path")
    load, decode, read, schedule = calls
    assert load[1] == read[1] >= 3 * NAP_NS and decode[1] == 0
    assert min(read[2], decode[2]) >= NAP_NS and load[2] == load[3] + read[2] + decode[2]
    assert schedule[1] >= load[2] and schedule[2] == schedule[3] >= load[1]
    assert capture.tuples("SELECT name, fiber FROM zones ORDER BY id") == [
        ("schedule", None), ("load", "fiber 1"), ("read", "fiber 1"), ("decode", "fiber 1")]
    assert capture.column(PROBLEMS) == []


def test_commands_tell_it_too(memprof: Memprof, scenarios: Path) -> None:
    capture = memprof.record([scenarios, "loading"])
    expected = capture.tuples("SELECT name, running_ns, suspended_ns FROM zones ORDER BY name")
    for window in [], ["--from", "1ns"]:
        rows = memprof.rows("zones", capture.path, *window)
        assert sorted((row["name"], row["running_ns"], row["suspended_ns"]) for row in rows) == expected
    assert "suspended" in memprof.command("zones", capture.path).stdout.lower()

    trace = capture.path.with_name("trace.json")
    memprof.command("export", capture.path, "--format", "chrome", "-o", trace)
    events = json.loads(trace.read_text())["traceEvents"]
    tracks = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    slices = [event for event in events if event.get("cat") in ("zone", "suspension")]
    assert sorted((tracks[event["tid"]], event["name"]) for event in slices) == [
        ("fiber 1", "(suspended)"), ("fiber 1", "decode"), ("fiber 1", "load"), ("fiber 1", "read"),
        ("scenarios", "(suspended)"), ("scenarios", "(suspended)"), ("scenarios", "schedule")]
    assert sorted((event["name"], event["args"]["running_ns"], event["args"]["suspended_ns"])
                  for event in slices if "suspended_ns" in event.get("args", {})) == expected[1:]


def test_a_job_counts_in_the_frame_in_which_it_ran(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("fibers/hitch.c")])
    unit_ns = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
    ran_ns = {}
    for row in memprof.rows("frames", capture.path, "--show", "slowest"):
        if row["zones_by_self_time"]:
            _, number, unit = row["zones_by_self_time"].split()
            ran_ns[row["frame"]] = float(number) * unit_ns[unit]
            assert ran_ns[row["frame"]] <= 1.01 * row["duration_ns"]
    assert ran_ns[1] >= 19e6 and 2 not in ran_ns
    assert sum(ran_ns.values()) == pytest.approx(capture.value("SELECT self_ns FROM zones"), rel=0.01)


def test_a_named_fiber_outlives_its_thread(memprof: Memprof, scenarios: Path) -> None:
    capture = memprof.record([scenarios, "named", 300])
    assert capture.tuples(PLACES) == [("image", "load"), ("heap", None), ("image", "load"), ("heap", None)]
    assert capture.tuples(f"SELECT fiber, thread_name, alloc_count, running_ns >= {2 * NAP_NS},"
                          f" suspended_ns >= {NAP_NS} FROM zones WHERE name = 'load'") == [
        ("<b>job</b> 7", "second half", 2, 1, 1)]
    (row,) = memprof.rows("top", capture.path, "--by", "total", "--thread", "second half", "--zone", "load")
    assert row["bytes"] == 1003
    assert capture.column(PROBLEMS) == []


def test_tracys_macros_announce_a_switch(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("fibers/tracy_fiber.cpp", "-DTRACY_ENABLE", "-DTRACY_FIBERS",
                                    f"-I{ROOT / 'include/memprof/compat'}")])
    assert [zone for _, zone in capture.tuples(PLACES)] == ["first", "job", "second"]
    assert capture.tuples("SELECT fiber, running_ns >= 95e6 FROM zones WHERE name = 'job'") == [
        ("fiber one", 1)]
    assert capture.column(PROBLEMS) == []


def test_a_child_goes_on_in_the_fiber_that_forked(memprof: Memprof, scenarios: Path) -> None:
    capture = memprof.record([scenarios, "forked"])
    assert capture.tuples(PLACES) == [("image", "child"), ("heap", None), ("image", "child")]
    assert capture.tuples("SELECT name, fiber NOT NULL, suspended_ns > 0 FROM zones ORDER BY id") == [
        ("before", 1, 0), ("child", 1, 1)]
    assert capture.column(PROBLEMS) == []


def test_a_jump_out_of_a_new_fiber_leaves_it(memprof: Memprof, scenarios: Path) -> None:
    capture = memprof.record([scenarios, "started_then_jumps"])
    assert capture.tuples(PLACES) == [("heap", "job"), ("image", "schedule")]
    assert capture.column(PROBLEMS) == []


@pytest.mark.parametrize("thread", ["same", "other"])
@pytest.mark.parametrize("kind", ["boost", "coroutines"])
def test_switches_that_nobody_announces(memprof: Memprof, build: Builder, kind: str, thread: str) -> None:
    program = build("fibers/unannounced.cpp", "-std=c++20", "-pthread", "-lboost_context")
    capture = memprof.record([program, kind, thread])
    assert capture.tuples(PLACES)[-1] == ("level", "main")
    assert pools(capture) == ["scheduler", "level"]
    times = dict(capture.tuples("SELECT name, total_ns FROM zone_totals WHERE calls = 1"))
    assert times["image"] >= NAP_NS and times["audio"] >= 2 * NAP_NS
    (audio,) = capture.query("SELECT cut, duration_ns FROM zones WHERE name = 'audio'")
    assert audio["cut"] == (kind == "coroutines" and thread == "same")
    assert audio["cut"] or audio["duration_ns"] == times["audio"]
    assert capture.column(PROBLEMS) == ["unbalanced_pool", "unbalanced_zone"]


def test_unseen_switches_keep_times_true_and_the_tree_small(memprof: Memprof, scenarios: Path) -> None:
    few, many = (memprof.record([scenarios, "interleaved", count]) for count in (2000, 40_000))
    nodes = "SELECT count(*) FROM zone_places"
    assert many.value(nodes) <= few.value(nodes) + 2 and many.value("SELECT count(*) FROM fibers") < 300
    # The zones must begin and end in the order of the program's steps.
    rows = iter(many.query("SELECT * FROM zones WHERE name <> 'loop' ORDER BY id"))
    running: dict[str, list[Row]] = {}
    times = []
    for job, step in map(str.split, many.result.stdout.splitlines()):
        if step in "01":
            running.setdefault(job, []).append(next(rows))
            times.append(running[job][-1]["start_ns"])
        elif not (zone := running[job].pop())["cut"]:
            times.append(zone["end_ns"])
    assert times == sorted(times) and len(times) > 39_900


def test_another_librarys_swapcontext_is_left_alone(memprof: Memprof, build: Builder,
                                                    scenarios: Path) -> None:
    capture = memprof.record([scenarios, "pools"], libraries=[build.library("fibers/other_swapcontext.c")])
    assert pools(capture)[-1] == "heap" and capture.column(PROBLEMS) == ["unbalanced_pool"]


def test_a_fiber_for_each_job_adds_no_rows(memprof: Memprof, scenarios: Path) -> None:
    counts = ", ".join(f"(SELECT count(*) FROM {table}) AS {table}"
                       for table in ("fibers", "threads", "zone_places", "accounts"))
    few, many = (memprof.record([scenarios, "many_jobs", count]) for count in (1000, 20_000))
    assert few.query(f"SELECT {counts}") == many.query(f"SELECT {counts}")
    assert many.tuples("SELECT name, sum(calls), sum(open_calls) FROM zone_stats GROUP BY 1") == [
        ("job", 40_000, 20_000), ("named job", 20_000, 0)]
    assert many.column("SELECT fiber FROM zones WHERE name = 'named job' ORDER BY id") == [
        f"job {i}" for i in range(20_000)]
    assert many.tuples("SELECT DISTINCT size, pool FROM allocations WHERE size IN (1001, 1002)") == [
        (1001, "image"), (1002, "level")]
    assert many.column(PROBLEMS) == []


def test_abandoned_fibers_reach_a_limit(memprof: Memprof, scenarios: Path) -> None:
    capture = memprof.record([scenarios, "many_abandoned", 300_000])
    assert pools(capture) == ["level", "audio", "level"]
    assert capture.tuples("SELECT calls, open_calls FROM zone_stats") == [(300_000, 300_000)]
    assert capture.value("SELECT count(*) FROM fibers") < 140_000
    assert capture.column(PROBLEMS) == ["limit"]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="attaching works only on x86-64")
def test_attaching_to_a_thread_that_is_on_a_fiber(memprof: Memprof, scenarios: Path) -> None:
    with started([scenarios, "served", 10]) as process:
        assert process.stdin and process.stdout

        def serve(rounds: int) -> None:
            assert process.stdin and process.stdout
            for _ in range(rounds):
                print(file=process.stdin, flush=True)
                assert process.stdout.readline() == "ready\n"

        assert process.stdout.readline() == "ready\n"
        for _ in range(2):
            with attached(memprof, process.pid) as capture:
                serve(3)
            serve(2)
            assert capture.tuples(PLACES) == [("image", "job")] * 3 + [("heap", "schedule")] * 3 + [
                ("image", "job")] * 3
            assert capture.tuples("SELECT DISTINCT name, fiber NOT NULL FROM zones ORDER BY 1") == [
                ("job", 1), ("schedule", 0)]
            assert capture.column(PROBLEMS) == []
        process.stdin.close()
        assert process.wait() == 0


def test_a_context_that_is_restored_by_hand(memprof: Memprof, build: Builder) -> None:
    assert memprof.record([build("fibers/restored_by_hand.c")]).tuples(PLACES) == [("heap", "main")]


def test_contexts_stay_as_they_are_without_instrumentation(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("fibers/uninstrumented.c", f"-I{ROOT}")])
    assert capture.tuples(PLACES) == [("heap", None)]


def test_fibers_of_a_library_that_is_loaded_later(memprof: Memprof, build: Builder) -> None:
    library = build("fibers/scenarios.c", "-shared", "-fPIC")
    script = f"import ctypes; ctypes.CDLL('{library}').main(2, (ctypes.c_char_p * 2)(b'', b'loading'))"
    capture = memprof.record([sys.executable, "-c", script])
    assert capture.tuples("SELECT path, open, suspended_ns > 0 FROM zones ORDER BY id") == [
        ("schedule", 0, 1), ("load", 0, 1), ("load/read", 0, 1), ("load/decode", 0, 0)]
