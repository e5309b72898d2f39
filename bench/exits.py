#!/usr/bin/env python3
"""Measures what the scan at exit costs a forked child, and the other processes."""
from measure import Bench, Workload, argument_parser, chosen, open_bench, print_table

CASES = {"child": "From fork to wait, for a short child of a large parent",
         "neighbour": "The longest of 200 events, while a large child exits"}
BLOCKS = [10_000, 500_000, 5_000_000]


def measure(bench: Bench, case: str, blocks: int) -> dict[str, str]:
    def printed_ms() -> str:
        return f"{int((bench.scratch / 'errors').read_text()) / 1000:.2f}"

    workload = Workload([bench.compile("exits.c"), case, str(blocks)])
    bench.run(workload)
    alone_ms = printed_ms()
    bench.record(workload, bench.scratch / "exits.db")
    return {"Blocks": f"{blocks:,}", "Alone, ms": alone_ms, "Recorded, ms": printed_ms()}


def main() -> None:
    arguments = argument_parser(__doc__, CASES).parse_args()
    with open_bench(arguments.prefix) as bench:
        for case in chosen(arguments, CASES):
            print_table(CASES[case], [measure(bench, case, blocks) for blocks in BLOCKS])


if __name__ == "__main__":
    main()
