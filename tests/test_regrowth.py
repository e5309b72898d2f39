"""`temporary --reallocs`: containers that grow by realloc or by copying, and what only looks like them."""
import gzip
import re
from collections.abc import Iterable
from pathlib import Path

import pytest

from support import PROGRAMS, ROOT, Argument, Builder, Capture, Memprof, Row, run, wait_until
from support.scripted import waiting

# By function: the steps, the bytes copied and the largest size.
Growth = dict[str, tuple[int, int, int]]
FUNCTION = re.compile(r"\b(?:grow|fill|replace|churn|push_one|actor)_\w+")
FIT_EXACTLY, REALLOC = "3", "6"  # habits of random_growth.c
LIBCXX_HEADERS = Path("/usr/local/share/memprof-tests/libc++")  # from scripts/packages.sh
LIBCXX = ("-nostdinc++", f"-isystem{LIBCXX_HEADERS}", "-nostdlib++", "-l:libc++.so.1", "-l:libc++abi.so.1")
BUILDS = {"gcc": ("g++",), "gcc -O0": ("g++", "-O0"), "gcc -O3 -g0": ("g++", "-O3", "-g0"),
          "clang": ("clang++",), "libc++": ("clang++", *LIBCXX), "libc++ -O0": ("clang++", "-O0", *LIBCXX)}


def add_up(parts: Iterable[tuple[str, int, int, int]]) -> Growth:
    sums: Growth = {}
    for name, steps, copied, largest in parts:
        before = sums.get(name, (0, 0, 0))
        sums[name] = (before[0] + steps, before[1] + copied, max(before[2], largest))
    return {name: figures for name, figures in sums.items() if figures[0]}


def told(output: str) -> Growth:
    """What the program printed."""
    lines = map(str.split, output.splitlines())
    return add_up((words[0], int(words[-3]), int(words[-2]), int(words[-1])) for words in lines)


def name_of(row: Row) -> str:
    match = FUNCTION.search(f"{row['callstack']} {row['via']}")
    return match[0] if match else str(row["callstack"])


def regrowth(capture: Capture, *options: str) -> list[Row]:
    return capture.memprof.rows("temporary", capture.path, "--reallocs", *options)


def found(capture: Capture, *options: str) -> Growth:
    return add_up((name_of(row), row["realloc_count"], row["realloc_bytes"], row["largest_bytes"])
                  for row in regrowth(capture, *options))


@pytest.fixture(scope="module")
def containers(memprof: Memprof, build: Builder) -> Capture:
    return memprof.record([build("waste/containers.cpp", "-pthread")])


@pytest.mark.parametrize("name", BUILDS)
def test_the_standard_containers(memprof: Memprof, build: Builder, name: str) -> None:
    compiler, *flags = BUILDS[name]
    if "libc++" in name and not LIBCXX_HEADERS.exists():
        pytest.skip("libc++'s headers are missing")
    program = build("waste/containers.cpp", "-pthread", *flags, compiler=compiler)
    capture = memprof.record([program])
    actual, expected = found(capture), told(capture.result.stdout)
    # Without types, the step from a block that other code reserved cannot be told from chance.
    if "-g0" in flags:
        del actual["grow_after_reserve"], expected["grow_after_reserve"]
        # Nor can a single step, if the compiler has inlined the function that makes it.
        if not re.search(r"vector<double.*_M_realloc_", run(["nm", "-C", program]).stdout):
            del expected["grow_once"]
    assert actual == expected


def test_a_stripped_program(memprof: Memprof, build: Builder, containers: Capture) -> None:
    capture = memprof.record([build("waste/containers.cpp", "-pthread", "-s")])
    by_name = {"grow_once", "grow_after_reserve"}
    expected = [figures for name, figures in told(containers.result.stdout).items() if name not in by_name]
    rows = [row for row in regrowth(capture) if row["largest_bytes"] != 3200]
    assert sum(row["realloc_bytes"] for row in rows) == sum(copied for _, copied, _ in expected)


def test_the_size_to_reserve(containers: Capture) -> None:
    rows = {name_of(row): row for row in regrowth(containers)}
    columns = ("container_count", "reserve_bytes", "reserve_elements", "copy_count")
    assert [tuple(rows[name][column] for column in columns)
            for name in ("grow_vector", "grow_meshes", "grow_on_threads", "grow_after_reserve")] == [
        (1, 4 << 17, 1 << 17, 17), (1, 16 * 512, 512, 9), (800, 1024, 256, 6400), (1, 3200, None, 4)]
    assert rows["grow_table"]["reserve_elements"] * 8 == rows["grow_table"]["reserve_bytes"]
    table = containers.memprof.command("temporary", containers.path).stdout
    assert re.search(r"17 +512 KiB +1 +512 KiB +131,072 +512 KiB +vector +heap +grow_vector", table)


def test_each_container_of_a_line_has_its_own_reserve(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("waste/one_line.cpp")])
    buckets = int(capture.result.stdout)
    rows = [(row["kind"], row["container_count"], row["reserve_bytes"], row["reserve_elements"])
            for row in regrowth(capture)]
    assert sorted(rows) == [("hash table", 1, 8 * buckets, buckets), ("vector", 1, 8 * 8192, 8192),
                            ("vector", 500, 4 * 16, 16)]


def test_filters_divide_the_steps_and_change_no_verdict(containers: Capture) -> None:
    everything = found(containers)
    assert found(containers, "--function", "grow_meshes") == {"grow_meshes": everything["grow_meshes"]}
    thread = containers.value("SELECT min(thread) FROM allocations WHERE function = 'grow_on_threads'")
    assert found(containers, "--thread", str(thread)) == {"grow_on_threads": (1600, 204000, 1024)}
    last_step = containers.value("SELECT max(alloc_ns) FROM allocations WHERE function = 'grow_by_resize'")
    before, after = (found(containers, edge, f"{last_step}ns") for edge in ("--to", "--from"))
    assert after["grow_by_resize"] == (1, 14336, 28672)
    assert before["grow_by_resize"][2] == 28672
    assert add_up((name, *sums) for part in (before, after) for name, sums in part.items()) == everything
    assert sum(row["realloc_bytes"] for row in regrowth(containers, "--depth", "1")) == sum(
        copied for _, copied, _ in everything.values())


def test_without_callers(memprof: Memprof, build: Builder) -> None:
    capture = memprof.run([build("waste/containers.cpp", "-pthread")], "--no-callers")
    assert found(capture)["grow_names"] == told(capture.result.stdout)["grow_names"]
    assert all(name.startswith(("grow_", "(anon")) for name in found(capture))


def test_format_2(memprof: Memprof) -> None:
    """containers.cpp as the last release recorded it, less the expanded rows.

    It has no wrappers in its stacks, so a vector's blocks and those of its strings look the same.
    """
    capture = memprof.new_capture()
    capture.path.write_bytes(gzip.decompress((ROOT / "tests/store/fixtures/containers-2.db.gz").read_bytes()))
    actual = found(capture)
    assert actual["grow_vector"] == (17, 524284, 524288)
    assert actual["grow_in_turn"] == (450, 204400, 4096)
    assert actual["grow_names"] == (9, 16352, 16384)
    assert all(name.startswith(("grow_", "(anon")) for name in actual)


def test_rust(memprof: Memprof, tmp_path: Path) -> None:
    run(["rustc", "-g", "-O", PROGRAMS / "waste/collections.rs", "-o", tmp_path / "app"])
    rows = {name_of(row): row for row in regrowth(memprof.record([tmp_path / "app"]))}
    assert (rows["grow_vec"]["reserve_bytes"], rows["grow_vec"]["copy_count"]) == (4 * 16384, 0)
    assert rows["grow_map"]["copy_count"] == 12  # from 4 buckets to 16,384


@pytest.mark.parametrize("seed", range(12))
def test_random_habits(memprof: Memprof, build: Builder, seed: int) -> None:
    capture = memprof.record([build("waste/random_growth.c", "-pthread"), seed])
    actual, expected = found(capture), told(capture.result.stdout)
    # Their first blocks have any size, so now and then one is taken for the copy of a stranger's.
    for name in set(re.findall(rf"(actor_.) {FIT_EXACTLY} ", capture.result.stdout)):
        assert actual.pop(name) == pytest.approx(expected.pop(name), rel=0.01)
    assert actual == expected, capture.result.stdout


def test_a_realloc_after_long_churn(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("waste/late_realloc.c")])
    assert found(capture) == found(capture, "--from", "1ns") == {"grow_slots": (64, 6400, 5000)}


def test_reallocs_outlast_their_events(memprof: Memprof, build: Builder) -> None:
    argv: list[Argument] = [build("waste/random_growth.c", "-pthread"), 6]
    capture = memprof.new_capture()
    with waiting(capture, [*argv, "wait"], {"MEMPROF_KEEP": "1ms"}) as program:
        wait_until(lambda: capture.value("SELECT count(free_ns) FROM allocations") == 0)
        program.finish()
    lines = run(argv).stdout.splitlines()
    reallocs = told("\n".join(line for line in lines if line.split()[1] == REALLOC))
    assert len(reallocs) > 1
    assert {name_of(row): (row["realloc_count"], row["realloc_bytes"], row["reserve_bytes"])
            for row in regrowth(capture.finished())} == {
        name: (*sums[:2], None) for name, sums in reallocs.items()}
    assert "are unknown before" in memprof.command("temporary", capture.path).stderr


def test_a_sampled_capture_says_that_it_cannot_tell(memprof: Memprof, build: Builder) -> None:
    capture = memprof.run([build("waste/containers.cpp", "-pthread")], "--sample", "4K")
    assert "without --sample" in memprof.command("temporary", capture.path, "--reallocs", status=2).stderr
    result = memprof.command("temporary", capture.path)
    assert "growth is unknown" in result.stderr and "grew" not in result.stdout
