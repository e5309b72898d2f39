"""The stacks that the shim walks: equal to plain libunwind's, whole, and marked where they are not."""
import functools
import platform
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import pytest

from support import PROGRAMS, Argument, Builder, Capture, Memprof, run
from test_real_programs import COMMANDS

MAX_FRAMES = 256
MAX_HOOK_FRAMES = 2
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="the program has x86-64 instructions")

T = TypeVar("T")
Frame = tuple[str, int]  # a module's file name, and an address in it
Stack = tuple[tuple[Frame, ...], bool]  # innermost first, and whether it was cut


def library_stem(name: str | None) -> str:
    """The loader knows a library by a shorter name than its file has."""
    return (name or "").split(".so")[0]


def read_stacks(capture: Capture, frames: dict[int, T]) -> dict[int, tuple[tuple[T, ...], bool]]:
    """Each stack by its id, given the frame that stands for each address id."""
    stacks: dict[int, tuple[tuple[T, ...], bool]] = {0: ((), True)}
    for node, parent, address_id in capture.tuples(
            "SELECT id, parent_id, address_id FROM stack_nodes ORDER BY id"):
        callers, is_cut = ((), False) if parent is None else stacks[parent]
        stacks[node] = (frames[address_id], *callers), is_cut
    return stacks


def reference_stacks(path: Path, program: str) -> Iterator[tuple[int, tuple[Frame, ...]]]:
    """Each allocation's size and stack, from the first frame beyond the shim."""
    @functools.cache
    def parse(text: str) -> tuple[Frame, ...]:
        words = (word.split(":") for word in text.split())
        return tuple((library_stem(module) or program, int(address)) for module, address in words
                     if not module.startswith(("libmemprof", "libreference")))

    for line in path.read_text().splitlines():
        size, text = line.split(" ", 1)
        # The shim starts inside the first allocation, and what it allocates then is not the program's.
        if text.count("libmemprof") <= MAX_HOOK_FRAMES and "libunwind" not in text:
            yield int(size), parse(text)


def record_with_reference(memprof: Memprof, build: Builder, folder: Path, argv: list[Argument],
                          options: dict[str, int]) -> Capture:
    reference = build.library("stacks/reference.c", "-fno-builtin", "-Wl,--no-as-needed,-lgcc_s,-lunwind")
    capture = memprof.record(argv, {"REFERENCE_STACKS": folder / "stacks", **options}, libraries=[reference],
                             cwd=folder, status=None)
    assert capture.result.returncode in (0, 1), capture.result.stderr
    return capture


def code_addresses(capture: Capture) -> dict[int, tuple[Frame, bool]]:
    """By id: the frame, and whether it is a wrapper's."""
    rows = capture.tuples("""SELECT a.id, m.name, a.address, wrapper FROM code_addresses a
                             LEFT JOIN modules m ON m.id = a.module_id
                             JOIN locations l ON l.id = last_location_id""")
    return {key: ((library_stem(name), address), is_wrapper) for key, name, address, is_wrapper in rows}


def compare_with_libunwind(memprof: Memprof, build: Builder, folder: Path, argv: list[Argument],
                           depth_without_callers: int | None = None) -> Counter[Stack]:
    """Returns the number of allocations from each stack."""
    options = {"MEMPROF_CALLERS": 0, "MEMPROF_DEPTH": depth_without_callers} if depth_without_callers else {}
    capture = record_with_reference(memprof, build, folder, argv, options)
    addresses = code_addresses(capture)
    stacks = read_stacks(capture, {key: frame for key, (frame, _) in addresses.items()})
    wrappers = {frame for frame, is_wrapper in addresses.values() if is_wrapper}
    counts, sizes = Counter[Stack](), Counter[Stack]()
    for node, count, size in capture.tuples("SELECT callers_id, total_count, total_bytes FROM accounts"):
        counts[stacks[node]] += count
        sizes[stacks[node]] += size

    program = Path(shutil.which(argv[0]) or "").resolve().name
    expected_counts, expected_sizes = Counter[Stack](), Counter[Stack]()
    for size, frames in reference_stacks(folder / "stacks", program):
        limit = MAX_FRAMES
        if depth_without_callers:
            limit = depth_without_callers + next(i for i, frame in enumerate(frames) if frame not in wrappers)
        stack = frames[:limit], len(frames) > limit
        expected_counts[stack] += 1
        expected_sizes[stack] += size
    assert counts and dict(counts) == dict(expected_counts)
    assert sizes == expected_sizes
    return counts


@pytest.mark.parametrize("argv", COMMANDS.values(), ids=COMMANDS)
def test_real_programs_equal_libunwind(memprof: Memprof, build: Builder, tmp_path: Path,
                                       argv: list[Argument]) -> None:
    compare_with_libunwind(memprof, build, tmp_path, argv)


@pytest.mark.parametrize("seed, flag, depth_without_callers", [
    (1, "-O2", None), (2, "-O2", None), (3, "-O0", None), (4, "-fno-omit-frame-pointer", None),
    (5, "-O2", 3), (6, "-O2", 20),
])
def test_random_paths_equal_libunwind(memprof: Memprof, build: Builder, tmp_path: Path, seed: int, flag: str,
                                      depth_without_callers: int | None) -> None:
    program = build("stacks/random_paths.cpp", "-pthread", flag)
    counts = compare_with_libunwind(memprof, build, tmp_path, [program, str(seed)], depth_without_callers)
    assert len(counts) > (50 if depth_without_callers else 1000) and any(is_cut for _, is_cut in counts)


def test_many_deep_stacks_share_their_nodes(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    program = build("stacks/irregular_recursion.c", "-O0")
    capture = record_with_reference(memprof, build, tmp_path, [program], {})
    expected = dict(reference_stacks(tmp_path / "stacks", program.name))
    stacks = read_stacks(capture, {key: frame for key, (frame, _) in code_addresses(capture).items()})
    accounts = capture.tuples("SELECT callers_id, total_bytes FROM accounts")
    assert len(accounts) == len(expected) == 2501
    for node, size in accounts:
        frames, is_cut = stacks[node]
        assert frames == expected[size][:len(frames)] and is_cut == (frames != expected[size])
        assert len(frames) <= MAX_FRAMES and (len(frames) > MAX_FRAMES - 64 or not is_cut)
    assert len(stacks) < len(accounts) * MAX_FRAMES / 2


@pytest.mark.parametrize("repeats", [0, 8], ids=["alone", "with a frequent one"])
def test_stacks_stay_apart_as_their_slots_grow_and_run_out(memprof: Memprof, build: Builder,
                                                           repeats: int) -> None:
    capture = memprof.record([build("stacks/many.c", "-O0"), repeats], {"MEMPROF_LEAK_SCAN": 0})
    count = 2 ** 17
    assert capture.tuples("""SELECT count(*), count(DISTINCT total_bytes), sum(total_bytes) FROM accounts
                             WHERE total_count = 2""") == [(count, count, count * (count + 1))]
    assert capture.tuples("SELECT total_count FROM accounts WHERE entry_point = 'calloc'") == (
        [(2 * count * repeats,)] if repeats else [])


def test_stacks_stay_whole_as_the_table_of_steps_grows(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("stacks/many_calls.c", "-O0")], {"MEMPROF_CHECK_STACKS": 1})
    count = 40_000
    assert capture.tuples("""SELECT count(*), count(DISTINCT total_bytes), sum(total_bytes) FROM accounts
                             WHERE total_count = 2""") == [(count, count, count * (count + 1))]
    assert "65536 stacks equal the plain walk" in capture.result.stderr
    assert capture.value("SELECT max(mapped_bytes) FROM rss") < 1 << 20  # the table is not the program's


def functions_by_size(capture: Capture) -> dict[int, set[tuple[tuple[str, ...], bool]]]:
    """The stacks of the accounts whose blocks have one size: their functions, and whether they were cut."""
    stacks = read_stacks(capture, dict(capture.tuples(
        "SELECT a.id, function FROM code_addresses a JOIN locations l ON l.id = last_location_id")))
    by_size = defaultdict(set)
    for size, node in capture.tuples("""SELECT total_bytes / total_count, callers_id FROM accounts
                                        WHERE total_count AND callers_id"""):
        by_size[size].add(stacks[node])
    return by_size


@x86_only
@pytest.mark.parametrize("flag", ["-pie", "-no-pie"])
def test_an_executable_with_gaps_between_its_segments(memprof: Memprof, build: Builder, flag: str) -> None:
    """Older linkers align segments to 2 MiB."""
    capture = memprof.record([build("frame_script.c", flag, "-Wl,-z,max-page-size=0x200000")], input="a")
    callers = capture.value("SELECT callers FROM allocations WHERE function = 'site_a'")
    assert "<- main" in callers and callers.endswith("_start")


def test_only_a_cut_stack_is_marked(memprof: Memprof, build: Builder) -> None:
    stacks = functions_by_size(memprof.record([build("stacks/ends.c", "-pthread", "-Wl,-z,now")]))
    for size in 7001, 7002, 7007, 7008, 7011:
        ((functions, is_cut),) = stacks[size]
        assert ("thread_main" if size == 7002 else "main") in functions and not is_cut, size
    for size in 7003, 7004, 7005, 7006:
        ((functions, is_cut),) = stacks[size]
        assert functions[0] == "allocate" and len(functions) == 2 and not is_cut, size
    assert stacks[7009] == {(("allocate", "without_tables"), True)}
    assert stacks[7010] == {(("allocate", "with_wrong_tables"), True)}
    assert stacks[7012] == {(("allocate", *["recurse"] * (MAX_FRAMES - 1)), True)}


def test_familiar_stacks_take_no_system_call(memprof: Memprof, build: Builder) -> None:
    output = memprof.record([build("stacks/steady.c", "-rdynamic")]).result.stdout
    calls = {name: int(count) for name, count in map(str.split, output.splitlines())}
    assert calls.pop("first") > 0
    # Each kind has 10,000 allocations. The shim also blocks signals a few times a second, for other work.
    assert len(calls) == 5 and max(calls.values()) < 50, calls


@x86_only
def test_each_process_names_its_generated_code(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("stacks/generated.c")])
    for perf_map in capture.result.stdout.split():
        Path(perf_map).unlink()
    stacks = functions_by_size(capture)
    for size, name in (7101, "parent_script"), (7102, "child_script"):
        ((functions, is_cut),) = stacks[size]
        assert functions[:4] == ("allocate", name, "run_script", "main") and not is_cut


@pytest.mark.parametrize("flag", ["-buildmode=pie", "-ldflags=-buildid="])
def test_go_callers_are_followed_through_cgo(memprof: Memprof, tmp_path: Path, flag: str) -> None:
    run(["go", "build", flag, "-o", tmp_path / "app", *sorted((PROGRAMS / "stacks" / "cgo").glob("*.go"))])
    stacks = functions_by_size(memprof.record([tmp_path / "app"]))

    def callers(size: int) -> set[tuple[str, ...]]:
        assert not any(is_cut for _, is_cut in stacks[size])
        return {tuple(name for name in functions if name.startswith("main.") and "_Cfunc_" not in name)
                for functions, _ in stacks[size]}

    assert callers(7201) == {("main.fromMain", "main.main")}
    assert {names.count("main.fromGoroutine") for names in callers(7202)} == set(range(1, 51))
    assert all("main.worker" in names for names in callers(7202))
    assert callers(7203) == {("main.fromLargeFrame", "main.main")}
    assert {names[:2] for names in callers(7204)} == {("main.fromCallback", "main.calledBack")}


TEMPLATES = """template <int N> struct F { static long of(long x) { return F<N - 1>::of(x * N) + x / N; } };
               template <> struct F<0> { static long of(long x) { return x; } };
               long sum(long n) { long s = 0; while (n--) s += F<4>::of(n); return s; }"""
CHECKED = {
    "g++": ["g++", "-O2", "-S", "sum.cpp"],
    "clang++": ["clang++", "-O2", "-S", "sum.cpp"],
    "python": ["/usr/bin/python3", "-S", "-c", "print(sorted(str(n ** 9) for n in range(2000))[9])"],
    "lua": COMMANDS["lua"],
}


def checked_count(capture: Capture) -> int:
    """The shim traps at the first stack that differs, and tells now and then how many have not."""
    return max(map(int, re.findall(r"(\d+) stacks equal the plain walk", capture.result.stderr)))


@pytest.mark.parametrize("options", [{}, {"MEMPROF_CALLERS": 0, "MEMPROF_FREE_STACKS": 1}],
                         ids=["whole", "short"])
@pytest.mark.parametrize("argv", CHECKED.values(), ids=CHECKED)
def test_shortcuts_equal_a_plain_walk(memprof: Memprof, tmp_path: Path, argv: list[Argument],
                                      options: dict[str, int]) -> None:
    (tmp_path / "sum.cpp").write_text(TEMPLATES)
    capture = memprof.record(argv, {"MEMPROF_CHECK_STACKS": 1, "PYTHONMALLOC": "malloc", **options},
                             cwd=tmp_path)
    assert checked_count(capture) >= 2048


@pytest.mark.parametrize("flag", ["-O2", "-O0"])
def test_shortcuts_equal_a_plain_walk_on_random_paths(memprof: Memprof, build: Builder, flag: str) -> None:
    program = build("stacks/random_paths.cpp", "-pthread", flag)
    assert checked_count(memprof.record([program, "7"], {"MEMPROF_CHECK_STACKS": 1})) >= 2048
