#!/usr/bin/env python3
"""Times the viewer's requests on a capture of 100 million allocations and 10 million zones."""
import argparse
import ctypes
import json
import random
import re
import statistics
import subprocess
import time
from collections import defaultdict
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from measure import BENCH, Workload, megabytes, milliseconds, open_bench, print_table

PIXELS = 2400  # a window of 1,600, and the margins that the page asks for
ZOOM_STEP = 3


class Session:
    """Asks one server, and notes the cost of each kind of step."""

    def __init__(self, url: str, pid: int) -> None:
        self.url = url
        clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
        self.clock = clock.value
        self.costs: dict[str, list[tuple[float, float, int]]] = defaultdict(list)

    def step(self, name: str, **questions: dict[str, object]) -> Any:
        """Asks the questions that make up one step of the user's, and returns the first answer."""
        opener = build_opener(ProxyHandler({}))
        wall_s, cpu_s = time.perf_counter(), time.clock_gettime(self.clock)
        texts = [opener.open(f"{self.url}api/{question}?{urlencode(arguments)}").read()
                 for question, arguments in questions.items()]
        self.costs[name].append((time.perf_counter() - wall_s, time.clock_gettime(self.clock) - cpu_s,
                                 sum(map(len, texts))))
        return json.loads(texts[0])


def explore(session: Session) -> None:
    capture = session.step("First paint", status={}, overview={}, memory={}, rss={})["capture"]
    length_ns = duration_ns = capture["duration_ns"]
    whole: dict[str, object] = {"from": 0, "to": duration_ns, "pixels": PIXELS, "owners": 0}
    threads = ",".join(str(row["id"]) for row in session.step("List the tracks", tracks={})["threads"])
    session.step("First view of the zones", zones={**whole, "owners": threads})

    chance = random.Random(1)
    while length_ns > 1000:
        for _ in range(5):
            start_ns = chance.randint(0, duration_ns - length_ns)
            view = {**whole, "from": start_ns, "to": start_ns + length_ns}
            session.step("Zoom or pan", zones={**view, "owners": threads}, frames=view,
                         memory=view, plots=view)
            session.step("Refine the memory curves afterwards", exact_memory=view)
        length_ns //= ZOOM_STEP

    middle_ns = duration_ns // 2
    zone = session.step("Find the next zone", find_zone={"name": "job", "which": "next", "at": middle_ns})
    session.step("Find the longest zone", find_zone={"name": "job", "which": "longest"})
    inside = {"from": zone["start_ns"], "to": zone["start_ns"] + zone["duration_ns"]}
    session.step("Click a zone", zone={"id": zone["id"]},
                 range={**inside, "thread": zone["thread"], "frees": 0})
    session.step("Select a thousandth of the run",
                 range={"from": middle_ns, "to": middle_ns + duration_ns // 1000})
    session.step("Flame graph", flame={"metric": "total"})
    session.step("Zone tree", zone_tree={})
    session.step("Allocation list", allocations={"limit": 201})
    session.step("List the largest", allocations={"limit": 201, "order": "size"})
    session.step("List the longest lived", allocations={"limit": 201, "order": "lifetime"})
    session.step("List the newest", allocations={"limit": 201, "reversed": 1})
    session.step("Count the listed blocks afterwards", allocation_totals={})
    session.step("Divide the frames among zones",
                 frame_bars={"owners": 0, "pixels": 1600, "thread": zone["thread_id"]})
    session.step("Address map", address_map={"at": middle_ns, "cells": 12000, "process": 1})


def measure(cli: Path, capture: Path) -> None:
    with subprocess.Popen([cli, "view", capture, "--no-open"], stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            session = Session(server.stdout.readline().strip(), server.pid)
            explore(session)
            (peak_kb,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())
        finally:
            server.terminate()
    print_table("The viewer's server", [{
        "Step": name,
        "Wall time, median, ms": milliseconds(statistics.median(wall_s for wall_s, _, _ in costs)),
        "Wall time, worst, ms": milliseconds(max(wall_s for wall_s, _, _ in costs)),
        "CPU time, worst, ms": milliseconds(max(cpu_s for _, cpu_s, _ in costs)),
        "Largest answer, kB": f"{max(size for _, _, size in costs) / 1e3:,.0f}",
    } for name, costs in session.costs.items()])
    print(f"\nPeak resident size: {megabytes(int(peak_kb) * 1024)} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, default=BENCH.parent / "build", help="a build tree or install")
    parser.add_argument("--allocations", type=int, default=100_000_000)
    parser.add_argument("--keep", type=Path, help="record into this file, or use it if it exists")
    arguments = parser.parse_args()
    with open_bench(arguments.prefix) as bench:
        capture = arguments.keep.resolve() if arguments.keep else bench.scratch / "frames.db"
        if not capture.exists():
            bench.record(Workload([bench.compile("frames.c"), str(arguments.allocations)]), capture)
        measure(bench.cli, capture)


if __name__ == "__main__":
    main()
