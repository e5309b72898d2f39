#!/usr/bin/env python3
"""Shows what a snapshot of a large heap costs, and how that grows. Size 1 is 1 GB in 7 million blocks."""
import contextlib
import os
import re
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from measure import (Bench, Cost, Failed, Workload, argument_parser, chosen, megabytes, milliseconds,
                     open_bench, print_table)

SIZES = ["0.1", "1", "3", "10"]
UNITS = 1_000_000


def find_collector() -> Path:
    """Its folder in /proc. It has detached itself, and we have adopted it."""
    for children in Path("/proc/self/task").glob("*/children"):
        for pid in children.read_text().split():
            if Path(f"/proc/{pid}/exe").resolve().name == "collector":
                return Path("/proc", pid)
    raise Failed("there is no collector")


def cpu_s(process: Path) -> float:
    user, system = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def memory_bytes(process: Path, field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", (process / "status").read_text())[0]) * 1024


def wait_until_idle(process: Path) -> None:
    before = -1.0
    while (now := cpu_s(process)) - before > 0.02:
        before = now
        time.sleep(0.5)


def timed(*argv: str | Path) -> float:
    start = time.monotonic()
    subprocess.run(argv, stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - start


def record_server(bench: Bench, units: int, capture: Path, when_ready: Callable[[Path], None]) -> Cost:
    """`when_ready` is given the collector, once that has caught up with the whole heap."""
    ready, done = bench.scratch / "ready", bench.scratch / "done"

    def drive() -> None:
        try:
            while not ready.exists():
                time.sleep(0.1)
            collector = find_collector()
            wait_until_idle(collector)
            when_ready(collector)
        finally:
            ready.unlink(missing_ok=True)
            done.touch()

    done.unlink(missing_ok=True)
    server = bench.compile("server_heap.cpp")
    return bench.record(Workload([server, str(units), bench.scratch], client=drive, tells_end=True), capture)


def snapshot_row(bench: Bench, units: int) -> dict[str, str]:
    capture = bench.scratch / "snapshot.db"
    figures: dict[str, float] = {}

    def take_snapshot(collector: Path) -> None:
        (collector / "clear_refs").write_text("5")  # starts the peak afresh
        before_bytes, before_s = memory_bytes(collector, "VmRSS"), cpu_s(collector)
        figures["wall_s"] = timed(bench.cli, "snapshot", capture)
        figures["cpu_s"] = cpu_s(collector) - before_s
        figures["bytes"] = memory_bytes(collector, "VmHWM") - before_bytes
        figures["mark"] = timed(bench.cli, "mark", capture, "taken")
        figures["save"] = timed(bench.cli, "save", capture, bench.scratch / f"saved-{units}.db")

    record_server(bench, units, capture, take_snapshot)
    with contextlib.closing(sqlite3.connect(f"file:{capture}?mode=ro", uri=True)) as database:
        blocks, heap_bytes, pause_ns = next(database.execute("SELECT blocks, bytes, pause_ns FROM snapshots"))
        (held_bytes,) = database.execute("SELECT sum(bytes) FROM holders").fetchone()
        (graph_bytes,) = database.execute("SELECT sum(length(data)) FROM graph_chunks").fetchone()
    if held_bytes != heap_bytes:
        raise Failed(f"the holders have {held_bytes} of the snapshot's {heap_bytes} bytes")
    return {
        "Heap, MB": megabytes(heap_bytes),
        "Blocks": f"{blocks:,}",
        "Pause, ms": milliseconds(pause_ns / 1e9),
        "Longest stall, ms": milliseconds(float((bench.scratch / "stall").read_text())),
        "Complete, ms": milliseconds(figures["wall_s"]),
        "Collector's CPU, ms": milliseconds(figures["cpu_s"]),
        "Memory, bytes a block": f"{figures['bytes'] / blocks:.0f}",
        "File, bytes a block": f"{graph_bytes / blocks:.1f}",
        **{f"`{command}`, ms": milliseconds(figures[command]) for command in ("mark", "save")},
    }


def exit_row(bench: Bench, runs: int) -> dict[str, str]:
    before_s: list[float] = []
    costs = [record_server(bench, UNITS, bench.scratch / "exit.db", lambda at: before_s.append(cpu_s(at)))
             for _ in range(runs)]
    exit_cpu_s = [cost.collector_cpu_s - before for cost, before in zip(costs, before_s)]
    return {"Install": str(bench.prefix),
            "From the end of main, ms": milliseconds(statistics.median(cost.exit_s for cost in costs)),
            "Collector's CPU, ms": milliseconds(statistics.median(exit_cpu_s))}


def main() -> None:
    parser = argument_parser(__doc__, [*SIZES, "exit"])
    parser.add_argument("--against", type=Path, metavar="PREFIX", help="another install, for `exit`")
    parser.add_argument("--runs", type=int, default=3, help="of the scan at exit")
    arguments = parser.parse_args()
    names = chosen(arguments, [*SIZES, "exit"])
    with open_bench(arguments.prefix) as bench:
        rows = []
        for size in (name for name in names if name in SIZES):
            print(f"a snapshot of {size} GB", file=sys.stderr)
            rows.append(snapshot_row(bench, round(float(size) * UNITS)))
        print_table("A snapshot", rows)
        if "exit" in names:
            prefixes = [arguments.prefix, *filter(None, [arguments.against])]
            rows = [exit_row(Bench(at.resolve(), bench.scratch), arguments.runs) for at in prefixes]
            print_table("The scan at exit, of 1 GB", rows)


if __name__ == "__main__":
    main()
