"""Sites that keep growing, in a program of known shapes and in a running server."""
import socket
from pathlib import Path

import pytest

from support import ROOT, Builder, Memprof, run, started, wait_until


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


@pytest.mark.parametrize("shape, is_growth", [
    ("leak", True), ("noisy_leak", True), ("leak_after_spike", True),
    ("warm_up", False), ("steps", False), ("saw", False), ("noise", False)])
def test_random_series(build: Builder, shape: str, is_growth: bool) -> None:
    trials = build("trend_trials.c", f"-I{ROOT}", ROOT / "core/growth/trend.c", "-lm")
    steady_share, recent_share = map(float, run([trials, shape]).stdout.split())
    assert (steady_share, recent_share) == (is_growth, 0)


def test_a_short_program_has_no_growth(memprof: Memprof) -> None:
    assert "No site" in memprof.command("growth", memprof.record(["/bin/true"]).path).stdout


def test_redis_under_load(memprof: Memprof, tmp_path: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    capture = memprof.new_capture()
    address = ["-h", "127.0.0.1", "-p", str(port)]
    with started(["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""],
                 {**memprof.preload(capture.path), "MEMPROF_DEPTH": "8"}, cwd=tmp_path) as server:
        assert server.stdout and any("Ready to accept" in line for line in server.stdout)
        # Each round adds to one list for good, and fills another that it then deletes.
        value = "v" * 200
        commands = f"RPUSH kept {value}\n" * 100 + f"RPUSH dropped {value}\n" * 400 + "DEL dropped\n"
        for _ in range(60):
            run(["redis-cli", *address, "--pipe"], input=commands)
        rows = wait_until(lambda: memprof.rows("growth", capture.path))
        assert capture.value("SELECT state FROM capture") == "running"
        assert "push" in rows[0]["callstack"].lower() and rows[0]["live_bytes"] > 500_000
        run(["redis-cli", *address, "SHUTDOWN", "NOSAVE"])
        assert server.wait() == 0
