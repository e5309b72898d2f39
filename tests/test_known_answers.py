"""Programs whose allocations are known exactly. Each states its answer in its first lines:

    // build: FLAGS
    // plugins: A B     the same source, built with -DPLUGIN_A and so on, as libraries named in its arguments
    // linked: A        the same, linked into the executable
    // exit: N | signal N                                       0 if not given
    // expect: size=S allocs=A live=L function=F [callers=G,H]  over all processes
    // processes: N
    // problems: KIND...                                        none if not given

MEMPROF_TEST_REPEAT=30 runs each thirty times.
"""
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest

from support import PROGRAMS, SKIPPED, Builder, Capture, Memprof

SOURCES = sorted((PROGRAMS / "known").iterdir())
REPEAT = int(os.environ.get("MEMPROF_TEST_REPEAT", 1))


def header(source: Path, key: str) -> list[list[str]]:
    """The words of each header line with this key."""
    return [line.split() for line in re.findall(rf"^// {key}:(.*)$", source.read_text(), re.MULTILINE)]


def words(source: Path, key: str) -> list[str]:
    return [word for line in header(source, key) for word in line]


def command(build: Builder, source: Path, folder: Path) -> list[Path]:
    flags = words(source, "build")

    def libraries(key: str) -> list[Path]:
        built = (build.library(source, f"-DPLUGIN_{name}", *flags, name=f"{name}.so")
                 for name in words(source, key))
        return [Path(shutil.copy(library, folder)) for library in built]

    linked = ["-Wl,--push-state,--no-as-needed", *libraries("linked"), "-Wl,--pop-state"]
    return [build(source, *linked, *flags), *libraries("plugins")]


def statuses(source: Path) -> set[int]:
    *signalled, number = words(source, "exit") or ["0"]
    return {-int(number), 128 + int(number)} if signalled else {int(number)}


def check_blocks(capture: Capture, expected: dict[str, str]) -> None:
    blocks = f"FROM allocations WHERE size = {expected['size']}"
    assert capture.tuples(f"SELECT function, count(*), sum(free_ns IS NULL) {blocks} GROUP BY function") == [
        (expected["function"], int(expected["allocs"]), int(expected["live"]))]
    if "callers" in expected:
        callers = expected["callers"].split(",")
        assert capture.tuples(f"""SELECT DISTINCT depth, function FROM stack_frames
                                  WHERE stack_id IN (SELECT stack_id {blocks})
                                  AND depth BETWEEN 1 AND {len(callers)} ORDER BY depth"""
                              ) == list(enumerate(callers, 1))


def check_answer(capture: Capture, source: Path) -> None:
    assert capture.result.returncode in statuses(source), capture.result.stderr
    assert capture.tuples("SELECT state, lost_events FROM capture") == [("complete", 0)]
    problems = dict(capture.tuples("SELECT kind, detail FROM problems"))
    assert set(problems) == set(words(source, "problems")), problems
    for line in header(source, "expect"):
        check_blocks(capture, dict(word.split("=") for word in line))
    for count in words(source, "processes"):
        assert capture.value("SELECT count(*) FROM processes") == int(count)
    assert (capture.tuples("SELECT total(total_count), total(total_bytes), total(unfreed_count) FROM pools")
            == capture.tuples("SELECT total(1), total(size), total(free_ns IS NULL) FROM allocations"))


@pytest.mark.parametrize("record", [Memprof.record, Memprof.run], ids=["preload", "run"])
@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_known_answer(memprof: Memprof, build: Builder, tmp_path: Path, source: Path,
                      record: Callable[..., Capture]) -> None:
    argv = command(build, source, tmp_path)
    for _ in range(REPEAT):
        capture = record(memprof, argv, cwd=tmp_path, status=None)
        if capture.result.returncode == SKIPPED:
            pytest.skip("this user or machine does not allow what the program does")
        check_answer(capture, source)


@pytest.mark.parametrize("name", ["cross_thread_free", "mostly_one_thread", "realloc_race"])
def test_order_with_the_clock_fence_forced(memprof: Memprof, build: Builder, tmp_path: Path,
                                           name: str) -> None:
    source = PROGRAMS / "known" / f"{name}.c"
    argv = command(build, source, tmp_path)
    for _ in range(REPEAT):
        check_answer(memprof.record(argv, {"MEMPROF_ALWAYS_FENCE": 1}), source)
