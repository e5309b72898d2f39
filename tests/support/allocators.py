"""What the tests of linked allocators and of --track share, on either processor."""
import subprocess
from collections.abc import Sequence
from typing import Any

from .processes import Argument, started
from .product import Capture, Memprof
from .service import attached

TRACK_ENGINE = ("objects=engine::Pool::allocate:2,engine::Pool::release:2,engine::Pool::resize:2:3;"
                "scratch=arena_push:9")
# Each site's pool, blocks, and blocks that are live at the end. The last frame covers all earlier ones.
ENGINE_SITES = [("fill_frame", "scratch", 50, 10), ("grow_mesh", "objects", 3, 1),
                ("load_level", "scratch", 14, 0), ("on_fiber", "objects", 1, 0),
                ("spawn_particles", "objects", 500, 0)]


def work_totals(capture: Capture) -> list[Any]:
    return capture.tuples("""SELECT function, pool, count(*), sum(size), sum(free_ns IS NULL) FROM allocations
                             WHERE function GLOB 'work_*' GROUP BY 1, 2 ORDER BY 1, 2""")


def tracked_sites(capture: Capture) -> list[Any]:
    return capture.tuples("""SELECT function, pool, count(*), sum(free_ns IS NULL) FROM allocations
                             WHERE pool NOT IN ('heap', 'aligned') GROUP BY 1, 2 ORDER BY 1, 2""")


def problems(capture: Capture) -> list[Any]:
    return capture.tuples("SELECT kind, detail FROM problems")


def record_attached(memprof: Memprof, argv: Sequence[Argument], *options: Argument) -> Capture:
    """Records what a program does between its checkpoints `ready` and `done`, and lets it end unharmed."""
    with started([*argv, "wait"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        assert program.stdin and program.stdout and program.stdout.readline() == "ready\n"
        with attached(memprof, program.pid, *options) as capture:
            print(file=program.stdin, flush=True)
            assert program.stdout.readline() == "done\n"
        program.stdin.close()
        assert program.wait(timeout=60) == 0
    return capture
