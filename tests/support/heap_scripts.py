"""Random scripts for tests/programs/directed_heap.c, and running them."""
import contextlib
import mmap
import os
import random
import shutil
import signal
import struct
import subprocess
from collections.abc import Callable, Mapping

from .builder import Builder
from .heap_model import TEST, Action, HeapModel, Step
from .processes import started, wait_until
from .product import Capture, Memprof

SLOTS = 16
SPARE_SLOT = SLOTS
POOLS = [None, "red", "green", "arena", "mixed"]  # as in the program
TAG_POOLS = ["red", "green", "mixed"]
TRACKED_POOLS = ["arena", "mixed"]
ENDINGS = [Action.EXIT, Action.QUIT]


class Author:
    """Writes steps that the program can take, by taking them in a model."""

    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)
        self.model = HeapModel(thread_bytes=1)
        self.steps = [Step(TEST, Action.EXEC)]  # the first actor finishes it as it starts
        self.actor_count = 1
        self.mark_count = 0
        # Each program leaves some things out, so that the others are not always drowned.
        self.weights = {write: weight * (self.chance.random() < 0.8) for write, weight in [
            (self.reallocate, 8), (self.tag, 10), (self.allocate_and_tag, 8), (self.adopt, 5),
            (self.carve, 8), (self.discard, 2), (self.forget, 2), (self.spawn, 2), (self.fork, 3),
            (self.execute, 1), (self.end, 2)]} | {self.allocate: 20, self.release: 25, self.mark: 3}

    def write(self, length: int) -> list[Step]:
        self.allocate(0)
        while len(self.steps) < length:
            (write,) = self.chance.choices(list(self.weights), list(self.weights.values()))
            write(self.chance.choice(list(self.model.actors)))
        while self.model.actors:
            self.finish(self.chance.choice(list(self.model.actors)), self.chance.choice(ENDINGS))
        return self.steps

    def add(self, actor: int, action: Action, slot: int = 0, number: int = 0,
            pool: str | None = None) -> None:
        chance = self.chance
        self.steps.append(Step(actor, action, slot, number, pool, chance.choice([None, None, None, "green"]),
                               chance.choice([0, 0, 1, 2]), chance.randrange(2)))
        self.model.take(self.steps[-1])

    def size(self) -> int:
        """Often the same, so that a peak is reached twice. The collector keeps those from 65535 apart."""
        return self.chance.choice([1000, 1000, self.chance.randint(1, 3000), self.chance.randint(1, 50000),
                                   self.chance.choice([65534, 65535, 65536, 140000])])

    def empty_slot(self, actor: int) -> int | None:
        empty = [slot for slot in range(SLOTS) if slot not in self.model.actors[actor].slots]
        return self.chance.choice(empty) if empty else None

    def heap_slot(self, actor: int, own: bool) -> int | None:
        """One with a heap block; with `own`, one that the process holds, rather than only inherits."""
        process = self.model.actors[actor]
        slots = [slot for slot, block in process.slots.items()
                 if not block.tracked and (not own or block.holder is process and block.freed is None)]
        return self.chance.choice(slots) if slots else None

    def allocate(self, actor: int) -> int | None:
        if (slot := self.empty_slot(actor)) is not None:
            self.add(actor, self.chance.choice([Action.MALLOC, Action.CALLOC]), slot,
                     self.size() * (self.chance.random() < 0.95))
        return slot

    def allocate_and_tag(self, actor: int) -> None:
        if (slot := self.allocate(actor)) is not None:
            self.add(actor, Action.TAG, slot, pool=self.chance.choice(TAG_POOLS))

    def reallocate(self, actor: int) -> None:
        if (slot := self.heap_slot(actor, own=False)) is not None:
            self.add(actor, Action.REALLOC, slot, self.size())

    def tag(self, actor: int) -> None:
        if (slot := self.heap_slot(actor, own=True)) is not None:
            self.add(actor, Action.TAG, slot, pool=self.chance.choice(TAG_POOLS))

    def adopt(self, actor: int) -> None:
        slot = self.allocate(actor) if self.chance.random() < 0.6 else self.heap_slot(actor, own=True)
        if slot is not None and (size := self.model.actors[actor].slots[slot].size):
            self.add(actor, Action.ADOPT, slot, size, self.chance.choice(["mixed", "red"]))

    def carve(self, actor: int) -> None:
        if (slot := self.empty_slot(actor)) is not None:
            self.add(actor, Action.CARVE, slot, self.size(), self.chance.choice(TRACKED_POOLS))

    def release(self, actor: int) -> None:
        process = self.model.actors[actor]
        if not process.slots:
            return
        slot, block = self.chance.choice(list(process.slots.items()))
        is_adopted = block.adopted and block.holder is process and block.freed is None
        if block.tracked or is_adopted:
            self.add(actor, Action.TRACK_FREE, slot, pool=block.pool)
        if is_adopted and self.chance.random() < 0.5:
            self.add(actor, Action.SLEEP)
        elif not block.tracked:
            self.add(actor, Action.FREE, slot)

    def discard(self, actor: int) -> None:
        self.add(actor, Action.DISCARD, pool=self.chance.choice(TRACKED_POOLS))
        self.add(actor, Action.SLEEP)

    def forget(self, actor: int) -> None:
        if (slot := self.heap_slot(actor, own=True)) is None:
            return
        # If a child had it too, the scan's verdict would decide whether the child's free counts.
        block = self.model.actors[actor].slots[slot]
        if all(block.born >= other.forked for other in self.model.running if other.parent):
            self.add(actor, Action.FORGET, slot)

    def mark(self, actor: int) -> None:
        self.add(actor, Action.MARK, number=self.mark_count)
        self.mark_count += 1

    def start(self, actor: int, action: Action, slot: int = 0) -> None:
        self.add(actor, action, slot, self.actor_count)
        self.actor_count += 1

    def spawn(self, actor: int) -> None:
        if len(self.model.actors) < 6:
            self.start(actor, Action.SPAWN)

    def fork(self, actor: int) -> None:
        # The allocation tells the collector which of two children is the younger.
        if len(self.model.running) < 4 and self.allocate(actor) is not None:
            self.start(actor, Action.FORK)

    def execute(self, actor: int) -> None:
        self.finish(actor, Action.EXEC)

    def end(self, actor: int) -> None:
        if len(self.model.running) > 1:
            self.finish(actor, self.chance.choice(ENDINGS))

    def finish(self, actor: int, action: Action) -> None:
        process = self.model.actors[actor]
        threads = [thread for thread, owner in self.model.actors.items() if owner is process]
        # What the end itself does to blocks counts for any one thread. Nothing must depend on which.
        for thread in threads if len(threads) > 1 else []:
            self.add(thread, Action.MALLOC, SPARE_SLOT, process.peak + 5000 if process.unpooled else 1)
            self.add(thread, Action.FREE, SPARE_SLOT)
        self.start(actor, action, self.chance.randrange(2))
        self.steps.append(Step(TEST, Action.SLEEP))


def pack(step: Step) -> bytes:
    return struct.pack("8i", step.actor, step.action, step.slot, step.number, POOLS.index(step.pool),
                       POOLS.index(step.scope), step.zone_depth, step.caller)


def perform(memprof: Memprof, build: Builder, steps: list[Step], env: Mapping[str, str],
            look: Callable[[Capture, int], None] = lambda *_: None) -> Capture:
    """Records the steps. After each end of a process but the last, it calls look(capture, steps taken)."""
    program = build("directed_heap.c", "-pthread")
    capture = memprof.new_capture()
    script = capture.path.with_name("script")
    script.write_bytes(struct.pack("i", 0) + b"".join(map(pack, steps)))
    for copy in 0, 1:
        shutil.copy(program, f"{script}.{copy}")
    pauses = [index for index, step in enumerate(steps) if step.actor == TEST][1:-1]
    with (script.open("r+b") as file, mmap.mmap(file.fileno(), 0) as shared,
          started([program, script], {**memprof.preload(capture.path), "MEMPROF_DEPTH": 1, **env},
                  stdout=subprocess.DEVNULL) as launcher):
        try:
            # The collector learns of an end by itself, so the next step waits for that. The launcher is one.
            for ended, index in enumerate(pauses, 2):
                wait_until(lambda: struct.unpack_from("i", shared) == (index,))
                wait_until(lambda: capture.tuples("SELECT count(ending) FROM processes") == [(ended,)])
                look(capture, index)
                struct.pack_into("i", shared, 0, index + 1)
            wait_until(lambda: struct.unpack_from("i", shared) == (len(steps) - 1,))
            return capture.finished()
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(launcher.pid, signal.SIGKILL)
