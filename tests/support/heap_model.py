"""A plain model of what memprof counts, for the steps of tests/programs/directed_heap.c."""
from __future__ import annotations

import enum
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

TEST = -1  # the actor of the steps at which the program waits for the test
NEVER = 1 << 62

Action = enum.IntEnum("Action", "MALLOC CALLOC REALLOC FREE FORGET TAG ADOPT CARVE TRACK_FREE DISCARD MARK "
                                "SLEEP SPAWN FORK EXEC EXIT QUIT", start=0)
Site = tuple[str, str]  # a pool and a function


@dataclass(frozen=True)
class Step:
    actor: int
    action: Action
    slot: int = 0  # for EXEC, the program
    number: int = 0
    pool: str | None = None
    scope: str | None = None
    zone_depth: int = 0
    caller: int = 0


@dataclass(eq=False)
class Process:
    first_actor: int  # of its pid, which an exec keeps
    program: int
    parent: Process | None = None
    forked: int = 0  # the moment
    slots: dict[int, Block] = field(default_factory=dict)
    inherited: set[Block] = field(default_factory=set)  # and not freed since
    unpooled: list[Block] = field(default_factory=list)  # given to memprof_track_free, but not yet to free
    peak: int = 0


@dataclass(eq=False)
class Block:
    """Times are moments: indexes into the model's changes."""

    size: int
    function: str
    caller: int | None
    pool: str
    scope: str | None
    zone_depth: int
    thread: int
    allocator: Process
    holder: Process
    tracked: bool = False
    adopted: bool = False
    born: int = 0
    freed: int | None = None
    temporary: bool = False
    forgotten: bool = False
    grown_from: int | None = None  # the old size, if a realloc grew it

    @property
    def site(self) -> Site:
        return self.pool, self.function


@dataclass
class Change:
    block: Block
    after: Block | None  # a copy of it as it now is, or None if it is no longer held
    prompt: bool = False  # a tag of the latest block of its thread


class HeapModel:
    def __init__(self, thread_bytes: int) -> None:
        """`thread_bytes` is what the C library allocates for a thread."""
        self.thread_bytes = thread_bytes
        self.running = [Process(0, 0)]
        self.actors = {0: self.running[0]}
        self.last_to_end: dict[int, Process] = {}  # by program
        self.blocks: list[Block] = []
        self.changes: list[Change] = []
        self.marks: list[int] = []
        self.latest: dict[int, Block] = {}  # by thread

    def held_by(self, process: Process) -> list[Block]:
        return [block for block in self.blocks if block.holder is process and block.freed is None]

    def heap_bytes(self, process: Process) -> int:
        return total_bytes(block for block in self.held_by(process) if not block.tracked)

    def is_live(self, block: Block) -> bool:
        return block.freed is None and block.holder in (self.running or self.last_to_end.values())

    def begin(self, block: Block) -> Block:
        block.born = len(self.changes)
        self.blocks.append(block)
        self.changes.append(Change(block, replace(block)))
        self.latest[block.thread] = block
        return block

    def free(self, block: Block, step: Step) -> None:
        if not block.tracked:
            block.holder.peak = max(block.holder.peak, self.heap_bytes(block.holder))
        block.freed, block.temporary = len(self.changes), self.latest.get(step.actor) is block
        self.changes.append(Change(block, None))

    def release(self, process: Process, block: Block, step: Step) -> bool:
        """False if the process only had a copy of the block, or if that no longer counted."""
        process.inherited.discard(block)
        if block in process.unpooled:
            process.unpooled.remove(block)
        if block.holder is not process or block.freed is not None:
            return False
        self.free(block, step)
        return True

    def repool(self, process: Process, thread: int, zone_depth: int) -> None:
        """Blocks that their pool has let go, but that were never freed, count in the heap again."""
        for old in process.unpooled:
            new = self.begin(Block(old.size, old.function, old.caller, old.scope or "heap", old.scope,
                                   zone_depth, thread, process, process, forgotten=old.forgotten))
            process.slots = {slot: new if block is old else block for slot, block in process.slots.items()}
        process.unpooled = []

    def allocate(self, step: Step, block: Block) -> Block:
        process = block.holder
        with_unpooled = self.heap_bytes(process) + total_bytes(process.unpooled) + block.size
        if not block.tracked and with_unpooled > process.peak:
            self.repool(process, step.actor, block.zone_depth)
        return self.begin(block)

    def move(self, block: Block, step: Step, adopted: bool) -> None:
        assert step.pool
        if (block.pool, block.adopted) != (step.pool, adopted):
            block.pool, block.adopted = step.pool, adopted
            self.changes.append(Change(block, replace(block), self.latest.get(step.actor) is block))

    def untrack(self, process: Process, block: Block, step: Step) -> None:
        if self.release(process, block, step) and block.adopted:
            process.unpooled.append(block)
        if block.tracked:
            process.slots = {slot: other for slot, other in process.slots.items() if other is not block}

    def end(self, process: Process, step: Step) -> None:
        """Its youngest child takes over: what that has freed is freed, and the rest is now its own."""
        self.repool(process, step.actor, 0)
        self.running.remove(process)
        self.actors = {actor: other for actor, other in self.actors.items() if other is not process}
        self.last_to_end[process.program] = process
        children = [other for other in self.running if other.parent is process]
        heir = max(children, key=lambda child: child.forked, default=None)
        for block in self.held_by(process):
            if heir and block.born < heir.forked and block not in heir.inherited:
                self.free(block, step)
        left = self.held_by(process)
        for block in left:
            if heir and block in heir.inherited:
                block.holder = heir
                self.changes.append(Change(block, replace(block)))
        self.changes += [Change(block, None) for block in left if block.holder is process]
        for child in children:
            child.parent = heir
        if heir:
            heir.parent, heir.forked = process.parent, process.forked
            heir.inherited &= process.inherited

    def start(self, actor: int, process: Process) -> None:
        self.running.append(process)
        self.actors[actor] = process

    def new_block(self, step: Step, function: str) -> Block:
        process = self.actors[step.actor]
        return Block(step.number, function, step.caller, step.scope or "heap", step.scope, step.zone_depth,
                     step.actor, process, process)

    def reallocate(self, process: Process, step: Step) -> None:
        old, new = process.slots[step.slot], self.new_block(step, "by_realloc")
        if self.release(process, old, step):
            new.pool, new.adopted = old.pool, old.adopted
            new.grown_from = old.size if new.size > old.size else None
        self.allocate(step, new)
        process.slots[step.slot] = new

    def take(self, step: Step) -> None:
        if step.actor == TEST:
            return
        process = self.actors[step.actor]
        match step.action:
            case Action.MALLOC | Action.CALLOC:
                block = self.allocate(step, self.new_block(step, f"by_{step.action.name.lower()}"))
                process.slots[step.slot] = block
            case Action.CARVE:
                block = replace(self.new_block(step, "by_carving"), pool=step.pool or "", tracked=True)
                process.slots[step.slot] = self.allocate(step, block)
            case Action.REALLOC:
                self.reallocate(process, step)
            case Action.FREE:
                self.release(process, process.slots.pop(step.slot), step)
            case Action.FORGET:
                process.slots.pop(step.slot).forgotten = True
            case Action.TAG | Action.ADOPT:
                self.move(process.slots[step.slot], step, step.action == Action.ADOPT)
            case Action.TRACK_FREE:
                self.untrack(process, process.slots[step.slot], step)
            case Action.DISCARD:
                own = [block for block in self.held_by(process) if block.tracked or block.adopted]
                copies = [block for block in process.inherited if block.tracked and block not in own]
                for block in own + copies:
                    if block.pool == step.pool:
                        self.untrack(process, block, step)
            case Action.MARK:
                self.marks.append(len(self.changes))
            case Action.SPAWN:
                self.allocate(step, Block(self.thread_bytes, "libc", None, "heap", None, 0, step.actor,
                                          process, process, forgotten=True))
                self.actors[step.number] = process
            case Action.FORK:
                inherited = {*process.inherited, *self.held_by(process)}
                self.start(step.number, Process(step.number, process.program, process, len(self.changes),
                                                dict(process.slots), inherited))
            case Action.EXEC:
                self.end(process, step)
                self.start(step.number, Process(process.first_actor, step.slot))
            case Action.EXIT | Action.QUIT:
                self.end(process, step)

    def peak(self, counts: Callable[[Block], bool], start: int = 0, end: int = NEVER) -> list[Block]:
        """The blocks of the first of the highest levels from `start` until before `end`, as they were then.

        A level counts once it is about to fall, or a block in it is tagged late. So a block that is tagged at
        once has never counted in the pool that it came from.
        """
        held: dict[Block, Block] = {}
        levels = []
        for moment, change in enumerate(self.changes[:end]):
            before = held.get(change.block)
            after = change.after if change.after and counts(change.after) else None
            is_handover = before and after and before.holder is not after.holder
            if moment >= start and before and not change.prompt and not is_handover:
                levels.append(list(held.values()))
            held.pop(change.block, None)
            if after:
                held[change.block] = after
        return max([*levels, list(held.values())], key=total_bytes)


def total_bytes(blocks: Iterable[Block]) -> int:
    return sum(block.size for block in blocks)
