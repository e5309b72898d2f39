"""One number for one question, on random programs with tags, tracked blocks, threads, forks and execs.

Every command gives the figures of a plain model, both from the summary tier and from single events.
MEMPROF_TEST_SEEDS=100-400 tries other programs.
"""
import os
import random
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import pytest

from support import Builder, Capture, Memprof, Row
from support.heap_model import NEVER, Block, HeapModel, Process, Site, Step, total_bytes
from support.heap_scripts import POOLS, Author, perform
from support.viewer import viewing

FIRST_SEED, LAST_SEED = map(int, os.environ.get("MEMPROF_TEST_SEEDS", "1-6").split("-"))
STEPS = 150
ZONES = ["", "outer", "outer/inner"]
CALLERS = ["via_left", "via_right"]
MEASURES = ["bytes", "count", "live", "unfreed", "freed", "retained", "peak"]

# Each chooses every block, but leaves out the launcher, so only single events can answer.
EVERY_THREAD = ["--thread", "actor*"]
EVERY_PROCESS = ["--process", "script.?"]


@dataclass(frozen=True)
class Filter:
    pools: tuple[str, ...] = ()
    threads: tuple[int, ...] = ()
    processes: tuple[int, ...] = ()  # by the first actor of each pid
    zone_depth: int = 0
    caller: int | None = None
    untracked: bool = False
    start: int | None = None  # marks
    end: int | None = None

    def chooses(self, block: Block, process: Process) -> bool:
        return ((not self.pools or block.pool in self.pools)
                and (not self.threads or block.thread in self.threads)
                and (not self.processes or process.first_actor in self.processes)
                and block.zone_depth >= self.zone_depth and self.caller in (None, block.caller)
                and not (self.untracked and block.tracked))

    def options(self, pids: dict[int, int]) -> list[str]:
        return [*(f"--pool={pool}" for pool in self.pools),
                *(f"--thread=actor{actor}" for actor in self.threads),
                *(f"--process={pids[actor]}" for actor in self.processes),
                *([f"--zone={ZONES[self.zone_depth]}"] if self.zone_depth else []),
                *([f"--function={CALLERS[self.caller]}"] if self.caller is not None else []),
                *(["--untracked"] if self.untracked else []),
                *([f"--from=mark{self.start}"] if self.start is not None else []),
                *([f"--to=mark{self.end}"] if self.end is not None else [])]


def random_filter(model: HeapModel, chance: random.Random) -> Filter:
    samples = chance.choices([block for block in model.blocks if block.caller is not None],
                             k=chance.randint(1, 2))
    marks = sorted(chance.sample(range(len(model.marks)), 2)) if len(model.marks) > 1 else [None, None]
    whose: list[dict[str, Any]] = [{"threads": tuple(block.thread for block in samples)},
                                   {"processes": tuple(block.holder.first_actor for block in samples)}]
    parts: list[dict[str, Any]] = [
        {"pools": tuple(block.pool for block in samples)}, chance.choice(whose), {"untracked": True},
        {"zone_depth": samples[0].zone_depth}, {"caller": samples[0].caller}, {"start": marks[0]},
        {"end": marks[1]}]
    chosen = Filter(**{name: value for part in chance.sample(parts, chance.randint(1, 3))
                       for name, value in part.items()})
    # Beside --zone, --process goes by the zone's thread.
    return replace(chosen, zone_depth=0) if chosen.processes else chosen


def tally(pairs: Iterable[tuple[Any, int]]) -> Counter[Any]:
    sums: Counter[Any] = Counter()
    for key, value in pairs:
        sums[key] += value
    return +sums


def amount(blocks: list[Block]) -> tuple[int, int]:
    return total_bytes(blocks), len(blocks)


def bytes_by_site(blocks: Iterable[Block]) -> Counter[Site]:
    return tally((block.site, block.size) for block in blocks)


def expected(model: HeapModel, chosen: Filter) -> dict[str, Any]:
    start = 0 if chosen.start is None else model.marks[chosen.start]
    end = NEVER if chosen.end is None else model.marks[chosen.end]
    born = [block for block in model.blocks if start <= block.born < end]
    made = [block for block in born if chosen.chooses(block, block.allocator)]
    held = [block for block in born if chosen.chooses(block, block.holder)]
    unfreed = [block for block in held if block.freed is None]
    live = [block for block in unfreed if model.is_live(block)]
    as_born = [model.changes[block.born].after for block in born if block.grown_from is not None]

    def in_heap(block: Block) -> bool:
        return bool(chosen.pools) or not block.tracked

    def peak(counts: Callable[[Block], bool]) -> list[Block]:
        return model.peak(lambda block: counts(block) and chosen.chooses(block, block.holder), start, end)

    def figures(counts: Callable[[Block], bool]) -> tuple[int, ...]:
        amounts = [amount(list(filter(counts, blocks))) for blocks in (made, live, unfreed)]
        return total_bytes(peak(counts)), *amounts[0], *amounts[1], *amounts[2]

    pools = {pool: figures(lambda block: block.pool == pool) for pool in [*filter(None, POOLS), "heap"]}
    retained = [block for block in held if block.freed is None or block.freed >= end]
    at_peak = peak(in_heap)
    return {
        "report": figures(in_heap),
        "tracked": amount([block for block in made if block.tracked]),
        "pools": {pool: row for pool, row in pools.items() if any(row)},
        "peak command": bytes_by_site(at_peak), "peak": bytes_by_site(at_peak),
        "folded": tally(((block.caller, block.function), block.size) for block in at_peak),
        "check": total_bytes(at_peak), "massif": total_bytes(at_peak),
        "bytes": bytes_by_site(made), "count": tally((block.site, 1) for block in made),
        "live": bytes_by_site(live), "unfreed": bytes_by_site(unfreed),
        "freed": bytes_by_site(block for block in model.blocks if block.freed is not None
                               and start <= block.freed < end and chosen.chooses(block, block.holder)),
        "retained": bytes_by_site(retained), "leaks": bytes_by_site(retained),
        "temporary": tally((block.site, block.temporary) for block in made),
        "reallocs": tally((block.site, block.grown_from or 0) for block in as_born
                          if block and chosen.chooses(block, block.allocator)),
        "histogram": tally((block.size.bit_length(), 1) for block in made),
        "zones": tally((ZONES[block.zone_depth], block.size) for block in made if block.zone_depth),
    }


def ours(function: str) -> str:
    return function if function.startswith("by_") else "libc"


def caller_and_function(stack: list[str]) -> tuple[int | None, str]:
    return next((index for index, caller in enumerate(CALLERS) if caller in stack), None), ours(stack[-1])


def by_site(rows: list[Row], column: str = "bytes") -> Counter[Site]:
    return tally(((row["pool"], ours(row["function"])), row[column]) for row in rows)


def figures_of(row: Row) -> tuple[int, ...]:
    return (row["peak_bytes"], *(row[f"{kind}_{unit}"] for kind in ("total", "live", "unfreed")
                                 for unit in ("bytes", "count")))


class Answers:
    """What the commands print with some options: whole in `printed`, and as the model has it in `figures`."""

    def __init__(self, capture: Capture, options: list[str]) -> None:
        self.capture, self.options = capture, options
        self.printed: dict[tuple[str, ...], Any] = {}
        (report,) = self.rows("report")
        folded = re.findall(r"(.*) (\d+)\n", self.text("export", "--format=folded", "--by=peak"))
        massif = self.text("export", "--format=massif")
        self.figures: dict[str, Any] = {
            "report": figures_of(report),
            "tracked": (report["tracked_total_bytes"], report["tracked_total_count"]),
            "pools": {row["pool"]: figures_of(row) for row in self.rows("pools")},
            "peak command": by_site(self.rows("peak")),
            "folded": tally((caller_and_function(stack.split(";")), int(value)) for stack, value in folded),
            "massif": int(re.findall(r"mem_heap_B=(\d+)\n.*\n.*\nheap_tree=peak", massif)[0]),
            **{name: by_site(self.rows("top", f"--by={name}"), "count" if name == "count" else "bytes")
               for name in MEASURES},
            "leaks": by_site(self.rows("leaks", "--all")),
            "histogram": tally((row["max_size"].bit_length(), row["count"])
                               for row in self.rows("histogram")),
            "zones": tally((row["path"], row["alloc_bytes"]) for row in self.rows("zones")),
        }
        if not report["sample_bytes"]:
            self.figures["check"] = self.rows("check", "--max-peak=1G", "--heap-only")[0]["actual"]
            self.figures["temporary"] = by_site(self.rows("temporary"), "temporary_count")
            self.figures["reallocs"] = by_site(self.rows("temporary", "--reallocs"), "realloc_bytes")

    def rows(self, command: str, *options: str) -> list[Row]:
        rows = self.capture.memprof.rows(command, self.capture.path, *options, *self.options)
        self.printed[command, *options] = sorted(rows, key=repr)
        return rows

    def text(self, command: str, *options: str) -> str:
        text = self.capture.memprof.command(command, self.capture.path, *options, *self.options).stdout
        self.printed[command, *options] = sorted(text.splitlines())
        return text

    def add_unmodelled(self) -> "Answers":
        self.rows("peak", "--moments")
        self.rows("top", "--by=lost")
        self.rows("top", "--by=leaked")
        self.text("diff", str(self.capture.path))
        self.printed["chart",] = re.findall("│.*", self.text("report"))
        del self.printed["report",]
        return self


def assert_same(actual: dict[Any, Any], wanted: dict[Any, Any], options: list[str]) -> None:
    for name, value in wanted.items():
        assert actual[name] == value, (name, options)


def assert_parts_add_up(figures: dict[str, Any], chosen: Filter) -> None:
    peak_bytes, heap_bytes, heap_count = figures["report"][:3]
    assert figures["peak"].total() == peak_bytes
    for pool, row in figures["pools"].items():
        for measure, column in ("bytes", 1), ("count", 2), ("live", 3), ("unfreed", 5):
            assert sum(value for site, value in figures[measure].items() if site[0] == pool) == row[column]
    bytes_beside, count_beside = (0, 0) if chosen.pools else figures["tracked"]
    assert sum(row[1] for row in figures["pools"].values()) == heap_bytes + bytes_beside
    assert figures["histogram"].total() == heap_count + count_beside


def assert_partition(capture: Capture, whole: tuple[int, ...], parts: list[list[str]]) -> None:
    """All figures but the peak add up, and no part peaks higher than the whole."""
    reports = [capture.memprof.rows("report", capture.path, *part)[0] for part in parts]
    peaks, *others = zip(*map(figures_of, reports))
    assert tuple(map(sum, others)) == whole[1:], parts
    assert max(peaks) <= whole[0] <= sum(peaks), parts


def assert_tiers_agree(answers: Answers, every_block: list[str]) -> None:
    options = answers.options + every_block
    replayed = Answers(answers.capture, options)
    assert_same(replayed.add_unmodelled().printed, answers.add_unmodelled().printed, options)


def assert_tables(capture: Capture, model: HeapModel, whole: dict[str, Any]) -> None:
    assert capture.query("SELECT * FROM problems") == []
    assert by_site(capture.query("SELECT * FROM sites"), "bytes_at_peak") == whole["peak"]
    at_peak = capture.query("SELECT * FROM live_at((SELECT peak_ns FROM capture)) WHERE NOT tracked")
    assert by_site(at_peak, "size") == whole["peak"]
    assert by_site(capture.query("SELECT * FROM live_allocations"), "size") == whole["unfreed"]
    assert by_site(capture.query("SELECT * FROM sites"), "bytes_at_pool_peak") == bytes_by_site(
        block for pool in whole["pools"] for block in model.peak(lambda block: block.pool == pool))
    # A block that is still in its slot cannot be lost, unless another process has the slot.
    may_be_lost = [block for block in model.blocks
                   if block.freed is None and (block.forgotten or block.holder is not block.allocator)]
    assert by_site(capture.query("SELECT * FROM leaks WHERE kind = 'lost'")) <= bytes_by_site(may_be_lost)


def assert_curves(capture: Capture, whole: dict[str, Any]) -> None:
    with viewing(capture.memprof, capture.path) as viewer:
        for question in "memory", "exact_memory":
            curves = viewer.ask(question, pixels=300)
            assert max(high for *_, high in curves["heap"]) == whole["report"][0]
            for curve in curves["pools"]:
                assert max(high for *_, high in curve["points"]) == whole["pools"][curve["pool"]][0], question


def assert_massif_follows(capture: Capture, model: HeapModel, chosen: Filter, pids: dict[int, int]) -> None:
    """Its last snapshot has the blocks that earlier ones first saw, after all their tags and handovers."""
    assert chosen.end is not None
    end = model.marks[chosen.end]
    held = model.peak(lambda block: bool(chosen.pools or not block.tracked)
                      and chosen.chooses(block, block.holder), end, end)
    massif = capture.memprof.command("export", capture.path, "--format=massif", *chosen.options(pids)).stdout
    last = re.findall(r"mem_heap_B=(\d+)\n.*\n.*\nheap_tree=detailed\nn\d+: (\d+)", massif)[-1]
    assert tuple(map(int, last)) == (total_bytes(held),) * 2


def model_of(capture: Capture, steps: list[Step]) -> HeapModel:
    sizes = capture.column("SELECT DISTINCT size FROM allocations WHERE function NOT GLOB 'by_*'")
    (thread_bytes,) = sizes or [0]
    model = HeapModel(thread_bytes)
    for step in steps:
        model.take(step)
    return model


@pytest.mark.parametrize("seed", range(FIRST_SEED, LAST_SEED + 1))
def test_both_tiers_give_the_figures_of_the_model(memprof: Memprof, build: Builder, seed: int) -> None:
    steps = Author(seed).write(STEPS)

    def look_while_running(capture: Capture, taken: int) -> None:
        wanted = expected(model_of(capture, steps[:taken]), Filter())["pools"]
        for options in [], EVERY_THREAD:
            pools = memprof.rows("pools", capture.path, *options)
            assert {row["pool"]: figures_of(row) for row in pools} == wanted, options

    capture = perform(memprof, build, steps, {}, look_while_running)
    model = model_of(capture, steps)
    whole = expected(model, Filter())
    assert_tables(capture, model, whole)
    assert_curves(capture, whole)

    pids = dict(capture.tuples("SELECT CAST(substr(name, 6) AS INTEGER), pid FROM threads t "
                               "JOIN processes p ON p.id = t.process_id WHERE name GLOB 'actor*'"))
    chance = random.Random(seed)
    for chosen in Filter(), random_filter(model, chance), random_filter(model, chance):
        answers = Answers(capture, chosen.options(pids))
        assert_same(answers.figures, expected(model, chosen), answers.options)
        assert_parts_add_up(answers.figures, chosen)
        if not chosen.threads and not chosen.processes:
            assert_tiers_agree(answers, chance.choice([EVERY_THREAD, EVERY_PROCESS]))

    assert_partition(capture, whole["report"], [[f"--process={pid}"] for pid in set(pids.values())])
    assert_partition(capture, whole["report"], [[f"--thread=actor{actor}"] for actor in pids])
    if model.marks:
        mark = chance.randrange(len(model.marks))
        assert_partition(capture, whole["report"], [[f"--to=mark{mark}"], [f"--from=mark{mark}"]])
        for pool in whole["pools"]:
            assert_massif_follows(capture, model, Filter(pools=(pool,), end=mark), pids)


@pytest.mark.parametrize("seed", range(FIRST_SEED, LAST_SEED + 1, 4))
def test_both_tiers_give_the_same_estimates(memprof: Memprof, build: Builder, seed: int) -> None:
    answers = Answers(perform(memprof, build, Author(seed).write(STEPS), {"MEMPROF_SAMPLE": "4K"}), [])
    assert_parts_add_up(answers.figures, Filter())
    assert_tiers_agree(answers, EVERY_THREAD)
