"""Writes seeded C++ programs that build data structures and lose some, with the answer for each."""
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

SHAPES = ["chain", "ring", "tree", "buffers", "containers"]
THREADS = ["main"] * 4 + ["joined", "waiting"]


@dataclass
class Step:
    name: str  # of a function that all its blocks have in their stacks
    is_held: bool
    blocks: int | None  # that are never freed; None where the C++ library decides


@dataclass
class LeakyProgram:
    source: str
    steps: list[Step]


def write_step(choose: random.Random, index: int, thread: str) -> tuple[str, Step]:
    shape, count = choose.choice(SHAPES), choose.choice([2, 3, 10, 60, 300])
    made = f"{shape}({count}, {choose.choice([0, 8, 24, 100, 1000, 20000 // count])})"
    fates = {
        "global": (f"held[{index}] = {made}", True, count),
        "thread": (f"held_by_thread[{index}] = {made}", thread != "joined", count),
        "dropped": (f"keep({made})", False, count),
        "overwritten": (f"held[{index}] = {made}; held[{index}] = nullptr", False, count),
    }
    if shape != "containers":
        fates["beheaded"] = (f"behead({made})", False, count - 1)
    statement, is_held, blocks = fates[choose.choice(sorted(fates))]
    step = Step(f"step_{index}_", is_held, None if shape == "containers" else blocks)
    return f"STEP({step.name}, {statement})", step


def leaky_program(seed: int, step_count: int = 30) -> LeakyProgram:
    """Its arguments are what it does before it ends: see `finish` in leak_shapes.h."""
    choose = random.Random(seed)
    functions, calls, steps = [], [], []
    for index in range(step_count):
        thread = choose.choice(THREADS)
        function, step = write_step(choose, index, thread)
        functions.append(function)
        steps.append(step)
        calls.append(f"on_{thread}_thread({step.name});")
        if choose.random() < 0.4:
            calls.append(f"churn({choose.choice([10, 2000])}, {index});")
    ending = choose.choice(["return 0;", "exit(0);"])
    lines = ['#include "leak_shapes.h"', *functions, "int main(int, char **argv)", "{", *calls,
             "finish(argv + 1);", ending, "}", ""]
    return LeakyProgram("\n".join(lines), steps)


def kinds_by_step(rows: Iterable[tuple[str, str, int]]) -> defaultdict[str, Counter[str]]:
    """Sums rows of callers, kind and blocks. Indirect counts as lost, and "" is outside all steps."""
    found: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for callers, kind, blocks in rows:
        step = re.search(r"step_\d+_", callers)
        found[step[0] if step else ""] += Counter({kind.replace("indirect", "lost"): blocks})
    return found


def check_verdicts(seed: int, rows: Iterable[tuple[str, str, int]]) -> None:
    found = kinds_by_step(rows)
    assert list(found[""]) == ["reachable"]
    for step in leaky_program(seed).steps:
        blocks = found[step.name]
        assert blocks == {"reachable" if step.is_held else "lost": step.blocks or blocks.total()}, step


FINAL_VERDICTS = " UNION ALL ".join(
    f"SELECT callers, '{kind}' AS kind, {blocks} AS blocks FROM site_callers JOIN callers USING (callers_id)"
    for kind, blocks in [("reachable", "reachable_count"), ("lost", "lost_count + indirect_count"),
                         ("unknown", "unfreed_count - reachable_count - lost_count - indirect_count")])
