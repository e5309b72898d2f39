"""Sites that keep growing, in a program of known shapes and in a running server."""
import socket
from pathlib import Path

import pytest

from support import ROOT, Argument, Builder, Capture, Memprof, Row, run, started, wait_until


def test_only_leaks_grow(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("growing.c"), 900])
    rows = memprof.rows("growth", capture.path)
    assert [(row["function"], row["trend"]) for row in rows] == [
        ("fast_leak", "steady"), ("slow_leak", "steady"), ("late_leak", "recent")]
    assert rows[0]["growth_per_s_bytes"] == pytest.approx(10 * rows[1]["growth_per_s_bytes"], rel=0.1)
    mean_rate = 900 * 1000 / capture.value("SELECT (max(alloc_ns) - min(alloc_ns)) / 1e9 FROM allocations")
    assert rows[0]["growth_per_s_bytes"] == pytest.approx(mean_rate, rel=0.5)
    assert [row["function"] for row in capture.sqlite("SELECT function FROM growth")] == [
        row["function"] for row in rows]
    assert memprof.rows("growth", capture.path, "--function", "slow_leak") == [rows[1]]


@pytest.fixture(scope="module")
def elsewhere(memprof: Memprof, build: Builder) -> Capture:
    return memprof.record([build("growing_elsewhere.c")])


def growers(capture: Capture, *options: Argument) -> dict[str, Row]:
    return {row["function"]: row for row in capture.memprof.rows("growth", capture.path, *options)}


THROUGHOUT = {"map_segment", "append_always", "add_entry"}


def test_mappings_buffers_and_late_leaks(memprof: Memprof, elsewhere: Capture) -> None:
    rows = growers(elsewhere)
    assert set(rows) == THROUGHOUT | {"second_half", "last_twentieth"}
    assert [rows[name]["trend"] for name in ("append_always", "last_twentieth")] == ["doubling", "recent"]
    assert (rows["map_segment"]["kind"], rows["map_segment"]["live_bytes"]) == ("anonymous", 1000 << 14)
    columns = "function, kind, pool, trend, growth_per_s_bytes, grown_bytes, since_ns, live_bytes, live_count"
    assert elsewhere.sqlite(f"SELECT {columns} FROM growth") == [
        {name: row[name] for name in columns.split(", ")} for row in rows.values()]
    assert "anonymous mapping" in memprof.command("growth", elsewhere.path).stdout


def test_the_callers_that_grew(elsewhere: Capture) -> None:
    via = growers(elsewhere)["add_entry"]["via"]
    assert "on_request" in via and "preload" not in via
    assert set(growers(elsewhere, "--function", "on_request")) == {"add_entry"}
    assert growers(elsewhere, "--function", "preload") == {}
    assert "on_request" in growers(elsewhere, "--depth", "4")["add_entry"]["callstack"]
    assert "on_request" in growers(elsewhere, "--skip", "add_entry,insert,cache_put")


def test_processes_and_windows(elsewhere: Capture) -> None:
    parent, child = elsewhere.column("SELECT pid FROM processes ORDER BY id")
    assert set(growers(elsewhere, "--process", child)) == {"in_child"}
    assert set(growers(elsewhere, "--process", parent)) == set(growers(elsewhere))
    assert set(growers(elsewhere, "--process", parent, "--to", "half")) == THROUGHOUT | {"first_half"}
    later = growers(elsewhere, "--from", "half")
    # The buffer doubles too seldom in that half.
    assert set(later) == THROUGHOUT - {"append_always"} | {"second_half", "last_twentieth"}
    assert later["second_half"]["trend"] == "steady"
    assert set(growers(elsewhere, "--pool", "heap", "--thread", parent)) == {
        "append_always", "add_entry", "second_half", "last_twentieth"}


@pytest.mark.parametrize("options", [["--from", "0s"], ["--to", "1000s"], ["--process", "*"],
                                     ["--depth", "3"], ["--function", "*"], ["--untracked"]], ids=" ".join)
def test_a_filter_that_selects_everything(elsewhere: Capture, options: list[str]) -> None:
    filtered, whole = ([{**row, "stack_id": None} for row in growers(elsewhere, *chosen).values()]
                       for chosen in (options, []))
    assert filtered == whole


@pytest.mark.parametrize("way, words", [("reserved", "reserve_arena"),
                                        ("raw", "RSS kept growing although no site did")])
def test_one_mapping_that_fills(memprof: Memprof, build: Builder, way: str, words: str) -> None:
    capture = memprof.new_capture()
    with started([build("growing_elsewhere.c"), way], memprof.preload(capture.path)) as program:
        assert program.stdout and program.stdout.readline() == "filling\n"
        for options in [], ["--from", "1ms"]:
            wait_until(lambda: words in memprof.command("growth", capture.path, *options).stdout)
        program.communicate("")


def trend_shares(build: Builder, shape: str) -> dict[str, float]:
    trials = build("trend_trials.c", f"-I{ROOT}", ROOT / "core/growth/trend.c", "-lm")
    return dict(zip(("steady", "doubling", "recent"), map(float, run([trials, shape]).stdout.split())))


@pytest.mark.parametrize("shape, usual_trend", [
    ("leak", "steady"), ("noisy_leak", "steady"), ("leak_after_spike", "steady"),
    ("leak_after_warm_up", "steady"), ("late_leak", "recent"), ("late_leak_in_traffic", "recent"),
    ("doubling", "doubling"), ("doubling_by_halves", "doubling"), ("doubling_warm_up", None),
    ("doubling_saw", None), ("warm_up", None), ("filling_cache", None), ("steps", None), ("even_steps", None),
    ("saw", None), ("noise", None)])
def test_random_series(build: Builder, shape: str, usual_trend: str | None) -> None:
    shares = trend_shares(build, shape)
    assert sum(shares.values()) == pytest.approx(int(usual_trend is not None))
    assert not usual_trend or shares[usual_trend] > 0.9


@pytest.mark.parametrize("shape, is_growth", [("pool", False), ("pool_after_warm_up", False),
                                              ("leak_in_pool", True), ("leak_in_warmed_pool", True)])
def test_levels_that_wander(build: Builder, shape: str, is_growth: bool) -> None:
    """Now and then chance makes such a level look like anything."""
    assert sum(trend_shares(build, shape).values()) == pytest.approx(int(is_growth), abs=0.01)


def test_a_short_program_has_no_growth(memprof: Memprof) -> None:
    assert "No site" in memprof.command("growth", memprof.record(["/bin/true"]).path).stdout


def test_redis_under_load(memprof: Memprof, tmp_path: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    capture = memprof.new_capture()
    address = ["-h", "127.0.0.1", "-p", str(port)]
    with started(["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""],
                 memprof.preload(capture.path), cwd=tmp_path) as server:
        assert server.stdout and any("Ready to accept" in line for line in server.stdout)
        # Each round adds to one list for good, and fills another that it then deletes.
        value = "v" * 200
        commands = f"RPUSH kept {value}\n" * 100 + f"RPUSH dropped {value}\n" * 400 + "DEL dropped\n"
        for _ in range(60):
            run(["redis-cli", *address, "--pipe"], input=commands)
        rows = wait_until(lambda: memprof.rows("growth", capture.path))
        assert capture.value("SELECT state FROM capture") == "running"
        assert "push" in (rows[0]["callstack"] + rows[0]["via"]).lower() and rows[0]["live_bytes"] > 500_000
        run(["redis-cli", *address, "SHUTDOWN", "NOSAVE"])
        assert server.wait() == 0
