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


def added_ns(bench: Bench, workload: Workload) -> tuple[float, float]:
    """In wall time and in the program's own processor time, for each allocation and its free."""
    recorded, alone = bench.record(workload, bench.scratch / "allocators.db"), bench.run(workload)
    return ((recorded.wall_s - alone.wall_s) * 1e9 / ALLOCATIONS,
            (recorded.program_cpu_s - alone.program_cpu_s) * 1e9 / ALLOCATIONS)


def measure(bench: Bench, name: str) -> dict[str, str]:
    track = ["MEMPROF_TRACK=pool=pool_malloc:1,pool_free:1"] if name == "tracked" else []
    envs: list[list[str]] = [[], track]
    workloads = [Workload([bench.compile("churn.c", *flags), "1", str(ALLOCATIONS)], env)
                 for flags, env in zip(builds(bench, name), envs)]
    rounds = [[added_ns(bench, workload) for workload in workloads] for _ in range(ROUNDS)]
    row = {"Allocator": name}
    for clock, title in enumerate(["Wall time", "The program's CPU"]):
        shared, linked = (statistics.median(costs[i][clock] for costs in rounds) for i in range(2))
        row[f"{title}: shared and with detours, ns"] = f"{shared:.1f}, {linked:.1f}"
        row[f"{title}: ratio"] = f"{linked / shared:.2f}"
    return row


def main() -> None:
    arguments = argument_parser(__doc__, CASES).parse_args()
    with open_bench(arguments.prefix) as bench:
        rows = [measure(bench, name) for name in chosen(arguments, CASES)]
        print_table("Time added to an allocation and its free", rows)


if __name__ == "__main__":
    main()
