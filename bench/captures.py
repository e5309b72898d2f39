"""The captures on which commands and the viewer are timed, and what can be asked of each."""
import argparse
import contextlib
import sqlite3
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from measure import Bench, Workload
from snapshot import record_server, timed
from workloads import scale

# A heading and a size.
SHAPES = {"small": ("{:,} events", 2_000_000), "events": ("{:,} events", 100_000_000),
          "long-lived": ("{:,} events, long-lived", 100_000_000), "stacks": ("{:,} sites", 100_000),
          "clang++": ("clang++", 1), "small-snapshot": ("Snapshot of {:,} kB", 10_000),
          "snapshot": ("Snapshot of {:,} kB", 1_000_000)}


@dataclass
class Capture:
    heading: str
    path: Path

    def ask(self, sql: str) -> Any:
        """The first value, or None."""
        with contextlib.closing(sqlite3.connect(f"file:{self.path}?mode=ro", uri=True)) as database:
            return next(database.execute(sql), [None])[0]

    def busiest(self, column: str) -> Any:
        return self.ask(f"SELECT {column} FROM sites JOIN pools USING (pool) ORDER BY sites.total_count DESC")


def record(bench: Bench, shape: str, size: int, path: Path) -> None:
    def take_snapshot(_: Path) -> None:
        timed(bench.cli, "snapshot", path)

    print(f"recording {path.name}", file=sys.stderr)
    if shape.endswith("snapshot"):
        record_server(bench, size, path, take_snapshot)
    elif shape == "clang++":
        source = bench.scratch / "match.cpp"
        source.write_text("#include <regex>\nbool f(char *a) { return regex_match(a, std::regex(a)); }")
        bench.record(Workload(["clang++", "-O2", "-S", source]), path)
    elif shape in ("small", "events"):
        bench.record(Workload([bench.compile("frames.c"), str(size // 2)]), path)
    else:
        bench.record(scale(bench, shape, size), path)


def add_capture_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--fraction", type=float, default=1, help="multiplies every size")
    parser.add_argument("--shape", action="append", choices=SHAPES, help="only these captures")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="record there, or use what is there")


def each_capture(bench: Bench, arguments: argparse.Namespace) -> Iterator[Capture]:
    shapes: Sequence[str] = arguments.shape or list(SHAPES)
    for shape in shapes:
        heading, full_size = SHAPES[shape]
        size = max(1, int(full_size * arguments.fraction))
        path = (arguments.keep or bench.scratch).resolve() / f"{shape}.db"
        if not path.exists():
            record(bench, shape, size, path)
        yield Capture(heading.format(size), path)
