#!/usr/bin/env python3
"""Shows how time and memory grow with the work, and times every command on captures of several shapes."""
import statistics
import sys

from captures import add_capture_options, each_capture
from commands import time_commands
from measure import Bench, argument_parser, chosen, megabytes, milliseconds, open_bench, print_table
from workloads import scale

FULL_SIZES = {"events": 1_000_000_000, "live": 10_000_000, "stacks": 100_000, "threads": 1000,
              "zones": 100_000_000, "fibers": 10_000_000}
ZONE_ROUNDS = 3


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


def zone_cost(bench: Bench, count: int) -> dict[str, str]:
    """The whole run of a loop of empty zones, to the collector's end, against a loop that only reads."""
    def each_ns(seconds: list[float]) -> float:
        return statistics.median(seconds) / count * 1e9

    rounds = [(bench.run(scale(bench, "counter", count)),
               bench.record(scale(bench, "zones", count), bench.scratch / "scale.db"))
              for _ in range(ZONE_ROUNDS)]
    reads_ns, zone_ns = (each_ns([cost.wall_s for cost in costs]) for costs in zip(*rounds))
    return {"Zones": f"{count:,}", "Two reads of the counter, ns": f"{reads_ns:.1f}",
            "A zone, ns": f"{zone_ns:.1f}", "Ratio": f"{zone_ns / reads_ns:.2f}",
            "Program's CPU, ns": f"{each_ns([cost.program_cpu_s for _, cost in rounds]):.1f}",
            "Collector's CPU, ns": f"{each_ns([cost.collector_cpu_s for _, cost in rounds]):.1f}"}


def main() -> None:
    names = [*FULL_SIZES, "commands"]
    parser = argument_parser(__doc__, names)
    add_capture_options(parser)
    parser.add_argument("--only", default="", metavar="REGEX", help="time only the commands that match")
    arguments = parser.parse_args()
    names = chosen(arguments, names)

    def scaled(size: float) -> int:
        return max(1, int(size * arguments.fraction))

    with open_bench(arguments.prefix) as bench:
        print_table("A tenth of the work, and all of it",
                    [growth_row(bench, name, scaled(FULL_SIZES[name] * share))
                     for name in names if name in FULL_SIZES for share in (0.1, 1)])
        if "zones" in names:
            print_table("A zone in a sustained loop, by the wall clock",
                        [zone_cost(bench, scaled(FULL_SIZES["zones"]))])
        if "commands" in names:
            time_commands(bench, each_capture(bench, arguments), arguments.only)


if __name__ == "__main__":
    main()
