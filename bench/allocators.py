#!/usr/bin/env python3
"""Measures what recording adds where the allocator is hooked at its entries, beside the same one under a preload."""
import statistics

from measure import Bench, Workload, argument_parser, chosen, open_bench, print_table

ALLOCATIONS = 5_000_000
ROUNDS = 7


def renamed(prefix: str) -> list[str]:
    return [f"-Dmalloc={prefix}malloc", f"-Dfree={prefix}free"]


# The flags of the build that a preload sees, and of the one that needs detours.
CASES: dict[str, tuple[list[str], list[str]]] = {
    "jemalloc": (["-ljemalloc"], ["-l:libjemalloc_pic.a", "-lm"]),
    "tcmalloc": (["-ltcmalloc_minimal"], ["-l:libtcmalloc_minimal.a", "-lstdc++", "-lm"]),
    "mimalloc": (["-lmimalloc"], [*renamed("mi_"), "-lmimalloc"]),
}


def added_ns(bench: Bench, workloads: list[Workload]) -> list[float]:
    """The program's own processor time, for each allocation and its free. Rounds alternate between the builds."""
    rounds = [[bench.record(workload, bench.scratch / "allocators.db").program_cpu_s - bench.run(workload).program_cpu_s
               for workload in workloads] for _ in range(ROUNDS)]
    return [statistics.median(seconds) * 1e9 / ALLOCATIONS for seconds in zip(*rounds)]


def measure(bench: Bench, name: str) -> dict[str, str]:
    programs = [bench.compile("churn.c", *flags) for flags in CASES[name]]
    shared, linked = added_ns(bench, [Workload([program, "1", str(ALLOCATIONS)]) for program in programs])
    return {"Allocator": name, "Shared, ns": f"{shared:.1f}", "Detours, ns": f"{linked:.1f}", "Ratio": f"{linked / shared:.2f}"}


def main() -> None:
    arguments = argument_parser(__doc__, CASES).parse_args()
    with open_bench(arguments.prefix) as bench:
        print_table("Time added to an allocation and its free", [measure(bench, name) for name in chosen(arguments, CASES)])


if __name__ == "__main__":
    main()
