#!/usr/bin/env python3
"""Measures what recording adds through detours, beside the same allocator as a shared library."""
import statistics

from measure import BENCH, Bench, Workload, argument_parser, chosen, open_bench, print_table

ALLOCATIONS = 5_000_000
ROUNDS = 7
CASES = ["jemalloc", "tcmalloc", "mimalloc", "own", "tracked"]


def renamed(prefix: str) -> list[str]:
    return [f"-Dmalloc={prefix}malloc", f"-Dfree={prefix}free"]


def builds(bench: Bench, name: str) -> tuple[list[str], list[str]]:
    """The flags of the build that a preload sees, and of the one that needs detours."""
    library = str(bench.compile("free_lists.c", "-shared", "-fPIC"))
    source = str(BENCH / "programs" / "free_lists.c")
    return {"jemalloc": (["-ljemalloc"], ["-l:libjemalloc_pic.a", "-lm"]),
            "tcmalloc": (["-ltcmalloc_minimal"], ["-l:libtcmalloc_minimal.a", "-lstdc++", "-lm"]),
            "mimalloc": (["-lmimalloc"], [*renamed("mi_"), "-lmimalloc"]),
            "own": ([library], [source]),
            "tracked": ([library], [*renamed("pool_"), source])}[name]


def added_ns(bench: Bench, workload: Workload) -> float:
    """In the program's own processor time, for each allocation and its free."""
    recorded = bench.record(workload, bench.scratch / "allocators.db")
    return (recorded.program_cpu_s - bench.run(workload).program_cpu_s) * 1e9 / ALLOCATIONS


def measure(bench: Bench, name: str) -> dict[str, str]:
    track = ["MEMPROF_TRACK=pool=pool_malloc:1,pool_free:1"] if name == "tracked" else []
    envs: list[list[str]] = [[], track]
    workloads = [Workload([bench.compile("churn.c", *flags), "1", str(ALLOCATIONS)], env)
                 for flags, env in zip(builds(bench, name), envs)]
    rounds = [[added_ns(bench, workload) for workload in workloads] for _ in range(ROUNDS)]
    shared, linked = (statistics.median(row[i] for row in rounds) for i in range(2))
    return {"Allocator": name, "Shared, ns": f"{shared:.1f}", "Detours, ns": f"{linked:.1f}",
            "Ratio": f"{linked / shared:.2f}"}


def main() -> None:
    arguments = argument_parser(__doc__, CASES).parse_args()
    with open_bench(arguments.prefix) as bench:
        rows = [measure(bench, name) for name in chosen(arguments, CASES)]
        print_table("Time added to an allocation and its free", rows)


if __name__ == "__main__":
    main()
