#!/usr/bin/env python3
"""Measures what memprof and heaptrack add to real programs, in one run, and prints Markdown tables.
With --against, it measures two installs of memprof side by side instead."""
import statistics
import sys
from dataclasses import dataclass, field
from pathlib import Path

import comparison
from measure import (Bench, Cost, Failed, Workload, argument_parser, chosen, megabytes, milliseconds,
                     open_bench, print_table)
from workloads import EXITS, STEADY_WORKLOADS, WORKLOADS, scale

MODES: dict[str, list[str]] = {
    "default": [], "--no-callers": ["MEMPROF_CALLERS=0"], "--sample 512K": ["MEMPROF_SAMPLE=512K"],
}
HEAPTRACK_LIMIT_S = 60
STEADY_LENGTH = 6


@dataclass
class Result:
    name: str
    runs: dict[str, list[Cost]] = field(default_factory=dict)
    deaths: int = 0  # of heaptrack

    def add(self, kind: str, cost: Cost) -> None:
        self.runs.setdefault(kind, []).append(cost)

    def median(self, kind: str) -> Cost:
        runs = sorted(self.runs[kind], key=lambda cost: cost.wall_s)
        return runs[(len(runs) - 1) // 2]

    def added_s(self, kind: str) -> float:
        return self.median(kind).wall_s - self.median("alone").wall_s

    def ratio(self, mode: str) -> float | None:
        """How many times more heaptrack adds. None if it always died, or ours is lost in the noise."""
        noise_s = self.median("alone").wall_s - min(cost.wall_s for cost in self.runs["alone"])
        if "heaptrack" not in self.runs or min(self.added_s(mode), self.added_s("heaptrack")) <= noise_s:
            return None
        return self.added_s("heaptrack") / self.added_s(mode)


def run_heaptrack(bench: Bench, workload: Workload, result: Result) -> None:
    try:
        cost = bench.run(workload, ["heaptrack", "-o", "heaptrack"], HEAPTRACK_LIMIT_S)
    except Failed:
        result.deaths += 1
        return
    (output,) = bench.scratch.glob("heaptrack.*")
    cost.file_bytes = output.stat().st_size
    result.add("heaptrack", cost)
    if "heaptrack_print" not in result.runs:
        result.add("heaptrack_print", bench.run(Workload(["heaptrack_print", "--print-leaks=1", output])))


def measure(bench: Bench, name: str, workload: Workload, repeat: int) -> Result:
    """Takes turns between the variants, so that a drift in the machine's speed meets them all alike."""
    print(f"measuring {name}", file=sys.stderr)
    result, capture = Result(name), bench.scratch / "capture.db"
    bench.run(workload)  # fills the page cache
    for _ in range(repeat):
        result.add("alone", bench.run(workload))
        for mode, options in MODES.items():
            result.add(mode, bench.record(workload, capture, options))
            if not options:
                result.add("leaks", bench.run(Workload([bench.cli, "leaks", capture])))
        run_heaptrack(bench, workload, result)
    return result


def fraction(ratio: float | None) -> str:
    return f"1/{ratio:.1f}" if ratio else "-"


def time_row(result: Result) -> dict[str, str]:
    alone_s = result.median("alone").wall_s
    heaptrack = [milliseconds(result.added_s("heaptrack"))] if "heaptrack" in result.runs else []
    if result.deaths:
        heaptrack.append(f"died in {result.deaths} of {len(result.runs['alone'])} runs")
    return {
        "Program": result.name,
        "Events, M": f"{result.median('default').events / 1e6:.1f}",
        "Alone, ms": milliseconds(alone_s),
        "heaptrack adds": "; ".join(heaptrack),
        "memprof adds": milliseconds(result.added_s("default")),
        "Ratio": fraction(result.ratio("default")),
        "`--no-callers` adds": milliseconds(result.added_s("--no-callers")),
        "Ratio without callers": fraction(result.ratio("--no-callers")),
        "`--sample 512K` adds": f"{result.added_s('--sample 512K') / alone_s:.1%}",
    }


def mean_row(results: list[Result]) -> dict[str, str]:
    row = {"Program": "**Geometric mean**"}
    for column, mode in ("Ratio", "default"), ("Ratio without callers", "--no-callers"):
        ratios = [ratio for result in results if (ratio := result.ratio(mode))]
        row[column] = f"**{fraction(statistics.geometric_mean(ratios))}**" if ratios else "-"
    return row


def event_row(result: Result) -> dict[str, str]:
    alone, recorded = result.median("alone"), result.median("default")

    def per_event(seconds: float) -> str:
        return f"{seconds * 1e9 / recorded.events:.1f}"

    return {
        "Program": result.name,
        "Wall time added, ns": per_event(result.added_s("default")),
        "CPU added to the program, ns": per_event(recorded.program_cpu_s - alone.program_cpu_s),
        "Collector's CPU, ns": per_event(recorded.collector_cpu_s),
        "Its main thread's, ns": per_event(recorded.main_thread_cpu_s),
        "File, bytes": f"{recorded.file_bytes / recorded.events:.2f}",
    }


def memory_row(result: Result) -> dict[str, str]:
    alone, recorded = result.median("alone"), result.median("default")
    return {
        "Program": result.name,
        "Alone": megabytes(alone.program_bytes),
        "Added to the program": megabytes(recorded.program_bytes - alone.program_bytes),
        "Collector": megabytes(recorded.collector_bytes),
    }


def leaks_row(result: Result) -> dict[str, str]:
    ours_s, theirs_s = result.median("leaks").wall_s, result.median("heaptrack_print").wall_s
    return {"Program": result.name, "`heaptrack_print`, ms": milliseconds(theirs_s),
            "`memprof leaks`, ms": milliseconds(ours_s), "Faster by": f"{theirs_s / ours_s:.0f}x"}


def steady_row(bench: Bench, name: str, repeat: int) -> dict[str, str]:
    """Takes the fastest runs, since the difference is smaller than what other work can add to a median."""
    workload, capture = STEADY_WORKLOADS[name](bench, STEADY_LENGTH), bench.scratch / "capture.db"
    pairs = [(bench.run(workload).wall_s, bench.record(workload, capture, MODES["--sample 512K"]).wall_s)
             for _ in range(repeat)]
    alone_s, sampled_s = min(alone for alone, _ in pairs), min(sampled for _, sampled in pairs)
    return {"Program": name, "Alone, ms": milliseconds(alone_s), "Adds": f"{sampled_s / alone_s - 1:.1%}"}


def exit_row(bench: Bench, name: str, repeat: int) -> dict[str, str]:
    runs = [bench.record(scale(bench, *EXITS[name]), bench.scratch / "capture.db") for _ in range(repeat)]
    return {"After": name, "Wall time, ms": milliseconds(statistics.median(run.exit_s for run in runs))}


def main() -> None:
    names = [*WORKLOADS, "steady", "trivial", "exit"]
    parser = argument_parser(__doc__, names)
    parser.add_argument("--repeat", type=int, default=3, help="runs of each variant; the median counts")
    parser.add_argument("--against", type=Path, metavar="PREFIX", help="the other build tree or install")
    parser.add_argument("--against-env", action="append", default=[], metavar="NAME=VALUE",
                        help="a setting for the other alone, such as MEMPROF_DEPTH=64")
    arguments = parser.parse_args()
    names = chosen(arguments, names)
    with open_bench(arguments.prefix) as bench:
        if arguments.against:
            other = Bench(arguments.against.resolve(), bench.scratch)
            comparison.compare(comparison.Pair(bench, other, arguments.against_env, arguments.repeat), names)
            return
        results = [measure(bench, name, WORKLOADS[name](bench), arguments.repeat)
                   for name in names if name in WORKLOADS]
        if results:
            print_table("Wall time added, until the file is complete",
                        [*map(time_row, results), mean_row(results)])
        print_table("Cost of one event", [event_row(result) for result in results])
        print_table("Peak resident memory, MB", [memory_row(result) for result in results])
        print_table("Listing leaks", [leaks_row(result) for result in results if "heaptrack" in result.runs])
        if "steady" in names:
            print_table("`--sample 512K` on a longer run",
                        [steady_row(bench, name, arguments.repeat) for name in STEADY_WORKLOADS])
        if "exit" in names:
            print_table("From the end of `main` until the file is complete",
                        [exit_row(bench, name, arguments.repeat) for name in EXITS])
        if "trivial" in names:
            workload = Workload([bench.compile("churn.c"), "1", "10"])
            trivial = measure(bench, "trivial", workload, 5 * arguments.repeat)
            print_table("Start and finish of a trivial program",
                        [{"Run": kind, "Wall time, ms": milliseconds(trivial.median(kind).wall_s)}
                         for kind in ("alone", "default", "heaptrack") if kind in trivial.runs])


if __name__ == "__main__":
    main()
