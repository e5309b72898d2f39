#!/usr/bin/env python3
"""Shows how time and memory grow with the work, and times every command on captures of several shapes."""
import shutil
import subprocess
import sys
from pathlib import Path

from measure import Bench, Workload, argument_parser, chosen, megabytes, milliseconds, open_bench, print_table
from workloads import scale

FULL_SIZES = {"events": 1_000_000_000, "live": 10_000_000, "stacks": 100_000, "threads": 1000,
              "zones": 100_000_000}
# A heading, and what scale.c takes.
CAPTURES = [("{:,} events", "frames", 2_000_000), ("{:,} events", "frames", 100_000_000),
            ("{:,} events, long-lived", "leaks", 100_000_000), ("{:,} stacks", "stacks", 100_000)]
REPORTS = ["report", "pools", "leaks", "peak", "top", "growth", "temporary", "rss", "zones", "frames"]
EXPORTS = ["pprof", "folded", "flamegraph", "chrome", "massif", "html"]
FULL_SCAN = "SELECT count(*), sum(size) FROM allocations WHERE size > 100"


def growth_row(bench: Bench, dimension: str, count: int) -> dict[str, str]:
    print(f"recording {count:,} {dimension}", file=sys.stderr)
    program = scale(bench, dimension, count)
    alone, recorded = bench.run(program), bench.record(program, bench.scratch / "scale.db")
    return {
        "Work": f"{dimension}: {count:,}",
        "Events": f"{recorded.events:,}",
        "Alone, ms": milliseconds(alone.wall_s),
        "Recorded, ms": milliseconds(recorded.wall_s),
        "Added to the program, MB": megabytes(recorded.program_bytes - alone.program_bytes),
        "Collector, MB": megabytes(recorded.collector_bytes),
        "File, MB": megabytes(recorded.file_bytes),
    }


def commands(capture: Path) -> dict[str, list[str | Path]]:
    def ask(sql: str) -> str:
        return subprocess.check_output(["sqlite3", capture, sql], text=True).strip()

    middle_ns = int(ask("SELECT duration_ns / 2 FROM capture"))
    busiest = ask("SELECT function FROM sites ORDER BY total_count DESC LIMIT 1")
    queries = {
        "full scan": FULL_SCAN,
        "one millisecond": f"SELECT count(*) FROM allocations WHERE alloc_ns BETWEEN {middle_ns} "
                           f"AND {middle_ns + 1_000_000}",
        "`live_at`": f"SELECT pool, sum(size) FROM live_at({middle_ns}) GROUP BY pool",
        "`live_allocations`": "SELECT function, sum(size) FROM live_allocations GROUP BY function",
    }
    return {
        **{f"`{report}`": [report, capture] for report in REPORTS},
        "`report`, a tenth of the run": ["report", capture, "--from", f"{middle_ns}ns",
                                         "--to", f"{middle_ns * 6 // 5}ns"],
        "`diff`": ["diff", capture, capture],
        "`check`": ["check", capture, "--max-peak", "100G"],
        "`annotate`": ["annotate", capture, busiest],
        **{f"`export`, {form}": ["export", capture, "--format", form, "-o", f"{capture.stem}.{form}"]
           for form in EXPORTS},
        **{f"`query`, {name}": ["query", capture, sql] for name, sql in queries.items()},
    }


def time_commands(bench: Bench, shapes: list[tuple[str, str, int]]) -> None:
    def timed(*argv: str | Path) -> str:
        return milliseconds(bench.run(Workload(argv)).wall_s)

    rows: dict[str, dict[str, str]] = {}
    captures = [bench.scratch / f"{index}.db" for index in range(len(shapes))]
    for (heading, dimension, count), capture in zip(shapes, captures):
        column = heading.format(count)
        print(f"timing commands on {column}", file=sys.stderr)
        bench.record(scale(bench, dimension, count), capture)
        for name, arguments in commands(capture).items():
            rows.setdefault(name, {"Command": name})[column] = timed(bench.cli, *arguments)
    print_table("Commands, ms", list(rows.values()))

    expanded = shutil.copy(captures[0], bench.scratch / "expanded.db")
    steps = {"`memprof expand`": timed(bench.cli, "expand", expanded),
             "Full scan of the packed events": timed(bench.cli, "query", captures[0], FULL_SCAN),
             "Full scan of the plain table, in `sqlite3`": timed("sqlite3", expanded, FULL_SCAN)}
    print_table(f"Packed events against a plain table, {shapes[0][2]:,} events",
                [{"Step": step, "Wall time, ms": time} for step, time in steps.items()])


def main() -> None:
    names = [*FULL_SIZES, "commands"]
    parser = argument_parser(__doc__, names)
    parser.add_argument("--fraction", type=float, default=1, help="multiplies every size")
    arguments = parser.parse_args()
    names = chosen(arguments, names)

    def scaled(size: float) -> int:
        return max(1, int(size * arguments.fraction))

    with open_bench(arguments.prefix) as bench:
        print_table("A tenth of the work, and all of it",
                    [growth_row(bench, name, scaled(FULL_SIZES[name] * share))
                     for name in names if name in FULL_SIZES for share in (0.1, 1)])
        if "commands" in names:
            time_commands(bench, [(heading, shape, scaled(count)) for heading, shape, count in CAPTURES])


if __name__ == "__main__":
    main()
