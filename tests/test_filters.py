"""Random filters on a random heap: each command must agree with a plain list of the blocks."""
import random
from collections import Counter
from collections.abc import Callable

import pytest

from support import Builder, Capture, Memprof, Row

NEVER = 2**63


@pytest.fixture(scope="module")
def capture(memprof: Memprof, build: Builder) -> Capture:
    program = build("random_heap.c", "-pthread")
    script = f"{program} 1 3 1500 racing & {program} 2 2 1500 racing; wait"
    return memprof.record(["sh", "-c", f"exec >/dev/null; {script}"])


@pytest.fixture(scope="module")
def blocks(capture: Capture) -> list[Row]:
    return capture.query(f"""
        SELECT a.pid, a.thread, pool, stack_id, size, alloc_ns, coalesce(free_ns, {NEVER - 1}) AS free_ns,
               coalesce(free_ns, p.end_ns + 1) AS end_ns
        FROM allocations a JOIN threads t ON t.id = a.thread_id JOIN processes p ON p.id = t.process_id
        ORDER BY a.id""")


class Choice:
    """Some filters, as options and as a test of a block."""

    def __init__(self, capture: Capture, blocks: list[Row], seed: int) -> None:
        chance = random.Random(seed)
        samples = chance.sample(blocks, chance.randint(1, 3))
        self.options: list[str] = []
        self.blocks = blocks
        for option, column in [("--pool", "pool"), ("--thread", "thread"), ("--process", "pid")]:
            if chance.random() < 0.35:
                chosen = [sample[column] for sample in samples]
                self.options += [f"{option}={name}" for name in chosen]
                self.blocks = [block for block in self.blocks if block[column] in chosen]
        if chance.random() < 0.3:
            stacks = capture.column("SELECT stack_id FROM stack_frames WHERE function = 'by_malloc'")
            self.options += ["--function", "by_malloc"]
            self.blocks = [block for block in self.blocks if block["stack_id"] in stacks]
        self.start, self.end = 0, NEVER - 1
        if chance.random() < 0.5:
            self.start, self.end = sorted(block["alloc_ns"] for block in chance.sample(blocks, 2))
            self.options += ["--from", f"{self.start}ns", "--to", f"{self.end}ns"]
        self.made = [block for block in self.blocks if self.start <= block["alloc_ns"] < self.end]

    def peak_ns(self) -> int:
        changes = sorted([(block["alloc_ns"], block["size"]) for block in self.blocks]
                         + [(block["end_ns"], -block["size"]) for block in self.blocks])
        level = sum(size for time, size in changes if time <= self.start)
        best, best_ns = level, self.start
        for time, size in changes:
            if self.start < time < self.end:
                level += size
                if level > best:
                    best, best_ns = level, time
        return best_ns


def by_site(rows: list[Row], value: Callable[[Row], int]) -> Counter[tuple[str, int]]:
    sums: Counter[tuple[str, int]] = Counter()
    for row in rows:
        sums[row["pool"], row["stack_id"]] += value(row)
    return +sums


@pytest.mark.parametrize("seed", range(16))
def test_commands_agree_with_blocks(memprof: Memprof, capture: Capture, blocks: list[Row], seed: int) -> None:
    choice = Choice(capture, blocks, seed)

    def ask(*command: str) -> list[Row]:
        return memprof.rows(*command, capture.path, *choice.options)

    peak_ns = choice.peak_ns()
    expected = {
        "bytes": choice.made,
        "unfreed": [block for block in choice.made if block["free_ns"] == NEVER - 1],
        "retained": [block for block in choice.made if block["free_ns"] >= choice.end],
        "freed": [block for block in choice.blocks if choice.start <= block["free_ns"] < choice.end],
        "peak": [block for block in choice.blocks if block["alloc_ns"] <= peak_ns < block["end_ns"]],
    }
    for measure, chosen in expected.items():
        assert by_site(ask("top", "--by", measure), lambda row: row["bytes"]) == by_site(
            chosen, lambda block: block["size"]), measure
    assert by_site(ask("leaks", "--all"), lambda row: row["blocks"]) == by_site(expected["retained"],
                                                                                lambda _: 1)
    assert sum(row["total_count"] for row in ask("pools")) == len(choice.made)
    assert +Counter({row["max_size"].bit_length(): row["count"] for row in ask("histogram")}) == Counter(
        block["size"].bit_length() for block in choice.made)


def test_both_tiers_give_one_answer(memprof: Memprof, capture: Capture) -> None:
    for command in [["leaks", "--all"], ["top", "--by", "lost"], ["top", "--by", "leaked"], ["temporary"],
                    ["top", "--by", "live"], ["temporary", "--reallocs"], ["pools"], ["histogram"]]:
        from_summary = memprof.rows(*command, capture.path)
        assert from_summary == memprof.rows(*command, capture.path, "--from", "1ns"), command


def test_choosing_everything_changes_nothing(memprof: Memprof, capture: Capture) -> None:
    pids = [f"--process={pid}" for pid in capture.column("SELECT pid FROM processes")]
    threads = [f"--thread={thread}" for thread in capture.column("SELECT thread FROM threads")]
    for options in pids, threads, ["--pool=*"], ["--function=*"], ["--to=9999s"]:
        # Only an unfiltered flame graph has this title.
        assert "Bytes allocated: " in memprof.command("export", capture.path, "--format=flamegraph",
                                                      *options).stdout
        assert memprof.rows("pools", capture.path, *options) == memprof.rows("pools", capture.path)


def test_each_name_of_a_union_must_exist(memprof: Memprof, capture: Capture) -> None:
    for option in "--pool", "--thread", "--process", "--function":
        assert "'nowhere'" in memprof.command("top", capture.path, option, "*", option, "nowhere",
                                              status=2).stderr


@pytest.mark.parametrize("options", [
    ["--from=1ms", "--from", "2ms"], ["--to=1s", "--to=2s"], ["-n1", "--limit=2"],
    ["--frames=1", "--frames=2"], ["--by=live", "--by=count"]])
def test_a_repeated_option_is_never_dropped(memprof: Memprof, capture: Capture, options: list[str]) -> None:
    assert "takes one value" in memprof.command("top", capture.path, *options, status=2).stderr
