#!/usr/bin/env python3
"""Times every request of the viewer, on captures of several shapes."""
import argparse
import json
import random
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from captures import Capture, add_capture_options, each_capture
from commands import FULL_SCAN, fetch, serving
from measure import BENCH, megabytes, milliseconds, open_bench, print_table
from snapshot import memory_bytes

PIXELS = 2400  # a window of 1,600, and the margins that the page asks for
ZOOM_STEP = 3
TRACKS_IN_VIEW = 32


class Session:
    """Asks one server, and notes the longest time of each kind of step."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.worst_s: dict[str, float] = {}
        self.unasked = set(re.findall(r"X\((\w+)\)", (BENCH.parent / "query/server/routes.h").read_text()))

    def step(self, name: str, /, **questions: Mapping[str, object]) -> Any:
        """Asks the questions that make up one step of the user's, and returns the first answer."""
        start_s = time.perf_counter()
        texts = [fetch(f"{self.url}api/{question}?{urlencode(arguments)}")
                 for question, arguments in questions.items()]
        self.worst_s[name] = max(time.perf_counter() - start_s, self.worst_s.get(name, 0))
        self.unasked -= set(questions)
        return json.loads(texts[0])


def explore_timeline(session: Session, duration_ns: int) -> None:
    whole = {"from": 0, "to": duration_ns, "pixels": PIXELS, "owners": 0}
    tracks = session.step("List the tracks", tracks={})["threads"][:TRACKS_IN_VIEW]
    threads = ",".join(str(row["id"]) for row in tracks) or 0
    session.step("First view of the zones", zones={**whole, "owners": threads})
    chance, length_ns = random.Random(1), duration_ns
    while length_ns > 1000:
        for _ in range(3):
            start_ns = chance.randint(0, duration_ns - length_ns)
            view = {**whole, "from": start_ns, "to": start_ns + length_ns}
            session.step("Zoom or pan", zones={**view, "owners": threads}, gpu_zones=view, frames=view,
                         memory=view, plots=view, messages=view)
            session.step("Refine the memory curves afterwards", exact_memory=view)
        length_ns //= ZOOM_STEP
    middle_ns = duration_ns // 2
    session.step("Select a thousandth of the run", window={"from": f"{middle_ns}ns"},
                 range={"from": middle_ns, "to": middle_ns + duration_ns // 1000})
    session.step("Select a tenth of the run", range={"from": middle_ns, "to": middle_ns * 6 // 5})
    session.step("Address map", address_map={"at": middle_ns, "cells": 12000, "process": 1})


def explore_zones(session: Session, middle_ns: int) -> None:
    zone = session.step("Find the next zone", find_zone={"name": "job", "which": "next", "at": middle_ns},
                        zone_matches={"name": "job"})
    session.step("Find the longest zone", find_zone={"name": "job", "which": "longest"})
    inside = {"from": zone["start_ns"], "to": zone["start_ns"] + zone["duration_ns"]}
    session.step("Click a zone", zone={"id": zone["id"]},
                 range={**inside, "thread": zone["thread"], "frees": 0})
    session.step("Zone tree", zone_tree={})
    session.step("Divide the frames among zones",
                 frame_bars={"owners": 0, "pixels": 1600, "thread": zone["thread_id"]})
    session.step("Flame graph of a thread's peak", flame={"metric": "peak", "thread": zone["thread"]})


def explore_stacks(session: Session, capture: Capture) -> None:
    total = {"metric": "total"}
    function = {**total, "function": capture.busiest("function")}
    session.step("Flame graph", flame=total)
    session.step("Search it", flame_matches={**total, "search": "e"})
    session.step("List the functions", functions=total)
    session.step("Callers and callees", calls=function)
    session.step("Source and assembly", annotation={**function, "assembly": 1}, listing=function)
    site = {column: capture.busiest(column) for column in ("pool_id", "stack_id")}
    session.step("Open a site's stack", site_stack={**total, **site}, whole_stack=site)


def explore_blocks(session: Session) -> None:
    session.step("Allocation list", allocations={"limit": 201})
    session.step("List the largest", allocations={"limit": 201, "order": "size"})
    session.step("List the longest lived", allocations={"limit": 201, "order": "lifetime"})
    session.step("List the newest", allocations={"limit": 201, "reversed": 1})
    session.step("List by address", allocations={"limit": 201, "order": "address"})
    session.step("Count the listed blocks", allocation_totals={})
    session.step("Count those of 100 bytes or more", allocation_totals={"least": 100})
    session.step("SQL, a full scan", schema={}, sql={"q": FULL_SCAN})


def explore_snapshot(session: Session, capture: Capture) -> None:
    snapshot = {"snapshot": session.step("Open the holders", fitting_snapshot={}, snapshots={})}
    session.step("Holders, types and their sites", holders=snapshot, types=snapshot, holder_sites=snapshot)
    session.step("Paths to a site's blocks", root_paths={**snapshot, "site": capture.busiest("stack_id")})
    session.step("Paths to one block", root_paths={**snapshot, "block": 1000})


def explore(session: Session, capture: Capture) -> None:
    status = session.step("First paint", status={}, overview={}, processes={}, memory={}, rss={})
    duration_ns = status["capture"]["duration_ns"]
    explore_timeline(session, duration_ns)
    explore_stacks(session, capture)
    explore_blocks(session)
    if capture.ask("SELECT id FROM zone_places"):
        explore_zones(session, duration_ns // 2)
    if gpu_zone := capture.ask("SELECT id FROM gpu_zones"):
        session.step("Click a zone", gpu_zone={"id": gpu_zone})
    if capture.ask("SELECT id FROM snapshots"):
        explore_snapshot(session, capture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, default=BENCH.parent / "build", help="a build tree or install")
    add_capture_options(parser)
    arguments = parser.parse_args()
    rows: dict[str, dict[str, str]] = {}
    sizes, unasked = {"Step": "The server's peak size, MB"}, []
    with open_bench(arguments.prefix) as bench:
        for capture in each_capture(bench, arguments):
            with serving(bench, "view", capture, "--no-open") as (url, pid):
                session = Session(url)
                explore(session, capture)
                sizes[capture.heading] = megabytes(memory_bytes(Path(f"/proc/{pid}"), "VmHWM"))
            unasked.append(session.unasked)
            for name, wall_s in session.worst_s.items():
                rows.setdefault(name, {"Step": name})[capture.heading] = milliseconds(wall_s)
    print_table("The viewer's server: the longest wall time, ms", [*rows.values(), sizes])
    if missed := set.intersection(*unasked):
        print(f"\nNot timed: {', '.join(sorted(missed))}")


if __name__ == "__main__":
    main()
