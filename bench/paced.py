#!/usr/bin/env python3
"""Measures what recording adds to the frames of a loop at 60 Hz, with 40,000 events in each."""
import statistics

from measure import Bench, Workload, argument_parser, chosen, open_bench, print_table

MODES: dict[str, list[str]] = {"default": [], "no-callers": ["MEMPROF_CALLERS=0"]}
FRAMES = 120

Frames = tuple[float, float]  # the median frame and the slowest, in ms


def printed_frames(bench: Bench) -> Frames:
    median_us, slowest_us = (bench.scratch / "errors").read_text().split()
    return int(median_us) / 1000, int(slowest_us) / 1000


def medians(runs: list[Frames]) -> Frames:
    return statistics.median(run[0] for run in runs), statistics.median(run[1] for run in runs)


def row(name: str, frames: Frames, alone: Frames) -> dict[str, str]:
    return {"Run": name, "Median frame, ms": f"{frames[0]:.2f}", "Slower by": f"{frames[0] - alone[0]:.2f}",
            "Slowest frame, ms": f"{frames[1]:.2f}", "Slowest is slower by": f"{frames[1] - alone[1]:.2f}"}


def main() -> None:
    parser = argument_parser(__doc__, MODES)
    parser.add_argument("--repeat", type=int, default=3, help="runs of each variant; the median counts")
    arguments = parser.parse_args()
    modes = chosen(arguments, MODES)
    runs: dict[str, list[Frames]] = {name: [] for name in ("alone", *modes)}
    with open_bench(arguments.prefix) as bench:
        workload = Workload([bench.compile("paced.c"), str(FRAMES)])
        for _ in range(arguments.repeat):
            bench.run(workload)
            runs["alone"].append(printed_frames(bench))
            for mode in modes:
                bench.record(workload, bench.scratch / "paced.db", MODES[mode])
                runs[mode].append(printed_frames(bench))
    print_table(f"The work in each of {FRAMES} frames",
                [row(name, medians(runs[name]), medians(runs["alone"])) for name in runs])


if __name__ == "__main__":
    main()
