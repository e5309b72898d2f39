#!/usr/bin/env python3
"""Measures what the start and the end of a process cost it, and the other processes."""
import statistics

from measure import Bench, Workload, argument_parser, chosen, open_bench, print_table

CASES = {"session": "A whole session around a trivial program",
         "tree": "Each of 400 runs of a short program in one session",
         "child": "From fork to wait, for a short child of a large parent",
         "neighbour": "The longest of 200 events, while a large child exits"}
PROGRAMS = [["/bin/true"], ["/bin/ls", "-d", "/"]]
BLOCKS = [10_000, 500_000, 5_000_000]


def row(bench: Bench, workload: Workload, rounds: int) -> dict[str, str]:
    """The time is the one that the workload prints, or else the whole."""
    def milliseconds(wall_s: float) -> float:
        printed_us = (bench.scratch / "errors").read_text()
        return int(printed_us) / 1000 if printed_us else wall_s * 1000

    times_ms = [(milliseconds(bench.run(workload).wall_s),
                 milliseconds(bench.record(workload, bench.scratch / "exits.db").wall_s))
                for _ in range(rounds)]
    alone = statistics.median(times[0] for times in times_ms)
    recorded = statistics.median(times[1] for times in times_ms)
    return {"Alone, ms": f"{alone:.2f}", "Recorded, ms": f"{recorded:.2f}",
            "Added, ms": f"{recorded - alone:.2f}"}


def measure(bench: Bench, case: str) -> list[dict[str, str]]:
    exits = bench.compile("exits.c")
    if case == "session":
        return [{"Program": argv[0], **row(bench, Workload(argv), 51)} for argv in PROGRAMS]
    if case == "tree":
        return [{"Program": argv[0], **row(bench, Workload([exits, case, *argv]), 3)} for argv in PROGRAMS]
    return [{"Blocks": f"{blocks:,}", **row(bench, Workload([exits, case, str(blocks)]), 1)}
            for blocks in BLOCKS]


def main() -> None:
    arguments = argument_parser(__doc__, CASES).parse_args()
    with open_bench(arguments.prefix) as bench:
        for case in chosen(arguments, CASES):
            print_table(CASES[case], measure(bench, case))


if __name__ == "__main__":
    main()
