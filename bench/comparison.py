"""Two installs of memprof side by side, for `overhead.py --against`. Each cell is ours / the other's."""
import statistics
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from measure import Bench, Cost, Workload, megabytes, milliseconds, print_table
from workloads import EXITS, WORKLOADS, scale

Round = tuple[Cost, Cost, Cost]  # alone, ours, the other


@dataclass
class Pair:
    ours: Bench
    other: Bench
    other_options: Sequence[str]
    repeat: int

    def measure(self, name: str, workload: Workload) -> list[Round]:
        print(f"measuring {name}", file=sys.stderr)
        capture = self.ours.scratch / "capture.db"
        return [(self.ours.run(workload), self.ours.record(workload, capture),
                 self.other.record(workload, capture, self.other_options)) for _ in range(self.repeat)]


def medians(rounds: list[Round], figure: Callable[[Cost], float]) -> list[float]:
    return [statistics.median(map(figure, runs)) for runs in zip(*rounds)]


def added(rounds: list[Round], figure: Callable[[Cost], float]) -> tuple[float, float]:
    alone, ours, other = medians(rounds, figure)
    return ours - alone, other - alone


def cell(figures: Sequence[float], unit: Callable[[float], str] = milliseconds) -> str:
    return " / ".join(map(unit, figures))


def ratio(ours: float, other: float) -> str:
    return f"{ours / other:.2f}" if min(ours, other) > 0 else "-"


def overhead_row(name: str, rounds: list[Round]) -> dict[str, str]:
    wall_s = added(rounds, lambda cost: cost.wall_s)
    return {
        "Program": name,
        "Wall time added, ms": cell(wall_s),
        "Ratio": ratio(*wall_s),
        "CPU added to the program, ms": cell(added(rounds, lambda cost: cost.program_cpu_s)),
        "Collector's CPU, ms": cell(added(rounds, lambda cost: cost.collector_cpu_s)),
        "Its main thread's, ms": cell(added(rounds, lambda cost: cost.main_thread_cpu_s)),
        "Collector, MB": cell(added(rounds, lambda cost: cost.collector_bytes), megabytes),
        "File, MB": cell(added(rounds, lambda cost: cost.file_bytes), megabytes),
    }


def exit_row(name: str, rounds: list[Round]) -> dict[str, str]:
    exit_s = medians(rounds, lambda cost: cost.exit_s)[1:]
    return {"After": name, "Wall time, ms": cell(exit_s), "Ratio": ratio(*exit_s),
            "Collector's CPU in the whole run, ms": cell(added(rounds, lambda cost: cost.collector_cpu_s))}


def compare(pair: Pair, names: Sequence[str]) -> None:
    print_table("Overhead, ours / the other's",
                [overhead_row(name, pair.measure(name, WORKLOADS[name](pair.ours)))
                 for name in names if name in WORKLOADS])
    if "exit" in names:
        print_table("From the end of `main` until the file is complete, ours / the other's",
                    [exit_row(name, pair.measure(name, scale(pair.ours, *shape)))
                     for name, shape in EXITS.items()])
